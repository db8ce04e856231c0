"""Awkward items and persons."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irtjax
from tests import oracle
from tests.test_codes import BINARY, KEY, LETTERS, RATINGS, same_fit


def assert_finite(fit):
    assert np.isfinite(fit.items.select_dtypes("number")).all(axis=None)
    assert np.isfinite(fit.score()[["theta", "se"]]).all(axis=None)


@pytest.mark.parametrize("model", ["2pl", "3pl", "rasch"])
@pytest.mark.slow_except("2pl")
def test_items_with_no_variation_are_kept_and_move_nothing(model):
    plain, fit = irtjax.fit(BINARY, model), irtjax.fit(BINARY.assign(x=1, y=0, z=np.nan), model)
    assert list(fit.items["status"][-3:]) == ["all right", "all wrong", "no responses"]
    assert list(fit.items["n"][-3:]) == [800, 800, 0]
    assert fit.n_parameters == plain.n_parameters
    pd.testing.assert_frame_equal(fit.items[:-3], plain.items, atol=1e-4)
    pd.testing.assert_frame_equal(fit.score(), plain.score(), atol=1e-4)


def test_a_miskeyed_item_is_flagged_with_the_likelier_key():
    fit = irtjax.fit(LETTERS, "2pl", key=KEY | {"q5": "A"})
    assert fit.items.loc["q5", "a"] < 0 < fit.items["a"].drop("q5").min()
    assert fit.items.loc["q5", "status"] == "negative slope; the key may be D"
    assert "q5" in str(fit).split("need a look")[1]
    rasch = irtjax.fit(LETTERS, "rasch", key=KEY | {"q5": "A"})
    assert rasch.items.loc["q5", "status"].endswith("the key may be D")


@pytest.mark.parametrize("n_reversed", [1, 4])
def test_reversed_items_leave_the_scale_its_direction(n_reversed):
    frame = RATINGS.copy()
    frame.iloc[:, :n_reversed] = 3 - frame.iloc[:, :n_reversed]
    fit, plain = irtjax.fit(frame, "grm"), irtjax.fit(RATINGS, "grm")
    signs = np.where(np.arange(12) < n_reversed, -1, 1)
    assert_allclose(fit.items["a"], signs * plain.items["a"], atol=1e-4)
    assert fit.items["status"].str.contains("reversed").sum() == n_reversed


@pytest.mark.parametrize("model", ["2pl", "rasch"])
@pytest.mark.slow
def test_a_column_pasted_twice(model):
    fit = irtjax.fit(BINARY.assign(copy=BINARY["q2"]), model)
    assert_finite(fit)
    assert "same responses as q2" in fit.items.loc["copy", "status"]


@pytest.mark.parametrize("model", ["2pl", "rasch", "1pl"])
@pytest.mark.slow
def test_a_perfect_guttman_pattern(model):
    responses = np.linspace(-2, 2, 300)[:, None] > np.linspace(-1.5, 1.5, 12)
    fit = irtjax.fit(responses, model)
    assert fit.converged
    assert_finite(fit)
    assert fit.items["status"].str.contains("diverges").any()
    with pytest.warns(irtjax.ConvergenceWarning, match="priors='auto'"):
        plain = irtjax.fit(responses, model, priors=None)
    assert not plain.converged
    assert np.isfinite(plain.items["b"]).all()


@pytest.mark.slow
def test_a_3pl_on_thirty_persons():
    fit = irtjax.fit(BINARY[:30], "3pl")
    assert_finite(fit)
    assert fit.items["status"].str.contains("rests on its priors").all()


@pytest.mark.slow
def test_models_that_are_not_identified():
    with pytest.raises(irtjax.InputError, match="not identified"):
        irtjax.fit(BINARY[["q1", "q2"]], "2pl")
    assert (
        irtjax.fit(BINARY[["q1", "q2", "q3"]], "3pl").items["status"] == "rests on its priors"
    ).all()
    alone = BINARY.astype(float)
    alone.iloc[:300, :-1] = alone.iloc[300:, -1] = np.nan
    statuses = irtjax.fit(alone, "2pl").items["status"]
    assert "not identified" in statuses["q12"]
    assert statuses.drop("q12").eq("ok").all()


def test_responses_that_measure_nothing():
    noise = np.random.default_rng(0).permuted(np.tile(np.arange(12) < 6, (800, 1)), axis=1)
    fit = irtjax.fit(noise, "rasch")
    assert_finite(fit)
    assert any("variance of ability tends to 0" in note for note in fit.notes)


def test_a_person_with_no_responses_has_no_effect_and_keeps_their_row():
    fit, plain = irtjax.fit(BINARY.reindex(range(-2, 800))), irtjax.fit(BINARY)
    same_fit(fit, plain)
    assert fit.bic == pytest.approx(plain.bic)
    for method in ("eap", "map", "ml", "wle", "eap-sum"):
        scores = fit.score(method=method)
        assert list(scores["status"][:2]) == ["no responses"] * 2
        assert scores["theta"][:2].isna().all()
        assert_allclose(scores["theta"][2:], plain.score(method=method)["theta"], atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_and_columns_does_not_matter(seed):
    frame = oracle.simulated("grm", 5000, missing=0.2)[1]
    shuffled = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    one, other = irtjax.fit(frame, "grm"), irtjax.fit(shuffled, "grm")
    pd.testing.assert_frame_equal(
        other.items.loc[frame.columns], one.items, atol=1e-5, check_names=False
    )
    pd.testing.assert_frame_equal(other.score().sort_index(), one.score(), atol=1e-5)


def test_booklets_that_share_no_item_state_the_assumption():
    frame = BINARY.astype(float)
    frame.iloc[:400, :6] = frame.iloc[400:, 6:] = np.nan
    assert any("same population" in note and "q7" in note for note in irtjax.fit(frame).notes)
    frame.iloc[0] = 1
    assert irtjax.fit(frame).notes == []


def test_counts_equal_expanded_rows():
    counts = np.random.default_rng(0).integers(0, 5, 800)
    counted = irtjax.fit((RATINGS + 1).assign(freq=counts), "gpcm", counts="freq")
    expanded = irtjax.fit(RATINGS.loc[RATINGS.index.repeat(counts)], "gpcm")
    same_fit(counted, expanded)
    assert counted.bic == pytest.approx(expanded.bic)
    assert len(counted.score()) == 800


@pytest.mark.parametrize("method", ["cml", "jml"])
def test_booklets_that_share_no_item_are_refused_with_no_population(method):
    frame = BINARY.astype(float)
    frame.iloc[:400, :6] = frame.iloc[400:, 6:] = np.nan
    with pytest.raises(irtjax.InputError, match=r"\[q1, q2.*\[q7"):
        irtjax.fit(frame, "rasch", method=method)


@pytest.mark.slow
def test_eleven_thousand_raters_as_items():
    random = np.random.default_rng(0)
    theta, severity = random.normal(size=60_000), random.normal(0, 0.5, 11_000)
    raters = random.permutation(np.arange(8 * len(theta)) % len(severity))
    table = pd.DataFrame({"id": np.arange(len(theta)).repeat(8), "item": raters}).drop_duplicates()
    logits = theta[table["id"]] - severity[table["item"]]
    items = irtjax.fit(table.assign(resp=random.logistic(size=len(table)) < logits), "rasch").items
    errors = (items["b"] - severity[items.index]) / items["b_se"]
    assert errors.notna().mean() > 0.999
    assert errors.std() == pytest.approx(1, abs=0.05)
