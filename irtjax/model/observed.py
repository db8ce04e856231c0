"""Observed information by Louis's (1982) identity: the complete data's, less what is missing."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model.items import Block, pad_to
from irtjax.model.likelihood import Expected
from irtjax.model.missing import DRAWS_AT_ONCE, by_moments_suits, missing_blocks, missing_matrix
from irtjax.model.one_group import OneGroup
from irtjax.model.parameter_map import settle
from irtjax.model.problem import Problem
from irtjax.model.scorer import scorer_at
from irtjax.model.shards import Shards
from irtjax.model.strata import Strata
from irtjax.numerics.arrow import restrict
from irtjax.numerics.programs import einsum, matmul, program
from irtjax.numerics.quadrature import Grid, Paired

_DRAWS = 2**20  # in all, in several dimensions
_MOST_ROUNDS = 256


def observed_information(
    problem: Problem, vector: Any, grid: Grid, data: Any, expected: Expected, places: Any
) -> Float[Array, "place place"]:
    """Of the log-posterior, over `map.places()`. Fixed ones have the identity's rows."""
    missing = missing_information(problem, vector, grid, data, places)
    return assemble(problem, vector, grid, expected, missing, places)


def missing_information(
    problem: Problem, vector: Any, grid: Grid, data: Shards | Strata, places: Any
) -> Any:
    parts = (data if isinstance(data, Shards) else data.shards).parts
    # On large data the products within a chunk are in float32, and all else is in float64. That
    # moves a standard error by less than the series' truncation does.
    exact = any(
        by_moments_suits(problem.items.linear and not isinstance(grid, Paired), x) for x in parts
    )
    rough = data.is_large and not exact
    like = np.float32(0) if rough or problem.n_dimensions > 1 else None
    if isinstance(data, Shards):
        scorer = scorer_at(problem, vector, grid, like)
        return data.total(lambda chunks: missing_matrix(scorer, chunks, places))
    one, total = OneGroup.of(problem, data.columns), np.zeros((len(places), len(places)))
    rounds = _rounds(problem, data)
    for stratum, part in data.each(
        lambda group: one.scorer(group, vector, grid, like),
        lambda chunks, own, scorer: missing_matrix(
            scorer.select(own.select), chunks, one.places_of(own), rounds
        ),
    ):
        theirs, ours = one.matching(stratum, places)
        total[np.ix_(ours, ours)] += part[np.ix_(theirs, theirs)]
    return data.summed(total)


def missing_by_item(problem: Problem, vector: Any, grid: Grid, data: Shards | Strata) -> Any:
    """`[item, own, own]`: each item's own block."""
    if isinstance(data, Shards):
        scorer = scorer_at(problem, vector, grid)
        return data.total(lambda chunks: missing_blocks(scorer, chunks))
    one, rounds = OneGroup.of(problem, data.columns), _rounds(problem, data)
    total = np.zeros((problem.items.n_items, *[problem.items.n_slots] * 2))
    for stratum, part in data.each(
        lambda group: one.scorer(group, vector, grid),
        lambda chunks, own, scorer: missing_blocks(scorer.select(own.select), chunks, rounds),
    ):
        stratum.add(total, part, data.columns)
    return data.summed(total)


def _rounds(problem: Problem, data: Strata) -> np.int32 | None:
    """Of draws for each person. Unequal weights make the persons count for fewer."""
    if problem.n_dimensions == 1:
        return None
    weights = np.concatenate([np.asarray(part.weights).ravel() for part in data.shards.parts])
    n_persons = weights.sum() ** 2 / np.square(weights).sum()
    return np.int32(np.clip(np.ceil(_DRAWS / DRAWS_AT_ONCE / n_persons), 1, _MOST_ROUNDS))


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
def assemble(
    problem: Problem, vector: Array, grid: Grid, expected: Expected, missing: Array, places: Array
) -> Array:
    def border_objective(border: Array) -> Array:
        log_weights, further = problem.population_at(border[-problem.map.n_population :]).weights(
            grid
        )
        total = (expected.node_counts * log_weights).sum() + problem.border_log_prior(border)
        if further.inner is None or expected.further.inner is None:
            return total
        return total + (expected.further.inner * further.inner).sum()

    blocks, border = complete_blocks(problem, vector, grid, expected), problem.border(vector)
    design = pad_to(jnp.asarray(problem.map.design), (*blocks.shape[:2], border.size))
    item, slot = jnp.divmod(places[: -border.size], blocks.shape[1])
    links = matmul(blocks, design)
    corner = einsum("ipa,ipb->ab", design, links) - jax.hessian(border_objective)(border)
    own = jnp.where(item[:, None] == item, blocks[item, slot][:, slot], 0)
    complete = jnp.block([[own, links[item, slot]], [links[item, slot].T, corner]])
    return restrict(complete - missing, jnp.asarray(problem.map.free)[places])
