"""What each item's codes mean. A bank keeps this, and reads new data by it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from irtjax.data.cells import Cells, remap
from irtjax.data.labels import Label, Name
from irtjax.errors import InputError, listing
from irtjax.model.chunks import MISSING
from irtjax.model.model import OMITTED


@dataclass(frozen=True)
class ItemCodes:
    """`labels` are the codes in order, and `lookup` gives the place of each code as it is written.

    They differ where an item is recoded. `key` holds the places of the right answers.
    """

    labels: tuple[Label, ...]
    lookup: dict[Label, int]
    order: Literal["declared", "numeric", "none"]
    key: tuple[int, ...] = ()

    def written(self) -> list[list[Label]]:
        """For each place, the codes in the data that lead to it."""
        places: list[list[Label]] = [[] for _ in self.labels]
        for code, place in self.lookup.items():
            if place >= 0:
                places[place].append(code)
        return places


@dataclass(frozen=True)
class Codebook:
    """The items in order, with the codes that stand for no answer."""

    names: tuple[Name, ...]
    items: tuple[ItemCodes, ...]
    missing: tuple[Label, ...] = ()
    omitted: tuple[Label, ...] = ()
    not_reached: bool = False
    id_name: Name | None = None

    @property
    def width(self) -> int:
        return max(len(item.labels) for item in self.items)

    def positions(self) -> dict[str, int]:
        return {str(name): position for position, name in enumerate(self.names)}

    def encode(self, cells: Cells, positions: list[int]) -> np.ndarray:
        """`[item, person]` codes for all items, from cells for those at `positions`."""
        special = {
            None: MISSING,
            **dict.fromkeys(self.missing, MISSING),
            **dict.fromkeys(self.omitted, OMITTED),
        }
        table = np.zeros(cells.counts.shape, np.int8)
        for row, (column, position) in enumerate(zip(cells.columns, positions, strict=True)):
            item = self.items[position]
            places = [special.get(value, item.lookup.get(value)) for value in column.values or []]  # type: ignore[arg-type]
            if None in places or column.values is None:
                _refuse_unknown(cells, row, item, special)
            table[row, : len(places)] = [place or 0 for place in places]
        codes = remap(cells.index, table, cells.counts > 0)
        if positions != list(range(len(self.items))):
            codes, given = np.full((len(self.items), codes.shape[1]), MISSING, np.int8), codes
            codes[positions] = given
        return _drop_trailing(codes) if self.not_reached else codes


def _refuse_unknown(cells: Cells, row: int, item: ItemCodes, special: dict) -> None:
    name, values, *_ = cells.columns[row]
    strays = [code for code in cells.seen(row) if code not in item.lookup and code not in special]
    if strays or values is None:
        raise InputError(
            f"Item {name} has {f'the code {listing(strays)}' if strays else 'a great many codes'}, "
            f"but its codes are {listing(item.lookup, 10)}. If that means no answer, name it in "
            "missing= or omitted=."
        )


def _drop_trailing(codes: np.ndarray) -> np.ndarray:
    """Omissions after a person's last answer were not reached."""
    answered_later = np.logical_or.accumulate(codes[::-1] >= 0, axis=0)[::-1]
    return np.where(answered_later, codes, np.int8(MISSING))
