"""Observed information by Louis's (1982) identity: that of the complete data, less what is missing.

The missing part is the sum over persons of the posterior covariance of their score. It is a few
matrix products over the same chunks as the likelihood, whatever the number of parameters.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model.chunks import Chunks
from irtjax.model.items import Block, pad_to
from irtjax.model.likelihood import (
    Expected,
    Table,
    joint_terms,
    normalise,
    reference_categories,
    slopes_of,
    tabulate,
)
from irtjax.model.parameter_map import POPULATION_SLOTS, settle
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards
from irtjax.numerics.arrow import restrict
from irtjax.numerics.programs import einsum, matmul, matvec, program
from irtjax.numerics.quadrature import Grid

_NEGLIGIBLE = 1e-5  # a term this small beside the sum so far is the last one taken


def observed_information(
    problem: Problem, vector: Any, grid: Grid, data: Shards, expected: Expected, places: Any
) -> Float[Array, "place place"]:
    """Of the log-posterior, over `map.places()`. Fixed ones have the identity's rows."""
    # On large data the products within a chunk are in float32, and all else is in float64. That
    # moves a standard error by less than the series' truncation does.
    like = np.zeros((), np.float32 if data.is_large else vector.dtype)
    missing = data.total(lambda chunks: _missing(problem, vector, grid, chunks, places, like))
    return _assemble(problem, vector, grid, expected, missing, places)


@program
def missing_blocks(
    problem: Problem, vector: Array, grid: Grid, data: Chunks
) -> Float[Array, "item own own"]:
    """Each item's own block of the missing information, for tests too long for all of it."""

    def outer(by_item: Array, _: Array) -> Array:
        return einsum("ipn,iqn->ipq", by_item, by_item)

    return _by_polynomials(*table_scores(problem, vector, grid), data, outer)


def complete_blocks(
    problem: Problem, vector: Array, grid: Grid, expected: Expected
) -> Float[Array, "item own own"]:
    """Each item's block of the information that known abilities would give, with its priors."""

    def block(item: Block, counts: Array, own: Array, flags: Array | None, weights: Array) -> Array:
        def objective(own: Array) -> Array:
            table = settle(item, own, flags).table(jnp.asarray(grid.nodes))
            prior = problem.log_prior(item, own, flags, weights)
            return (counts[: item.n_categories] * table).sum() + prior

        return -jax.hessian(objective)(own)

    return problem.items.map(block, expected.counts, *problem.by_item(vector))


@program
def _assemble(
    problem: Problem, vector: Array, grid: Grid, expected: Expected, missing: Array, places: Array
) -> Array:
    def border_objective(border: Array) -> Array:
        log_weights = Population.from_vector(border[-POPULATION_SLOTS:]).log_weights(grid)
        return (expected.node_counts * log_weights).sum() + problem.border_log_prior(border)

    blocks, border = complete_blocks(problem, vector, grid, expected), problem.border(vector)
    design = pad_to(jnp.asarray(problem.map.design), (*blocks.shape[:2], border.size))
    item, slot = jnp.divmod(places[: -border.size], blocks.shape[1])
    links = matmul(blocks, design)
    corner = einsum("ipa,ipb->ab", design, links) - jax.hessian(border_objective)(border)
    own = jnp.where(item[:, None] == item, blocks[item, slot][:, slot], 0)
    complete = jnp.block([[own, links[item, slot]], [links[item, slot].T, corner]])
    return restrict(complete - missing, jnp.asarray(problem.map.free)[places])


@program
def _missing(
    problem: Problem, vector: Array, grid: Grid, data: Chunks, places: Array, like: Array
) -> Array:
    table, item_scores, population_scores = table_scores(problem, vector, grid)
    n_items, n_own, n_shared = problem.map.design.shape
    design = problem.map.design.reshape(n_items * n_own, n_shared)
    own = places[: -n_shared - POPULATION_SLOTS]

    def at_places(by_item: Array, population: Array) -> Array:
        by_slot = by_item.reshape(len(design), -1)
        shared = matmul(design.T.astype(by_slot.dtype), by_slot)
        return jnp.concatenate(
            [by_slot if len(own) == len(design) else by_slot[own], shared, population]
        )

    if table.linear and data.features.complete:
        return _by_moments(table, item_scores, population_scores, data, at_places)

    def outer(by_item: Array, population: Array) -> Array:
        stacked = at_places(by_item, population)
        return matmul(stacked, stacked.T)

    by_item, population = item_scores.astype(like.dtype), population_scores.astype(like.dtype)
    return _by_polynomials(table, by_item, population, data, outer)


