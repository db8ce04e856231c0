"""What the distractor model's equations imply, and the readings that are built on them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import brentq, differential_evolution, minimize
from scipy.special import expit, xlogy

import irtjax
from tests import option_oracle as oracle


def vectors(low, high):
    return st.lists(st.floats(low, high), min_size=4, max_size=4).map(np.array)


ALPHA, BETA, DELTA = vectors(0.3, 4), vectors(-3, 3), vectors(0.1, 5)


def one_item(alpha, beta, delta=1.0, model="distractor"):
    """Its key is 0."""
    columns = {"item": "q", "option": [1, 2, 3, 4], "alpha": alpha, "beta": beta, "delta": delta}
    return irtjax.bank(pd.DataFrame(columns), model, key=[0])


def right(alpha, beta, delta, theta):
    return 1 / (1 + (delta * expit(-alpha * (np.reshape(theta, (-1, 1)) - beta))).sum(axis=1))


@given(ALPHA, BETA, DELTA)
def test_the_limits_and_the_rise_of_the_key(alpha, beta, delta):
    bank = one_item(alpha, beta, delta)
    low, high = bank.probabilities([-1000, 1000]).to_numpy()
    assert_allclose(low, np.append(1, delta) / (1 + delta.sum()))
    assert_allclose(high, [1, 0, 0, 0, 0], atol=1e-100)
    assert (np.diff(bank.probabilities(np.linspace(-5, 5, 60))["q", 0]) > 0).all()
    assert_allclose(one_item(alpha, beta).probabilities(-1000), 1 / 5)


def test_in_the_nominal_model_one_option_takes_all():
    lines = {"slope": [0, -1, 1, -2, 2], "intercept": [0, -2, -1, 1, 2]}
    bank = irtjax.bank(pd.DataFrame({"item": "q", "option": [1, 2, 3, 4, 5], **lines}), "nominal")
    assert_allclose(bank.probabilities([-1000, 1000]), np.eye(5)[[3, 4]], atol=1e-100)


@pytest.mark.parametrize("model", ["pcm", "rsm", "gpcm", "grm"])
def test_so_does_one_category_of_an_ordered_model(model):
    steps = {"b": [0.2], "tau1": [-1], "tau2": [1]} if model == "rsm" else {"b1": [-1], "b2": [1]}
    bank = irtjax.bank({"a": [1.3 if model in ("gpcm", "grm") else 1], **steps}, model)
    assert_allclose(bank.probabilities([-1000, 1000]), np.eye(3)[[0, 2]], atol=1e-100)


@given(ALPHA, BETA)
def test_open_responses_are_nominal_and_have_no_lower_asymptote(alpha, beta):
    bank, theta = one_item(alpha, beta, model="open-response"), [-1000, -1, 0.5, 3]
    lines = {"slope": np.append(0, -alpha), "intercept": np.append(0, alpha * beta)}
    nominal = irtjax.bank(pd.DataFrame({"item": "q", "option": range(5), **lines}), "nominal")
    assert_allclose(bank.probabilities(theta), nominal.probabilities(theta), atol=1e-12)
    assert bank.probabilities(-1000)["q", 0].item() < 1e-100


@given(ALPHA, BETA, DELTA, st.floats(0.01, 6))
def test_the_inverse_of_the_odds(alpha, beta, delta, ratio):
    with np.errstate(invalid="ignore", divide="ignore"):
        expected = beta + np.log((delta - ratio) / ratio) / alpha
    found = irtjax.inverse_odds(one_item(alpha, beta, delta), ratio).iloc[0]
    clear = abs(delta - ratio) > 1e-6
    assert_allclose(found[clear], expected[clear], atol=1e-6)


@given(ALPHA, BETA, DELTA)
def test_the_inverse_probability_and_the_difficulty(alpha, beta, delta):
    bank, floor = one_item(alpha, beta, delta), 1 / (1 + delta.sum())
    p = np.array([0.99 * floor, floor + 1e-3, (1 + floor) / 2, 0.999])
    theta = irtjax.inverse_probability(bank, p)["q"].to_numpy()
    assert np.isnan(theta[0])
    assert_allclose(right(alpha, beta, delta, theta[1:]), p[1:], atol=1e-10)
    assert_allclose(bank.items[["b", "c"]], [[theta[2], floor]], atol=1e-9)


@given(st.floats(0.6, 3), st.floats(-2, 1), vectors(0.2, 2))
def test_equal_distractors_make_a_3pl(alpha, beta, delta):
    bank = one_item(alpha, beta, delta)
    a, b, c = alpha, beta + np.log(1 + delta.sum()) / alpha, 1 / (1 + delta.sum())
    theta = np.linspace(-4, 4, 9)
    assert_allclose(bank.probabilities(theta)["q", 0], c + (1 - c) * expit(a * (theta - b)))
    assert_allclose(bank.items[["a", "b", "c"]], [[a, b, c]], atol=1e-9)
    assert_allclose(irtjax.closest_3pl(bank), [[a, b, c, 0]], atol=1e-4)


def test_the_closest_3pl_has_the_least_divergence():
    parameters = np.array([[0.8, 1.5, 2.5, 1.1], [-1.5, 0, 0.8, -0.4], [1.4, 0.6, 0.9, 1.2]])
    p, weights = right(*parameters, oracle.NODES), np.exp(-(oracle.NODES**2) / 2)

    def curve(x):
        return x[2] + (1 - x[2]) * expit(x[0] * (oracle.NODES - x[1]))

    def divergence(x):
        return -weights @ (
            xlogy(p, curve(x)) + xlogy(1 - p, (1 - x[2]) * expit(x[0] * (x[1] - oracle.NODES)))
        )

    bounds = [(0.1, 5), (-3, 3), (0, 0.9)]
    best = minimize(divergence, [1.5, 1, 0.25], method="Nelder-Mead", bounds=bounds, tol=1e-12).x
    assert divergence(best) <= differential_evolution(divergence, bounds, seed=0).fun + 1e-9
    found = irtjax.closest_3pl(one_item(*parameters)).iloc[0]
    assert_allclose(found[["a", "b", "c"]], best, atol=1e-4)
    assert found["gap"] == pytest.approx(
        abs(curve(best) - p)[abs(oracle.NODES) <= 4].max(), rel=0.1
    )


@pytest.fixture(scope="module")
def fitted():
    _, key, frame = oracle.simulated("distractor-4", 600, missing=0.1)
    return irtjax.fit(frame, "distractor", key=key), key, frame


def test_the_likelihood_flattens_and_the_posterior_does_not(fitted):
    fit = fitted[0]
    high = irtjax.profile(fit, "beta", "q1", 1, values=[30, 40], refit=False)
    assert_allclose(high["d_loglik"], 0, atol=1e-6)
    assert_allclose(high["d_log_posterior"], -high.index / 2**2, atol=1e-6)


def test_delta_trades_off_against_a_low_beta():
    theta, alpha = np.linspace(-4, 4, 9), 1.5
    one, other = (one_item(alpha, beta, np.exp(-alpha * beta)) for beta in (-15.0, -20.0))
    assert_allclose(one.probabilities(theta), other.probabilities(theta), atol=1e-7)


def test_a_slice_is_the_brute_force_likelihood(fitted):
    fit, key, frame = fitted
    found = irtjax.profile(fit, "delta", "q2", 0, values=[0.5, 2.0], refit=False)

    def loglik(delta):
        items = oracle.items_of(fit, key, 4)
        items[1]["delta"] = np.append(delta, items[1]["delta"][1:])
        table = np.array([oracle.curves("distractor", item, oracle.NODES) for item in items])
        return oracle.logliks(table, frame).sum()

    assert_allclose(found["loglik"], [loglik(x) for x in found.index], atol=1e-3)
    slopes = [(loglik(x + 1e-5) - loglik(x - 1e-5)) / 2e-5 for x in found.index]
    assert_allclose(found["d_loglik"], slopes, rtol=1e-4)


@pytest.mark.slow
def test_a_profile_is_the_constrained_fit_and_peaks_at_the_estimate(fitted):
    fit, key, frame = fitted
    whole, estimate = irtjax.profile(fit, "beta", "q1", 1), fit.options.loc[("q1", 1), "beta"]
    assert whole["log_posterior"].idxmax() == pytest.approx(estimate)
    assert whole["log_posterior"].max() == pytest.approx(fit.log_posterior, abs=1e-3)
    assert whole["converged"].all()

    near = irtjax.profile(fit, "beta", "q1", 1, values=estimate + np.array([0.98, 1, 1.02]))
    for name in ("loglik", "log_posterior"):
        slope = (near[name].iloc[2] - near[name].iloc[0]) / 0.04
        assert near[f"d_{name}"].iloc[1] == pytest.approx(slope, rel=0.01)
    held = irtjax.fit(frame, "distractor", key=key, fixed={"q1": {"beta": {1: estimate + 1}}})
    assert near["loglik"].iloc[1] == pytest.approx(held.loglik, abs=2e-3)


@pytest.mark.slow
def test_a_profile_of_a_difficulty_lets_its_slope_follow(fitted):
    data = fitted[0].data
    found = irtjax.profile(irtjax.fit(data, "2pl"), "b", "q3", values=[1.5])
    held = irtjax.fit(data, "2pl", fixed={"b": {"q3": 1.5}})
    assert found["loglik"].item() == pytest.approx(held.loglik, abs=1e-3)


def test_errors_of_curves_and_difficulties_follow_from_the_covariance(fitted):
    fit = fitted[0]
    covariance = fit.covariance.loc["q1", "q1"].to_numpy()
    estimates = fit.options.loc["q1", ["alpha", "beta", "delta"]].to_numpy().T.ravel()

    def error(function):
        steps = 1e-6 * np.eye(9)
        slopes = np.array([function(estimates + h) - function(estimates - h) for h in steps]) / 2e-6
        return np.sqrt(slopes @ covariance @ slopes)

    def difficulty(x):
        half = (1 + 1 / (1 + x[6:].sum())) / 2
        return brentq(lambda theta: right(*x.reshape(3, 3), theta)[0] - half, -9, 9, xtol=1e-14)

    assert fit.items.loc["q1", "b_se"] == pytest.approx(error(difficulty), rel=1e-5)
    row = irtjax.option_curves(fit, 0.5).loc["q1", 0, 0.5]
    assert row["se"] == pytest.approx(error(lambda x: right(*x.reshape(3, 3), 0.5)[0]), rel=1e-5)
    assert row["upper"] - row["lower"] == pytest.approx(2 * 1.96 * row["se"], rel=0.02)
    alpha, beta = estimates.reshape(3, 3)[:2]
    assert_allclose(irtjax.operation_curves(fit, 0.5, "q1").iloc[0], expit(alpha * (0.5 - beta)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: irtjax.profile(fit, "b", "q1"), "no estimated parameter 'b'"),
        (lambda fit: irtjax.profile(fit, "beta"), "item="),
        (lambda fit: irtjax.profile(fit, "beta", "q1"), "option="),
        (lambda fit: irtjax.profile(fit, "beta", "q1", 0), "not estimated"),
        (lambda fit: irtjax.profile(fit, "alpha", "q1", 1, values=[-1]), "cannot be -1"),
        (lambda fit: irtjax.inverse_probability(fit, 1.2), "between 0 and 1"),
        (lambda fit: irtjax.inverse_odds(fit, 0), "positive"),
        (lambda fit: irtjax.option_curves(fit, 0, level=95), "level="),
        (lambda fit: irtjax.predict(fit, oracle.random_structure()), "componential"),
    ],
)
def test_bad_requests(fitted, call, message):
    with pytest.raises(irtjax.InputError, match=message):
        call(fitted[0])
