"""A path, frame or array as one frame, and its columns that are not items."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from irtjax.data.delimited import read_delimited
from irtjax.data.export import unescape
from irtjax.data.frames import MappedFrame, ParquetFrame
from irtjax.data.labels import BLANKS, Name, label
from irtjax.data.triplets import frame_of_sparse
from irtjax.errors import InputError, listing, unknown
from irtjax.model import stores

_TYPED = (".parquet", ".pq", ".npy")


def as_frame(source: Any, header: bool | None) -> tuple[Any, bool]:
    """The table, and whether its columns came with names. Others are numbered from 0."""
    frame, named = _opened(source, header)
    if 0 in frame.shape:
        raise InputError(f"The data have {len(frame)} rows and {frame.shape[1]} columns.")
    if named:
        frame.columns = pd.Index([_name(each) for each in frame.columns])
        texts = frame.columns.map(str) if frame.columns.dtype == object else frame.columns
        if texts.has_duplicates:
            repeated = listing(repr(name) for name in texts[texts.duplicated()].unique())
            raise InputError(f"More than one column is called {repeated}. Give each its own name.")
    return frame, named


def is_text_file(source: Any) -> bool:
    return isinstance(source, str | PathLike) and _suffix(source) not in _TYPED


def _opened(source: Any, header: bool | None) -> tuple[Any, bool]:
    if is_text_file(source):
        frame = read_delimited(source, header)
        return frame, not isinstance(frame.columns, pd.RangeIndex)
    if isinstance(source, str | PathLike):
        try:
            if _suffix(source) != ".npy":
                table = ParquetFrame(source)
                is_tall = np.prod(table.shape) >= stores.STREAMED_FROM
                return table if is_tall else table.whole(), True
            source = np.load(source, mmap_mode="r")
        except (OSError, ValueError, EOFError, pa.ArrowException) as error:
            raise InputError(f"Cannot read {source}: {error}") from None
    if isinstance(source, pd.DataFrame | dict):
        return pd.DataFrame(source, copy=False), True
    if hasattr(source, "tocoo"):
        return frame_of_sparse(source), False
    if isinstance(array := _as_array(source), np.memmap) and array.size >= stores.STREAMED_FROM:
        return MappedFrame(array), False
    return pd.DataFrame(array, copy=False), False


def _suffix(path: Any) -> str:
    return Path(path).suffix.lower()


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
    return pd.Index([unescape(text.strip()) for text in values.tolist()], name=name)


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


def _as_array(source: Any) -> np.ndarray:
    try:
        array = np.asanyarray(source) if hasattr(source, "shape") else np.array(source, object)
    except (TypeError, ValueError) as error:
        raise InputError(f"The responses are not a table of persons by items: {error}") from None
    if array.ndim != 2:
        raise InputError(
            "The responses must be a path, a DataFrame, or an array with a row for each person and "
            f"a column for each item, not {type(source).__name__} of shape {array.shape}."
        )
    return array


def _name(column: Any) -> Name:
    return int(column) if isinstance(column, int | np.integer) else str(column).strip()
