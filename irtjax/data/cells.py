"""The item columns of a table as small integers, before their codes are given any meaning."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.labels import Label, Name, label
from irtjax.errors import InputError
from irtjax.model.chunks import MISSING
from irtjax.model.stores import Codes, Sparse, Store, blocks, mapped
from irtjax.numerics.cores import across_cores, n_cores

MOST_CODES, MOST_COLUMNS = 120, 120_000
MOST_OPTIONS = 12  # more different values than this, each once, are not answers


class Column(NamedTuple):
    """`values` are what the indices stand for, and None if there are more than `MOST_CODES`.

    `ordered` values are in their order. `rated` ones are numbers that stand for ordered words.
    """

    name: Name
    values: list[Label | None] | None
    ordered: bool = False
    distinct: bool = False
    rated: bool = False


class Cells(NamedTuple):
    """`indices[item, person]` points into the column's values; `counts[item, value]` tallies it."""

    columns: list[Column]
    indices: Any
    counts: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Cells":
        dtypes = set(frame.dtypes)
        numeric = all(isinstance(each, np.dtype) and each.kind in "biuf" for each in dtypes)
        found = _small_integers(frame.to_numpy()) if numeric and len(dtypes) == 1 else None
        if found is None:
            index = np.empty(frame.shape[::-1], np.int8)
            columns = [
                factorise(name, series, row)
                for (name, series), row in zip(frame.items(), index, strict=True)
            ]
        else:
            index, values = found
            columns = [Column(name, values) for name in frame.columns]
        return cls.counted(columns, index)

    @classmethod
    def counted(cls, columns: list[Column], index: np.ndarray) -> "Cells":
        counts = tally(index, max(len(column.values or [0]) for column in columns))
        once = (counts == 1).sum(axis=1)
        # A spreadsheet may leave more empty rows than there are persons.
        for i in np.flatnonzero((2 * once > index.shape[1]) | (once > MOST_OPTIONS)):
            pairs = zip(columns[i].values or [], counts[i], strict=False)
            columns[i] = columns[i]._replace(distinct=all(n < 2 for v, n in pairs if v is not None))
        return cls(columns, index, counts)

    def take(self, positions: list[int]) -> "Cells":
        if positions == list(range(len(self.columns))):
            return self
        columns = [self.columns[position] for position in positions]
        places = np.full(len(self.columns), -1)
        places[positions] = range(len(positions))
        return Cells(columns, moved(self.indices, places, len(positions)), self.counts[positions])

    def named(self, titles: Sequence[Name]) -> "Cells":
        if len(titles) != len(self.columns) or len(set(titles)) < len(titles):
            raise InputError(
                f"The data have {len(self.columns)} unnamed columns, but there are "
                f"{len(set(titles))} item names. Give a name for each column in items=."
            )
        pairs = zip(self.columns, titles, strict=True)
        return self._replace(columns=[Column(name, *column[1:]) for column, name in pairs])

    def of_persons(self, rows: np.ndarray) -> "Cells":
        indices = self.indices.take(rows, axis=1)
        return self._replace(indices=indices, counts=tally(indices, self.counts.shape[1]))

    def seen(self, *positions: int) -> dict[Label, int]:
        """How often each code occurs in a column, or in several that have the same values."""
        found: dict[Label, int] = {}
        values, counts = (
            self.columns[positions[0]].values or [],
            self.counts[list(positions)].sum(axis=0).tolist(),
        )
        for value, count in zip(values, counts, strict=False):
            if count and value is not None:
                found[value] = found.get(value, 0) + count
        return found


def tally(codes: Codes, size: int, weights: np.ndarray | None = None, first: int = 0) -> np.ndarray:
    """The count of each of `size` codes from `first` on, for `[item, person]` integers."""
    if isinstance(codes, Sparse):
        (items, given), n_items = codes.entries, len(codes)
        each = None if weights is None else weights.repeat(codes.lengths)
        counts = np.bincount(items * size + (given - first), each, n_items * size).reshape(-1, size)
        if first <= MISSING:
            everyone = codes.shape[1] if weights is None else weights.sum()
            counts[:, MISSING - first] = (everyone - counts.sum(axis=1)).clip(0)
        return counts
    if isinstance(codes, Store):
        parts = ((block, None if weights is None else weights[at]) for at, block in blocks(codes))
        return reduce(np.add, (tally(block, size, each, first) for block, each in parts))
    if weights is None and size <= 16:
        wanted = range(first, first + size)
        if codes.shape[1] < 4096:
            return np.stack(
                [(codes == code).sum(axis=1, dtype=np.int16) for code in wanted], 1, dtype=int
            )
        return np.array([[np.count_nonzero(row == code) for code in wanted] for row in codes])
    bins = np.arange(first, first + size) % 256
    return np.stack([np.bincount(row.view(np.uint8), weights, 256)[bins] for row in codes])


