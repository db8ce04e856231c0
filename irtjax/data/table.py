"""A source with its items set apart from its IDs, counts and other columns."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.background import (
    Columns,
    Persons,
    as_clusters,
    as_covariate,
    as_weights,
    covariate_sources,
)
from irtjax.data.cells import Cells, Column, tally
from irtjax.data.frames import LazyFrame
from irtjax.data.labels import Name, as_list, is_letter
from irtjax.data.long import is_long, widen
from irtjax.data.sources import (
    as_counts,
    as_frame,
    as_groups,
    as_ids,
    column_or_values,
    find_column,
    is_text_file,
)
from irtjax.errors import InputError

_MOST_OPTIONS = 12  # more different values than this, each once, are not answers
_COVARIATE = "covariates "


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
    covariates: Any = None
    weights: Any = None
    cluster: Any = None


class Table:
    """`bank_items`, where a bank is reading, are never taken for an ID and name unnamed columns."""

    def __init__(
        self,
        source: Any,
        layout: Layout,
        bank_items: Sequence[Name] = (),
        bank_id: Name | None = None,
        bank_columns: Columns = Columns(),  # noqa: B008
    ) -> None:
        items, id, _, _, header, shape, facets, duplicates, *_ = layout
        self._frame, named = as_frame(source, header)
        self._from_file = from_file = is_text_file(source)
        if id is None and named and bank_id is not None and bank_id in self._frame.columns:
            id = bank_id
        wanted_about, formula = _about(layout, self._frame, bank_columns if named else Columns())
        by_name = {
            role: find_column(self._frame, given, f"{role.split()[0]}=")
            for role, given in wanted_about.items()
            if isinstance(given, str | int | np.integer)
        }
        self.facets, self.id_name, widened = (
            None,
            None,
            is_long(self._frame, shape, facets, duplicates),
        )
        if widened:
            self._frame, self.facets, wanted_about = widen(
                self._frame, from_file, id, items, facets, duplicates, wanted_about
            )
            items, id, named = None, None, True
            self._from_file, self.id_name = False, self._frame.index.name
        self.ids, self.notes = self._frame.index, list[str]()
        if id is not None:
            values, self.id_name = column_or_values(self._frame, id, "id=")
            self.ids = as_ids(values, self._from_file and self.id_name is not None)
        about = {
            role: column_or_values(self._frame, given, f"{role.split()[0]}=")[0]
            for role, given in wanted_about.items()
        }
        taken = {self.id_name, *([] if widened else by_name.values())}
        spare = [name for name in self._frame.columns if name not in taken]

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

        kept = self._rows_with_something(not {"counts", "weights", "cluster"}.isdisjoint(by_name))
        self.ids = self.ids[kept]
        if self.ids.nlevels == 1 and self.ids.name is None:
            self.ids = self.ids.rename("id")
        if len(self.ids) < len(self._frame):
            index = self.cells.indices[:, kept]
            self.cells = self.cells._replace(
                indices=index, counts=tally(index, self.cells.counts.shape[1])
            )
        read = {
            role: (values.iloc[kept], from_file and role in by_name)
            for role, values in about.items()
        }
        self._interpret(read, formula)
        self.columns = _remembered(by_name) if named else Columns()
        if id is not None and self.ids.has_duplicates:
            self.notes.append(f"{self.ids.duplicated().sum():,} IDs repeat; each row is a person.")

    @property
    def names(self) -> tuple[Name, ...]:
        return tuple(column.name for column in self.cells.columns)

    def _interpret(self, about: dict[str, tuple[pd.Series, bool]], formula: str | None) -> None:
        """Each comes with whether it is text from a file."""
        self.counts = as_counts(about["counts"][0]) if "counts" in about else None
        self.groups = as_groups(*about["group"]) if "group" in about else None
        covariates = {
            role.removeprefix(_COVARIATE): pd.Series(
                values := as_covariate(*each), dtype=values.dtype, copy=False
            )
            for role, each in about.items()
            if role.startswith(_COVARIATE)
        }
        self.persons = Persons(
            pd.DataFrame(covariates, copy=False) if covariates else None,
            formula,
            as_weights(about["weights"][0]) if "weights" in about else None,
            as_clusters(*about["cluster"]) if "cluster" in about else None,
        )

    def _choose(self, spare: list[Name], wanted: list[Any]) -> list[Name]:
        by_text = {str(name): name for name in spare}
        for name in wanted:
            if str(name) not in by_text:
                by_text[str(name)] = find_column(self._frame[spare], name, "items=")
        return [by_text[str(name)] for name in wanted]

    def _cells(self, columns: list[Name]) -> Cells:
        if not columns or len(set(columns)) < len(columns):
            raise InputError("items= must name at least one column, and each only once.")
        frame = self._frame if columns == list(self._frame.columns) else self._frame[columns]
        return frame.cells() if isinstance(frame, LazyFrame) else Cells.of(frame)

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

    def _rows_with_something(self, is_marked: bool) -> Any:
        """An empty row is a person who answered nothing, unless persons have IDs or other marks."""
        has_ids = not isinstance(self.ids, pd.RangeIndex)
        if not self._from_file or not (has_ids or is_marked):
            return slice(None)
        blank = np.flatnonzero(self.ids == "" if has_ids else self._frame.iloc[:, -1] == "")
        cells = self._frame.iloc[blank].to_numpy(str)
        blank = blank[(np.char.strip(cells) == "").all(axis=1)]
        return np.delete(np.arange(len(self.ids)), blank) if len(blank) else slice(None)


def _about(layout: Layout, frame: pd.DataFrame, bank: Columns) -> tuple[dict[str, Any], str | None]:
    """By role, the column or values of all that describes persons; and any formula."""
    about = {role: getattr(layout, role) for role in ("counts", "group", "weights", "cluster")}
    if layout.group is None and bank.group in frame.columns:
        about["group"] = bank.group
    covariates, formula = (
        {str(name): name for name in bank.covariates if name in frame.columns},
        None,
    )
    if layout.covariates is not None:
        covariates, formula = covariate_sources(layout.covariates, frame)
    about |= {_COVARIATE + name: given for name, given in covariates.items()}
    known = (bank.group, *bank.covariates, *bank.others)
    about |= {f"unused {name}": name for name in known if name in frame.columns}
    return {role: given for role, given in about.items() if given is not None}, formula


def _remembered(by_name: dict[str, Name]) -> Columns:
    covariates = tuple(name for role, name in by_name.items() if role.startswith(_COVARIATE))
    others = tuple(by_name[role] for role in ("weights", "cluster") if role in by_name)
    return Columns(by_name.get("group"), covariates, others)
