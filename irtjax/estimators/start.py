"""Starting values from a sample of the data."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from irtjax.families.constants import Evidence
from irtjax.model.chunks import MISSING
from irtjax.model.items import Block
from irtjax.model.problem import Problem
from irtjax.numerics.processes import gather
from irtjax.numerics.programs import matvec
from irtjax.numerics.selection import spread_rows

SAMPLE_SIZE, _FEWEST_SEEN = 1024, 16


def sample_of(codes: Any, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """On the host, persons from all through the data, padded so that one compilation serves all."""
    n_persons, room = codes.shape[1], SAMPLE_SIZE if len(codes) <= 1000 else SAMPLE_SIZE // 4
    size = min(n_persons, room)
    rows = spread_rows(size, n_persons) if n_persons > size else slice(None)
    sample, counts = np.full((len(codes), room), MISSING, np.int8), np.zeros(room)
    sample[:, :size], counts[:size] = codes[:, rows], 1 if weights is None else weights[rows]
    return sample, counts


def sample_of_processes(codes: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One sample for all, from each one's own."""
    return sample_of(
        np.hstack(list(gather(codes)))[:, (kept := gather(counts).ravel()) > 0], kept[kept > 0]
    )


def starting_vector(
    problem: Problem,
    given: Float[Array, " slot"],
    codes: Int[Array, "item person"],
    weights: Float[Array, " person"],
    totals: Float[Array, "item category"],
    sources: Int[Array, " item"] | None = None,
) -> Float[Array, " slot"]:
    """Fill in the entries of `given` that are NaN. `codes` may be a sample; `totals` are of all.

    Where items have copies, `codes` are of the originals, and `sources` gives each item's.
    """
    items = problem.items
    scores = items.map(lambda item: item.constants.scores).astype(jnp.float32)[: len(codes)]
    chosen = codes[:, None] == jnp.arange(items.n_categories, dtype=codes.dtype)[:, None]
    evidence = chosen.astype(scores.dtype), weights.astype(scores.dtype), scores
    means = (
        _mean_abilities(*evidence)
        if problem.n_dimensions == 1
        else _by_dimension(problem, *evidence)
    )
    # Of an item that the sample has all but missed, assume that it rises.
    seen = _by_category(evidence[0], jnp.ones_like(evidence[1])).sum(axis=1)
    missed = (seen < _FEWEST_SEEN) & ((weights > 0).sum() > 8 * _FEWEST_SEEN)
    means = jnp.where(
        missed[:, None], scores / scores.max(axis=1, keepdims=True).clip(1) ** 0.5, means
    )
    means = means if sources is None else means[sources]

    def begin(item: Block, totals: Array, means: Array, flags: Array | None, *rest: Array) -> tuple:
        size = item.n_categories
        counts = (totals[:size] + 0.5) * item.constants.mask + 1e-9
        shares = counts / counts.sum()
        evidence = Evidence(shares, means[:size] - (shares * means[:size]).sum())
        proposed = replace(
            item, params={**item.params, **item.family.start(evidence, item.constants)}
        )
        vector, default = proposed.vector(), item.vector()
        if flags is not None:
            vector = jnp.where(flags[: vector.size], proposed.reported(), vector)
        # A negative slope under a lognormal prior, for one, is no place to start.
        valid = jnp.isfinite(problem.log_prior(item, vector, flags, *rest) + vector.sum())
        slope = evidence.adjacent(item.constants)[0]
        return jnp.where(~valid & ~(vector * default >= 0), default, vector), slope

    values, slopes = items.map(
        begin, totals, means, problem.map.as_reported, problem.priors.weights
    )
    spread = slopes if problem.latent is None else abs(slopes)
    log_sd = jnp.log(jnp.clip(spread.mean(), 0.3, 4.0)) * items.sets_unit
    population = jnp.stack([0, log_sd])
    if latent := problem.latent:
        population, at = jnp.zeros(latent.size), latent.split(np.arange(latent.size)).log_sd
        narrower = 0.5 * (np.arange(latent.n_dimensions) >= latent.n_shared)
        population = population.at[at].set(log_sd - narrower)
    return jnp.where(jnp.isnan(given), problem.map.nearest(values, population), given)


def _by_dimension(
    problem: Problem, chosen: Array, weights: Array, scores: Array
) -> Float[Array, "item category"]:
    """Among the items of each one's first dimension, which points the way that most of them do."""
    first = problem.items.map(lambda item: item.constants.dimensions[0])[: len(chosen)]
    shares = _by_category(chosen, weights) + 1e-9
    centred = scores - (shares * scores).sum(axis=1, keepdims=True) / shares.sum(axis=1)[:, None]

    def of_dimension(members: Array) -> Array:
        means = _mean_abilities(chosen * members[:, None, None], weights, scores, 8)
        rises = (shares * centred * means).sum(axis=1)
        votes = jnp.sign(rises).sum() + jnp.sign(rises.sum()) / 2
        return jnp.where(votes < 0, -means, means)

    n_shared = problem.latent.n_shared if problem.latent else 1
    return jax.lax.map(of_dimension, first == jnp.arange(n_shared)[:, None]).sum(axis=0)


def _mean_abilities(
    chosen: Float[Array, "item category person"],
    weights: Array,
    scores: Array,
    rounds: int = 3,
) -> Float[Array, "item category"]:
    """The mean standardised ability of those who chose each category, by reciprocal averaging.

    Ability is the mean over a person's other items, corrected for its unreliability. The rounds
    start from the item scores, which sets the direction of the scale.
    """
    answered = _by_person(chosen, jnp.ones_like(scores))
    weights = weights * (answered > 1)
    others = jnp.maximum(answered - 1, 1)
    counts, shares = _by_category(chosen, weights), weights / others
    own_share, n_responses = _by_category(chosen, shares), counts.sum() + 1e-9

    def average(_: int, means: Array) -> Array:
        own = means - ((counts * means).sum(axis=1) / (counts.sum(axis=1) + 1e-9))[:, None]
        # A rest is a person's total less one item's part, so totals give all sums over the rests.
        total, squares = _by_person(chosen, own), _by_person(chosen, own**2)
        variance = (
            shares / others * ((answered - 2) * total**2 + squares)
        ).sum() + 1e-12 * n_responses
        true_variance = jnp.clip((shares * (total**2 - squares)).sum(), 0.2 * variance, variance)
        rests = _by_category(chosen, shares * total) - own * own_share
        # One more person at the mean steadies the categories that few chose.
        return rests / (counts + 1) * (n_responses / true_variance) ** 0.5

    return jax.lax.fori_loop(0, rounds, average, scores)


def _by_person(chosen: Array, values: Float[Array, "item category"]) -> Float[Array, " person"]:
    return matvec(values.ravel(), chosen.reshape(values.size, -1))


def _by_category(chosen: Array, values: Float[Array, " person"]) -> Float[Array, "item category"]:
    return matvec(chosen.reshape(-1, values.size), values).reshape(chosen.shape[:2])
