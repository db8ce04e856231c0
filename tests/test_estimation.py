"""Optima, grids, fast paths and standard errors against brute force."""

import os
import signal

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import logsumexp

import irtjax
from irtjax.estimators import covariance, run
from irtjax.model import collapse, likelihood
from irtjax.model.chunks import Chunks
from irtjax.workflow.progress import ProgressBar
from tests import oracle


def test_sharp_long_test_keeps_its_slopes():
    random = np.random.default_rng(0)
    a, b, theta = random.normal(2.8, 0.2, 300), random.uniform(-2, 2, 300), random.normal(size=2000)
    responses = random.logistic(size=(2000, 300)) < a * (theta[:, None] - b)
    fit = irtjax.fit(responses, "2pl", se=False)
    assert fit.items["a"].mean() == pytest.approx(a.mean() * theta.std(), rel=0.01)
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, responses, nodes=801), abs=0.01)


@pytest.mark.parametrize("model", ["rasch", "pcm"])
def test_wide_population_is_integrated_exactly(model):
    _, frame = oracle.simulated(model, 5000, sd=6**0.5)
    fit = irtjax.fit(frame, model)
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, frame, nodes=1201), abs=0.002)
    assert abs(fit.population["variance"] - 6).item() < 3 * fit.population["variance_se"].item()


def test_one_steep_item_among_gentle_ones_is_integrated_exactly():
    truth, random = oracle.true_items("2pl"), np.random.default_rng(1)
    truth.loc["q3", "a"] = 7
    frame = oracle.draw(truth, random.normal(size=20000), random)
    fit = irtjax.fit(frame, "2pl")
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, frame, nodes=801), abs=0.005)


@pytest.mark.slow
def test_gauss_hermite_maximises_the_published_ten_point_rule():
    x = np.array([0.3429013, 1.0366108, 1.7566836, 2.5327317, 3.4361591])
    w = np.array([0.6108626, 0.2401386, 0.0338744, 0.0013436, 0.0000076])
    truth, frame = oracle.simulated("2pl", 500)

    def loglik(table):
        at_nodes = oracle.conditional(table, frame, np.sqrt(2) * np.r_[x, -x])
        return logsumexp(at_nodes + np.log(np.r_[w, w] / np.sqrt(np.pi)), axis=1).sum()

    with pytest.warns(irtjax.ConvergenceWarning, match="10 Gauss–Hermite nodes"):
        fit = irtjax.fit(frame, "2pl", quadrature=10)
    assert fit.loglik == pytest.approx(loglik(fit.items), abs=0.001)
    for factor in (0.999, 1.001):
        assert loglik(fit.items.assign(a=fit.items["a"] * factor)) < loglik(fit.items)


def test_many_gauss_hermite_nodes_give_the_exact_rasch_fit():
    _, frame = oracle.simulated("rasch", sd=1.6)
    exact, fit = irtjax.fit(frame, "rasch"), irtjax.fit(frame, "rasch", quadrature=96)
    assert fit.loglik == pytest.approx(exact.loglik, abs=1e-4)
    assert_allclose(fit.population, exact.population, atol=1e-3)


@pytest.mark.parametrize("model", ["rasch", "1pl", "rsm", "2pl"])
@pytest.mark.parametrize("booklets", [False, True])
@pytest.mark.slow_except("True-2pl", "False-2pl", "True-rasch", "False-rasch")
def test_collapsing_persons_changes_nothing(model, booklets, monkeypatch):
    _, frame = oracle.simulated(model, 9000)
    if booklets:
        frame = frame.mask((np.arange(9000)[:, None] + np.arange(12)) % 4 == 0)
    sizes, original = [], run.collapse

    def spy(*arguments):
        sizes.append(len((merged := original(*arguments))[0].T))
        return merged

    monkeypatch.setattr(run, "collapse", spy)
    fast = irtjax.fit(frame, model)
    monkeypatch.setattr(collapse, "_WORTHWHILE", 10**9)
    plain = irtjax.fit(frame, model)
    assert sizes[0] < (3000 if model == "2pl" else 200) < sizes[1]
    assert fast.loglik == pytest.approx(plain.loglik, abs=1e-5)
    pd.testing.assert_frame_equal(fast.items, plain.items, atol=1e-4)
    pd.testing.assert_frame_equal(fast.population, plain.population, atol=1e-4)


