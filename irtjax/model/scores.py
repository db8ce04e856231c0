"""Estimates of ability. Each gives θ and its standard error for every person."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.model.chunks import MISSING, Chunks
from irtjax.model.curves import Curves, curves
from irtjax.model.grids import need_for_integrals, need_for_roots
from irtjax.model.items import Items
from irtjax.model.likelihood import Table, Terms, joint_terms, normalise, tabulate
from irtjax.model.population import Population
from irtjax.model.shards import Shards
from irtjax.numerics.programs import matmul, matvec, program
from irtjax.numerics.roots import highest_root

Scores = tuple[np.ndarray, np.ndarray]


def eap(items: Items, population: Population, data: Shards) -> Scores:
    """The posterior mean and SD."""
    table = table_for_scoring(items, population)
    return data.map(lambda chunks: _posterior_moments(table, chunks))


def posterior_mode(items: Items, population: Population, data: Shards) -> Scores:
    """The posterior mode, with its standard error from the curvature there."""
    mean, precision = np.float64(population.mean), np.float64(1 / population.variance)
    return _solve(items, population, data, lambda *a: _mode(*a, mean, precision))


def maximum_likelihood(items: Items, population: Population, data: Shards) -> Scores:
    """The maximum of the likelihood, which is ±inf where it rises without end."""
    return _solve(items, population, data, lambda *a: _mode(*a, np.float64(0), np.float64(0)))


def weighted_likelihood(items: Items, population: Population, data: Shards) -> Scores:
    """Warm's (1989) estimate, with its standard error from the test information."""
    return _solve(items, population, data, _warm)


def log_likelihoods(items: Items, population: Population, data: Shards) -> np.ndarray:
    """Each person's marginal log-likelihood."""
    table = replace(table_for_scoring(items, population), linear=False)
    return data.map(lambda chunks: _log_likelihoods(table, chunks))


def table_for_scoring(items: Items, population: Population) -> Table:
    """One person's moments need a finer grid than a sum over persons, in which errors cancel."""
    return tabulate(items, population, need_for_integrals(items, population).grid(fineness=1.1))


def moments(posterior: Array, theta: Array) -> tuple[Array, Array]:
    """The mean and SD of each column of `posterior`."""
    mean = matvec(theta, posterior)
    return mean, jnp.sqrt(jnp.maximum(matvec(theta**2, posterior) - mean**2, 0))


@program
def _posterior_moments(table: Table, data: Chunks) -> tuple[Array, Array]:
    terms, _ = joint_terms(table, data)

    def chunk(codes: Array) -> tuple[Array, Array]:
        return moments(normalise(terms.at_nodes(data.features, codes, table.theta))[0], table.theta)

    return data.map(chunk)


@program
def _log_likelihoods(table: Table, data: Chunks) -> Array:
    terms, _ = joint_terms(table, data)
    return data.map(lambda codes: normalise(terms.at_nodes(data.features, codes))[1])


def _solve(items: Items, population: Population, data: Shards, solver: Callable) -> Scores:
    """The estimating equation is a matrix product on a grid, so no person is iterated on."""
    theta = need_for_roots(items, population).grid().nodes[:, 0]
    on_grid = jax.tree.map(
        lambda x: np.where(np.isfinite(x), x, 0), jax.device_get(curves(items, theta))
    )
    return data.map(lambda chunks: solver(on_grid, theta, chunks))


@program
def _mode(
    on_grid: Curves, theta: Array, data: Chunks, mean: Array, precision: Array
) -> tuple[Array, Array]:
    terms = Terms.of(on_grid.slopes, data.features)
    terms = terms._replace(base=terms.base - precision * (theta - mean))

    def chunk(codes: Array) -> tuple[Array, Array]:
        root, curvature = highest_root(theta, terms.at_nodes(data.features, codes))
        return root, jnp.where(jnp.isfinite(root), (-curvature) ** -0.5, jnp.inf)

    return data.map(chunk)


@program
def _warm(on_grid: Curves, theta: Array, data: Chunks) -> tuple[Array, Array]:
    terms = Terms.of(on_grid.slopes, data.features)
    both = jnp.stack([on_grid.information.T, on_grid.warm.T])

    def chunk(codes: Array) -> tuple[Array, Array]:
        if data.features.complete:
            information, warm = both.sum(axis=-1, keepdims=True)
        else:
            information, warm = matmul(both, (codes != MISSING).astype(both.dtype))
        # Where the information underflows, the weight is that of a tail: it falls outward.
        outward = jnp.sign(theta - theta[len(theta) // 2])[:, None]
        correction = jnp.where(information > 1e-250, warm / (2 * information), -outward)
        slopes = terms.at_nodes(data.features, codes) + correction
        root, information = highest_root(theta, slopes, jnp.broadcast_to(information, slopes.shape))
        return root, information**-0.5

    return data.map(chunk)
