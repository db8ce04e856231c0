"""A source with its items set apart from its IDs, counts and other columns."""

from collections.abc import Collection, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.cells import Cells, Column, tally
from irtjax.data.labels import Name, as_list, is_letter
from irtjax.data.long import is_long, widen
from irtjax.data.sources import (
    as_counts,
    as_frame,
    as_groups,
    as_ids,
    column_or_values,
    find_column,
)
from irtjax.errors import InputError

_MOST_OPTIONS = 12  # more different values than this, each once, are not answers


class Layout(NamedTuple):
    """The options of `read` that say where things are in the source."""

    items: Any = None
    id: Any = None
    counts: Any = None
    group: Any = None
    header: bool | None = None
    layout: str | None = None
    facets: Any = None
    duplicates: str | None = None


class Table:
    """`bank_items`, where a bank is reading, are never taken for an ID and name unnamed columns."""

    def __init__(
        self,
        source: Any,
        layout: Layout,
        bank_items: Sequence[Name] = (),
        bank_id: Name | None = None,
    ) -> None:
        items, id, counts, group, header, shape, facets, duplicates = layout
        self._frame, named = as_frame(source, header)
        self._from_file = from_file = isinstance(source, str | PathLike)
        if id is None and named and bank_id is not None and bank_id in self._frame.columns:
            id = bank_id
        self.facets, self.id_name, widened = (
            None,
            None,
            is_long(self._frame, shape, facets, duplicates),
        )
        if widened:
            by_person = {"counts": counts, "group": group}
            self._frame, self.facets, found = widen(
                self._frame, from_file, id, items, facets, duplicates, by_person
            )
            items, id, counts, group, named = (
                None,
                None,
                found.get("counts"),
                found.get("group"),
                True,
            )
            self._from_file, self.id_name = False, self._frame.index.name
        self.ids, self.notes = self._frame.index, list[str]()
        if id is not None:
            values, self.id_name = column_or_values(self._frame, id, "id=")
            self.ids = as_ids(values, self._from_file and self.id_name is not None)
        counts, counts_name = (
            (None, None) if counts is None else column_or_values(self._frame, counts, "counts=")
        )
        group, group_name = (
            (None, None) if group is None else column_or_values(self._frame, group, "group=")
        )
        spare = [
            name
            for name in self._frame.columns
            if name not in (self.id_name, counts_name, group_name)
        ]

        wanted = as_list(items)
        titles = wanted if not named and all(isinstance(name, str) for name in wanted) else []
        titles = titles or ([] if named or wanted else list(bank_items))
        columns = spare if items is None or titles else self._choose(spare, wanted)
        self.cells = self._cells(columns)
        if id is None and not widened and len(titles) != len(columns):
            columns = self._adopt_id(columns, spare, {str(name) for name in bank_items if named})
        if not named:
            self._name(titles or [f"item{int(position) + 1}" for position in columns])
            self.id_name = None
        self.unused = list(set(spare) - set(columns)) if named else []

        kept = self._rows_with_something()
        self.ids = self.ids[kept]
        if self.ids.nlevels == 1 and self.ids.name is None:
            self.ids = self.ids.rename("id")
        if len(self.ids) < len(self._frame):
            index = self.cells.indices[:, kept]
            self.cells = self.cells._replace(
                indices=index, counts=tally(index, self.cells.counts.shape[1])
            )
        self.counts = None if counts is None else as_counts(counts.iloc[kept])
        in_file = from_file and np.ndim(layout.group) == 0
        self.groups = None if group is None else as_groups(group.iloc[kept], in_file)
        if id is not None and self.ids.has_duplicates:
            self.notes.append(f"{self.ids.duplicated().sum():,} IDs repeat; each row is a person.")

    @property
    def names(self) -> tuple[Name, ...]:
        return tuple(column.name for column in self.cells.columns)

    def _choose(self, spare: list[Name], wanted: list[Any]) -> list[Name]:
        by_text = {str(name): name for name in spare}
        for name in wanted:
            if str(name) not in by_text:
                by_text[str(name)] = find_column(self._frame[spare], name, "items=")
        return [by_text[str(name)] for name in wanted]

    def _cells(self, columns: list[Name]) -> Cells:
        if not columns or len(set(columns)) < len(columns):
            raise InputError("items= must name at least one column, and each only once.")
        return Cells.of(
            self._frame if columns == list(self._frame.columns) else self._frame[columns]
        )

    def _adopt_id(
        self, columns: list[Name], spare: list[Name], taken: Collection[str]
    ) -> list[Name]:
        """The first column of distinct values among the items, or else one that precedes them."""
        candidates = self.cells.columns
        if spare[0] not in columns:
            candidates = [*candidates, *self._cells(spare[:1]).columns]
        found = (c.name for c in candidates if str(c.name) not in taken and self._is_id(c))
        name = next(found, None)
        if name is None:
            return columns
        kept = [position for position, column in enumerate(columns) if column != name]
        if not kept:
            raise InputError(f"The only column, {name}, holds IDs. Is this a table of responses?")
        self.cells, self.id_name = self.cells.take(kept), name
        self.ids = as_ids(self._frame[name], self._from_file)
        shown = name if isinstance(name, str) and name else self._frame.columns.get_loc(name) + 1
        self.notes.append(f"Column {shown} differs in every row, so it was taken as the ID.")
        return [columns[position] for position in kept]

    def _is_id(self, column: Column) -> bool:
        if not column.distinct or column.values is None:
            return column.distinct
        values = [value for value in column.values if value is not None]
        if any(isinstance(value, float) for value in values):
            return False
        words = any(isinstance(value, str) and not is_letter(value) for value in values)
        n_rows = min(len(values), len(self._frame))
        named_so = str(column.name).lower() in ("id", "")
        return n_rows > _MOST_OPTIONS or (n_rows > 1 and words) or named_so

    def _name(self, titles: list[Name]) -> None:
        if len(set(titles)) != len(self.cells.columns):
            raise InputError(
                f"The data have {len(self.cells.columns)} unnamed columns, but there are "
                f"{len(set(titles))} item names. Give a name for each column in items=."
            )
        pairs = zip(self.cells.columns, titles, strict=True)
        self.cells = self.cells._replace(columns=[c._replace(name=name) for c, name in pairs])

    def _rows_with_something(self) -> Any:
        """An empty row is a person who answered nothing, unless the others have IDs."""
        if not self._from_file or isinstance(self.ids, pd.RangeIndex):
            return slice(None)
        blank = np.flatnonzero(self.ids == "")
        cells = self._frame.iloc[blank].to_numpy(str)
        blank = blank[(np.char.strip(cells) == "").all(axis=1)]
        return np.delete(np.arange(len(self.ids)), blank) if len(blank) else slice(None)
