"""Fixed and tied parameters, against a general optimizer on the brute-force likelihood."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import irtjax
from tests import oracle
from tests.test_codes import BINARY, RATINGS
from tests.test_estimation import hessian

FEW = BINARY.iloc[:, :4]


@pytest.mark.parametrize(
    ("options", "build"),
    [
        ({"fixed": {"a": {"q1": 0.7}}}, lambda x: ([0.7, *x[:3]], x[3:7])),
        ({"fixed": {"q2": {"b": 0.5}}}, lambda x: (x[:4], [x[4], 0.5, *x[5:7]])),
        ({"equal": {"a": ["q1", "q2"]}}, lambda x: ([x[0], *x[:3]], x[3:7])),
        ({"equal": {"b": [["q3", "q4"]]}}, lambda x: (x[:4], [*x[4:7], x[6]])),
    ],
)
@pytest.mark.slow_except("options0")
def test_constrained_maximum_and_its_errors(options, build):
    def table(x):
        return pd.DataFrame(dict(zip("ab", build(x), strict=True))).assign(model="2pl")

    def loglik(x):
        return oracle.loglik(table(x), FEW, nodes=61)

    fit = irtjax.fit(FEW, "2pl", **options)
    best = minimize(lambda x: -loglik(x), np.full(7, 0.5))
    assert fit.n_parameters == len(fit.covariance) == 7
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-4)
    assert_allclose(fit.items[["a", "b"]], table(best.x)[["a", "b"]], atol=2e-3)
    errors = np.sqrt(np.diag(np.linalg.inv(-hessian(loglik, best.x))))
    expected = table(errors)[["a", "b"]] - table(0 * errors)[["a", "b"]]
    assert_allclose(fit.items[["a_se", "b_se"]], expected, rtol=0.005, atol=1e-12)


@pytest.mark.slow
def test_constraints_turn_one_family_into_another():
    pairs = [
        (irtjax.fit(BINARY, "3pl", fixed={"c": 0}, priors=None), irtjax.fit(BINARY, "2pl")),
        (irtjax.fit(BINARY, "2pl", equal="a"), irtjax.fit(BINARY, "1pl")),
        (
            irtjax.fit(BINARY, "2pl", fixed={"a": 1}),
            irtjax.fit(BINARY, "rasch", fixed={"variance": 1}),
        ),
    ]
    for one, other in pairs:
        assert one.n_parameters == other.n_parameters
        assert one.loglik == pytest.approx(other.loglik, abs=1e-5)
        columns = ["a", "b", "a_se", "b_se"]
        assert_allclose(one.items[columns], other.items[columns], atol=1e-4)


def test_a_fixed_asymptote():
    fit = irtjax.fit(BINARY, "3pl", fixed={"c": 0.25})
    assert_allclose(fit.items[["c", "c_se"]], [[0.25, 0]] * 12)
    assert fit.n_parameters == 24


@pytest.mark.slow
def test_a_shared_parameters_prior_counts_once():
    fit = irtjax.fit(BINARY, "1pl", priors={"a": irtjax.Normal(1, 0.1)})
    z = (fit.shared.loc[("a", "all"), "estimate"] - 1) / 0.1
    expected = -(z**2) / 2 - np.log(0.1 * np.sqrt(2 * np.pi))
    assert fit.log_posterior - fit.loglik == pytest.approx(expected)


def test_fixed_rating_scale_thresholds():
    fit = irtjax.fit(RATINGS, "rsm", fixed={"tau": [-1, 0.25, 0.75]})
    assert_allclose(fit.shared.loc["tau"], [[-1, 0], [0.25, 0], [0.75, 0]], atol=1e-12)
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, RATINGS), abs=1e-3)


@pytest.mark.parametrize("model", ["2pl", "grm", "rsm", "nominal"])
@pytest.mark.slow_except("2pl")
def test_a_bank_anchors_the_scale(model):
    truth, random = oracle.true_items(model), np.random.default_rng(0)
    old = irtjax.fit(oracle.draw(truth[:6], random.normal(size=20000), random), model)
    frame = oracle.draw(truth, random.normal(0.8, 1.3, 5000), random)
    fit = irtjax.fit(frame, model, fixed=old)
    columns = truth.columns[1:]
    assert_allclose(oracle.table_of(fit)[columns][:6], oracle.table_of(old)[columns], atol=1e-12)
    assert_allclose(oracle.table_of(fit)[columns], truth[columns], atol=0.2)
    assert_allclose(fit.population[["mean", "variance"]], [[0.8, 1.69]], rtol=0.1)
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, frame), abs=0.002)
    if model in ("2pl", "grm"):
        assert irtjax.fit(frame, model, fixed=old.items).loglik == pytest.approx(fit.loglik)


def test_anchors_keep_their_categories_when_the_new_sample_lacks_one():
    old, frame = irtjax.fit(RATINGS + 1, "gpcm"), RATINGS.clip(lower=1)
    fit = irtjax.fit(frame + 1, fixed=[old, {"mean": 0, "variance": 1}])
    assert fit.n_parameters == 0
    assert fit.loglik == pytest.approx(oracle.loglik_of(old, frame), abs=1e-3)


@pytest.mark.slow
def test_starting_values_change_the_path_and_not_the_end():
    fit = irtjax.fit(BINARY)
    assert irtjax.fit(BINARY, start=fit).statistics.n_passes == 1
    assert irtjax.fit(BINARY, start={"a": 4, "b": 3}).loglik == pytest.approx(fit.loglik, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("2pl", {"fixed": {"c": 0.2}}, "no parameter 'c'"),
        ("2pl", {"fixed": {"a": {"q99": 1}}}, "q99"),
        ("2pl", {"fixed": {"a": "steep"}}, "finite number"),
        ("2pl", {"fixed": pd.DataFrame({"a": 1}, ["other"])}, "one row for each item"),
        ("2pl", {"equal": ["slope"]}, "no parameter 'slope'"),
        ("3pl", {"fixed": {"c": 1.5}}, "c cannot be 1.5"),
        ("grm", {"fixed": {"b": [1, 0, -1]}}, "in order"),
        ("rsm", {"fixed": {"tau1": 0}}, "all together"),
    ],
)
def test_bad_constraints_are_named(model, options, message):
    with pytest.raises(irtjax.InputError, match=message):
        irtjax.fit(BINARY if model.endswith("pl") else RATINGS, model, **options)
