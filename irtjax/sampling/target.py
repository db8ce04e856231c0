"""The log-posterior that chains sample, with ability integrated out."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model.chunks import Chunks
from irtjax.model.likelihood import Table, expect
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.numerics.priors import Normal
from irtjax.numerics.pytrees import pytree
from irtjax.numerics.quadrature import Grid

MEAN_PRIOR = Normal(0.0, 10.0)


def abilities_at(problem: Problem, grid: Grid, vector: Array) -> Float[Array, "node dimension"]:
    """A sampler's nodes are in standard units, so that they follow the population's draws."""
    mean, log_sd = problem.map.split(vector).population
    return mean + jnp.exp(log_sd) * jnp.asarray(grid.nodes)


def table_at(problem: Problem, grid: Grid, vector: Array) -> Table:
    items, theta = problem.model_at(vector)[0], jnp.asarray(grid.nodes[:, 0])
    log_prob = items.table(abilities_at(problem, grid, vector))
    return Table(log_prob, Population().log_weights(grid), theta, items.linear)


@pytree
class Target:
    """A density of the flat vector. Passes over the data are in the dtype of `like`.

    Reversing the scale leaves the likelihood as it is, and weak priors do not rule that out. So
    the density is 0 where the table's rise runs against `direction`, unless that is all zeros.
    """

    problem: Problem
    grid: Grid
    data: Chunks
    like: np.ndarray
    direction: Float[np.ndarray, "item category"]

    def table(self, vector: Array) -> Table:
        return table_at(self.problem, self.grid, vector)

    def item_log_priors(self, vector: Array) -> Float[Array, " item"]:
        return self.problem.items.map(self.problem.log_prior, *self.problem.by_item(vector))

    def log_density(self, vector: Array) -> Array:
        problem, table = self.problem, self.table(vector)
        border = problem.border(vector)
        log_prior = problem.border_log_prior(border) + self.item_log_priors(vector).sum()
        log_prior += jnp.where(problem.map.free[-2], MEAN_PRIOR.log_density(border[-2]), 0)
        mirrored = (self.direction * _rise(table.log_prob)).sum() < 0
        return _loglik(table, self.data, self.like) + log_prior + jnp.where(mirrored, -jnp.inf, 0)


def direction_of(table: Table, totals: np.ndarray) -> np.ndarray:
    """How each category gains on its item's others as ability grows, weighted by its count."""
    rise = _rise(np.asarray(table.log_prob))
    return totals * (rise - np.average(rise, axis=1, weights=totals + 1e-9, keepdims=True))


def _rise(log_prob: Any) -> Any:
    third = log_prob.shape[-1] // 3
    return log_prob[..., -third] - log_prob[..., third]


@jax.custom_jvp
def _loglik(table: Table, data: Chunks, like: Any) -> Array:
    return expect(table, data, like).loglik


@_loglik.defjvp
def _with_counts(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The pass gives its own gradient, so nothing is stored for each chunk."""
    expected = expect(*primals)
    return expected.loglik, (expected.counts * tangents[0].log_prob).sum()
