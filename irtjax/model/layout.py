"""From codes to strata of chunks, in the layout that costs least. This runs on the host."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from irtjax.model import stores
from irtjax.model.booklets import Booklets
from irtjax.model.chunks import MISSING, Chunks, Features
from irtjax.model.shards import Shards, count_for
from irtjax.model.stores import Codes, Sparse, Streamed, pieces_of
from irtjax.model.strata import Background, Strata, Stratum
from irtjax.numerics.cores import across_cores, device_for, in_order, room_on_devices
from irtjax.numerics.programs import on_host
from irtjax.numerics.spill import Spill

Collapse = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray | None]]
_FEWEST_SLOTS = 16


class Layout(NamedTuple):
    """Codes as a matrix, in booklets, listed by response, or on disk."""

    codes: Codes
    booklets: Booklets | None = None

    @classmethod
    def of(cls, codes: Codes, n_dimensions: int = 1, by_booklet: bool = True) -> "Layout":
        if isinstance(codes, Sparse):
            if n_dimensions == 1:
                return cls(codes)
            codes = stores.dense(codes)
        booklets = Booklets.of(codes) if by_booklet else None
        if booklets is None and by_booklet and n_dimensions == 1 and isinstance(codes, np.ndarray):
            sample = codes[:, :: 1 + codes.shape[1] // 64]
            if stores.is_sparse((sample != MISSING).mean() * codes.size, codes.size):
                return cls(Sparse.of(codes[:, at] for at in stores.block_slices(*codes.shape)))
        return cls(codes, booklets)

    @property
    def is_plain(self) -> bool:
        return isinstance(self.codes, np.ndarray) and self.booklets is None

    def strata(
        self,
        weights: np.ndarray | None,
        totals: np.ndarray,
        background: Background,
        load: tuple[int, int] = (0, 1),
        collapse: Collapse | None = None,
    ) -> Strata:
        """`totals` covers the copies too. Without `collapse`, results can be had by person."""
        codes, used = self.codes, np.zeros((len(self.codes), totals.shape[1]), bool)
        np.logical_or.at(used, background.sources, totals > 0)
        spill = Spill() if isinstance(codes, Streamed) and codes.size > room_on_devices() else None

        def gather(block: Any, first: int, stratum: Stratum, rows: Any) -> _Piece:
            own = stratum.select(block)
            own = own[:, rows] if isinstance(rows, slice) else own.take(rows, axis=1)
            rows = slice(first, first + block.shape[1]) if isinstance(rows, slice) else first + rows
            about, mass = (
                x if x is None else x[..., rows] for x in (background.covariates, weights)
            )
            if isinstance(own, Sparse):
                n_slots = max(_FEWEST_SLOTS, 2 ** int(own.lengths.max() - 1).bit_length())
                own = own.cells(totals.shape[1], n_slots)
            elif about is None and collapse is not None:
                own, mass = collapse(own, mass)
            mass = np.ones(own.shape[1]) if mass is None else mass
            return _Piece(stratum, rows if collapse is None else None, own, mass, about)

        def lay_out(piece: _Piece, pieces: list[_Piece], device: Any) -> Chunks:
            if isinstance(codes, Sparse):
                features, size = Features.for_lists(), max(2**17, 8 * used.size)
                rows = 2 ** int(np.clip(size // len(piece.codes), 64, 8192)).bit_length() // 2
            else:
                # One layout serves all that have as many items, so there is one compilation.
                complete = not any(x.gappy for x in pieces if len(x.codes) == len(piece.codes))
                features = Features.of(piece.stratum.select(used), complete)
                rows = features.rows_for(*load)
            largest = max(len(x.mass) for x in pieces if len(x.codes) == len(piece.codes))
            room = largest if 8 * len(piece.mass) > largest else 0
            arrays = piece.codes, piece.mass, totals
            return Chunks.of(*arrays, features, rows, piece.covariates, room, spill or device)

        def of_block(numbered: tuple[int, slice]) -> list[tuple]:
            (number, at), block = numbered, codes[:, numbered[1]]
            pieces = [gather(block, at.start, *each) for each in self._strata(background, at)]
            device = device_for(number, 2)
            return [(x.stratum, x.rows, len(x.mass), lay_out(x, pieces, device)) for x in pieces]

        if isinstance(codes, Streamed):
            laid = [
                x for part in in_order(on_host(of_block), enumerate(codes.pieces())) for x in part
            ]
        else:
            everyone = slice(0, codes.shape[1])
            found = [gather(codes, 0, *each) for each in self._strata(background, everyone)]
            n_persons = sum(len(piece.mass) for piece in found)
            most = -(-n_persons // count_for(n_persons, load))
            pieces = [part for x in found for part in x.split(most, isinstance(codes, Sparse))]

            def of_piece(at: int) -> tuple:
                x = pieces[at]
                return (
                    x.stratum,
                    x.rows,
                    len(x.mass),
                    lay_out(x, pieces, device_for(at, len(pieces))),
                )

            laid = across_cores(on_host(of_piece), range(len(pieces)))
        strata, rows, sizes, parts = zip(*laid, strict=True)
        whole = Strata(Shards(parts, sizes), strata, background.columns, rows)
        return whole.for_items(background.columns, totals)

    def by_person(
        self, mask: np.ndarray, covariates: Any = None, load: tuple[int, int] = (0, 1)
    ) -> Strata:
        """For scoring. The bank's `mask` stands for the totals, so all data get one layout."""
        background = Background.none(len(mask))._replace(covariates=covariates)
        return self.strata(None, 1.0 * mask, background, load)

    def _strata(self, background: Background, at: slice) -> Iterator[tuple[Stratum, Any]]:
        """With their rows, counted from the start of `at`."""
        for group, rows in enumerate(background.rows):
            if not isinstance(rows, slice):
                rows = rows[slice(*np.searchsorted(rows, [at.start, at.stop]))] - at.start
                if not len(rows):
                    continue
            if isinstance(self.codes, Sparse):
                persons = np.arange(at.stop)[rows]
                for some in _by_length(self.codes.lengths[rows]):
                    yield Stratum(group, None), persons[some]
            elif self.booklets is None:
                yield Stratum(group, None), rows
            else:
                persons, member = (
                    np.arange(at.stop - at.start)[rows],
                    self.booklets.member[at][rows],
                )
                for number in np.flatnonzero(np.bincount(member)):
                    yield (
                        Stratum(group, self.booklets.picks(int(number))),
                        persons[member == number],
                    )


