"""Tables of parameters, in and out. R wrote those in `exchange/`, from simulated responses."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import irtjax
from irtjax import InputError
from tests.test_codes import BINARY, KEY, LETTERS, RATINGS, with_cell

FOLDER = Path(__file__).parent / "exchange"
RESPONSES, SCORES, VARIANCES = (
    pd.read_csv(FOLDER / f"{name}.csv") for name in ("responses", "scores", "tam-variances")
)
MIXED = {"P1": "grm", "P2": "gpcm", "P4": "grm"}
slow = pytest.mark.slow


def eap(bank):
    return bank.score(RESPONSES[list(bank.record.codebook.names)]).filter(regex="^theta")


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("mixed", {}, ["mixed"]),
        ("mixed-irt", {"model": dict.fromkeys(RESPONSES, "grm") | MIXED}, ["mixed"]),
        ("rasch-whole", {}, ["rasch"]),
        pytest.param("rsm-whole", {"model": "rsm"}, ["rsm"], marks=slow),
        pytest.param("two-whole", {}, ["two", "two2"], marks=slow),
    ],
)
def test_scores_are_mirts(table, options, expected):
    found = eap(irtjax.load(FOLDER / f"mirt-{table}.csv", **options))
    assert_allclose(found, SCORES[[f"mirt-{name}" for name in expected]], atol=1e-5)


@pytest.mark.parametrize(
    ("fit", "table", "model"),
    [
        ("pcm", "item", None),
        ("pcm", "item_irt", "pcm"),
        ("pcm", "xsi", "pcm"),
        ("pcm2", "xsi", "rasch"),
        *(pytest.param("rsm", each, "rsm", marks=slow) for each in ("item", "item_irt", "xsi")),
        pytest.param("gpcm", "item", None, marks=slow),
        pytest.param("gpcm", "item_irt", "gpcm", marks=slow),
        pytest.param("nominal", "item", None, marks=slow),
        pytest.param("3pl", "item", None, marks=slow),
    ],
)
def test_scores_are_tams(fit, table, model):
    bank = irtjax.bank(FOLDER / f"tam-{fit}-{table}.csv", model, variance=VARIANCES[fit].item())
    assert_allclose(eap(bank)["theta"], SCORES[f"tam-{fit}"], atol=1e-5)


def test_our_slope_intercept_table_is_mirts():
    theirs = pd.read_csv(FOLDER / "mirt-mixed.csv", index_col=0)
    ours = irtjax.bank(FOLDER / "mirt-mixed-irt.csv", MIXED).export(form="slope-intercept")
    assert_allclose(ours[theirs.columns], theirs, atol=1e-9)


@pytest.mark.parametrize("form", ["ab", "slope-intercept"])
@pytest.mark.parametrize("D", [1, 1.702])
@pytest.mark.parametrize("name", ["mixed", "rasch-whole", pytest.param("two-whole", marks=slow)])
def test_a_table_reads_back_as_the_same_bank(name, form, D, tmp_path):
    bank = irtjax.load(FOLDER / f"mirt-{name}.csv")
    table = bank.export(tmp_path / "out.csv", form=form, D=D)
    slope = pd.read_csv(FOLDER / f"mirt-{name}.csv").iloc[0, 1]
    assert table.iloc[0, 1] == pytest.approx(slope / D)
    assert_allclose(eap(irtjax.load(tmp_path / "out.csv")), eap(bank), atol=1e-6)


def test_a_rasch_table_without_its_variance_gives_only_the_scores_that_need_none(tmp_path):
    bank, whole = (irtjax.load(FOLDER / f"mirt-rasch{end}.csv") for end in ("", "-whole"))
    bank.export(tmp_path / "again.csv")
    for refused in (
        lambda: eap(bank),
        lambda: bank.save(tmp_path / "bank.json"),
        lambda: eap(irtjax.load(tmp_path / "again.csv")),
    ):
        with pytest.raises(InputError, match="variance="):
            refused()
    assert_allclose(*(each.score(RESPONSES, "wle")["theta"] for each in (bank, whole)), atol=1e-6)


def test_a_published_table_has_the_curves_of_its_formula(tmp_path):
    (path := tmp_path / "printed.csv").write_text(
        "Item ID,Slope (aj),Location (bj),Guessing (cj),Step 1 (dj1),Step 2 (dj2)\n"
        "M01,1.10 (0.04),−0.50 (0.03),0.20 (0.01),†,†\n"
        "M02,0.60 (0.02),0.30 (0.02),†,0.40 (0.03),-0.40 (0.03)\n",
        "utf-8",
    )
    options = {"model": "gpcm", "D": 1.7, "deviations": "subtract"}
    for name in options:
        with pytest.raises(InputError, match=f"{name}="):
            irtjax.load(path, **options | {name: None})
    curves = irtjax.load(path, **options).probabilities([0.8]).iloc[0]
    assert curves["M01", 1] == pytest.approx(0.2 + 0.8 * expit(1.7 * 1.1 * (0.8 + 0.5)))
    assert_allclose(
        curves["M02"], softmax(np.cumsum([0, *1.7 * 0.6 * (0.5 + np.array([0.4, -0.4]))]))
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (FOLDER / "mirt-mixed-irt.csv", {}, "P1 could be.*graded or.*partial credit.*model="),
        (FOLDER / "mirt-mixed.csv", {"model": "gpcm"}, "P1 are those of grm, not of gpcm"),
        (FOLDER / "mirt-mixed.csv", {"categories": range(1, 5)}, "P4 has parameters for 3"),
        (FOLDER / "tam-gpcm-item_irt.csv", {}, "leaves out guessing"),
        (FOLDER / "tam-pcm-xsi.csv", {}, "no slopes"),
        (FOLDER / "tam-pcm-item.csv", {"model": "rsm"}, "same step deviations"),
        ({"a": [1.5], "b": [0], "c": [0.2]}, {"model": "2pl"}, "3pl or 4pl, not of 2pl"),
        ({"a": [1.5], "b": [0]}, {"model": "rasch"}, "slope 1.5"),
        ({"a": [1.5], "b": [0], "c": [0.2], "d": [0.9]}, {}, "upper asymptote"),
        ({"a": [1.5], "b": [1], "b1": [-0.5], "b2": [0.5]}, {"model": "gpcm"}, "deviations="),
        ({"a": [1.5], "b": [0], "D": [1.702]}, {"D": 1}, "D = 1.702"),
        ({"a": [1.5], "b": [0]}, {"D": -1}, "positive"),
        ({"a": [1.5], "d1": [1], "d2": [-1]}, {}, "graded or"),
        ({"item": ["x", "x"], "b": [0, 1]}, {}, "several rows for x"),
        ({"a": [1.5], "c1": [0], "c2": [1]}, {}, "no form that irtjax reads"),
    ],
)
def test_what_a_table_does_not_settle_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        irtjax.bank(table, **options)


def test_ratings_from_1_need_their_codes(reference):
    case = json.loads((reference / "cases" / "science_grm.json").read_text())
    rows = {
        name: {"a1": each["a"]} | {f"d{k}": -each["a"] * b for k, b in enumerate(each["b"], 1)}
        for name, each in case["parameters"].items()
    }
    table, expected = pd.DataFrame(rows).T, case["extras"]["scores"]
    data = pd.read_csv(reference / "data" / case["data"]).iloc[expected["rows"]]
    for unclear in (data, data.clip(upper=3)):
        with pytest.raises(InputError, match="categories="):
            irtjax.bank(table).score(unclear)
    found = irtjax.bank(table, categories=[1, 2, 3, 4]).score(data)
    assert_allclose(found["theta"], expected["EAP"], atol=1e-3)


@pytest.mark.parametrize(
    ("responses", "options"),
    [
        (with_cell(LETTERS, "-"), "--key key.csv --omitted -"),
        pytest.param(LETTERS.assign(q5="D"), "--key key.csv --model rasch", marks=slow),
        pytest.param(LETTERS.replace({"q1": {"B": "A"}}), "--model nominal", marks=slow),
        pytest.param(
            RATINGS.replace({"q1": {0: 1}, "q2": {1: 2}}) + 1,
            "--model gpcm --reverse q4",
            marks=slow,
        ),
    ],
    ids=["keyed", "constant item", "nominal", "reversed, with gaps"],
)
def test_written_tables_score_raw_responses_as_the_fit_did(run, responses, options):
    responses.to_csv("raw.csv", index=False)
    pd.Series(KEY | {"q2": "C|D"}, name="key").to_csv("key.csv", index_label="item")
    run(f"fit raw.csv {options} --out out")
    run("bank out/model.json --form slope-intercept --D 1.702 --out mirt.csv")
    for table in ("out/items.csv", "mirt.csv"):
        assert run(f"score {table} raw.csv --out again.csv").exit_code == 0
        found, expected = pd.read_csv("again.csv"), pd.read_csv("out/scores.csv")
        pd.testing.assert_frame_equal(found, expected, atol=1e-6)


def test_a_key_scores_raw_options():
    table = {"item": list(KEY), "a": np.linspace(1, 2, 12), "b": np.linspace(-1, 1, 12)}
    expected = irtjax.bank(table).score((LETTERS == "D").astype(int))
    pd.testing.assert_frame_equal(irtjax.bank(table, key=KEY).score(LETTERS), expected)
    with pytest.raises(InputError, match="code E.*categories="):
        irtjax.bank(table, key=KEY).score(with_cell(LETTERS, "E"))


def test_mirts_table_anchors_links_and_simulates(tmp_path):
    fit = irtjax.fit(BINARY)
    fit.export(path := tmp_path / "mirt.csv", form="slope-intercept", D=1.702)
    held = irtjax.fit(BINARY, fixed=path)
    assert (held.n_parameters, held.loglik) == (2, pytest.approx(fit.loglik))
    assert irtjax.simulate(path, 50, seed=1).equals(irtjax.simulate(fit, 50, seed=1))
    found = irtjax.link(path, irtjax.rescale(fit, A=2, B=1))
    assert_allclose([found.A, found.B], [0.5, -0.5], atol=1e-5)
