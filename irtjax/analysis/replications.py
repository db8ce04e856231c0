"""Simulating and refitting many samples at once."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from irtjax.estimators.covariance import from_information
from irtjax.estimators.divergence import runaways
from irtjax.estimators.em import EM
from irtjax.estimators.loop import Settings, begin
from irtjax.estimators.start import SAMPLE_SIZE
from irtjax.estimators.traced import converge
from irtjax.model.chunks import FEWEST_ROWS, Chunks, Features
from irtjax.model.grids import need_for_integrals
from irtjax.model.items import Items
from irtjax.model.likelihood import Expected
from irtjax.model.model import draw
from irtjax.model.observed import observed_information
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards
from irtjax.numerics.cores import in_order
from irtjax.numerics.programs import on_host, program
from irtjax.numerics.quadrature import Grid

_TOLERANCE = 1e-4  # a hundredth of a standard error, before the last step
_MOST_PASSES = 500
_BATCH = 10


class Study(NamedTuple):
    """The truth, and the problem that is fitted to each sample. `places` is None for no errors."""

    items: Items
    population: Population
    problem: Problem
    given: Any
    grid: Grid
    features: Features
    places: Any

    @classmethod
    def of(
        cls, items: Items, population: Population, problem: Problem, given: Any, se: bool
    ) -> "Study":
        # Estimates are often steeper than the truth, so the grid has room to spare.
        grid = need_for_integrals(items, population).grid(fineness=1.15)
        mask, places = items.mask(), problem.map.places() if se else None
        features = Features.of(mask, complete=bool(mask.any(axis=1).all()))
        return cls(items, population, problem, given, grid, features, places)


class Replication(NamedTuple):
    """`proper` marks the items whose categories all occurred, and whose estimates are finite.

    `information` is None without errors, and a `Covariance` once it has been inverted.
    """

    values: Float[Any, "item own"]
    vector: Float[Any, " slot"]
    information: Any
    proper: Bool[Any, " item"]
    converged: Bool[Any, ""]


def replicate(study: Study, n: int, most: int, keys: np.ndarray) -> Iterator[Replication]:
    """Samples of `n` persons, in vmapped batches. Any `n` up to `most` shares a compilation."""
    rows = study.features.chunk_rows
    room = max(rows, FEWEST_ROWS, 2 ** (most - 1).bit_length())
    weights, n_used = 1.0 * (np.arange(room) < n).reshape(-1, rows), np.int32(-(-n // rows))

    def run(keys: np.ndarray) -> Replication:
        return jax.device_get(_batch(study, weights, n_used, keys))

    # Small batches stay in a CPU's cache, and wait less for their slowest fit.
    size = _BATCH if jax.default_backend() == "cpu" else 10 * _BATCH
    batches = np.resize(keys, (-(-len(keys) // size), size, 2))
    done = (
        Replication(*(None if each is None else each[row] for each in batch))
        for batch in in_order(on_host(run, "thorough"), batches)
        for row in range(size)
    )
    for each in islice(done, len(keys)):
        spread = (
            None
            if each.information is None
            else from_information(study.problem, each.vector, each.information)
        )
        yield each._replace(information=spread)


@program
def _batch(study: Study, weights: Array, n_used: Array, keys: Array) -> Replication:
    def refit(key: Array) -> tuple:
        chunks = _sample(study, weights, n_used, key)
        return *_refit(study, chunks), chunks.codes, chunks.totals

    def information(fitted: tuple) -> Array:
        vector, expected, codes, totals = fitted
        data = _as_shards(Chunks(codes, weights, study.features, totals, n_used, 1))
        return observed_information(study.problem, vector, study.grid, data, expected, study.places)

    found, *rest = jax.vmap(refit)(keys)
    # One sample's products fill a CPU's cache, so these are not vmapped.
    return (
        found
        if study.places is None
        else found._replace(information=jax.lax.map(information, rest))
    )


def _as_shards(chunks: Chunks) -> Shards:
    return Shards((chunks,), (chunks.weights.size,), traced=True)


def _sample(study: Study, weights: Array, n_used: Array, key: Array) -> Chunks:
    population, shape = study.population, (study.items.n_items, study.items.n_categories)
    items = jax.tree.map(lambda x: x.astype(jnp.float32) if x.dtype == float else x, study.items)

    def add(at: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        ability, response = jax.random.split(jax.random.fold_in(key, at))
        z = jax.random.normal(ability, (weights.shape[1], 1), jnp.float32)
        theta = (population.mean + jnp.sqrt(population.variance) * z).astype(z.dtype)
        codes = draw(response, items.map(lambda item: item.probabilities(item.table(theta))))
        chosen = codes[:, None] == jnp.arange(shape[1], dtype=codes.dtype)[:, None]
        return carry[0].at[at].set(codes), carry[1] + (chosen * weights[at]).sum(axis=-1)

    empty = jnp.zeros((len(weights), shape[0], weights.shape[1]), jnp.int8), jnp.zeros(shape)
    codes, totals = jax.lax.fori_loop(0, n_used, add, empty)
    return Chunks(codes, weights, study.features, totals, n_used, 1)


def _refit(study: Study, chunks: Chunks) -> tuple[Replication, Array, Expected]:
    problem, grid, data = study.problem, study.grid, _as_shards(chunks)
    unheld = (problem.map.split(problem.map.free).own & ~problem.with_priors()).any(axis=1)
    unseen = ((chunks.totals == 0) & problem.items.mask()).any(axis=1) & unheld
    first = -(-SAMPLE_SIZE // chunks.codes.shape[-1])
    sample = jnp.hstack(list(chunks.codes[:first])), chunks.weights[:first].ravel()
    state = begin(EM(), problem, study.given, *sample, chunks.totals)
    settings = Settings(_TOLERANCE, jnp.zeros(()), np.finfo(float).eps, True)
    state, _, expected = converge(problem, state, grid, data, settings, _MOST_PASSES)
    vector = state.best.vector
    proper = ~(unseen | runaways(problem, vector))
    return (
        Replication(state.items.values(), state.trial, None, proper, state.converged),
        vector,
        expected,
    )