@pytest.mark.parametrize("model", ["gpcm", "grm", "nominal"])
@pytest.mark.slow_except("gpcm")
def test_mixed_precision_ends_at_the_float64_optimum(model, monkeypatch):
    _, frame = oracle.simulated(model, 140_000)
    monkeypatch.setattr(collapse, "_WORTHWHILE", np.inf)
    mixed = irtjax.fit(frame, model)
    monkeypatch.setattr(run, "_SINGLE_PRECISION_FROM", np.inf)
    double = irtjax.fit(frame, model)
    assert mixed.loglik == pytest.approx(double.loglik, abs=1e-4)
    pd.testing.assert_frame_equal(mixed.items, double.items, atol=1e-4)
    assert mixed.loglik == pytest.approx(oracle.loglik_of(mixed, frame, nodes=121), abs=0.01)


def test_an_interpolated_pass_is_close_to_the_sum_over_nodes():
    random, theta = np.random.default_rng(0), np.linspace(-6, 6, 48)
    logits = random.normal(size=(20, 3, 1)) * theta + random.normal(size=(20, 3, 1))
    log_prob, mass = logits - logsumexp(logits, axis=1, keepdims=True), stats.norm.logpdf(theta)
    codes = random.integers(3, size=(20, 700), dtype=np.int8)
    joint = log_prob[np.arange(20)[:, None], codes].sum(axis=0) + mass
    totals = np.array([np.bincount(row) for row in codes], float)
    with jax.enable_x64(True):
        table = likelihood.Table(log_prob, mass, theta, linear=True)
        found = likelihood.expect(table, Chunks.whole(codes, None, totals), None)
    each = logsumexp(joint, axis=1, keepdims=True)
    assert float(found.loglik) == pytest.approx(each.sum(), abs=0.01)
    assert_allclose(found.node_counts, np.exp(joint - each).sum(axis=0), atol=0.01)


def hessian(function, x, h=1e-3):
    steps = h * np.eye(len(x))
    return np.array(
        [
            [
                function(x + u + v)
                - function(x + u - v)
                - function(x - u + v)
                + function(x - u - v)
                for u in steps
            ]
            for v in steps
        ]
    ) / (4 * h * h)


@pytest.mark.parametrize(("model", "missing"), [("gpcm", 0), ("gpcm", 0.2), ("ogive", 0.2)])
@pytest.mark.slow_except("gpcm")
def test_covariance_inverts_the_numerical_hessian(model, missing):
    truth, frame = oracle.simulated(model, 400, n_items=4, missing=missing)
    fit, columns = irtjax.fit(frame, model), list(truth.columns[1:])

    def loglik(x):
        return oracle.loglik(
            truth.assign(**dict(zip(columns, x.reshape(4, -1).T, strict=True))), frame, nodes=61
        )

    expected = np.linalg.inv(-hessian(loglik, fit.items[columns].to_numpy().ravel()))
    assert list(fit.covariance.index) == [(item, name) for item in truth.index for name in columns]
    assert_allclose(fit.covariance, expected, atol=2e-4 * expected.max())