def table_scores(
    problem: Problem, vector: Array, grid: Grid
) -> tuple[Table, Float[Array, "item category own node"], Float[Array, "2 node"]]:
    """The table, and its derivatives in each item's values and in the population's."""

    def derivative(item: Block, own: Array, flags: Array | None) -> Array:
        nodes = jnp.asarray(grid.nodes)
        return jax.jacfwd(lambda v: settle(item, v, flags).table(nodes))(own).swapaxes(1, 2)

    population = problem.map.split(vector).population
    return (
        tabulate(*problem.model_at(vector), grid),
        problem.items.map(derivative, problem.map.values(vector), problem.map.as_reported),
        jax.jacfwd(lambda v: Population.from_vector(v).log_weights(grid))(population).T,
    )


def _by_polynomials(
    table: Table,
    item_scores: Array,
    population_scores: Array,
    data: Chunks,
    outer: Callable[[Array, Array], Array],
) -> Array:
    """Expand each person's scores in the polynomials that are orthonormal under their posterior.

    The covariance is the sum of outer products of the coefficients. It is exact with as many terms
    as nodes, and scores are smooth, so a few are enough.
    """
    terms, _ = joint_terms(table, data)
    theta = table.theta[:, None]
    categories = jnp.arange(item_scores.shape[1], dtype=data.codes.dtype)[:, None, None]

    def chunk(codes: Array, weights: Array) -> Array:
        posterior, _ = normalise(terms.at_nodes(data.features, codes, table.theta))

        def add_term(carry: tuple) -> tuple:
            total, size, _, degree, current, previous, norm = carry
            centre = (posterior * current**2 * theta).sum(axis=0)
            following = (theta - centre) * current - norm * previous
            norm = jnp.sqrt((posterior * following**2).sum(axis=0))
            following *= jnp.where(norm > 1e-7, 1 / norm, 0)
            weighted = (posterior * following * jnp.sqrt(weights)).astype(item_scores.dtype)
            every = einsum("ikpq,qn->ikpn", item_scores, weighted)
            chosen = codes[:, None, None] == categories
            by_item = reduce(jnp.add, (every[:, k] * chosen[:, k] for k in range(len(categories))))
            last = jnp.square(by_item).sum()
            total += outer(by_item, matmul(population_scores, weighted))
            return total, size + last, last, degree + 1, following, current, norm

        def matters(carry: tuple) -> Array:
            _, size, last, degree, *_ = carry
            return (last > _NEGLIGIBLE * size) & (degree < len(theta))

        ones, zero = jnp.ones_like(posterior), jnp.zeros((), item_scores.dtype)
        empty = jnp.zeros_like(jax.eval_shape(outer, item_scores[:, 0], population_scores))
        start = (empty, zero, zero + 1, 1, ones, 0 * ones, 0 * weights)
        return jax.lax.while_loop(matters, add_term, start)[0]

    return data.total(chunk)


def _by_moments(
    table: Table,
    item_scores: Array,
    population_scores: Array,
    data: Chunks,
    at_places: Callable[[Array, Array], Array],
) -> Array:
    """With linear log-odds and no gaps, a score is a common curve plus θ times the choices."""
    terms, _ = joint_terms(table, data)
    features, theta = data.features, table.theta
    n_items = len(item_scores)

    def chunk(codes: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
        posterior, _ = normalise(terms.at_nodes(features, codes, theta))
        mass, chosen = posterior * weights, features.chosen(codes, weights.dtype)
        deviation = theta[:, None] - matvec(theta, posterior)
        variance = (mass * deviation**2).sum(axis=0)
        crossed = matmul(chosen, (mass * deviation).T)
        return (
            mass.sum(axis=1),
            matmul(mass, posterior.T),
            crossed,
            matmul(chosen * variance, chosen.T),
        )

    node_counts, node_products, crossed, choice_products = data.total(chunk)
    first = item_scores[jnp.arange(n_items), reference_categories(data)]
    slopes = features.select(slopes_of(item_scores - first[:, None], theta))
    spread = (features.items == jnp.arange(n_items)[:, None, None]) * slopes.T
    loadings = at_places(
        jnp.concatenate([first, spread], axis=-1),
        jnp.pad(population_scores, ((0, 0), (0, len(slopes)))),
    )
    moments = jnp.block(
        [[jnp.diag(node_counts) - node_products, crossed.T], [crossed, choice_products]]
    )
    return matmul(loadings, matmul(moments, loadings.T))
