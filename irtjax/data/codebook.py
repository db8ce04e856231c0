"""What each item's codes mean. A bank keeps this, and reads new data by it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from irtjax.data.background import Columns
from irtjax.data.cells import Cells, moved, remap, tally
from irtjax.data.labels import Label, Name
from irtjax.errors import InputError, listing
from irtjax.model.chunks import MISSING
from irtjax.model.model import OMITTED
from irtjax.model.stores import Codes, mapped
from irtjax.numerics.selection import alike

# Listed by the user; numbers that were recoded, labelled or sit beside reversed ones; other
# numbers; text.
Order = Literal["declared", "scored", "numeric", "none"]


@dataclass(frozen=True)
class ItemCodes:
    """`labels` are the codes in order, and `lookup` gives the place of each code as it is written.

    They differ where an item is recoded. `key` holds the places of the right answers.
    """

    labels: tuple[Label, ...]
    lookup: dict[Label, int]
    order: Order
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
    columns: Columns = Columns()

    @cached_property
    def width(self) -> int:
        return max(1, *(len(item.labels) for item in self.items))

    def positions(self) -> dict[str, int]:
        return {str(name): position for position, name in enumerate(self.names)}

    def encode(
        self, cells: Cells, positions: list[int], counts: np.ndarray | None = None
    ) -> tuple[Codes, np.ndarray]:
        """`[item, person]` codes of all items, and their tally, from the cells at `positions`."""
        special: dict[Any, int] = {
            None: MISSING,
            **dict.fromkeys(self.missing, MISSING),
            **dict.fromkeys(self.omitted, OMITTED),
        }
        table = np.zeros(cells.counts.shape, np.int8)
        items = [self.items[position] for position in positions]
        for rows in alike(map(id, items), (id(column.values) for column in cells.columns)):
            item, values = items[rows[0]], cells.columns[rows[0]].values
            places = list(map((item.lookup | special).get, values or []))
            for row in rows if None in places or values is None else ():
                _refuse_unknown(cells, row, item, special)
            table[rows, : len(places)] = [place or 0 for place in places]
        codes = remap(cells.indices, table, cells.counts > 0)
        if positions != list(range(len(self.items))):
            codes = moved(codes, np.array(positions), len(self.items))
        if self.not_reached:
            codes = mapped(_drop_trailing, codes)
        if self.not_reached or counts is not None:
            return codes, tally(codes, self.width - OMITTED, counts, OMITTED)
        totals = np.zeros((len(self.items), self.width - OMITTED), int)
        np.add.at(totals, (np.array(positions)[:, None], table - OMITTED), cells.counts)
        totals[:, MISSING - OMITTED] += codes.shape[1] - totals.sum(axis=1)
        return codes, totals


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
