"""The report's words and figures, and the page in a real browser."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irtjax
from irtjax.reports import report as reporting
from irtjax.workflow.diagnostics.observed import Curves

EXAMPLES = Path(__file__).parents[1] / "examples"
ODD = [
    "<script>alert(1)</script>",
    "=1+1",
    "$x_",
    "[red]",
    "007",
    "Zoë",
    "{{ 7 * 7 }}",
    '"><img src=x>',
]


def simulated_exam(seed, faults):
    """The shape of the shipped example. With `faults`, the first three items have one each."""
    random = np.random.default_rng(seed)
    theta, group = random.normal(size=(500, 1)), np.arange(500) % 2
    logits = 1.5 * (theta - np.linspace(-1, 1, 20)[::-1])
    logits[:, 2] += faults * 2.5 * (group - 0.5)
    chosen = np.where(
        random.logistic(size=logits.shape) < logits, 0, random.integers(1, 4, logits.shape)
    )
    if faults:
        chosen[:, 1] = np.where((chosen[:, 1] > 0) & (theta[:, 0] > 0), 2, chosen[:, 1])
        chosen[:, 1] = np.where((chosen[:, 1] == 2) & (theta[:, 0] < 0), 3, chosen[:, 1])
    names = [f"Q{at}" for at in range(20)]
    key = dict.fromkeys(names, "A") | ({"Q0": "B"} if faults else {})
    return pd.DataFrame(np.array(list("ABCD"))[chosen], columns=names), key, group


def test_each_planted_fault_is_found_in_order_and_a_sound_test_has_none():
    frame, key, group = simulated_exam(0, faults=True)
    found = irtjax.report(frame, key=key, group=group, pooled=True).findings
    assert found[["kind", "item"]].to_numpy().tolist() == [
        ["key", "Q0"],
        ["distractor", "Q1"],
        ["dif", "Q2"],
    ]
    assert "The key is B, but it may be A" in found["finding"][0]
    assert "Option C is not the key" in found["finding"][1]
    assert "group 1 scores" in found["finding"][2]
    frame, key, group = simulated_exam(0, faults=False)
    sound = irtjax.report(frame, key=key, group=group, pooled=True)
    assert str(sound) == "Nothing needs attention." and "Nothing stands out" in sound.html


def test_sat12_opens_with_the_key_of_item_32(reference, run):
    data = reference / "data"
    result = run(
        ["report", str(data / "sat12.csv"), "--key", str(data / "sat12.key.csv"), "--omitted", "8"]
    )
    assert result.exit_code == 0
    assert result.stdout.startswith("A key may be wrong\n  item32: The key is 5, but it may be 3.")
    page = Path("report.html").read_text("utf-8")
    assert page.index("item32") < page.index("item01")
    assert "key = sat12.key.csv" in page and str(reference) not in page


def test_a_partial_credit_report_has_thresholds_and_dif(reference):
    frame = pd.read_csv(reference / "data" / "verbal.csv").drop(columns="anger")
    result = irtjax.report(frame, model="pcm", group="gender", pooled=True, scores=False)
    assert "S2WantShout" in result.findings.query("kind == 'dif'")["item"].tolist()
    assert 'id="thresholds-table"' in result.html and 'id="scores' not in result.html


def test_no_report_overwrites_its_input(run):
    before = Path("binary.csv").read_bytes()
    assert run("report binary.csv --out binary.csv").exit_code == 2
    with pytest.raises(irtjax.InputError, match="overwrite"):
        irtjax.report("binary.csv", "binary.csv")
    assert Path("binary.csv").read_bytes() == before


def test_observed_proportions_lie_on_the_true_curves():
    """Grouping by point estimates would miss by over 0.1 on a test this short."""
    bank = irtjax.bank({"a": np.full(5, 1.5), "b": np.linspace(-1, 1, 5)}, "2pl")
    curves = Curves(bank, irtjax.simulate(bank, 8000, seed=1))
    true = 1 / (1 + np.exp(-1.5 * (curves.observed.theta - np.linspace(-1, 1, 5)[:, None])))
    assert_allclose(curves.expected()[1], true, atol=0.04)


@pytest.fixture(scope="module")
def odd_report():
    frame = pd.read_csv(EXAMPLES / "exam.csv")
    key = pd.read_csv(EXAMPLES / "exam.key.csv", index_col="item")["key"]
    names = dict(zip(key.index[10:], ODD, strict=False))
    frame.loc[: len(ODD) - 1, "candidate"] = ODD
    options = {"key": key.rename(names).to_dict(), "id": "candidate", "omitted": "-"}
    return irtjax.report(frame.rename(columns=names), title=ODD[0], **options)


def test_a_saved_bank_reports_on_part_of_a_test_and_on_one_person(odd_report, tmp_path):
    odd_report.fit.save(tmp_path / "bank.json")
    frame = pd.read_csv(EXAMPLES / "exam.csv").iloc[:, :8]
    for rows in (frame, frame[:1]):
        assert f"{len(rows)} candidates" in irtjax.report(tmp_path / "bank.json", data=rows).html


def test_a_long_list_of_scores_is_cut_and_says_so(odd_report, monkeypatch):
    monkeypatch.setattr(reporting, "_MOST_ROWS", 100)
    assert "first 100 of 500 rows.\nThe download has all." in irtjax.report(odd_report.fit).html


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no chromium")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


def test_the_page_in_a_browser(browser, odd_report, tmp_path):
    odd_report.save(path := tmp_path / "report.html")
    page, trouble, requests = browser.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: trouble.append(each))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    for width in (375, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    def names(table):
        return page.locator(f"#{table}-table tbody tr:not([hidden]) th").all_text_contents()

    items = odd_report.fit.items
    assert names("items") == page.locator(".panel h3").all_text_contents() == list(items.index)
    assert names("scores")[: len(ODD)] == ODD and page.title() == ODD[0]
    for step in (1, -1):
        page.click("#items-table th:has-text('Difficulty b')")
        assert items["b"].round(2)[names("items")[::step]].is_monotonic_increasing
    page.fill("#find", "zoë")
    assert names("scores") == ["Zoë"]

    with page.expect_download() as download:
        page.click("#download")
    saved = pd.read_csv(io.BytesIO(download.value.path().read_bytes()), dtype={"candidate": str})
    assert saved["candidate"][:5].tolist() == [ODD[0], "'=1+1", *ODD[2:5]]
    theta = odd_report.fit.score()["theta"]
    assert_allclose(saved["theta"], theta, atol=5.1e-4)
    assert_allclose(saved["percentile"], 100 * (theta.round(8).rank() - 0.5) / 500, atol=0.051)
    assert not trouble
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]
