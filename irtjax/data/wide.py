"""Finding the IDs and the items in a table with a row for each person."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from irtjax.data.answer_strings import find_strings, split_strings
from irtjax.data.cells import MOST_OPTIONS, Cells
from irtjax.data.formats.files import Opened
from irtjax.data.formats.fixed_width import ANSWERS
from irtjax.data.frames import LazyFrame
from irtjax.data.labels import Name, as_list, is_letter
from irtjax.data.layout import Layout
from irtjax.data.sources import as_ids, column_or_values, find_column
from irtjax.errors import InputError


class Wide:
    """`spare` are the columns that have no use. Nothing named the items, if `is_unnamed`."""

    def __init__(
        self, opened: Opened, layout: Layout, taken: Collection[Name], bank_items: Sequence[Name]
    ) -> None:
        self._frame, self._named, self._is_text = opened[:3]
        self._bank_items = list(bank_items)
        self._known = set(map(str, bank_items if opened.named else ()))
        self.ids, self.notes, self.is_unnamed = self._frame.index, list[str](), False
        self.id_name: Name | None = None
        self._has_ids = layout.id is not None
        if self._has_ids:
            values, self.id_name = column_or_values(self._frame, layout.id, "id=")
            self.ids = as_ids(values, self._is_text and self.id_name is not None)
        taken = {*taken, *as_list(self.id_name)}
        self.spare = [name for name in self._frame.columns.tolist() if name not in taken]
        if self._starts_with_row_names():
            del self.spare[0]

        strings = ANSWERS if opened.has_strings else self._find_strings(layout)
        if strings is None:
            self.cells = self._of_columns(layout.items)
        else:
            self.cells = self._of_strings(strings, as_list(layout.items))
            if not opened.has_strings:
                self.notes.append(f"Each character of column {self._shown(strings)} is an item.")
        self.id_name = self.id_name if opened.named else None

    def _starts_with_row_names(self) -> bool:
        """R and pandas write them with no heading. They are the IDs only if there are no others."""
        if len(self.spare) < 2 or self.spare[0] != "":
            return False
        cells = cells_of(self._frame, self.spare[:2])
        return self._is_id(cells, 0) and (self._has_ids or self._is_id(cells, 1))

    def _find_strings(self, layout: Layout) -> Name | None:
        wanted, is_certain = as_list(layout.items), layout.layout == "fixed"
        among = [name for name in self.spare if len(wanted) == 1 and str(name) == str(wanted[0])]
        has_columns = (wanted and not among) or not self._known.isdisjoint(map(str, self.spare))
        if is_certain or not (layout.layout or has_columns):
            return find_strings(self._frame, among or self.spare, is_certain)
        return None

    def _of_strings(self, name: Name, wanted: list[Any]) -> Cells:
        self.spare.remove(name)
        if self.spare and not self._has_ids:
            # None of the other columns is an item, so even a few distinct values are IDs.
            others = cells_of(self._frame, self.spare).columns
            self._adopt_id(column.name for column in others if column.distinct)
        titles = wanted if len(wanted) > 1 else self._bank_items
        cells, notes = split_strings(self._frame[name], len(titles) or None)
        self.notes += notes
        return self._titled(cells, titles)

    def _of_columns(self, items: Any) -> Cells:
        wanted, named = as_list(items), self._named
        titles = wanted if not named and all(isinstance(name, str) for name in wanted) else []
        titles = titles or ([] if named or wanted else self._bank_items)
        columns = list(self.spare) if items is None or titles else self._chosen(wanted)
        cells = cells_of(self._frame, columns)
        if not self._has_ids and len(titles) != len(columns):
            first = self.spare[:1]  # it may be the ID, though items= leaves it out
            parts = [cells] if first[0] in columns else [cells, cells_of(self._frame, first)]
            self._adopt_id(
                c.name for x in parts for at, c in enumerate(x.columns) if self._is_id(x, at)
            )
            if columns == [self.id_name]:
                raise InputError(
                    f"The only column, {self.id_name}, holds IDs. Is this a table of responses?"
                )
            cells = cells.take([at for at, name in enumerate(columns) if name != self.id_name])
        used = set(columns)
        self.spare = [name for name in self.spare if name not in used]
        return cells if named else self._titled(cells, titles)

    def _chosen(self, wanted: list[Any]) -> list[Name]:
        """`Q1:Q20` stands for those two and all between."""
        places, found = {str(name): at for at, name in enumerate(self.spare)}, list[Name]()
        for name in map(str, wanted):
            first, _, last = (part.strip() for part in name.partition(":"))
            if name in places:
                found.append(self.spare[places[name]])
            elif first in places and last in places:
                low, high = sorted((places[first], places[last]))
                found += self.spare[low : high + 1]
            else:
                absent = last if first in places and last else name
                found.append(find_column(self._frame[self.spare], absent, "items="))
        return found

    def _adopt_id(self, candidates: Iterator[Name]) -> None:
        if (name := next(candidates, None)) is not None:
            self.ids, self.id_name = as_ids(self._frame[name], self._is_text), name
            self.spare.remove(name)
            self.notes.append(
                f"Column {self._shown(name)} differs in every row, so it was taken as the ID."
            )

    def _is_id(self, cells: Cells, position: int) -> bool:
        column = cells.columns[position]
        if not column.distinct or str(column.name) in self._known:
            return False
        if column.values is None:
            return True
        values = cells.seen(position)
        if any(isinstance(value, float) for value in values):
            return False
        words = any(isinstance(value, str) and not is_letter(value) for value in values)
        named_so = str(column.name).lower() in ("id", "")
        return len(values) > MOST_OPTIONS or (len(values) > 1 and words) or named_so

    def _titled(self, cells: Cells, titles: Sequence[Name]) -> Cells:
        self.is_unnamed = not titles
        return cells.named(titles or [f"item{int(each.name) + 1}" for each in cells.columns])

    def _shown(self, name: Name) -> Name:
        return name if isinstance(name, str) and name else self._frame.columns.get_loc(name) + 1


def cells_of(frame: Any, columns: list[Name]) -> Cells:
    if not columns or len(set(columns)) < len(columns):
        raise InputError("items= must name at least one column, and each only once.")
    frame = frame if columns == frame.columns.tolist() else frame[columns]
    return frame.cells() if isinstance(frame, LazyFrame) else Cells.of(frame)
