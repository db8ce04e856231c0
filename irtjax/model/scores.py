"""Estimates of one ability that solve an equation. Each gives θ and its error by person."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.model import listed
from irtjax.model.chunks import MISSING, Chunks
from irtjax.model.curves import Curves, curves
from irtjax.model.grids import need_for_roots
from irtjax.model.items import Items
from irtjax.model.likelihood import Terms
from irtjax.model.population import Population
from irtjax.model.strata import Strata
from irtjax.numerics.programs import matmul, program
from irtjax.numerics.roots import highest_root

Scores = tuple[np.ndarray, np.ndarray]


def posterior_mode(items: Items, population: Population, data: Strata) -> Scores:
    """The posterior mode, with its standard error from the curvature there."""
    return _solve(items, population, data, lambda *a: _mode(*a, population))


def maximum_likelihood(items: Items, population: Population, data: Strata) -> Scores:
    """The maximum of the likelihood, which is ±inf where it rises without end."""
    return _solve(items, population, data, lambda *a: _mode(*a, None))


def weighted_likelihood(items: Items, population: Population, data: Strata) -> Scores:
    """Warm's (1989) estimate, with its standard error from the test information."""
    return _solve(items, population, data, _warm)


def _solve(items: Items, population: Population, data: Strata, solver: Callable) -> Scores:
    """The estimating equation is a matrix product on a grid, so no person is iterated on."""
    theta = need_for_roots(items, population).grid().nodes[:, 0]
    on_grid = jax.tree.map(
        lambda x: np.where(np.isfinite(x), x, 0), jax.device_get(curves(items, theta))
    )
    return data.map(lambda chunks, own: solver(jax.tree.map(own.select, on_grid), theta, chunks))


@program
def _mode(
    on_grid: Curves, theta: Array, data: Chunks, prior: Population | None
) -> tuple[Array, Array]:
    terms = Terms.of(on_grid.slopes, data.features)

    def pull(population: Population, covariates: Array | None) -> Array:
        about = None if covariates is None else covariates[None]
        return jax.grad(lambda theta: population.log_density(theta[:, None], about).sum())(theta)

    def chunk(codes: Array, covariates: Array | None = None) -> tuple[Array, Array]:
        slopes = terms.at_nodes(data.features, codes)
        if prior is not None and covariates is not None:
            slopes += jax.vmap(pull, (None, 1), 1)(prior, covariates)
        elif prior is not None:
            slopes += pull(prior, None)[:, None]
        root, curvature = highest_root(theta, slopes)
        return root, jnp.where(jnp.isfinite(root), (-curvature) ** -0.5, jnp.inf)

    return data.map(chunk)


@program
def _warm(on_grid: Curves, theta: Array, data: Chunks) -> tuple[Array, Array]:
    terms = Terms.of(on_grid.slopes, data.features)
    both = jnp.stack([on_grid.information.T, on_grid.warm.T])
    by_cell = [listed.flat(jnp.broadcast_to(x.T[:, None], on_grid.slopes.shape)) for x in both]

    def chunk(codes: Array) -> tuple[Array, Array]:
        if data.features.complete:
            information, warm = both.sum(axis=-1, keepdims=True)
        elif data.features.listed:
            information, warm = (listed.sum_of_rows(each, codes).T for each in by_cell)
        else:
            information, warm = matmul(both, (codes != MISSING).astype(both.dtype))
        # Where the information underflows, the weight is that of a tail: it falls outward.
        outward = jnp.sign(theta - theta[len(theta) // 2])[:, None]
        correction = jnp.where(information > 1e-250, warm / (2 * information), -outward)
        slopes = terms.at_nodes(data.features, codes) + correction
        root, information = highest_root(theta, slopes, jnp.broadcast_to(information, slopes.shape))
        return root, information**-0.5

    return data.map(chunk)
