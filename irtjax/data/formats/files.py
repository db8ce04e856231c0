"""The one gateway from a file of any format to a table."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from irtjax.data.formats import fixed_width
from irtjax.data.formats.contents import FilePath, is_packed, read_bytes, read_text, suffix_of
from irtjax.data.formats.delimited import first_lines, parse_delimited
from irtjax.data.formats.json_lines import parse_json_lines
from irtjax.data.formats.statistical_files import READERS, read_statistical
from irtjax.data.formats.workbooks import Workbook
from irtjax.data.frames import MappedFrame, ParquetFrame
from irtjax.data.labels import Label
from irtjax.data.value_labels import ValueLabels
from irtjax.errors import InputError
from irtjax.model import stores

_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".jsonlines", ".ndjson", ".json"), "json lines"),
    **dict.fromkeys(READERS, "statistical"),
    ".npy": "array",
}


class Request(NamedTuple):
    """`holding` names a table beside the responses, and only responses may have `fields`."""

    header: bool | None = None
    sheet: Any = None
    holding: str | None = None
    fields: fixed_width.Fields | None = None
    omitted: Collection[Label] = ()


class Opened(NamedTuple):
    """Columns that came with no names are numbered from 0. `is_text` if every cell is."""

    frame: Any
    named: bool
    is_text: bool = False
    notes: tuple[str, ...] = ()
    value_labels: ValueLabels = MappingProxyType({})
    has_strings: bool = False


def format_of(path: FilePath) -> str:
    return _FORMATS.get(suffix_of(path), "text")


def open_file(path: FilePath, request: Request) -> Opened:
    # On a damaged binary file, its library may raise anything.
    is_binary = (form := format_of(path)) in ("parquet", "statistical", "array")
    with reading(path, Exception if is_binary else ValueError):
        match form:
            case "workbook":
                return _sheet(path, request)
            case "parquet":
                table = ParquetFrame(pa.BufferReader(read_bytes(path)) if is_packed(path) else path)
                is_tall = len(table) * len(table.columns) >= stores.STREAMED_FROM
                return Opened(table if is_tall else table.whole(), True)
            case "json lines":
                return Opened(parse_json_lines(read_text(path), path), True)
            case "statistical":
                frame, value_labels = read_statistical(path, request.omitted)
                return Opened(frame, True, value_labels=value_labels)
            case "array":
                if is_packed(path):
                    return open_array(np.load(io.BytesIO(read_bytes(path))))
                return open_array(np.load(path, mmap_mode="r"))
        return _text(path, request)


def open_array(source: Any) -> Opened:
    try:
        array = np.asanyarray(source) if hasattr(source, "shape") else np.array(source, object)
    except (TypeError, ValueError) as error:
        raise InputError(f"The responses are not a table of persons by items: {error}") from None
    if array.ndim != 2 or array.dtype.kind == "V":
        raise InputError(
            "The responses must be a path, a DataFrame, or an array with a row for each person and "
            f"a column for each item, not {type(source).__name__} of shape {array.shape}."
        )
    if isinstance(array, np.memmap) and array.size >= stores.STREAMED_FROM:
        return Opened(MappedFrame(array), False)
    return Opened(pd.DataFrame(array, copy=False), False)


@contextmanager
def reading(path: object, damage: type[Exception] = ValueError) -> Iterator[None]:
    """What the system and the libraries say of a file, as an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"{path} does not fit in memory. A Parquet file is read a block at a time."
        ) from None
    except (OSError, pa.ArrowException, damage) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {cause}.") from None
        raise InputError(
            f"Cannot read {path} ({error}). It is damaged, or is not what its name says. Save the "
            "table again."
        ) from None


def _sheet(path: FilePath, request: Request) -> Opened:
    book = Workbook(path)
    name, others = book.choose(request.sheet, request.holding)
    origin = f"{path} (sheet {name})"
    notes = (f"The sheet {name} was read, and not {', '.join(others)}.",) if others else ()
    return Opened(*parse_delimited(book.text(name), origin, request.header, ","), True, notes)


def _text(path: FilePath, request: Request) -> Opened:
    text, fields = read_text(path), request.fields
    if fields is not None and fixed_width.applies(first_lines(text), fields):
        frame, notes = fixed_width.parse(text, path, fields, request.header)
        return Opened(frame, True, True, notes, has_strings=True)
    return Opened(*parse_delimited(text, path, request.header), True)
