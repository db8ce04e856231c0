"""Data split by group and booklet. Each part meets the table with its own weights and items."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from irtjax.model.chunks import Chunks
from irtjax.model.likelihood import Expected, Integrand, Table, expect, normalise
from irtjax.model.shards import Shards
from irtjax.numerics import processes
from irtjax.numerics.cores import n_cores
from irtjax.numerics.programs import program


class Background(NamedTuple):
    """What is known of persons besides their responses.

    An item that differs between groups has a copy for each, and `columns` says which one a group
    takes. The first of the items are the originals, in the order of the data.
    """

    rows: list[np.ndarray | slice]
    columns: Int[np.ndarray, "group item"]
    covariates: Float[np.ndarray, "covariate person"] | None = None

    @classmethod
    def none(cls, n_items: int) -> "Background":
        return cls([slice(None)], np.arange(n_items)[None])

    @property
    def sources(self) -> np.ndarray:
        """The original of every item."""
        sources = np.empty(self.columns.max() + 1, int)
        sources[self.columns] = np.arange(self.columns.shape[1])
        return sources

    def covariates_of(self, group: int) -> np.ndarray | None:
        return None if self.covariates is None else self.covariates[:, self.rows[group]]


class Stratum(NamedTuple):
    """The persons of a group who took the `items`, which are padded with -1. None is all."""

    group: int
    items: np.ndarray | None

    def select(self, by_item: Any) -> Any:
        """The rows of its items. Padding gets zeros, which add nothing to a likelihood."""
        if self.items is None:
            return by_item
        rows = by_item[self.items]
        rows[self.items < 0] = 0
        return rows

    def add(self, total: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        """The reverse, into an array that has the copies too."""
        own = (
            columns[self.group]
            if self.items is None
            else columns[self.group, self.items[self.items >= 0]]
        )
        total[own] += rows[: len(own)]


class Strata(NamedTuple):
    """Shards that each hold persons of one of the `strata`. They stand in for `Shards` in a fit.

    `rows` are each shard's persons, unless they were merged. Where the data are `distributed`,
    other processes hold the rest, and sums are over all.
    """

    shards: Shards
    strata: tuple[Stratum, ...]
    columns: Int[np.ndarray, "group item"]
    rows: tuple[Any, ...]
    distributed: bool = False

    def for_items(self, columns: np.ndarray, totals: np.ndarray) -> "Strata":
        """The same persons, where other items have copies."""
        pairs = zip(self.shards.parts, _shares(totals, columns, self.strata), strict=True)
        parts = tuple(replace(part, totals=share) for part, share in pairs)
        return self._replace(shards=self.shards._replace(parts=parts), columns=columns)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.shards.sizes

    @property
    def is_large(self) -> bool:
        return self.shards.is_large

    def sample(self, n_persons: int) -> tuple["Strata", int]:
        shards, stride = self.shards.sample(n_persons)
        if self.distributed:
            stride = int(processes.gather(stride).min())
            shards = shards._replace(parts=tuple(part.thinned(stride) for part in shards.parts))
        return self._replace(shards=shards), stride

    def summed(self, tree: Any) -> Any:
        return processes.total(tree) if self.distributed else tree

    def map(self, function: Callable[..., Any], *by_part: Any) -> Any:
        """NumPy arrays by person, from a function of a shard and its stratum that has padding."""
        results = self.shards.run(function, self.strata, *by_part)

        def join(*leaves: np.ndarray) -> np.ndarray:
            whole = np.empty((sum(self.sizes), *leaves[0].shape[1:]), leaves[0].dtype)
            for leaf, rows, size in zip(leaves, self.rows, self.sizes, strict=True):
                whole[rows] = np.asarray(leaf)[:size]
            return whole

        return jax.tree.map(join, *results)

    def expect(self, table: Table, like: Any) -> Expected:
        table = jax.device_get(table)

        def of_shard(chunks: Chunks, stratum: Stratum) -> Expected:
            return jax.tree.map(np.asarray, expect(self.table_of(table, stratum), chunks, like))

        loglik, counts = np.zeros(()), np.zeros(table.log_prob.shape)
        weights = jax.tree.map(np.zeros_like, (table.log_weights, table.further))
        results = self.shards.run(of_shard, self.strata, thorough=True)
        for stratum, part in zip(self.strata, results, strict=True):
            loglik += part.loglik
            stratum.add(counts, part.counts, self.columns)
            for total, leaf in zip(*map(jax.tree.leaves, (weights, part[2:])), strict=True):
                total[stratum.group if total.ndim > leaf.ndim else ...] += leaf
        return self.summed(Expected(loglik, counts, *weights))  # type: ignore[arg-type]

    def differences(self, table: Table, other: Table) -> np.ndarray:
        """Of persons' log-likelihoods under two tables: Σ w d, Σ w d² and Σ (w d)²."""
        tables = jax.device_get((table, other))

        def of_shard(chunks: Chunks, stratum: Stratum) -> np.ndarray:
            return np.asarray(
                _differences(*(self.table_of(each, stratum) for each in tables), chunks)
            )

        return np.sum(self.shards.run(of_shard, self.strata), axis=0)

    def each(
        self, prepare: Callable[[int], Any], function: Callable[[Chunks, Stratum, Any], Any]
    ) -> Iterator[tuple[Stratum, np.ndarray]]:
        """With what is prepared for its group. A few run at a time, so memory stays bounded."""
        prepare = lru_cache(n_cores())(prepare)
        for first in range(0, len(self.strata), n_cores()):
            strata = self.strata[at := slice(first, first + n_cores())]
            some = self.shards._replace(parts=self.shards.parts[at])
            results = some.run(function, strata, [prepare(stratum.group) for stratum in strata])
            yield from zip(strata, map(np.asarray, results), strict=True)

    def table_of(self, table: Table, stratum: Stratum) -> Table:
        log_prob: Any = table.log_prob
        weights = table.log_weights, table.further
        if table.log_weights.ndim > 1:
            weights = jax.tree.map(itemgetter(stratum.group), weights)
        if len(log_prob) > self.columns.shape[1]:
            log_prob = log_prob[self.columns[stratum.group]]
        return replace(
            table, log_prob=stratum.select(log_prob), log_weights=weights[0], further=weights[1]
        )


def _shares(
    totals: np.ndarray, columns: np.ndarray, strata: tuple[Stratum, ...]
) -> list[np.ndarray]:
    """Only the sum of an item's totals over the shards matters."""
    uses = np.zeros(len(totals))
    for stratum in strata:
        stratum.add(uses, np.ones(len(totals)), columns)
    shares = totals / uses.clip(1)[:, None]
    return [stratum.select(shares[columns[stratum.group]]) for stratum in strata]


@program
def _differences(table: Table, other: Table, data: Chunks) -> Array:
    both = [(each, Integrand.of(replace(each, linear=False), data)[0]) for each in (table, other)]

    def chunk(codes: Array, weights: Array, **about: Array) -> Array:
        first, second = (normalise(f.at_nodes(t, data, codes, **about)[0])[1] for t, f in both)
        gaps = first - second
        return jnp.stack([weights * gaps, weights * gaps**2, (weights * gaps) ** 2]).sum(axis=1)

    return data.total(chunk)
