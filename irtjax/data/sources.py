"""A path, frame or array as one frame, and its columns that are not items."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.export import unescape
from irtjax.data.formats.files import Opened, Request, format_of, open_array, open_file
from irtjax.data.labels import BLANKS, Name, label
from irtjax.data.triplets import frame_of_sparse
from irtjax.errors import InputError, listing, unknown


def open_source(source: Any, request: Request) -> Opened:
    """The table, with a name of its own for each column."""
    opened = _opened(source, request)
    frame = opened.frame
    if 0 in frame.shape:
        raise InputError(f"The data have {len(frame)} rows and {frame.shape[1]} columns.")
    if opened.named:
        frame.columns = pd.Index([_name(each) for each in frame.columns.tolist()])
        texts = frame.columns.map(str) if frame.columns.dtype == object else frame.columns
        if texts.has_duplicates:
            repeated = listing(repr(name) for name in texts[texts.duplicated()].unique())
            raise InputError(f"More than one column is called {repeated}. Give each its own name.")
    return opened


def _opened(source: Any, request: Request) -> Opened:
    is_file = isinstance(source, str | PathLike)
    if request.sheet is not None and not (is_file and format_of(source) == "workbook"):
        raise InputError("sheet= is for a workbook, such as an .xlsx, .xls or .ods file.")
    if is_file:
        return open_file(source, request)
    if isinstance(source, pd.DataFrame | dict):
        return Opened(pd.DataFrame(source, copy=False), True)
    if hasattr(source, "tocoo"):
        return Opened(frame_of_sparse(source), False)
    return open_array(source)


def find_column(frame: pd.DataFrame, name: Any, option: str) -> Name:
    by_text = {str(column): column for column in frame.columns}
    if str(name).strip() not in by_text:
        raise InputError(f"{option}: {unknown('column', name, by_text)}")
    return by_text[str(name).strip()]


def column_or_values(frame: pd.DataFrame, given: Any, option: str) -> tuple[pd.Series, Name | None]:
    """The values that an option stands for, and their column if it named one."""
    if isinstance(given, str | int | np.integer):
        name = find_column(frame, given, option)
        return frame[name], name
    if np.ndim(given) != 1 or len(given) != len(frame):
        raise InputError(f"{option} takes a column name, or a value for each of {len(frame)} rows.")
    return pd.Series(given), None


def as_ids(values: pd.Series, from_file: bool) -> pd.Index:
    """IDs from a file stay text, so that 007 keeps its zeros."""
    name = values.name if isinstance(values.name, str) and values.name else "id"
    if not from_file:
        return pd.Index(values, name=name)
    texts = values.astype(str).str.strip()
    return pd.Index(texts.map(unescape) if texts.str.startswith("'").any() else texts, name=name)


def numbered(values: pd.Series, from_file: bool) -> tuple[np.ndarray, pd.Index]:
    """Each cell's place among the names of persons, items or groups, or -1 if blank; and those.

    Names from a file stay text.
    """
    index, found = pd.factorize(values)
    if pd.api.types.is_numeric_dtype((names := pd.Index(np.asarray(found))).dtype):
        return index.astype(np.int32), names
    clean = [
        x
        if not isinstance(x, str)
        else None
        if x.strip().lower() in BLANKS
        else unescape(x.strip())
        if from_file
        else x.strip()
        for x in names.tolist()
    ]
    places, names = pd.factorize(np.array(clean, object))
    return np.append(places, -1).astype(np.int32)[index], pd.Index(names, dtype=object)


def as_groups(values: pd.Series, from_file: bool) -> pd.Categorical:
    """A categorical keeps its order; other labels are sorted, as numbers if they all are."""
    if isinstance(values.dtype, pd.CategoricalDtype) and not from_file:
        return pd.Categorical(values).remove_unused_categories()
    index, names = numbered(values, from_file)
    clean = pd.Series(names, dtype=object)
    numbers = [label(name) for name in clean]
    if from_file and not any(isinstance(each, str) for each in numbers):
        clean = pd.Series(numbers, dtype=object)
    levels = sorted(set(clean.dropna()), key=lambda name: (isinstance(name, str), name))
    places = np.append(pd.Index(levels, dtype=object).get_indexer(clean), -1)
    return pd.Categorical.from_codes(places[index], levels)


def as_counts(values: pd.Series) -> np.ndarray:
    index, uniques = pd.factorize(values, use_na_sentinel=False)
    numbers = [label(value) for value in uniques.tolist()]
    for place, number in enumerate(numbers):
        if not isinstance(number, int) or number < 0:
            raise InputError(
                f"counts= must be whole numbers from 0 up, but row {np.argmax(index == place) + 1} "
                f"has {'nothing' if number is None else number}."
            )
    return np.array(numbers, float)[index]


def _name(column: Any) -> Name:
    return int(column) if isinstance(column, int | np.integer) else str(column).strip()
