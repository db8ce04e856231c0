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

from irtjax.model.booklets import Booklets
from irtjax.model.chunks import MISSING, Chunks, Features
from irtjax.model.likelihood import Expected, Integrand, Table, expect, normalise
from irtjax.model.shards import Shards, count_for, pieces_of
from irtjax.numerics.cores import across_cores, n_cores
from irtjax.numerics.programs import on_host, program

Collapse = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray | None]]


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
    """Shards that each hold persons of one of the `strata`. They stand in for `Shards` in a fit."""

    shards: Shards
    strata: tuple[Stratum, ...]
    columns: Int[np.ndarray, "group item"]

    @classmethod
    def of(
        cls,
        codes: np.ndarray,
        weights: np.ndarray | None,
        totals: np.ndarray,
        background: Background,
        booklets: Booklets | None,
        collapse: Collapse,
        load: tuple[int, int],
    ) -> "Strata":
        """`totals` covers the copies too."""
        used = np.zeros((len(codes), totals.shape[1]), bool)
        np.logical_or.at(used, background.sources, totals > 0)

        def gather(stratum: Stratum, rows: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
            own = stratum.select(codes)
            own = own[:, rows] if isinstance(rows, slice) else own.take(rows, axis=1)
            about, mass = (
                x if x is None else x[..., rows] for x in (background.covariates, weights)
            )
            if about is None:
                own, mass = collapse(own, mass)
            return own, np.ones(own.shape[1]) if mass is None else mass, about

        found = [
            (stratum, gather(stratum, rows)) for stratum, rows in _strata(background, booklets)
        ]
        # One layout serves all that have as many items, so there is one compilation for them.
        gappy = {len(own) for _, (own, *_) in found if own.min() == MISSING}
        n_persons = sum(len(mass) for _, (_, mass, _) in found)
        most = -(-n_persons // count_for(n_persons, load))
        pieces = [
            (stratum, jax.tree.map(itemgetter((..., at)), arrays))
            for stratum, arrays in found
            for at in pieces_of(len(arrays[1]), max(1, round(len(arrays[1]) / most)))
        ]
        strata, sizes = zip(*((stratum, len(arrays[1])) for stratum, arrays in pieces), strict=True)
        shares = _shares(totals, background.columns, strata)

        def lay_out(at: int) -> Chunks:
            stratum, (own, mass, about) = pieces[at]
            features = Features.of(stratum.select(used), complete=len(own) not in gappy)
            room = max(sizes) if 8 * mass.size > max(sizes) else 0  # one shape for most
            return Chunks.of(own, mass, shares[at], features, features.rows_for(*load), about, room)

        parts = across_cores(on_host(lay_out), range(len(pieces)))
        return cls(Shards(tuple(parts), sizes), strata, background.columns)

    def for_items(self, columns: np.ndarray, totals: np.ndarray) -> "Strata":
        """The same persons, where other items have copies."""
        pairs = zip(self.shards.parts, _shares(totals, columns, self.strata), strict=True)
        parts = tuple(replace(part, totals=share) for part, share in pairs)
        return Strata(self.shards._replace(parts=parts), self.strata, columns)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.shards.sizes

    @property
    def is_large(self) -> bool:
        return self.shards.is_large

    def sample(self, n_persons: int) -> tuple["Strata", int]:
        shards, stride = self.shards.sample(n_persons)
        return self._replace(shards=shards), stride

    def expect(self, table: Table, like: Any) -> Expected:
        table = jax.device_get(table)

        def of_shard(chunks: Chunks, stratum: Stratum) -> Expected:
            return jax.tree.map(np.asarray, expect(self._own(table, stratum), chunks, like))

        loglik, counts = np.zeros(()), np.zeros(table.log_prob.shape)
        weights = jax.tree.map(np.zeros_like, (table.log_weights, table.further))
        results = self.shards.run(of_shard, self.strata, thorough=True)
        for stratum, part in zip(self.strata, results, strict=True):
            loglik += part.loglik
            stratum.add(counts, part.counts, self.columns)
            for total, leaf in zip(*map(jax.tree.leaves, (weights, part[2:])), strict=True):
                total[stratum.group if total.ndim > leaf.ndim else ...] += leaf
        return Expected(loglik, counts, *weights)  # type: ignore[arg-type]

    def differences(self, table: Table, other: Table) -> np.ndarray:
        """Of persons' log-likelihoods under two tables: Σ w d, Σ w d² and Σ (w d)²."""
        tables = jax.device_get((table, other))

        def of_shard(chunks: Chunks, stratum: Stratum) -> np.ndarray:
            return np.asarray(_differences(*(self._own(each, stratum) for each in tables), chunks))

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

    def _own(self, table: Table, stratum: Stratum) -> Table:
        log_prob: Any = table.log_prob
        weights = table.log_weights, table.further
        if table.log_weights.ndim > 1:
            weights = jax.tree.map(itemgetter(stratum.group), weights)
        if len(log_prob) > self.columns.shape[1]:
            log_prob = log_prob[self.columns[stratum.group]]
        return replace(
            table, log_prob=stratum.select(log_prob), log_weights=weights[0], further=weights[1]
        )


def _strata(background: Background, booklets: Booklets | None) -> Iterator[tuple[Stratum, Any]]:
    """With their rows. Booklets of like lengths are padded to one."""
    if booklets is None:
        yield from ((Stratum(group, None), rows) for group, rows in enumerate(background.rows))
        return
    lengths = booklets.sets.sum(axis=1)
    picks = [
        np.append(np.flatnonzero(items), np.full(lengths[lengths <= 1.5 * n].max() - n, -1))
        for items, n in zip(booklets.sets, lengths, strict=True)
    ]
    for group, rows in enumerate(background.rows):
        persons, member = np.arange(len(booklets.member))[rows], booklets.member[rows]
        for number in np.flatnonzero(np.bincount(member)):
            yield Stratum(group, picks[number]), persons[member == number]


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