class _Piece:
    """The persons of one chunked array. `rows` says which they are, unless they were merged."""

    def __init__(
        self, stratum: Stratum, rows: Any, codes: np.ndarray, mass: np.ndarray, covariates: Any
    ) -> None:
        self.stratum, self.rows, self.codes = stratum, rows, codes
        self.mass, self.covariates, self.gappy = mass, covariates, bool(codes.min() == MISSING)

    def split(self, most: int, in_turn: bool) -> list["_Piece"]:
        """Persons in order of their cost are dealt `in_turn`."""
        count = max(1, round(len(self.mass) / most))
        parts = pieces_of(len(self.mass), count)
        parts = [slice(at, None, count) for at in range(count)] if in_turn else parts

        def part(at: slice) -> _Piece:
            rows = self.rows[at] if isinstance(self.rows, np.ndarray) else self.rows and at
            arrays = jax.tree.map(lambda x: x[..., at], (self.codes, self.mass, self.covariates))
            return _Piece(self.stratum, rows, *arrays)

        return [self] if count == 1 else [part(at) for at in parts]


def _by_length(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Persons from the longest list down, in classes that are padded to at most four times."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        count = np.count_nonzero(4 * lengths[order] > longest * (longest > _FEWEST_SLOTS) - 1)
        yield order[:count]
        order = order[count:]