@pytest.mark.slow
def test_lognormal_and_beta_priors_give_the_mode_and_its_curvature():
    truth, frame = oracle.simulated("3pl", 500, n_items=4)
    fit = irtjax.fit(
        frame, "3pl", priors={"a": irtjax.LogNormal(0.3, 0.5), "c": irtjax.Beta(5, 17)}
    )

    def log_posterior(x):
        a, b, c = x.reshape(3, 4)
        prior = stats.lognorm.logpdf(a, 0.5, scale=np.exp(0.3)) + stats.beta.logpdf(c, 5, 17)
        return oracle.loglik(truth.assign(a=a, b=b, c=c), frame, nodes=81) + prior.sum()

    mode = fit.items[["a", "b", "c"]].to_numpy().T.ravel()
    assert fit.log_posterior == pytest.approx(log_posterior(mode), abs=1e-3)
    assert -minimize(lambda x: -log_posterior(x), mode).fun < log_posterior(mode) + 1e-5
    errors = np.sqrt(np.diag(np.linalg.inv(-hessian(log_posterior, mode))))
    assert_allclose(fit.items[["a_se", "b_se", "c_se"]].to_numpy().T.ravel(), errors, rtol=0.002)


@pytest.mark.parametrize(("model", "missing"), [("2pl", 0), ("2pl", 0.8), ("1pl", 0), ("rasch", 0)])
@pytest.mark.slow
def test_errors_by_blocks_are_close_to_the_full_ones(model, missing, monkeypatch):
    _, frame = oracle.simulated(model, 1000, n_items=200, missing=missing)
    full = irtjax.fit(frame, model)
    monkeypatch.setattr(covariance, "DENSE_LIMIT", 100)
    blocks = irtjax.fit(frame, model)
    assert "uncertainty of the scale" in blocks.notes[-1]
    assert_allclose(blocks.items[["a_se", "b_se"]], full.items[["a_se", "b_se"]], rtol=0.02)
    assert_allclose(blocks.population, full.population, rtol=0.02)


@pytest.mark.slow
def test_five_thousand_answers_a_person():
    random = np.random.default_rng(4)
    b, theta = random.normal(size=5000), random.normal(size=120)
    fit = irtjax.fit(random.logistic(size=(120, 5000)) < theta[:, None] - b, "rasch")
    fitted = fit.items.assign(truth=b - theta.mean()).query("status == 'ok'")
    assert len(fitted) > 4950
    own_variance = fitted["b_se"] ** 2 - fit.population["variance"].item() / 120
    assert ((fitted["b"] - fitted["truth"]) / own_variance**0.5).std() == pytest.approx(1, abs=0.05)
    for method in ("eap", "wle"):
        scores = fit.score(method=method)
        z = (scores["theta"] - (theta - theta.mean())) / scores["se"]
        assert z.std() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("model", ["2pl", "pcm", "grm"])
@pytest.mark.slow_except("2pl")
def test_intervals_cover(model):
    hits = []
    for seed in range(100):
        truth, frame = oracle.simulated(model, 1000, seed=seed)
        items = irtjax.fit(frame, model).items
        for name in truth.columns[1 + (model == "pcm") :]:
            hits.extend(abs(items[name] - truth[name]) < 1.96 * items[f"{name}_se"])
    assert np.mean(hits) == pytest.approx(0.95, abs=0.015)


def test_stopping_early_is_reported():
    _, frame = oracle.simulated("2pl")
    with pytest.warns(irtjax.ConvergenceWarning, match="max_iter"):
        fit = irtjax.fit(frame, "2pl", max_iter=2)
    assert not fit.converged
    assert "NOT CONVERGED" in str(fit)
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, frame), abs=1e-3)


def test_progress_goes_to_stderr_only_on_request(capsys):
    _, frame = oracle.simulated("2pl")
    irtjax.fit(frame)
    assert capsys.readouterr() == ("", "")
    fit = irtjax.fit(frame, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert f"log-likelihood {fit.loglik:.2f}" in err


def test_ctrl_c_stops_a_fit_between_passes(monkeypatch):
    passes = []

    def interrupt(bar, number, *_):
        passes.append(number)
        if len(passes) == 2:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(ProgressBar, "report", interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        irtjax.fit(oracle.simulated("2pl")[1])
    signal.signal(signal.SIGINT, previous)
    assert len(passes) == 2
