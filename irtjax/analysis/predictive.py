"""Replicates of the data under each draw, and the counts that predictive checks compare."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from irtjax.model.chunks import MISSING, Chunks
from irtjax.model.likelihood import Table, draw_nodes, joint_terms, normalise
from irtjax.model.model import draw
from irtjax.model.problem import Problem
from irtjax.numerics.cores import for_each
from irtjax.numerics.programs import einsum, matmul, on_host, program
from irtjax.numerics.quadrature import Grid
from irtjax.numerics.selection import random_keys
from irtjax.sampling.driver import Draws
from irtjax.sampling.target import table_at

NEW_PERSONS, SAME_PERSONS, OBSERVED = range(3)


class Design(NamedTuple):
    """What all replicates share.

    `cuts` divide the groups by the share of the possible score that a person got. `score_range`
    has an entry for each summed score, and `abilities` is each group's distribution over the nodes.
    """

    problem: Problem
    grid: Grid
    data: Chunks
    cuts: Float[Any, " group-1"]
    paired: Int[Any, " paired"]
    score_range: Int[Any, " score"]
    abilities: Float[Any, "node group"]


class Tally(NamedTuple):
    """Of one data set. Pairs are over the persons who answered both items.

    `curves` are the draw's probabilities, averaged over the design's abilities in each group.
    """

    counts: Float[Any, "item category group"]
    scores: Float[Any, " score"]
    abilities: Float[Any, "node group"]
    products: Float[Any, "paired paired"]
    sums: Float[Any, "paired paired"]
    answered: Float[Any, "paired paired"]
    curves: Any = None


class Replicates:
    """`codes` has a column for each person."""

    def __init__(
        self,
        draws: Draws,
        codes: np.ndarray,
        cuts: np.ndarray,
        paired: np.ndarray,
        source: int,
        count: int,
        random: np.random.Generator,
    ) -> None:
        items, self._n_persons = draws.problem.items, codes.shape[1]
        keys = random_keys(random, count)
        self._arguments = [
            (*pair, np.int32(source)) for pair in zip(draws.spread(count), keys, strict=True)
        ]
        design = Design(
            *(draws.problem, draws.grid(), Chunks.whole(codes, None, items.mask().astype(float))),
            *(cuts, paired, np.arange(items.credits().max(axis=1).sum() + 1)),
            np.zeros((draws.n_nodes, len(cuts) + 1)),
        )
        centre = draws.vectors.mean(axis=(0, 1))
        (self.observed,) = for_each(
            lambda _: _tally(design, centre, keys[0], np.int32(OBSERVED)), [0]
        )
        abilities = self.observed.abilities / self.observed.abilities.sum(axis=0).clip(1)
        self._design = jax.device_put(design._replace(abilities=abilities))

    def tallies(self) -> Iterator[Tally]:
        return for_each(lambda each: _tally(self._design, *each), self._arguments)

    def whole(self) -> Iterator[tuple[Array, Any]]:
        """The same replicates as `[person, item]` arrays on the device, each with its model."""
        for each in self._arguments:
            codes, model = on_host(_whole)(self._design, *each)
            yield codes[: self._n_persons], jax.device_get(model)


def _simulate(
    table: Table, design: Design, source: Array, codes: Array, key: Array
) -> tuple[Array, Array]:
    """A chunk's replicate, and each person's node."""
    node_key, key = jax.random.split(key)

    def by_posterior() -> Array:
        terms = jax.tree.map(lambda x: x.astype(jnp.float32), joint_terms(table, design.data)[0])
        return draw_nodes(
            node_key, normalise(terms.at_nodes(design.data.features, codes, table.theta))[0]
        )

    def by_population() -> Array:
        chances = jnp.exp(table.log_weights)
        return jax.random.choice(node_key, len(chances), codes.shape[1:], p=chances).astype(
            jnp.int32
        )

    nodes = jax.lax.cond(source == NEW_PERSONS, by_population, by_posterior)
    drawn = draw(key, _probabilities(table, design).astype(jnp.float32)[..., nodes])
    return jnp.where((codes == MISSING) | (source == OBSERVED), codes, drawn), nodes


def _probabilities(table: Table, design: Design) -> Array:
    return jnp.exp(table.log_prob) * design.problem.items.mask()[..., None]


@program
def _tally(design: Design, vector: Array, key: Array, source: Array) -> Tally:
    table, items = table_at(design.problem, design.grid, vector), design.problem.items
    scores = items.credits().astype(jnp.float32)

    def indicators(values: Array, count: int) -> Array:
        return jax.nn.one_hot(values, count, dtype=jnp.float32, axis=-2)

    def chunk(codes: Array, weights: Array, key: Array) -> Tally:
        codes, nodes = _simulate(table, design, source, codes, key)
        codes = jnp.where(weights > 0, codes, MISSING)
        chosen, seen = indicators(codes, items.n_categories), (codes != MISSING).astype(jnp.float32)
        credit = (chosen * scores[..., None]).sum(axis=1)
        total, most = jnp.sum(credit, axis=0), (seen * scores.max(axis=1)[:, None]).sum(axis=0)
        took_part = seen.any(axis=0)
        group = (total > most * design.cuts[:, None]).sum(axis=0)
        groups = indicators(group, len(design.cuts) + 1) * took_part
        credit, seen = credit[design.paired], seen[design.paired]
        if design.data.features.complete:
            seen = seen[:1]
        return Tally(
            einsum("ikn,gn->ikg", chosen, groups),
            jnp.zeros(len(design.score_range)).at[total.astype(int)].add(took_part),
            matmul(indicators(nodes, len(table.theta)), groups.T),
            *(
                matmul(left, right.T)
                for left, right in ((credit, credit), (credit, seen), (seen, seen))
            ),
        )

    curves = matmul(_probabilities(table, design), design.abilities)
    return design.data.total(chunk, key)._replace(curves=curves)


@program
def _whole(design: Design, vector: Array, key: Array, source: Array) -> tuple[Array, Any]:
    table = table_at(design.problem, design.grid, vector)
    codes = design.data.map(lambda *chunk: _simulate(table, design, source, *chunk)[0].T, key)
    return codes, design.problem.model_at(vector)
