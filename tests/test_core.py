"""The traceable layer under JAX's transformations."""

import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import irtjax
from irtjax import core
from irtjax.numerics import programs
from tests import oracle
from tests.test_codes import BINARY, KEY, LETTERS, with_cell


@pytest.mark.parametrize("model", ["2pl", "nominal"])
@pytest.mark.parametrize("wide", [False, True])
def test_the_likelihood_applies_the_key_and_follows_the_callers_precision(model, wide):
    data = irtjax.read(with_cell(LETTERS, "-"), key=KEY, omitted="-")
    fit = irtjax.fit(data, model)
    with jax.enable_x64(wide):
        by_person = jax.jit(core.marginal_loglik)(fit.model, data.codes)
        assert (by_person.shape, by_person.dtype) == ((800,), "float64" if wide else "float32")
        assert np.sum(np.asarray(by_person, float)) == pytest.approx(
            fit.loglik, abs=0.001 if wide else 0.01
        )
        gradient = eqx.filter_jit(
            eqx.filter_grad(lambda m: core.marginal_loglik(m, data.codes).sum())
        )
        assert max(abs(leaf).max() for leaf in jax.tree.leaves(gradient(fit.model))) < 0.01


def test_the_likelihood_maps_over_datasets_parameters_and_persons():
    table, frame = oracle.simulated("2pl", 9000, missing=0.1)
    model, codes = irtjax.bank(table).model, frame.fillna(-1).to_numpy(np.int8)
    expected = logsumexp(oracle.joint(table, frame)[1], axis=1)
    assert_allclose(core.marginal_loglik(model, codes), expected, atol=1e-4)
    over_data = jax.jit(jax.vmap(core.marginal_loglik, (None, 0)))
    assert_allclose(over_data(model, codes.reshape(3, 3000, 12)).ravel(), expected, atol=1e-4)
    assert_allclose(over_data(model, codes[:50]), expected[:50], atol=1e-4)

    def at_slope(a):
        return core.marginal_loglik(model.with_params({"a": a, "intercept": 0.0}), codes[:50]).sum()

    expected = [oracle.loglik(table.assign(a=a, b=0), frame[:50]) for a in (0.5, 2)]
    assert_allclose(jax.jit(jax.vmap(at_slope))(jnp.array([0.5, 2])), expected, rtol=1e-5)


def test_nodes_population_and_posterior():
    table = oracle.true_items("2pl")
    bank, codes = irtjax.bank(table), BINARY.to_numpy()[:40]
    options = {"population": core.Population(1.0, 4.0)}
    expected = oracle.loglik(table, codes, 1, 4)
    for nodes in (None, np.linspace(-12, 14, 101), core.gauss_hermite(151, 1, 2)):
        found = jax.jit(core.marginal_loglik)(bank.model, codes, nodes=nodes, **options)
        assert found.sum() == pytest.approx(expected, abs=0.005)
    theta, posterior = jax.jit(core.posterior)(bank.model, codes)
    scores = bank.score(codes)
    assert_allclose(posterior @ theta, scores["theta"], atol=1e-4)
    assert_allclose(
        np.transpose(jax.jit(core.eap)(bank.model, codes)), scores[["theta", "se"]], atol=1e-4
    )
    assert_allclose(
        jax.jit(core.information)(bank.model, theta), bank.information(theta), atol=1e-5
    )
    assert_allclose(
        jax.vmap(core.probabilities, (None, 0))(bank.model, theta).reshape(len(theta), -1),
        bank.probabilities(theta),
        atol=1e-5,
    )


def test_a_code_that_the_model_lacks_gives_nan():
    codes = BINARY.to_numpy(copy=True)[:4]
    codes[1, 0], codes[2, 0] = 2, -9
    found = jax.jit(core.marginal_loglik)(irtjax.bank(oracle.true_items("2pl")).model, codes)
    assert list(np.isnan(found)) == [False, True, True, False]


@pytest.mark.parametrize(
    ("name", "wide"),
    [
        ("2pl", False),
        ("rsm", True),
        ("3pl", False),
        ("grm", True),
    ],
)
@pytest.mark.slow
def test_whole_fits_under_vmap(name, wide):
    model = irtjax.fit(oracle.simulated(name)[1], name).model
    with jax.enable_x64(wide):
        keys = jax.random.split(jax.random.key(0), 4)
        datasets = jax.jit(jax.vmap(lambda key: core.simulate(model, key, 700)))(keys)
        results = jax.device_get(jax.jit(jax.vmap(core.fit, (None, 0)))(model, datasets))
    assert results.converged.all()
    assert results.integration_error.max() < 0.01
    for k, codes in enumerate(np.asarray(datasets)):
        expected = irtjax.fit(codes, name)
        assert results.loglik[k] == pytest.approx(expected.loglik, abs=1e-3 if wide else 0.02)
        found = results.model.params["intercept"][k]
        assert_allclose(found, expected.model.params["intercept"], atol=1e-4 if wide else 0.005)


def test_a_traced_fit_reports_a_grid_that_is_too_coarse():
    fit = irtjax.fit(BINARY)
    result = jax.jit(lambda codes: core.fit(fit.model, codes, nodes=np.linspace(-5, 5, 8)))(
        fit.data.codes
    )
    assert result.integration_error > 0.5


def test_irtjax_leaves_the_process_as_it_found_it():
    script = """
import sys, irtjax
assert not {"jax", "pandas"} & set(sys.modules)
import irtjax.cli
assert not {"jax", "pandas"} & set(sys.modules)
import jax
before = dict(jax.config.values)
irtjax.fit, irtjax.core.fit
assert not jax.live_arrays()
irtjax.bank({"b": [0.0, 1.0]}, "rasch").score([[0, 1]])
assert dict(jax.config.values) == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_compiled_programs_are_dropped_before_they_exhaust_the_process(compilations, monkeypatch):
    monkeypatch.setattr(programs, "_compiled", programs._Compiled(most=2))
    double = programs.on_host(programs.program(lambda x: 2 * x))
    for size in (1, 2, 1, 3, 1):
        assert np.sum(np.asarray(double(np.ones(size)))) == 2 * size
    assert len(compilations) == 4
