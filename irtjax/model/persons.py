"""Each person's posterior under one population: its moments, its mode, and draws from it."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model.chunks import Chunks
from irtjax.model.extent import Extent
from irtjax.model.grids import need_for_integrals
from irtjax.model.items import Block, Items
from irtjax.model.layout import Layout
from irtjax.model.likelihood import Integrand, Table, normalise, tabulate
from irtjax.model.population import Population
from irtjax.model.posteriors import Posteriors
from irtjax.model.shards import load_of
from irtjax.model.spaces import MOST_SHARED_DIMENSIONS, Space
from irtjax.model.stores import Codes, Sparse
from irtjax.model.strata import Strata, Stratum
from irtjax.numerics.arrow import invert
from irtjax.numerics.programs import matmul, program
from irtjax.numerics.selection import random_keys

_DRAWS_AT_ONCE, _MODE_STEPS = 10, 40


def table_for_scoring(
    items: Items,
    population: Population,
    covariates: Any = None,
    fineness: float = 1.1,
    layout: Layout | None = None,
) -> Table:
    """One person's moments need a finer grid than a sum over persons, in which errors cancel."""
    extent = Extent.of(population, covariates)
    if population.n_dimensions > 1:
        space = Space.of(items, extent)
        return tabulate(items, population, space.grid(space.counts()))
    codes, booklets = layout or (None, None)
    shares = 1.0 if booklets is None else booklets.sets[np.bincount(booklets.member).nonzero()]
    most = int(codes.lengths.max()) if isinstance(codes, Sparse) else None
    return tabulate(
        items, population, need_for_integrals(items, extent, shares, most).grid(fineness)
    )


@lru_cache(2)
def _usual_table(items: Items, population: Population, fineness: float) -> Table:
    """Kept for a bank that scores batch after batch, where it costs more than a small one."""
    return jax.device_get(table_for_scoring(items, population, None, fineness))


def reported_pairs(population: Population) -> tuple[np.ndarray, np.ndarray]:
    """The entries of a person's covariance matrix that are kept, the diagonal first.

    With very many specific dimensions, the pairs of them are left out.
    """
    n = population.n_dimensions
    first, second = np.triu_indices(n, 1)
    kept = (first < population.n_shared) | (n <= MOST_SHARED_DIMENSIONS)
    return np.append(np.arange(n), first[kept]), np.append(np.arange(n), second[kept])


class Persons(NamedTuple):
    """Results are NumPy arrays by person and dimension, or by person and `reported_pairs`."""

    items: Items
    population: Population
    table: Table
    data: Strata

    @classmethod
    def of(
        cls,
        items: Items,
        population: Population,
        codes: Codes,
        covariates: Any = None,
        fineness: float = 1.1,
    ) -> "Persons":
        layout = Layout.of(codes, population.n_dimensions, population.n_dimensions == 1)
        if covariates is None and layout.is_plain:
            table = _usual_table(items, population, fineness)
        else:
            table = jax.device_get(
                table_for_scoring(items, population, covariates, fineness, layout)
            )
        data = layout.by_person(items.mask(), covariates, load_of(table.theta, table.members))
        return cls(items, population, table, data)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self._map(_moments, reported_pairs(self.population))

    def modes(self) -> tuple[np.ndarray, np.ndarray]:
        """In several dimensions, with the inverse of the curvature there."""
        return self._map(_modes, self.items, self.population)

    def log_likelihoods(self) -> np.ndarray:
        return self._replace(table=replace(self.table, linear=False))._map(_log_likelihoods)

    def draws(self, count: int, random: np.random.Generator) -> Float[np.ndarray, "person draw d"]:
        def of_shard(chunks: Chunks, stratum: Stratum, key: np.ndarray) -> Array:
            return _draws(self.data.table_of(self.table, stratum), chunks, key)

        rounds = random_keys(random, -(-count // _DRAWS_AT_ONCE), len(self.data.strata))
        return np.concatenate([self.data.map(of_shard, keys) for keys in rounds], axis=1)[:, :count]

    def _map(self, function: Any, *rest: Any) -> Any:
        return self.data.map(lambda x, own: function(self.data.table_of(self.table, own), x, *rest))


def _by_chunk(table: Table, data: Chunks, function: Any, key: Array | None = None) -> Any:
    integrand, _ = Integrand.of(table, data)

    def chunk(codes: Array, *key: Array, covariates: Array | None = None) -> Any:
        return function(
            Posteriors.of(table, integrand, data, codes, covariates), codes, covariates, *key
        )

    return data.map(chunk, key)


@program
def _moments(table: Table, data: Chunks, pairs: tuple[Array, Array]) -> tuple[Array, Array]:
    def of_chunk(posteriors: Posteriors, *_: Any) -> tuple[Array, Array]:
        mean, covariance = posteriors.moments()
        return mean, covariance[:, *pairs] if mean.shape[1] > 1 else covariance[:, 0]

    return _by_chunk(table, data, of_chunk)


@program
def _log_likelihoods(table: Table, data: Chunks) -> Array:
    integrand, _ = Integrand.of(table, data)
    return data.map(
        lambda codes, **about: normalise(integrand.at_nodes(table, data, codes, **about)[0])[1]
    )


@program
def _draws(table: Table, data: Chunks, key: Array) -> Array:
    """Two nodes, mixed at a random angle, give a continuous draw with the exact first two moments.

    The angle is small beside the grid's step, so the posterior's shape is kept as well.
    """

    def of_chunk(posteriors: Posteriors, codes: Array, _: Any, key: Array) -> Array:
        (mean, _), n_blocks = posteriors.moments(), posteriors.nodes.shape[-1] - posteriors.n_shared
        uniform = jax.random.uniform(key, (n_blocks + 2, 2 * _DRAWS_AT_ONCE, codes.shape[1]))
        first, second = jnp.split(posteriors.ladders().draw(uniform[1:])[1] - mean, 2)
        angle = (2 * uniform[0, :_DRAWS_AT_ONCE, :, None] - 1) * (
            0.2 if mean.shape[1] == 1 else 0.8
        )
        return (mean + jnp.cos(angle) * first + jnp.sin(angle) * second).swapaxes(0, 1)

    return _by_chunk(table, data, of_chunk, key)


@program
def _modes(table: Table, data: Chunks, items: Items, population: Population) -> tuple[Array, Array]:
    def of_person(mean: Array, covariance: Array, codes: Array, covariates: Any) -> tuple:
        def log_posterior(theta: Array) -> Array:
            def of_item(item: Block, code: Array) -> Array:
                return (item.log_prob(theta) * (jnp.arange(item.n_categories) == code)).sum()

            about = None if covariates is None else covariates[None]
            return items.map(of_item, codes).sum() + population.log_density(theta[None], about)[0]

        # The posterior's covariance is nearly the inverse curvature, and does not overshoot.
        def step(_: int, theta: Array) -> Array:
            return theta + 0.7 * matmul(covariance, jax.grad(log_posterior)(theta))

        mode = jax.lax.fori_loop(0, _MODE_STEPS, step, mean)
        return mode, invert(-jax.hessian(log_posterior)(mode))[reported_pairs(population)]

    def of_chunk(posteriors: Posteriors, codes: Array, covariates: Any) -> tuple[Array, Array]:
        return jax.vmap(of_person, (0, 0, 1, 1))(*posteriors.moments(), codes, covariates)

    return _by_chunk(table, data, of_chunk)
