"""Data split by group. Each group meets the table with its own weights and its own items."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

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

    @property
    def sources(self) -> np.ndarray:
        """The original of every item."""
        sources = np.empty(self.columns.max() + 1, int)
        sources[self.columns] = np.arange(self.columns.shape[1])
        return sources

    def covariates_of(self, group: int) -> np.ndarray | None:
        return None if self.covariates is None else self.covariates[:, self.rows[group]]


class Strata(NamedTuple):
    """Shards that each hold persons of one of `groups`. They stand in for `Shards` in a fit."""

    shards: Shards
    groups: tuple[int, ...]
    columns: Int[np.ndarray, "group item"]

    @classmethod
    def of(
        cls,
        codes: np.ndarray,
        weights: np.ndarray | None,
        totals: np.ndarray,
        background: Background,
        collapse: Collapse,
        load: tuple[int, int],
    ) -> "Strata":
        """`totals` covers the copies too."""
        columns = background.columns
        used = np.zeros((columns.shape[1], totals.shape[1]), bool)
        np.logical_or.at(used, background.sources, totals > 0)
        features = Features.of(used, complete=bool(codes.min() > MISSING))

        def gather(group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
            rows, about = background.rows[group], background.covariates_of(group)
            own = codes[:, rows] if isinstance(rows, slice) else codes.take(rows, axis=1)
            mass = None if weights is None else weights[rows]
            if about is None:
                own, mass = collapse(own, mass)
            return own, np.ones(own.shape[1]) if mass is None else mass, about

        found = [gather(group) for group in range(len(columns))]
        n_persons = sum(len(mass) for _, mass, _ in found)
        most = -(-n_persons // count_for(n_persons, load))
        pieces = [
            (group, at)
            for group, (_, mass, _) in enumerate(found)
            for at in pieces_of(len(mass), max(1, round(len(mass) / most)))
        ]
        groups, sizes = zip(*((group, at.stop - at.start) for group, at in pieces), strict=True)
        shares = _shares(totals, columns, groups)

        def lay_out(piece: tuple[int, slice]) -> Chunks:
            (group, at), rows = piece, features.rows_for(*load)
            own, mass, about = jax.tree.map(lambda each: each[..., at], found[group])
            room = max(sizes) if 8 * mass.size > max(sizes) else 0  # one shape for most
            return Chunks.of(own, mass, shares[columns[group]], features, rows, about, room)

        return cls(Shards(tuple(across_cores(on_host(lay_out), pieces)), sizes), groups, columns)

    def for_items(self, columns: np.ndarray, totals: np.ndarray) -> "Strata":
        """The same persons, where other items have copies."""
        shares, pairs = (
            _shares(totals, columns, self.groups),
            zip(self.shards.parts, self.groups, strict=True),
        )
        parts = tuple(replace(part, totals=shares[columns[group]]) for part, group in pairs)
        return Strata(self.shards._replace(parts=parts), self.groups, columns)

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

        def of_shard(chunks: Chunks, group: int) -> Expected:
            return jax.tree.map(np.asarray, expect(self._own(table, group), chunks, like))

        loglik, counts = np.zeros(()), np.zeros(table.log_prob.shape)
        weights = jax.tree.map(np.zeros_like, (table.log_weights, table.further))
        results = self.shards.run(of_shard, self.groups, thorough=True)
        for group, part in zip(self.groups, results, strict=True):
            loglik += part.loglik
            counts[self.columns[group]] += part.counts
            for total, leaf in zip(*map(jax.tree.leaves, (weights, part[2:])), strict=True):
                total[group] += leaf
        return Expected(loglik, counts, *weights)  # type: ignore[arg-type]

    def differences(self, table: Table, other: Table) -> np.ndarray:
        """Of persons' log-likelihoods under two tables: Σ w d, Σ w d² and Σ (w d)²."""
        tables = jax.device_get((table, other))

        def of_shard(chunks: Chunks, group: int) -> np.ndarray:
            return np.asarray(_differences(*(self._own(each, group) for each in tables), chunks))

        return np.sum(self.shards.run(of_shard, self.groups), axis=0)

    def by_group(
        self, prepare: Callable[[int], Any], function: Callable[[Any, Chunks], Any]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each shard's group and result, a few at a time so that memory stays bounded."""
        for first in range(0, len(self.groups), n_cores()):
            at = slice(first, first + n_cores())
            prepared = {group: prepare(group) for group in set(self.groups[at])}
            some = self.shards._replace(parts=self.shards.parts[at])
            arguments = [prepared[group] for group in self.groups[at]]
            results = some.run(lambda chunks, own: np.asarray(function(own, chunks)), arguments)
            yield from zip(self.groups[at], results, strict=True)

    def _own(self, table: Table, group: int) -> Table:
        log_weights, further = jax.tree.map(itemgetter(group), (table.log_weights, table.further))
        copied = len(table.log_prob) > self.columns.shape[1]
        log_prob = table.log_prob[self.columns[group]] if copied else table.log_prob
        return replace(table, log_prob=log_prob, log_weights=log_weights, further=further)


def _shares(totals: np.ndarray, columns: np.ndarray, groups: tuple[int, ...]) -> np.ndarray:
    """Only the sum of an item's totals over the shards matters."""
    return totals / np.bincount(columns[list(groups)].ravel())[:, None]


@program
def _differences(table: Table, other: Table, data: Chunks) -> Array:
    both = [(each, Integrand.of(replace(each, linear=False), data)[0]) for each in (table, other)]

    def chunk(codes: Array, weights: Array, **about: Array) -> Array:
        first, second = (normalise(f.at_nodes(t, data, codes, **about)[0])[1] for t, f in both)
        gaps = first - second
        return jnp.stack([weights * gaps, weights * gaps**2, (weights * gaps) ** 2]).sum(axis=1)

    return data.total(chunk)
