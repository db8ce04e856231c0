"""`[item, person]` codes that are not held as one matrix. This runs on the host."""

import abc
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
lazy from scipy import sparse

from irtjax.errors import InputError
from irtjax.model.chunks import MISSING
from irtjax.numerics.spill import Spill, Spilled

BLOCK_CELLS, STREAMED_FROM = 2**23, 2**26
_SPARSE_FROM, _SPARSE_SHARE = 2**22, 0.05  # cells, and the share of them that have a response
_MOST_CELLS = 2**31


class Store(abc.ABC):
    """It gives a matrix for some persons, as `store[:, persons]`, or one item's row."""

    shape: tuple[int, int]

    @abc.abstractmethod
    def of_persons(self, rows: slice | np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def take(self, rows: np.ndarray, axis: int) -> "Codes":
        """Some persons, in a store of their own if they need one."""

    @abc.abstractmethod
    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Store":
        """With a function applied that treats each person alone."""

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def pieces(self) -> list[slice]:
        return block_slices(*self.shape)

    def of_item(self, item: int) -> np.ndarray:
        return np.concatenate([block[item].copy() for _, block in blocks(self)])

    def min(self) -> int:
        return min(int(block.min()) for _, block in blocks(self))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, at: Any) -> np.ndarray:
        return self.of_persons(at[1]) if isinstance(at, tuple) else self.of_item(at)


Codes = np.ndarray | Store


class Sparse(Store):
    """A scipy CSR array by person and item, of the codes less `MISSING`."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape = matrix, matrix.shape[::-1]

    @classmethod
    def of(cls, parts: Iterable[np.ndarray]) -> "Sparse":
        """From the matrices of successive persons."""
        rows = [sparse.csr_array(part - np.int8(MISSING)).T.tocsr() for part in parts]
        return cls(sparse.vstack(rows, "csr"))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)

    @property
    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The item and the code of each response, person by person."""
        return self.matrix.indices, self.matrix.data + np.int8(MISSING)

    def with_entries(self, items: np.ndarray, codes: np.ndarray, n_items: int) -> "Sparse":
        parts = codes - np.int8(MISSING), items.copy(), self.matrix.indptr.copy()
        matrix = type(self.matrix)(parts, (self.shape[1], n_items))
        matrix.eliminate_zeros()
        return Sparse(matrix)

    def cells(self, width: int, n_slots: int) -> np.ndarray:
        """`[slot, person]`: each response's row in a flat table, from 1. Spare slots hold 0."""
        (items, codes), cells = self.entries, np.zeros((self.shape[1], n_slots), np.int32)
        cells[np.arange(n_slots) < self.lengths[:, None]] = items * width + codes + 1
        return cells.T

    def of_persons(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.matrix[rows].T.toarray(order="C") + np.int8(MISSING)

    def of_item(self, item: int) -> np.ndarray:
        return self.matrix[:, [item]].toarray()[:, 0] + np.int8(MISSING)

    def take(self, rows: np.ndarray, axis: int) -> "Sparse":
        return Sparse(self.matrix[rows])

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Sparse":
        return Sparse.of(function(block) for _, block in blocks(self))

    def min(self) -> int:
        return int(self.matrix.min()) + MISSING


class Streamed(Store):
    """Blocks of persons on disk, and the `steps` that each goes through when it is read."""

    def __init__(self, parts: list[Spilled], steps: tuple[Callable, ...] = ()) -> None:
        self._parts, self._steps = parts, steps
        self._ends = np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()
        self.shape = len(self._read(0, slice(1))), self._ends[-1]

    @classmethod
    def of(cls, parts: Iterable[np.ndarray]) -> "Streamed":
        spill = Spill()
        return cls([spill.keep(part) for part in parts if part.size])

    def pieces(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self._ends)]

    def of_persons(self, rows: slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, slice):
            if rows in (pieces := self.pieces()):
                return self._read(pieces.index(rows), slice(None))
            rows = np.arange(*rows.indices(self.shape[1]))
        found = np.empty((len(self), len(rows)), np.int8)
        part = np.searchsorted(self._ends, rows, "right") - 1
        for number in np.unique(part):
            found[:, part == number] = self._read(number, rows[part == number] - self._ends[number])
        return found

    def take(self, rows: np.ndarray, axis: int) -> Codes:
        if len(rows) * len(self) < STREAMED_FROM:
            return self.of_persons(rows)
        return Streamed.of(self.of_persons(rows[at]) for at in block_slices(len(self), len(rows)))

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Streamed":
        return Streamed(self._parts, (*self._steps, function))

    def _read(self, part: int, rows: Any) -> np.ndarray:
        block = np.asarray(self._parts[part])[:, rows]
        for step in self._steps:
            block = step(block)
        return block


def block_slices(n_items: int, n_persons: int) -> list[slice]:
    return pieces_of(n_persons, min(n_persons, -(-n_items * n_persons // BLOCK_CELLS)))


def pieces_of(n_persons: int, count: int) -> list[slice]:
    """Even, so that all have one shape."""
    return [
        slice(*ends) for ends in pairwise(-(-n_persons * at // count) for at in range(count + 1))
    ]


def is_sparse(n_responses: float, n_cells: int) -> bool:
    """Whether a list of the responses costs less than their matrix."""
    return n_cells >= _SPARSE_FROM and n_responses < _SPARSE_SHARE * n_cells


def blocks(codes: Codes) -> Iterator[tuple[slice, np.ndarray]]:
    """Successive persons, with their matrix."""
    pieces = codes.pieces() if isinstance(codes, Store) else [slice(0, codes.shape[1])]
    return ((rows, codes[:, rows]) for rows in pieces)


def by_blocks(function: Callable[[np.ndarray], np.ndarray], codes: Codes) -> np.ndarray:
    """For a function whose result has persons on its last axis."""
    found = [function(block) for _, block in blocks(codes)]
    return found[0] if len(found) == 1 else np.concatenate(found, axis=-1)


def mapped(function: Callable[[np.ndarray], np.ndarray], codes: Codes) -> Any:
    return codes.mapped(function) if isinstance(codes, Store) else function(codes)


def n_answered(codes: Codes) -> np.ndarray:
    """By person."""

    def of_block(block: np.ndarray) -> np.ndarray:
        if block.min() > MISSING:
            return np.full(block.shape[1], len(block), np.int32)
        return (block != MISSING).sum(axis=0, dtype=np.int32)

    return codes.lengths if isinstance(codes, Sparse) else by_blocks(of_block, codes)


def fingerprints(codes: Codes, items: list[Any]) -> list[Any]:
    """Equal for those of the items that have the same responses."""
    if isinstance(codes, Sparse):
        noise = np.random.default_rng(0).integers(2**32, size=codes.shape[1])
        return (noise @ codes.matrix)[items].tolist() if items else []
    marks = [
        [hash(block[i].tobytes()) for i in items] for _, block in (blocks(codes) if items else ())
    ]
    return list(zip(*marks, strict=True))


def dense(codes: Codes) -> np.ndarray:
    """For the work that needs all in one matrix."""
    if not isinstance(codes, Store):
        return codes
    if codes.size > _MOST_CELLS:
        raise InputError(
            f"This needs the responses as one matrix, and {codes.shape[1]:,} persons by "
            f"{len(codes):,} items is over the limit of {_MOST_CELLS:,} cells. Take a sample of "
            "the persons with data.take(rows), or some of the items with items=."
        )
    matrix = np.empty(codes.shape, np.int8)
    for rows, block in blocks(codes):
        matrix[:, rows] = block
    return matrix
