"""The missing information: the sum over persons of the posterior covariance of their score.

It is a few matrix products over the same chunks as the likelihood, whatever the number of
parameters.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model import listed
from irtjax.model.chunks import Chunks
from irtjax.model.likelihood import (
    Integrand,
    joint_terms,
    normalise,
    reference_categories,
    slopes_of,
)
from irtjax.model.posteriors import Posteriors
from irtjax.model.scorer import Scorer
from irtjax.numerics.programs import einsum, matmul, matvec, program

_NEGLIGIBLE = 1e-5  # a term this small beside the sum so far is the last one taken
DRAWS_AT_ONCE = 8

Outer = Callable[[Array, Array], Array]


@program
def missing_matrix(
    scorer: Scorer, data: Chunks, places: Array, rounds: Array | None = None
) -> Float[Array, "place place"]:
    """Over `map.places()`, with the covariates' part of the complete information taken off."""
    at_places = partial(scorer.at_places, places)
    if by_moments_suits(scorer.table.linear and scorer.table.fine is None, data):
        return _by_moments(scorer, data, at_places)

    def outer(by_item: Array, population: Array) -> Array:
        stacked = at_places(by_item, population)
        return matmul(stacked, stacked.T)

    return _by_chunks(scorer, data, outer, rounds, with_curvature=True)


@program
def missing_blocks(
    scorer: Scorer, data: Chunks, rounds: Array | None = None
) -> Float[Array, "item own own"]:
    """Each item's own block, for tests too long for all of it."""
    if data.features.listed:
        return _blocks_of_lists(scorer, data)

    def outer(by_item: Array, _: Array) -> Array:
        by_item = by_item.reshape(*by_item.shape[:2], -1)
        return einsum("ipn,iqn->ipq", by_item, by_item)

    return _by_chunks(scorer, data, outer, rounds, with_curvature=False)


def by_moments_suits(linear: bool, data: Chunks) -> bool:
    return linear and data.features.complete and data.covariates is None


def _by_chunks(
    scorer: Scorer, data: Chunks, outer: Outer, rounds: Array | None, with_curvature: bool
) -> Array:
    integrand, _ = Integrand.of(scorer.table, data)

    def chunk(codes: Array, weights: Array, *key: Array, covariates: Array | None = None) -> Array:
        posteriors = Posteriors.of(scorer.table, integrand, data, codes, covariates)
        if data.features.listed:
            codes = listed.as_matrix(codes, *scorer.by_item.shape[:2])
        arguments = scorer, posteriors, codes, weights, covariates, outer
        total = (
            _by_polynomials(*arguments) if rounds is None else _by_draws(*arguments, rounds, *key)
        )
        if covariates is None or not with_curvature:
            return total
        curvature = scorer.shift_curvature(posteriors.shared * weights, covariates)
        return total.astype(curvature.dtype).at[-len(curvature) :, -len(curvature) :].add(curvature)

    return data.total(chunk, None if rounds is None else jax.random.key(0))


def _blocks_of_lists(scorer: Scorer, data: Chunks) -> Array:
    """The mean of each response's squared score, less the square of its mean."""
    (integrand, _), table, scores = (
        Integrand.of(scorer.table, data),
        scorer.table,
        listed.flat(scorer.by_item),
    )

    def chunk(cells: Array, weights: Array, covariates: Array | None = None) -> tuple[Array, Array]:
        posterior = Posteriors.of(table, integrand, data, cells, covariates).shared.T
        posterior = posterior if table.fine is None else matmul(posterior, table.fine.spread)

        def add(total: Array, at: Array) -> Array:
            mean = (scores[at] * posterior[:, None]).sum(axis=-1)
            return total.at[at].add(mean[:, None] * (mean * weights[:, None])[..., None])

        empty = jnp.zeros((*scores.shape[:2], scores.shape[1]), weights.dtype)
        counts = listed.sum_by_cell(scores[:, 0], cells, posterior * weights[:, None])
        return counts, listed.over_slots(add, empty, cells)

    counts, squares = data.total(chunk)
    by_cell = einsum("cpq,crq->cpr", scores * counts[:, None], scores) - squares
    return by_cell[1:].reshape(*scorer.by_item.shape[:2], *by_cell.shape[1:]).sum(axis=1)


