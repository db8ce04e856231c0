"""A source with its items set apart from its IDs, counts and other columns."""

from collections.abc import Collection
from typing import Any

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
from irtjax.data.formats import fixed_width
from irtjax.data.formats.files import Opened, Request
from irtjax.data.frames import StreamedFrame
from irtjax.data.key_rows import find_key_row
from irtjax.data.labels import Label, Name, as_list
from irtjax.data.layout import Known, Layout
from irtjax.data.long import is_long, naming_columns, response_column, widen
from irtjax.data.sources import (
    as_counts,
    as_groups,
    column_or_values,
    find_column,
    open_source,
)
from irtjax.data.text_frame import TextFrame
from irtjax.data.value_labels import in_words
from irtjax.data.wide import Wide, cells_of
from irtjax.errors import InputError

_COVARIATE = "covariates "


class Table:
    """`key` may name a row, and `omitted` codes are kept where a file marks them as missing."""

    def __init__(
        self,
        source: Any,
        layout: Layout,
        key: Any = None,
        omitted: Collection[Label] = (),
        bank: Known = Known(),  # noqa: B008
    ) -> None:
        opened, layout = _open(source, layout, omitted, bank)
        self._frame, named, is_text = opened[:3]
        self.notes, self.value_labels = list(opened.notes), opened.value_labels
        wanted_about, formula = _about(layout, self._frame, bank.columns if named else Columns())
        by_name = {
            role: find_column(self._frame, given, f"{role.split()[0]}=")
            for role, given in wanted_about.items()
            if isinstance(given, str | int | np.integer)
        }
        self._name_levels(by_name, layout.facets)
        self.facets: pd.DataFrame | None = None
        if is_long(self._frame, layout.layout, layout.facets, layout.duplicates):
            wanted_about, spare = self._widen(layout, is_text, wanted_about), []
            self.cells = cells_of(self._frame, self._frame.columns.tolist())
            self.ids, self.id_name = self._frame.index, self._frame.index.name
            self.is_unnamed = False
        else:
            wide = Wide(opened, layout, by_name.values(), bank.items)
            self.cells, self.ids, self.id_name = wide.cells, wide.ids, wide.id_name
            self.is_unnamed, spare = wide.is_unnamed, wide.spare
            self.notes += wide.notes
        self.unused = spare if named else []
        about = {
            role: column_or_values(self._frame, given, f"{role.split()[0]}=")[0]
            for role, given in wanted_about.items()
        }

        streamed = isinstance(self._frame, StreamedFrame)
        others = (self._frame[name] for name in ([] if streamed else spare))
        self.key_row = find_key_row(self.cells, self.ids, others, key, is_text)
        kept = self._persons(not {"counts", "weights", "cluster"}.isdisjoint(by_name))
        if self.ids.nlevels == 1 and self.ids.name is None:
            self.ids = self.ids.rename("id")
        read = {
            role: (values.iloc[kept], is_text and role in by_name) for role, values in about.items()
        }
        self._interpret(read, formula)
        self.columns = _remembered(by_name) if named else Columns()
        if layout.id is not None and self.ids.has_duplicates:
            self.notes.append(f"{self.ids.duplicated().sum():,} IDs repeat; each row is a person.")

    @property
    def names(self) -> tuple[Name, ...]:
        return tuple(column.name for column in self.cells.columns)

    def _name_levels(self, by_name: dict[str, Name], facets: Any) -> None:
        """Groups, covariates, raters and the items of long data go by their value labels."""
        if self.value_labels:
            about = [x for role, x in by_name.items() if role not in ("counts", "weights")]
            for name in {*about, *naming_columns(self._frame, facets)} & set(self.value_labels):
                self._frame[name] = in_words(self._frame[name], self.value_labels[name])

    def _widen(self, layout: Layout, is_text: bool, about: dict[str, Any]) -> dict[str, Any]:
        shared = self.value_labels.get(response_column(self._frame))
        self._frame, self.facets, about = widen(
            self._frame, is_text, layout.id, layout.items, layout.facets, layout.duplicates, about
        )
        self.value_labels = dict.fromkeys(self._frame.columns, shared) if shared else {}
        return about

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

    def _persons(self, is_marked: bool) -> Any:
        """Keep their rows. An empty one is a person, unless persons have IDs or other marks."""
        has_ids, others = not isinstance(self.ids, pd.RangeIndex), []
        if isinstance(self._frame, TextFrame) and (has_ids or is_marked):
            blank = self.ids == "" if has_ids else self._frame[self._frame.columns[-1]] == ""
            others = self._frame.without_text(np.flatnonzero(blank)).tolist()
        if not (others := others + (self.key_row.rows if self.key_row else [])):
            return slice(None)
        if not len(kept := np.delete(np.arange(len(self.ids)), others)):
            raise InputError("The data have no rows of persons.")
        self.ids, self.cells = self.ids[kept], self.cells.of_persons(kept)
        return kept


def _open(
    source: Any, layout: Layout, omitted: Collection[Label], bank: Known
) -> tuple[Opened, Layout]:
    """The source, and the layout in terms of its columns."""
    others = [layout.counts, layout.group, layout.weights, layout.cluster]
    others += as_list(layout.covariates) if isinstance(layout.covariates, str | list) else []
    fields = fixed_width.Fields(
        layout.layout == "fixed", layout.id, layout.items, others, len(bank.items) or None
    )
    may_be_fixed = layout.layout in (None, "fixed")
    opened = open_source(
        source,
        Request(layout.header, layout.sheet, None, fields if may_be_fixed else None, omitted),
    )
    frame, id = opened.frame, layout.id
    if opened.has_strings:
        if isinstance(id, str | int | None):
            id = fixed_width.ID if fixed_width.ID in frame.columns else None
        items = None if fixed_width.positions_in(layout.items) else layout.items
        return opened, layout._replace(id=id, items=items)
    if id is None and opened.named and bank.id is not None and bank.id in frame.columns:
        id = bank.id
    return opened, layout._replace(id=id)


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
