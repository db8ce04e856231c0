"""Tables with several rows for a person, as one with a row for each person."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.labels import Name, as_list, label, positions
from irtjax.data.sources import as_ids, as_text, column_or_values, find_column
from irtjax.errors import InputError, listing, unknown

_MOST_CELLS = 500_000_000  # persons x items
_RESPONSE_NAMES = ("resp", "response")


class Widened(NamedTuple):
    """`frame` is indexed by person, `facets` by item, and `by_person` follows the frame's rows."""

    frame: pd.DataFrame
    facets: pd.DataFrame | None
    by_person: dict[str, Any]


def is_long(frame: pd.DataFrame, layout: Any, facets: Any, duplicates: Any) -> bool:
    if layout not in (None, "wide", "long"):
        raise unknown("layout", layout, ["wide", "long"])
    if duplicates not in (None, "first", "last"):
        raise unknown("value of duplicates=", duplicates, ["first", "last"])
    names = {str(name).lower() for name in frame.columns}
    evident = facets is not None or ("item" in names and not names.isdisjoint(_RESPONSE_NAMES))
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
    folded = {str(name).lower(): name for name in frame.columns}
    ids, id_name = column_or_values(
        frame, folded.get("id", frame.columns[0]) if id is None else id, "id="
    )
    own = {
        k: column_or_values(frame, v, f"{k.split()[0]}=")
        for k, v in by_person.items()
        if v is not None
    }
    facet_names = [find_column(frame, name, "facets=") for name in as_list(facets)]
    taken = {id_name, *facet_names, *(name for _, name in own.values())}
    rest = [name for name in frame.columns if name not in taken]
    rows, names, responses = _stacked(frame, rest, items, bool(facet_names), from_file)

    parts = {"item": names} | {str(n): as_text(frame[n], from_file).iloc[rows] for n in facet_names}
    levels = pd.DataFrame({name: np.asarray(values, object) for name, values in parts.items()})
    person, people = pd.factorize(as_text(ids, from_file))
    for name, absent in ((id_name or "id", person[rows] < 0), *levels.isna().items()):
        if (absent := np.asarray(absent) & responses.notna().to_numpy()).any():
            raise InputError(f"Row {rows[absent.argmax()] + 1} has a response but no {name}.")
    whole = (person[rows] >= 0) & levels.notna().all(axis=1).to_numpy()
    rows, levels, responses = rows[whole], levels[whole], responses[whole]
    item, table = (
        levels.groupby(list(levels), sort=False).ngroup().to_numpy(),
        levels.drop_duplicates(),
    )
    titles = table["item"] if not facet_names else table.astype(str).agg("_".join, axis=1)
    if len(people) * len(titles) > _MOST_CELLS:
        raise InputError(
            f"{len(people):,} persons by {len(titles):,} items is over {_MOST_CELLS:,} cells."
        )

    codes, values = pd.factorize(responses)
    given = np.flatnonzero(codes >= 0)
    cells = pd.Index(person[rows[given]].astype(np.int64) * len(titles) + item[given])
    repeated = cells.duplicated(duplicates or "first")
    if repeated.any() and duplicates is None:
        who, what = divmod(cells[repeated][0], len(titles))
        raise InputError(
            f"Person {people[who]} has more than one row for item {titles.iloc[what]}. To keep "
            "one, pass duplicates='first' or 'last'. If a column such as the rater tells them "
            "apart, name it in facets=."
        )
    numeric = all(isinstance(value, int | float) for value in values)
    wide = np.full(len(people) * len(titles), np.nan, np.float64 if numeric else object)
    wide[cells[~repeated]] = np.asarray(values, wide.dtype)[codes[given[~repeated]]]
    index = as_ids(pd.Series(people, name=id_name), from_file=False)
    return Widened(
        pd.DataFrame(wide.reshape(len(people), -1), index, list(titles), copy=False),
        table.set_axis(list(titles)).astype(str) if facet_names else None,
        {name: _one_each(values, person, people, name) for name, (values, _) in own.items()},
    )


def _stacked(
    frame: pd.DataFrame, rest: list[Name], items: Any, has_facets: bool, from_file: bool
) -> tuple[np.ndarray, pd.Series, pd.Series]:
    """For each response: its row, its item and its code."""
    folded = {str(name).lower(): name for name in rest}
    answer = next((folded[name] for name in _RESPONSE_NAMES if name in folded), None)
    if has_facets and answer is None and "item" not in folded:
        columns = (
            rest
            if items is None
            else [find_column(frame[rest], n, "items=") for n in as_list(items)]
        )
        codes = pd.concat([_labelled(frame[name]) for name in columns])
        return (
            np.tile(np.arange(len(frame)), len(columns)),
            pd.Series(columns).repeat(len(frame)),
            codes,
        )
    named = [folded.get("item"), answer]
    unnamed = [name for name in rest if name not in named]
    if None in named and len(unnamed) != named.count(None):
        raise InputError(
            f"Long data need the columns id, item and resp, or just those three in that order. "
            f"Besides the ID, these have {listing(rest)}."
        )
    item, answer = (unnamed.pop(0) if name is None else name for name in named)
    names, rows = as_text(frame[item], from_file), np.arange(len(frame))
    if items is not None:
        known = names.dropna().unique()
        rows = rows[names.isin(known[positions(as_list(items), known, "items=")])]
    return rows, names.iloc[rows], _labelled(frame[answer]).iloc[rows]


def _labelled(column: pd.Series) -> pd.Series:
    index, values = pd.factorize(column)
    return pd.Series(np.array([*map(label, values.tolist()), None], object)[index], dtype=object)


def _one_each(values: pd.Series, person: np.ndarray, people: pd.Index, option: str) -> pd.Series:
    by_person = _labelled(values)[person >= 0].groupby(person[person >= 0])
    if (varies := by_person.nunique() > 1).any():
        role, _, name = option.partition(" ")
        raise InputError(
            f"{name or role + '='} differs between the rows of person {people[varies.argmax()]}."
        )
    return values[person >= 0].iloc[np.unique(person[person >= 0], return_index=True)[1]]
