"""One contract, run over every family."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose

import irtjax
from irtjax import core
from irtjax.families.catalog import FAMILIES
from tests import option_oracle, oracle


def test_every_family_is_under_contract():
    assert set(FAMILIES) == {*oracle.MODELS, *option_oracle.MODELS, "distractor"}


@pytest.mark.parametrize("model", oracle.MODELS)
@pytest.mark.slow_except("2pl", "grm")
def test_contract(model, compilations, tmp_path):
    truth, frame = oracle.simulated(model, 6000, missing=0.1)
    fit = irtjax.fit(frame, model)
    assert fit.converged
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, frame), abs=0.002)
    check_recovery(fit, truth)
    check_curves(fit)
    check_gradients(fit, frame)

    fit.save(tmp_path / "bank.json")
    loaded = irtjax.load(tmp_path / "bank.json")
    for table in ("items", "options", "shared", "population"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table))
    pd.testing.assert_frame_equal(loaded.score(frame), fit.score())

    assert compilations
    compilations.clear()
    again = irtjax.fit(oracle.simulated(model, 5300, seed=1, missing=0.1)[1], model)
    assert again.items.shape == fit.items.shape
    assert len(again.score()) == 5300
    assert compilations == []


@pytest.mark.parametrize("model", oracle.MODELS)
@pytest.mark.slow
def test_every_optimizer_reaches_the_same_maximum(model):
    truth, frame = oracle.simulated(model, 6000, missing=0.1)
    fit, columns = irtjax.fit(frame, model), truth.columns[1:]
    for optimizer in ("newton", "lbfgs"):
        other = irtjax.fit(frame, model, optimizer=optimizer, se=False)
        assert other.log_posterior == pytest.approx(fit.log_posterior, abs=1e-4)
        assert_allclose(oracle.table_of(other)[columns], oracle.table_of(fit)[columns], atol=0.001)


def check_recovery(fit, truth):
    if len(fit.options):
        for name in ("slope", "intercept"):
            true = truth.filter(like=name).to_numpy().ravel()
            assert (abs(fit.options[name] - true) < 4 * fit.options[f"{name}_se"]).all()
            assert fit.options[f"{name}_se"].max() < 0.1
        return
    for name in truth.columns[1:]:
        assert (abs(fit.items[name] - truth[name]) <= 4 * fit.items[f"{name}_se"]).all()
        assert fit.items[f"{name}_se"].median() < 0.4


def check_curves(fit):
    theta = np.array([-1000, -30, -2, 0, 0.7, 30, 1000])
    found = fit.probabilities(theta)
    assert_allclose(found.T.groupby("item").sum(), 1, atol=1e-12)
    for name, row in oracle.table_of(fit).iterrows():
        assert_allclose(found[name].T, oracle.curves(row, theta), atol=1e-12)
        slopes = (oracle.curves(row, [0.7 + 1e-5]) - oracle.curves(row, [0.7 - 1e-5])) / 2e-5
        information = (slopes**2 / oracle.curves(row, [0.7])).sum()
        assert fit.information(0.7)[name].item() == pytest.approx(information, rel=1e-6)
    assert np.isfinite(fit.information(theta)).all(axis=None)


def check_gradients(fit, frame):
    model, codes = fit.model, fit.data.codes[:200]

    def extremes(params, theta):
        return model.with_params(params).items.table(theta).sum()

    for wide in (False, True):
        with jax.enable_x64(wide):
            both = jax.jit(jax.value_and_grad(extremes, (0, 1)))
            found = both(model.params, np.array([[-1000.0], [1000.0]]))
            assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))

    with jax.enable_x64(True):
        loglik = jax.jit(lambda p: core.marginal_loglik(model.with_params(p), codes).sum())
        assert loglik(model.params) == pytest.approx(oracle.loglik_of(fit, frame[:200]), abs=1e-4)
        check_grads(loglik, (model.params,), order=1, modes=["rev"], eps=1e-6, rtol=1e-6)


@pytest.mark.slow
def test_families_mix_with_different_numbers_of_categories():
    parts = [
        oracle.true_items(m, 3, categories=k) for m, k in [("grm", 5), ("gpcm", 3), ("grm", 3)]
    ]
    parts += [oracle.true_items(model, 3) for model in ("2pl", "ogive", "nominal")]
    random = np.random.default_rng(2)
    truth = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=1).rename(index=str)
    frame = oracle.draw(truth, random.normal(size=3000), random)
    frame = frame.mask(random.random(frame.shape) < 0.15)
    fit = irtjax.fit(frame, truth["model"].to_dict())
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, frame), abs=0.002)
    assert fit.n_parameters == 3 * (5 + 3 + 3 + 2 + 2 + 6)
    assert 0 < 2 * (fit.loglik - oracle.loglik(truth, frame)) < 110  # chi-squared on 63 df
    assert set(fit.items["status"]) == {"ok"}


class Cloglog(irtjax.Family):
    name = "cloglog"
    parameters = (irtjax.Parameter("a", start=1.0), irtjax.Parameter("b"))

    def log_prob(self, params, constants, theta):
        rate = jnp.exp(jnp.clip(params["a"] * (theta[0] - params["b"]), -300, 30))
        return jnp.stack([-rate, jnp.log(-jnp.expm1(-rate))])


@pytest.mark.slow
def test_a_family_of_ones_own(tmp_path):
    random = np.random.default_rng(3)
    a, b, theta = np.linspace(0.6, 1.2, 10), np.linspace(-1, 1.5, 10), random.normal(size=4000)
    responses = random.exponential(size=(4000, 10)) < np.exp(a * (theta[:, None] - b))
    fit = irtjax.fit(responses, Cloglog())
    assert (abs(fit.items["a"] - a) < 4 * fit.items["a_se"]).all()
    assert (abs(fit.items["b"] - b) < 4 * fit.items["b_se"]).all()
    for method in ("eap", "map", "wle", "eap-sum"):
        assert np.corrcoef(fit.score(method=method)["theta"], theta)[0, 1] > 0.8

    fit.save(tmp_path / "bank.json")
    with pytest.raises(irtjax.InputError, match="cloglog.*families="):
        irtjax.load(tmp_path / "bank.json")
    loaded = irtjax.load(tmp_path / "bank.json", families=[Cloglog])
    assert eqx.tree_equal(loaded.model, fit.model)
