"""Saving, loading, scoring with and simulating from a bank."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import irtjax
from irtjax import InputError
from tests import option_oracle, oracle
from tests.test_codes import KEY, LETTERS, RATINGS, with_cell

EXAM = with_cell(with_cell(LETTERS, "-"), "?", "q7").assign(student=[f"p{i}" for i in range(800)])


@pytest.fixture(scope="module")
def fit():
    return irtjax.fit(EXAM, key=KEY, omitted="-", missing="?")


@pytest.fixture(scope="module")
def path(fit, tmp_path_factory):
    fit.save(path := tmp_path_factory.mktemp("bank") / "bank.json")
    return path


def test_a_bank_keeps_the_fit_and_no_person(fit, path):
    bank = irtjax.load(path)
    assert str(bank) == str(fit)
    assert "p17" not in path.read_text()
    with pytest.raises(InputError, match="data="):
        bank.score()


def test_columns_are_matched_by_name(fit, path):
    bank = irtjax.load(path)
    pd.testing.assert_frame_equal(bank.score(EXAM.iloc[:, ::-1]), fit.score())
    blanked = EXAM.assign(**dict.fromkeys(LETTERS.columns.drop(["q9", "q2"]), ""))
    pd.testing.assert_frame_equal(bank.score(EXAM[["q9", "student", "q2"]]), bank.score(blanked))


def test_one_person_is_read_with_the_banks_codes(fit, path):
    pd.testing.assert_frame_equal(irtjax.load(path).score(EXAM[6:7]), fit.score()[6:7])


def test_codes_and_reversal_come_from_the_bank(tmp_path):
    frame = (10 * RATINGS + 10).assign(q1=40 - 10 * RATINGS["q1"])
    fit = irtjax.fit(frame, "grm", reverse="q1", recode={50: 40})
    fit.save(tmp_path / "bank.json")
    bank, high = irtjax.load(tmp_path / "bank.json"), frame[(frame > 10).all(axis=1)]
    for source in (high, irtjax.read(high), high.replace(40, 50), high.to_numpy()):
        assert_allclose(bank.score(source)["theta"], fit.score()["theta"][high.index])


def test_unknown_items_and_codes_are_refused_by_name(fit):
    with pytest.raises(InputError, match="no item q13"):
        fit.score(EXAM.assign(q13="A"))
    with pytest.raises(InputError, match="no item q13"):
        fit.score(EXAM.assign(q13="A")[:1])
    with pytest.raises(InputError, match="q4 has the code E"):
        fit.score(with_cell(EXAM, "E", "q4"))
    with pytest.raises(InputError, match="unnamed columns"):
        fit.score(LETTERS.to_numpy()[:, :5])


def test_a_category_that_the_calibration_never_saw():
    fit = irtjax.fit(RATINGS.assign(q1=RATINGS["q1"].clip(1)), "grm")
    with pytest.raises(InputError, match="code 0 of q1.*unseen="):
        fit.score(RATINGS)
    expected = fit.score(RATINGS.assign(q1=RATINGS["q1"].replace(0, np.nan)))
    pd.testing.assert_frame_equal(fit.score(RATINGS, unseen="missing"), expected)


def test_later_formats_and_other_files_are_refused(path, tmp_path):
    text, other = path.read_text(), tmp_path / "other.json"
    for content, message in [
        (text.replace('"version": 2', '"version": 3'), "Upgrade"),
        (text[: len(text) // 2], "damaged"),
        (text.replace('"variance": 1.0', '"variance": -1.0'), "damaged"),
        (text.replace('"2pl"', '"os.system"'), "not built in"),
        ("[1, 2]", "not an irtjax bank"),
    ]:
        other.write_text(content)
        with pytest.raises(InputError, match=message):
            irtjax.load(other)


@given(data=st.data(), junk=st.sampled_from([None, "x", -7, 1e400, [], {}, [[1]], [None, 500]]))
def test_a_damaged_field_is_refused_or_harmless(path, data, junk):
    content = json.loads(path.read_text())
    places = [
        content,
        content["population"],
        content["items"][3],
        content["items"][3]["parameters"],
    ]
    place = data.draw(st.sampled_from(places))
    place[data.draw(st.sampled_from(sorted(place)))] = junk
    (damaged := path.with_name("damaged.json")).write_text(json.dumps(content))
    try:
        bank = irtjax.load(damaged)
        scores = bank.score(EXAM[:20])
    except InputError:
        return
    assert np.isfinite(scores["theta"]).all()
    assert len(bank.items) == 12


def test_a_failed_save_leaves_the_old_bank(fit, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (target := tmp_path / "bank.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        fit.save(target)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_bank_of_format_1_opens_whole():
    """The file is never rewritten. Its expected scores are computed by brute force."""
    bank = irtjax.load(Path(__file__).parent / "banks" / "format-1.json")
    assert list(bank.items["model"]) == list(oracle.MODELS)
    assert np.isfinite(bank.items[["a_se", "b_se"]][:6]).all(axis=None)
    written = pd.DataFrame([["b", "-", 1, 0, "?", 1, 3, 1, 2, 4, 2]], columns=bank.items.index)
    categories = [[1, 0, 1, 0, -1, 1, 2, 0, 1, 0, 1]]
    theta, log_joint = oracle.joint(
        oracle.table_of(bank), categories, 0, bank.population["variance"].item()
    )
    assert_allclose(
        bank.score(written)["theta"], np.average(theta, weights=np.exp(log_joint[0])), atol=1e-5
    )


def test_a_bank_of_option_models_opens_whole():
    """This file is never rewritten either. It has each option model, and a structure."""
    bank = irtjax.load(Path(__file__).parent / "banks" / "format-1-options.json")
    theta, key = np.array([-1.0, 0.5]), [k % 4 for k in range(len(bank.items))]
    found = bank.probabilities(theta).to_numpy().T.reshape(-1, 4, 2)
    items = option_oracle.items_of(bank, key, 4)
    for model, item, curves in zip(option_oracle.MODELS, items, found, strict=False):
        assert_allclose(curves, option_oracle.curves(model, item, theta), atol=1e-12)
    shared = bank.shared["estimate"]
    gamma = {frozenset(name.split(":")): x for name, x in shared["gamma"].items()}
    expected = option_oracle.componential(
        bank.structure, shared["alpha"], shared["beta"], gamma, theta
    )
    assert_allclose(found[len(option_oracle.MODELS) :], expected, atol=1e-12)
    assert (bank.shared["se"] > 0).all()


@pytest.mark.parametrize("model", ["3pl", "grm"])
def test_simulated_frequencies_match_the_curves(model):
    table = oracle.true_items(model)
    frame = irtjax.simulate(table, theta=np.full(20000, 0.4), seed=0)
    for name, row in table.iterrows():
        assert_allclose(
            np.bincount(frame[name]) / 20000, oracle.curves(row, [0.4]).ravel(), atol=0.012
        )
    assert abs(np.corrcoef(frame.T) - np.eye(12)).max() < 0.03


def test_simulation_is_seeded_and_written_in_the_banks_codes(fit):
    frame = irtjax.simulate(fit, 6000, seed=1)
    assert frame.equals(irtjax.simulate(fit, 6000, seed=1))
    assert not frame.equals(irtjax.simulate(fit, 6000, seed=2))
    assert set(frame["q1"]) == set("ABCD")
    assert fit.score(frame)["theta"].mean() == pytest.approx(0, abs=0.04)
    again = irtjax.fit(frame).items
    assert (abs(again["b"] - fit.items["b"]) < 4 * again["b_se"]).all()


def test_a_table_of_parameters_must_be_whole_and_valid():
    with pytest.raises(InputError, match="3pl needs the columns a, b, c"):
        irtjax.bank({"a": [1, 1], "b": [0, 1]}, "3pl")
    with pytest.raises(InputError, match="item2.*in order"):
        irtjax.bank({"a": [1, 1], "b1": [0, 1], "b2": [1, 0]}, "grm")
