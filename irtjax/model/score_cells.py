"""Persons by the items that they answered and their summed score. This runs on the host."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from irtjax.model.chunks import MISSING
from irtjax.model.collapse import booklets
from irtjax.model.stores import Codes, Sparse, blocks, by_blocks
from irtjax.numerics.counting import cross_tabulate

_SMALLEST_BOOKLET, _MOST_BOOKLETS = 100, 60  # of those that are strata of their own


def summed_scores(codes: np.ndarray, credits: np.ndarray) -> np.ndarray:
    """Each person's total, from `[item, person]` categories and each category's credit."""
    dtype: Any = np.int16 if credits.max(axis=1).sum() < 2**15 else np.int32
    if (credits == np.arange(credits.shape[1])).all():
        return (codes if codes.min() > MISSING else codes.clip(0)).sum(axis=0, dtype=dtype)
    total = np.zeros(codes.shape[1], dtype)
    for row, each in zip(codes, credits, strict=True):
        for category in np.flatnonzero(each).tolist():
            total += (row == category) * dtype(each[category])
    return total


def plain_credits(mask: np.ndarray) -> np.ndarray:
    """Category k of every item counts k."""
    return np.tile(np.arange(mask.shape[1]), (len(mask), 1))


class ScoreCells(NamedTuple):
    """The cells that occur, in order of booklet and score. `member` is each person's."""

    seen: np.ndarray
    booklet: np.ndarray
    score: np.ndarray
    member: np.ndarray

    @classmethod
    def of(cls, codes: Codes, credits: np.ndarray) -> "ScoreCells":
        keys = by_blocks(lambda block: summed_scores(block, credits), codes).astype(np.intp)
        size, seen = int(keys.max()) + 1, np.ones((1, len(codes)), bool)
        if codes.min() > MISSING:
            occurs = np.bincount(keys) > 0
            cells, member = np.flatnonzero(occurs), (occurs.cumsum() - 1)[keys]
        else:
            _, first, booklet = np.unique(booklets(codes), return_index=True, return_inverse=True)
            cells, member = np.unique(booklet * size + keys, return_inverse=True)
            seen = np.ascontiguousarray(codes[:, first].T != MISSING)
        booklet, score = np.divmod(cells, size)
        return cls(seen, booklet, score, member)

    def counts(self, weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.member, weights, len(self.score)).astype(float)

    def ends(self, credits: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest score that each cell's items allow."""
        top = (credits * mask).max(axis=1)
        bottom = np.where(mask, credits, top[:, None]).min(axis=1)
        return (self.seen @ bottom)[self.booklet], (self.seen @ top)[self.booklet]

    def strata(self, counts: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, a block and a score by which persons of one ability can be matched.

        A booklet that many took is a block. The others share the last, with their scores equated
        to the whole test through `curves`, each item's expected score along θ.
        """
        sizes = np.bincount(self.booklet, counts, len(self.seen))
        large = np.argsort(-sizes, kind="stable")[:_MOST_BOOKLETS]
        large = large[(sizes[large] >= _SMALLEST_BOOKLET) | (len(sizes) == 1)]
        blocks = np.full(len(sizes), len(large))
        blocks[large] = np.arange(len(large))
        block, score = blocks[self.booklet], self.score.copy()
        rest = np.flatnonzero(block == len(large))
        for part in np.array_split(rest, len(rest) // 4096 + 1):
            own = np.maximum.accumulate(self.seen[self.booklet[part]] @ curves, axis=1)
            passed = (score[part, None] - own[:, :-1]) / np.diff(own).clip(1e-12)
            place = passed.clip(0, 1).sum(axis=1)
            score[part] = np.interp(place, np.arange(curves.shape[1]), curves.sum(axis=0)).round()
        return block, score


def linked_sets(codes: Codes, wanted: np.ndarray, most: int) -> list[np.ndarray]:
    """Up to `most` sets of the `wanted` items, such that no person links one set to another."""

    def neighbours(items: np.ndarray) -> np.ndarray:
        if isinstance(codes, Sparse):
            return (listed @ items) @ listed
        found = np.zeros(len(items), bool)
        for _, block in blocks(codes):
            found |= ((block != MISSING) & (block[items] != MISSING).any(axis=0)).any(axis=1)
        return found

    listed: Any = codes.matrix.astype(bool) if isinstance(codes, Sparse) else None
    left, sets = wanted.copy(), list[np.ndarray]()
    while left.any() and len(sets) < most:
        reached = frontier = np.arange(len(left)) == left.argmax()
        while frontier.any() and (left := left & ~reached).any():
            frontier = left & neighbours(frontier)
            reached = reached | frontier
        sets.append(np.flatnonzero(reached))
    return sets


def count_by_stratum(
    codes: Codes, size: int, weights: Sequence[np.ndarray | None], strata: np.ndarray
) -> np.ndarray:
    """`cross_tabulate` in any layout."""
    found = np.zeros((len(weights), len(codes), size, int(strata.max()) + 1))
    if isinstance(codes, Sparse):
        (items, given), lengths = codes.entries, codes.lengths
        bins = np.ravel_multi_index((items, given, strata.repeat(lengths)), found.shape[1:])
        for sums, each in zip(found, weights, strict=True):
            sums.flat[:] = np.bincount(
                bins, each if each is None else each.repeat(lengths), sums.size
            )
        return found
    for rows, block in blocks(codes):
        own = cross_tabulate(
            block, size, [x if x is None else x[rows] for x in weights], strata[rows]
        )
        found[..., : own.shape[-1]] += own
    return found
