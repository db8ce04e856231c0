"""The pure kernels on densities of one's own, and the diagnostics."""

import arviz
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from irtjax import core
from irtjax.numerics.mixing import mixing

kernels = core.kernels


def gamma_and_normal(x):
    """x[0] + 2 is Gamma(4, rate 2), which is NaN outside its support, and x[1] is N(x[0]/2, 1)."""
    return 3 * jnp.log(x[0] + 2) - 2 * x[0] - (x[1] - x[0] / 2) ** 2 / 2


@pytest.mark.parametrize(
    ("kernel", "tuning"),
    [("rwm", (np.array([[1.5, 0], [0.7, 1.5]]),)), ("pcn", (0.8,)), ("hmc", (0.4, 4))],
)
def test_a_kernel_samples_a_density_of_ones_own(kernel, tuning):
    def chain(key):
        def step(state, key):
            return getattr(kernels, kernel)(key, state, gamma_and_normal, *tuning)[0], None

        first = kernels.init(np.zeros(2), gamma_and_normal, gradient=kernel == "hmc")
        return jax.lax.scan(step, first, jax.random.split(key, 300))[0].position

    x = np.asarray(jax.jit(jax.vmap(chain))(jax.random.split(jax.random.key(0), 3000)))
    assert stats.kstest(x[:, 0] + 2, stats.gamma(4, scale=0.5).cdf).pvalue > 0.01
    assert stats.kstest(x[:, 1] - x[:, 0] / 2, "norm").pvalue > 0.01


@pytest.mark.parametrize("shape", [(4, 1000), (2, 101), (7, 12), (3, 9)])
def test_the_diagnostics_equal_arvizs(shape):
    random = np.random.default_rng(sum(shape))
    draws = random.standard_t(3, (*shape, 12))
    for at in range(1, shape[1]):
        draws[:, at] += np.linspace(-0.8, 0.99, 12) * draws[:, at - 1]
        stays = random.random((shape[0], 12)) < 0.5 * (np.arange(12) % 2)
        draws[:, at] = np.where(stays, draws[:, at - 1], draws[:, at])
    draws[0, :, 3] += 2
    draws[1, :, 4] *= 3
    found, data = mixing(draws), arviz.convert_to_dataset({"x": draws})
    assert_allclose(found.rhat, arviz.rhat(data)["x"], rtol=1e-9)
    assert_allclose(found.ess_bulk, arviz.ess(data, method="bulk")["x"], rtol=1e-9)
    assert_allclose(
        found.ess_tail, arviz.ess(data, method="tail", prob=(0.05, 0.95))["x"], rtol=1e-9
    )