def remap(codes: Codes, table: np.ndarray, occurs: np.ndarray, first: int = 0) -> Any:
    """`table[item, code - first]` for each code; codes that the table lacks stay as they are.

    One comparison for each code that changes is several times faster than indexing.
    """
    change = np.where(occurs, table - np.arange(first, first + table.shape[1]), 0).astype(np.int8)
    if isinstance(codes, Sparse) and change.any():
        items, given = codes.entries
        return codes.with_entries(items, given + change[items, given - first], len(codes))

    def of_block(block: np.ndarray) -> np.ndarray:
        # Most often all move by the same amount.
        covered = first <= block.min() and block.max() < first + table.shape[1]
        usual = np.int8(np.median(change[occurs]) if covered else 0)
        result, rest = block + usual, (change - usual) * occurs
        for code in np.flatnonzero(rest.any(axis=0)).tolist():
            matches = (block == first + code).view(np.int8)
            result += np.multiply(matches, rest[:, code, None], out=matches)
        return result

    return mapped(of_block, codes) if change.any() else codes


def moved(codes: Codes, places: np.ndarray, n_items: int) -> Any:
    """With each item in its place, or left out at -1. Other places have no responses."""
    if isinstance(codes, Sparse):
        items, given = codes.entries
        items = places.astype(items.dtype)[items]
        return codes.with_entries(
            items.clip(0), np.where(items < 0, np.int8(MISSING), given), n_items
        )
    sources = np.full(n_items, -1)
    sources[places[places >= 0]] = np.flatnonzero(places >= 0)

    def of_block(block: np.ndarray) -> np.ndarray:
        result = block[sources]
        result[sources < 0] = MISSING
        return result

    return mapped(of_block, codes)


def _small_integers(array: np.ndarray) -> tuple[np.ndarray, list[Label | None]] | None:
    """The usual case, whole numbers in a short range, needs no hashing."""
    array = array.view(np.int8) if array.dtype == bool else array
    low, high = float(np.fmin.reduce(array, axis=None)), float(np.fmax.reduce(array, axis=None))
    if not (high - low < MOST_CODES and low.is_integer() and abs(low) < 2**24):
        return None
    index = np.empty(array.shape[::-1], np.int8)
    rows = max(256, 2**16 // array.shape[1])  # a block at a time, so that it is transposed in cache

    def fill(firsts: np.ndarray) -> bool:
        for first in firsts:
            block = array[first : first + rows]
            if low:
                block = block - int(low)
            if array.dtype.kind == "f":
                block = np.where(np.isnan(block), MISSING, block)
                if (block != np.floor(block)).any():
                    return False
            index[:, first : first + rows] = block.T
        return True

    parts = np.array_split(np.arange(0, len(array), rows), min(n_cores(), 1 + array.size // 2**20))
    return (index, list(range(int(low), int(high) + 1))) if all(across_cores(fill, parts)) else None


def factorise(name: Name, series: pd.Series, out: np.ndarray) -> Column:
    ordered = isinstance(series.dtype, pd.CategoricalDtype) and series.cat.ordered
    index, uniques = (series.cat.codes, series.cat.categories) if ordered else pd.factorize(series)
    if len(uniques) > MOST_CODES:
        out[:] = MISSING
        fractional = series.dtype.kind == "f" and (uniques % 1 != 0).any()
        repeated = uniques[np.bincount(index[index >= 0]) > 1]
        distinct = all(label(value) is None for value in repeated[:2]) and len(repeated) < 2
        return Column(name, None, distinct=distinct and not fractional)
    out[:] = index
    return Column(name, [label(value) for value in uniques.tolist()], ordered)