def _by_polynomials(
    scorer: Scorer,
    posteriors: Posteriors,
    codes: Array,
    weights: Array,
    covariates: Array | None,
    outer: Outer,
) -> Array:
    """Expand each person's scores in the polynomials that are orthonormal under their posterior.

    The covariance is the sum of outer products of the coefficients. It is exact with as many terms
    as nodes, and scores are smooth, so a few are enough.
    """
    posterior, theta, dtype = posteriors.shared, posteriors.nodes[0], scorer.by_item.dtype

    def add_term(carry: tuple) -> tuple:
        total, size, _, degree, current, previous, norm = carry
        centre = (posterior * current**2 * theta).sum(axis=0)
        following = (theta - centre) * current - norm * previous
        norm = jnp.sqrt((posterior * following**2).sum(axis=0))
        following *= jnp.where(norm > 1e-7, 1 / norm, 0)
        weighted = (posterior * following * jnp.sqrt(weights)).astype(dtype)
        by_item, population = (
            scorer.of_items(weighted, codes),
            scorer.of_population(weighted, covariates),
        )
        last = jnp.square(by_item).sum()
        if scorer.table.further.shift is not None or len(population) > 2:
            last += jnp.square(population).sum()
        return (
            total + outer(by_item, population),
            size + last,
            last,
            degree + 1,
            following,
            current,
            norm,
        )

    def matters(carry: tuple) -> Array:
        _, size, last, degree, *_ = carry
        return (last > _NEGLIGIBLE * size) & (degree < len(theta))

    ones, zero = jnp.ones_like(posterior), jnp.zeros((), dtype)
    empty = jnp.zeros_like(
        jax.eval_shape(outer, scorer.by_item[:, 0, :, :1], scorer.by_weight[:, :1]), dtype
    )
    start = (empty, zero, zero + 1, 1, ones, 0 * ones, 0 * weights)
    return jax.lax.while_loop(matters, add_term, start)[0]


def _by_draws(
    scorer: Scorer,
    posteriors: Posteriors,
    codes: Array,
    weights: Array,
    covariates: Array | None,
    outer: Outer,
    rounds: Array,
    key: Array,
) -> Array:
    """In several dimensions, from two sets of evenly spread draws for each person.

    The sets are independent, so the product of their means has no bias.
    """
    ladders, half, dtype = posteriors.ladders(), DRAWS_AT_ONCE // 2, scorer.by_item.dtype
    n_uniform = 1 if posteriors.within is None else 1 + len(posteriors.within)
    offsets = jax.random.uniform(key, (n_uniform, 2, 1, len(weights)))
    strides = np.sqrt(_primes(n_uniform))[:, None, None, None]
    root = jnp.sqrt(weights / (rounds * DRAWS_AT_ONCE)).astype(dtype)

    def scores_of(turn: Array) -> tuple:
        index = (turn * half + jnp.arange(half))[:, None]
        uniform = (
            ((offsets + index * strides) % 1).at[0].set((offsets[0] + index) / (rounds * half))
        )
        drawn = ladders.draw(uniform.reshape(n_uniform, DRAWS_AT_ONCE, -1))
        return jax.tree.map(lambda each: each * root, scorer.at_draws(*drawn, codes, covariates))

    def by_set(scores: Array) -> Array:
        return scores.reshape(*scores.shape[:-2], 2, half, -1).sum(axis=-2)

    def of_turn(turn: Array) -> tuple:
        scores = scores_of(turn)
        return outer(*scores), jax.tree.map(by_set, scores)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(of_turn, rounds))
    squares, sums = jax.lax.fori_loop(
        0, rounds, lambda turn, total: jax.tree.map(jnp.add, total, of_turn(turn)), zeros
    )
    both, apart = (
        outer(*(each[..., 0, :] + sign * each[..., 1, :] for each in sums)) for sign in (1, -1)
    )
    return squares - (both - apart) / (rounds * DRAWS_AT_ONCE)


def _primes(count: int) -> list[int]:
    return [n for n in range(2, 12 * count) if all(n % d for d in range(2, n))][:count]


def _by_moments(scorer: Scorer, data: Chunks, at_places: Outer) -> Array:
    """With linear log-odds and no gaps, a score is a common curve plus θ times the choices."""
    table, item_scores = scorer.table, scorer.by_item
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
        jnp.pad(scorer.by_weight, ((0, 0), (0, len(slopes)))),
    )
    moments = jnp.block(
        [[jnp.diag(node_counts) - node_products, crossed.T], [crossed, choice_products]]
    )
    return matmul(loadings, matmul(moments, loadings.T))
