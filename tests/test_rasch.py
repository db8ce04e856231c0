"""Conditional and joint likelihoods, designs, long data, and the readings of an item."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logsumexp, ndtr

import irtjax
from irtjax import InputError
from irtjax.estimators import by_score
from irtjax.estimators.affine import Part, maximise_affine
from irtjax.estimators.by_score import Conditional
from irtjax.model.score_cells import ScoreCells
from irtjax.numerics.counting import cross_tabulate
from tests import oracle
from tests.test_codes import BINARY, RATINGS

seeds = st.integers(0, 10_000)


@given(seeds)
def test_cross_tabulation_counts(seed):
    random = np.random.default_rng(seed)
    size, n = random.choice([2, 3, 5, 17, 120]), random.choice([3, 700])
    codes = random.integers(-random.integers(3), size, (random.integers(1, 12), n), np.int8)
    strata, weights = random.integers(3, size=n), random.random(n)
    chosen, inside = (
        codes[:, None] == np.arange(size)[:, None],
        strata[:, None] == np.arange(strata.max() + 1),
    )
    found = cross_tabulate(codes, size, [None, weights], strata)
    assert_allclose(found, [1.0 * chosen @ inside, chosen * weights @ inside])


@given(seeds)
def test_the_conditional_likelihood_against_all_patterns(seed):
    random = np.random.default_rng(seed)
    mask = random.random((5, 4)) < 0.6
    mask[np.arange(5)[:, None], np.argsort(random.random((5, 4)))[:, :2]] = True
    codes = np.array([random.choice(np.flatnonzero(row), 12) for row in mask], np.int8)
    codes[random.random(codes.shape) < 0.2] = -1
    cells = ScoreCells.of(codes, np.indices(mask.shape)[1])
    likelihood = Conditional(cells, cells.counts(None), cross_tabulate(codes, 4)[0, ..., 0], mask)
    eta, (item, category) = (
        random.normal(0, 2, likelihood.features.sum()),
        np.nonzero(likelihood.features),
    )

    loglik, gradient, information = 0, 0, 0
    for own in codes.T:
        choices = [
            np.flatnonzero(row) if code >= 0 else [-1] for row, code in zip(mask, own, strict=True)
        ]
        alike = np.array([each for each in itertools.product(*choices) if sum(each) == own.sum()])
        x, mine = 1.0 * (alike[:, item] == category), own[item] == category
        p = np.exp(x @ eta - logsumexp(x @ eta))
        loglik += mine @ eta - logsumexp(x @ eta)
        gradient += mine - p @ x
        information += (x.T * p) @ x - np.outer(p @ x, p @ x)
    for ours, expected in zip(
        likelihood.at(eta, True), (loglik, gradient, information), strict=True
    ):
        assert_allclose(ours, expected, atol=1e-7)


@pytest.mark.slow
def test_cml_on_a_thousand_items():
    random, b = np.random.default_rng(0), np.linspace(-3, 3, 1000)
    answers = 1 * (random.logistic(size=(400, 1000)) < random.normal(0, 2, (400, 1)) - b)
    fit = irtjax.fit(answers, method="cml")

    def loglik(b):
        logs = np.append(0, np.full(len(b), -np.inf))
        for each in b:
            logs[1:] = np.logaddexp(logs[1:], logs[:-1] - each)
        return -(answers @ b).sum() - logs[answers.sum(axis=1)].sum()

    found, nudge = fit.items["b"].to_numpy(), 1e-4 * random.normal(size=1000)
    assert fit.converged and fit.loglik == pytest.approx(loglik(found), abs=1e-6)
    assert abs(loglik(found + nudge) - loglik(found - nudge)) < 1e-6
    assert ((found - b) / fit.items["b_se"]).std() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("model", ["rasch", "pcm"])
def test_errors_with_scattered_gaps_are_close_to_the_exact_ones(model, monkeypatch):
    random = np.random.default_rng(0)
    answers = oracle.draw(
        oracle.true_items(model, 27, categories=3), random.normal(0, 1.5, 2500), random
    )
    codes = np.where(random.random(answers.shape) < 0.25, -1, answers).T.astype(np.int8)
    totals = cross_tabulate(codes, codes.max() + 1)[0, ..., 0]
    cells = ScoreCells.of(codes, np.indices(totals.shape)[1])
    likelihood = Conditional(cells, cells.counts(None), totals, totals > 0)
    size = likelihood.features.sum()
    found = []
    for most in (by_score.MOST_EXACT, np.inf):
        monkeypatch.setattr(by_score, "MOST_EXACT", most)
        part = Part(likelihood, sparse.eye_array(size, format="csr"))
        found.append(maximise_affine([part], np.ones((1, size)), np.zeros(1)))
    assert_allclose(found[0].x, found[1].x, atol=1e-6)
    assert (
        0
        < abs(np.sqrt(np.diag(found[0].covariance) / np.diag(found[1].covariance)) - 1).max()
        < 0.001
    )


@pytest.mark.parametrize("method", ["cml", "jml"])
def test_counts_anchors_and_saved_banks(method, tmp_path):
    fit = irtjax.fit(BINARY, method=method, correct_bias=False)
    patterns = BINARY.value_counts().rename("n").reset_index()
    counted = irtjax.fit(patterns, method=method, counts="n", correct_bias=False)
    assert_allclose(counted.items[["b", "b_se"]], fit.items[["b", "b_se"]], atol=1e-7)
    moved = irtjax.fit(BINARY, method=method, fixed={"b": {"q1": 2.0}})
    assert_allclose(moved.items["b"], fit.items["b"] - fit.items.loc["q1", "b"] + 2, atol=1e-6)
    assert moved.n_parameters == fit.n_parameters
    fit.save(tmp_path / "bank.json")
    loaded = irtjax.load(tmp_path / "bank.json")
    assert str(loaded) == str(fit) and "marginal" not in str(fit)
    assert_allclose(loaded.score(BINARY)["theta"], fit.score(method="wle")["theta"])
    assert_allclose(np.diag(fit.covariance)[:12], fit.items["b_se"] ** 2)


def test_what_the_score_methods_cannot_do():
    apart = BINARY.astype(float)
    apart.iloc[::2, :6] = apart.iloc[1::2, 6:] = np.nan
    assert list(irtjax.connectedness(apart)["set"]) == [1] * 6 + [2] * 6
    for options, message in (
        ({"data": apart}, r"\[q1, q2.*\[q7"),
        ({"model": "2pl"}, "needs model='rasch'"),
        ({"priors": {"b": irtjax.Normal(0, 1)}}, "no priors="),
    ):
        with pytest.raises(InputError, match=message):
            irtjax.fit(**{"data": BINARY, "method": "cml"} | options)
    fit = irtjax.fit(BINARY, method="cml")
    with pytest.raises(InputError, match="method='mml'"):
        irtjax.compare(fit, irtjax.fit(BINARY, "rasch"))
    with pytest.raises(InputError, match="method='mml'"):
        irtjax.sample(fit)


@pytest.mark.parametrize("method", ["cml", "jml"])
@pytest.mark.slow
def test_a_guttman_pattern_is_finite_and_flagged(method):
    guttman = 1 * (np.arange(130)[:, None] % 13 > np.arange(12))
    fit = irtjax.fit(guttman, method=method)
    assert np.isfinite(fit.items[["b", "b_se"]]).all(axis=None)
    assert (
        fit.items["b"].is_monotonic_increasing
        and fit.items["status"].str.contains("diverges").any()
    )
    with pytest.warns(irtjax.ConvergenceWarning, match="diverge"):
        assert not irtjax.fit(guttman, method=method, priors=None).converged


@pytest.mark.parametrize("method", ["mml", "cml"])
@pytest.mark.slow
def test_a_design_that_spans_everything_is_the_plain_model(method):
    plain = irtjax.fit(BINARY, "rasch", method=method)
    numbers = pd.DataFrame(np.random.default_rng(0).normal(0, 30, (12, 11)), BINARY.columns)
    full, small = (
        irtjax.fit(BINARY, design=x, method=method) for x in (numbers[::-1], numbers[[0, 1]])
    )
    assert_allclose(full.items[["b", "b_se"]], plain.items[["b", "b_se"]], atol=1e-4)
    with pytest.raises(InputError, match="cannot move alone|method='mml'"):
        irtjax.profile(small, "b", "q1")
    test = irtjax.compare({"lltm": small, "rasch": plain}, folds=0).loc["rasch"]
    assert (test["df"], test["lr"]) == (9, pytest.approx(2 * (plain.loglik - small.loglik)))
    for design, message in (
        (numbers[[0, 1]].assign(twice=2 * numbers[0]), "tell apart the effects of 0, twice"),
        (numbers[1:], "no row for q1"),
        (numbers.mask(numbers > 60), "has no"),
    ):
        with pytest.raises(InputError, match=message):
            irtjax.fit(BINARY, design=design, method=method)


@pytest.mark.slow
def test_facets_from_every_layout(reference, tmp_path, run):
    wide, design = (pd.read_csv(reference / "data" / f"ratings{x}.csv") for x in ("", ".design"))
    fit = irtjax.fit(wide, "pcm", id="person", design=design, steps="criterion")
    long = wide.melt("person", var_name="item", value_name="resp").dropna().merge(design)
    long = long.drop(columns="item").rename(columns={"criterion": "item"})
    by_rating = long.pivot(index=["person", "rater"], columns="item", values="resp").reset_index()
    for table in (long.sample(frac=1, random_state=0), by_rating):
        again = irtjax.fit(table, "rsm", id="person", facets="rater", steps="item")
        assert_allclose(again.shared, fit.shared, atol=1e-4)
    long.to_csv("long.csv", index=False)
    run("fit long.csv --model rsm --id person --facets rater --steps item --out rated")
    loaded = irtjax.load("rated/model.json")
    assert_allclose(loaded.shared, fit.shared, atol=1e-4)
    scores = loaded.score("long.csv", facets="rater")["theta"].rename(int).sort_index()
    assert_allclose(scores, fit.score()["theta"].sort_index(), atol=1e-4)
    assert_allclose(
        fit.covariance.loc[("shared", "rater db01")].loc["shared", "rater db01"],
        fit.shared.loc[("rater", "db01"), "se"] ** 2,
    )

    with pytest.raises(InputError, match=r"Person \d+ .* item k1.*duplicates=.*facets="):
        irtjax.read(long, id="person")
    harsh = irtjax.fit(
        long.assign(resp=long["resp"] * (long["rater"] != "db01")),
        "rsm",
        id="person",
        facets="rater",
        steps="item",
    )
    assert any("rater db01" in note for note in harsh.notes) and harsh.shared["se"].max() < 2


def test_a_stray_word_does_not_turn_numbers_into_a_facet(tmp_path):
    design = pd.DataFrame({"item": BINARY.columns, "length": ["#REF!", *range(11)]})
    design.to_csv(tmp_path / "design.csv", index=False)
    with pytest.raises(InputError, match="length holds numbers, but #REF! for q1"):
        irtjax.fit(BINARY, design=tmp_path / "design.csv")


def test_a_saved_conditional_fit_with_a_design_opens_whole():
    bank = irtjax.load(Path(__file__).parent / "banks" / "format-1-design.json")
    effects = bank.shared["estimate"]
    assert bank.statistics.method == "cml" and list(effects.index) == [
        ("topic", "x"),
        ("topic", "y"),
        ("eta", "late"),
    ]
    expected = np.tile(effects["topic"], 6) + effects["eta", "late"] * (np.arange(12) > 5)
    assert_allclose(bank.items["b"], expected)
    assert (bank.shared["se"] > 0).all()


def test_long_data_are_the_wide_data(tmp_path):
    wide = BINARY.set_axis([f"{n:04}" for n in range(len(BINARY))]).assign(
        g=["x", "y"] * (len(BINARY) // 2)
    )
    long = wide.reset_index(names="id").melt(["id", "g"], var_name="item", value_name="resp")
    pd.concat([long, long[:5].assign(resp=1 - long["resp"][:5])]).to_csv(
        tmp_path / "long.csv", index=False
    )
    first, last = (
        irtjax.read(tmp_path / "long.csv", group="g", duplicates=x) for x in ("first", "last")
    )
    assert_array_equal(first.codes, BINARY)
    assert (last.codes != first.codes).sum() == 5
    assert list(first.ids) == list(wide.index) and list(first.groups) == list(wide["g"])


def test_every_reading_of_a_partial_credit_item():
    steps = pd.DataFrame({"b1": [-1.0, 0.5], "b2": [0.2, -0.4], "b3": [1.4, 2.0]}, ["x", "y"])
    table = irtjax.thresholds(steps, "pcm")
    assert_allclose(table["step"], steps.stack())
    assert_allclose(table["tau"], steps.sub(steps.mean(axis=1), axis=0).stack(), atol=1e-9)
    assert list(table.index[table["disordered"]]) == [("y", 2)]
    for (name, k), row in table.iterrows():
        p = oracle.curves(
            {"model": "pcm", "a": 1, **steps.loc[name]}, row[["thurstonian", "expected_score"]]
        )
        assert_allclose([p[k:, 0].sum(), np.arange(4) @ p[:, 1]], [0.5, k - 0.5])

    b = np.array([-1.0, 0.3, 2.0])
    summed = irtjax.sum_as_pcm(b).rename("b{}".format)
    p = expit(0.7 - b)
    chances = np.convolve(np.convolve([1 - p[0], p[0]], [1 - p[1], p[1]]), [1 - p[2], p[2]])
    assert_allclose(oracle.curves({"model": "pcm", "a": 1, **summed}, [0.7])[:, 0], chances)
    both = irtjax.sum_as_pcm(irtjax.bank(steps, "pcm"))
    assert len(both) == 6 and both.sum() == pytest.approx(steps.sum(axis=None))


def test_the_score_table_origins_and_scales():
    fit = irtjax.fit(RATINGS, "pcm")
    table, scores = (
        irtjax.score_table(fit, scale=(500, 100)),
        fit.score(method="wle", scale=(500, 100)),
    )
    assert_allclose(table.loc[RATINGS.sum(axis=1)], scores[table.columns], atol=1e-6)
    z = scores["theta"] / fit.population["variance"].item() ** 0.5
    assert_allclose(scores[["scaled", "percentile"]].T, [500 + 100 * z, 100 * ndtr(z)])
    moved, shift = irtjax.rescale(fit, "items"), fit.items["b"].mean()
    assert_allclose(moved.items["b2"], fit.items["b2"] - shift, atol=1e-8)
    assert_allclose(moved.score()["theta"], fit.score()["theta"] - shift, atol=1e-5)
    with pytest.raises(InputError, match="only A = 1"):
        irtjax.rescale(fit, A=2)
    with pytest.raises(InputError, match="eap-sum"):
        irtjax.score_table(irtjax.fit(BINARY), "wle")


@pytest.mark.slow
def test_the_demonstration_with_slopes_1_and_2():
    found = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "rasch_slopes.py"))
    summary, infit = found["summary"], found["by_item"]["together"]["infit"]
    rises = summary["slope 2"] / summary["slope 1"]
    assert_allclose(rises[["variance", "SD of difficulties"]], [4, 2], rtol=0.15)
    assert rises["reliability"] > 1.15
    assert (
        list(summary.loc["items flagged"] > 0)
        == list(summary.loc["p of M2"] < 0.01)
        == [False, False, True]
    )
    assert infit[:11].min() > 1 > infit[11:].max()
