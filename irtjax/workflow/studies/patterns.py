"""The data as a model sees them, in a form that no order of rows, items or codes changes."""

from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from irtjax.data.responses import Responses
from irtjax.model.chunks import MISSING
from irtjax.workflow.banks.record import Record
from irtjax.workflow.specification.categories import categorise, category_totals


class Patterns(NamedTuple):
    """The distinct patterns of `[item, pattern]` categories, sorted by their `hashes`.

    `ranks` numbers each item's categories by how often they occur, alike under every model.
    """

    names: list[str]
    codes: np.ndarray
    counts: np.ndarray
    hashes: np.ndarray
    ranks: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, record: Record, data: Responses) -> "Patterns":
        names, codes = list(map(str, record.codebook.names)), categorise(data, record.categories)
        totals = category_totals(data, record.categories, record.items.n_categories)
        mask = record.items.mask()
        ranks = np.argsort(np.argsort(-totals - mask / 2, axis=1, kind="stable"), axis=1)
        # Some models drop an item that has no variation, and that does not make the data differ.
        totals[(totals > 0).sum(axis=1) < 2] = 0
        hashes = np.zeros(codes.shape[1], np.uint64)
        for item in np.flatnonzero(totals.any(axis=1)):
            random = np.random.default_rng(crc32(names[item].encode()))
            numbers: Any = random.integers(2**64, size=mask.shape[1], dtype=np.uint64)
            hashes += np.append(numbers[ranks[item]], np.uint64(0))[codes[item]]
        distinct, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        counts = np.bincount(inverse, data.counts).astype(float)
        kept = (counts > 0) & (codes[:, first] != MISSING).any(axis=0)
        return cls(names, codes[:, first[kept]], counts[kept], distinct[kept], ranks, totals)

    def matches(self, other: "Patterns") -> bool:
        return np.array_equal(self.hashes, other.hashes) and np.array_equal(
            self.counts, other.counts
        )

    def difference(self, other: "Patterns") -> str:
        """How data that do not match differ, in words."""
        ours, theirs = (
            {
                name: np.sort(row[row > 0])
                for name, row in zip(p.names, p.totals, strict=True)
                if row.any()
            }
            for p in (self, other)
        )
        if odd := sorted(set(ours) ^ set(theirs)):
            return f"only one of them has the item {odd[0]}"
        for name, row in ours.items():
            if len(row) != len(theirs[name]) and 2 in (len(row), len(theirs[name])):
                return (
                    f"{name} has {len(row)} categories in one and {len(theirs[name])} in the "
                    "other, as when one is of scored responses and the other of raw options"
                )
        if (sizes := (self.counts.sum(), other.counts.sum()))[0] != sizes[1]:
            return f"one has {sizes[0]:,.0f} persons and the other {sizes[1]:,.0f}"
        return "their responses differ"

    def cells_for(self, other: "Patterns") -> tuple[np.ndarray, np.ndarray] | None:
        """The item and category here of each of another's, or None if they have other items."""
        if set(self.names) != set(other.names):
            return None
        index = {name: at for at, name in enumerate(self.names)}
        items = np.array([index[name] for name in other.names])[:, None]
        by_rank = np.argsort(self.ranks, axis=1)
        return items, by_rank[items, other.ranks.clip(max=by_rank.shape[1] - 1)]
