"""Tables with several rows for a person, as one with a row for each person."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.frames import CellFrame
from irtjax.data.labels import Name, as_list, positions
from irtjax.data.sources import as_ids, column_or_values, find_column, numbered
from irtjax.data.triplets import frame_of_triplets, labelled
from irtjax.errors import InputError, listing, unknown

_ITEM_NAMES, _RESPONSE_NAMES = ("item", "item_id"), ("resp", "response")


class Widened(NamedTuple):
    """`frame` is indexed by person, `facets` by item, and `by_person` follows the frame's rows."""

    frame: CellFrame
    facets: pd.DataFrame | None
    by_person: dict[str, Any]


def naming_columns(frame: pd.DataFrame, facets: Any) -> list[Name]:
    """Those that would name the items."""
    wanted = {*_ITEM_NAMES, *(str(name).strip().lower() for name in as_list(facets))}
    return [name for name in frame.columns if str(name).lower() in wanted]


def response_column(frame: pd.DataFrame) -> Name:
    folded = {str(name).lower(): name for name in frame.columns}
    return next((folded[name] for name in _RESPONSE_NAMES if name in folded), frame.columns[-1])


def is_long(frame: pd.DataFrame, layout: Any, facets: Any, duplicates: Any) -> bool:
    if layout not in (None, "wide", "long", "fixed"):
        raise unknown("layout", layout, ["wide", "long", "fixed"])
    if duplicates not in (None, "first", "last"):
        raise unknown("value of duplicates=", duplicates, ["first", "last"])
    names = {str(name).lower() for name in frame.columns}
    evident = facets is not None or not any(map(names.isdisjoint, (_ITEM_NAMES, _RESPONSE_NAMES)))
    found = layout == "long" or (layout is None and evident)
    if not found and (facets is not None or duplicates is not None):
        raise InputError("facets= and duplicates= are for long data. Pass layout='long'.")
    return found


def widen(
    frame: pd.DataFrame,
    from_file: bool,
    id: Any,
    items: Any,
    facets: Any,
    duplicates: str | None,
    by_person: dict[str, Any],
) -> Widened:
    """An item under each combination of the facets is an item of its own, such as `essay_Ann`."""
    if frame.columns[0] == "" and len(frame.columns) > 3 and frame[""].is_unique:
        frame = frame[frame.columns[1:].tolist()]  # the row names that R and pandas write
    folded = {str(name).lower(): name for name in frame.columns}
    unknowns = (x for x in frame.columns if str(x).lower() not in _ITEM_NAMES + _RESPONSE_NAMES)
    first = folded.get("id", next(unknowns, None))
    if id is None and first is None:
        raise InputError("Long data need a column of person IDs. Name it with id=.")
    ids, id_name = column_or_values(frame, first if id is None else id, "id=")
    own = {
        k: column_or_values(frame, v, f"{k.split()[0]}=")
        for k, v in by_person.items()
        if v is not None
    }
    facet_names = [find_column(frame, name, "facets=") for name in as_list(facets)]
    taken = {id_name, *facet_names, *(name for _, name in own.values())}
    rest = [name for name in frame.columns if name not in taken]
    person, people = numbered(ids, from_file)
    rows, item, titles, responses = _stacked(frame, rest, items, bool(facet_names), from_file)
    levels = {"item": (item, titles)}
    for name in facet_names:
        codes, names = numbered(frame[name], from_file)
        levels[str(name)] = codes[rows], names

    by_row, whole = person[rows], np.ones(len(item), bool)
    for name, (codes, _) in ((id_name or "id", (by_row, people)), *levels.items()):
        if (absent := codes < 0).any():
            if (given := labelled(responses[absent])[0] >= 0).any():
                row = np.arange(len(frame))[rows][absent][given.argmax()]
                raise InputError(f"Row {row + 1} has a response but no {name}.")
            whole &= ~absent
    kept = slice(None) if whole.all() else whole
    item, table = item[kept], None
    if facet_names:
        joint = pd.DataFrame({name: codes[kept] for name, (codes, _) in levels.items()})
        item, first = (
            joint.groupby(list(joint), sort=False).ngroup().to_numpy(),
            joint.drop_duplicates(),
        )
        table = pd.DataFrame({n: names[first[n]] for n, (_, names) in levels.items()}).astype(str)
        titles = pd.Index(table.agg("_".join, axis=1))
        table = table.set_axis(list(titles))

    def repeated(who: Any, what: Name) -> InputError:
        return InputError(
            f"Person {who} has more than one row for item {what}. To keep one, pass "
            "duplicates='first' or 'last'. If a column such as the rater tells them apart, name it "
            "in facets=."
        )

    index = as_ids(pd.Series(people, name=id_name), from_file=False)
    return Widened(
        frame_of_triplets(
            by_row[kept], item, responses.iloc[kept], index, titles.tolist(), duplicates, repeated
        ),
        table,
        {name: _one_each(values, person, people, name) for name, (values, _) in own.items()},
    )


def _stacked(
    frame: pd.DataFrame, rest: list[Name], items: Any, has_facets: bool, from_file: bool
) -> tuple[Any, np.ndarray, pd.Index, pd.Series]:
    """For each response: its row, its item among the names that follow, and its code."""
    folded = {str(name).lower(): name for name in rest}
    answer = next((folded[name] for name in _RESPONSE_NAMES if name in folded), None)
    title = next((folded[name] for name in _ITEM_NAMES if name in folded), None)
    if has_facets and answer is None and title is None:
        columns = (
            rest
            if items is None
            else [find_column(frame[rest], n, "items=") for n in as_list(items)]
        )
        rows, item = np.tile(np.arange(len(frame)), len(columns)), np.arange(len(columns))
        codes = pd.concat([frame[name].astype(object) for name in columns])
        return rows, item.repeat(len(frame)), pd.Index(columns), codes
    named = [title, answer]
    unnamed = [name for name in rest if name not in named]
    if None in named and len(unnamed) != named.count(None):
        raise InputError(
            f"Long data need the columns id, item and resp, or just those three in that order. "
            f"Besides the ID, these have {listing(rest)}."
        )
    title, answer = (unnamed.pop(0) if name is None else name for name in named)
    codes, names = numbered(frame[title], from_file)
    if items is None:
        return slice(None), codes, names, frame[answer]
    wanted = np.unique(positions(as_list(items), names, "items="))
    rows = np.flatnonzero(np.isin(codes, wanted))
    return rows, np.searchsorted(wanted, codes[rows]), names[wanted], frame[answer].iloc[rows]


def _one_each(values: pd.Series, person: np.ndarray, people: pd.Index, option: str) -> pd.Series:
    """From a row of each person that has a value, if any does."""
    codes, chosen = labelled(values)[0], np.empty(len(people), np.intp)
    for rows in map(np.flatnonzero, (person >= 0, (person >= 0) & (codes >= 0))):
        chosen[person[rows]] = rows
    if (varies := codes[rows] != codes[chosen][person[rows]]).any():
        role, _, name = option.partition(" ")
        who = people[person[rows[varies.argmax()]]]
        raise InputError(f"{name or role + '='} differs between the rows of person {who}.")
    return values.iloc[chosen]
