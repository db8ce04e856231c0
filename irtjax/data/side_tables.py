"""Tables that come beside the responses: keys, parameters, structures and item content."""

from os import PathLike
from typing import Any

import pandas as pd

from irtjax.data.export import unescape
from irtjax.data.formats.contents import FilePath
from irtjax.data.formats.files import Opened, Request, open_file
from irtjax.data.frames import LazyFrame
from irtjax.data.value_labels import in_words
from irtjax.errors import InputError

_ROW_NAMES = (("item", "option"), ("parameter", "level"), ("item",))
_MOST_CELLS = 2**24


def as_table(source: Any, what: str = "Item parameters") -> pd.DataFrame:
    """A frame or a file, indexed by the columns that name its rows, if it has them.

    Every cell of a file is text. Among several sheets, it is the one named as `what` ends.
    """
    if isinstance(source, str | PathLike):
        holding = what.split()[-1].strip("=").lower()
        source = _as_text(open_file(source, Request(True, holding=holding)), source)
        source = source[(source != "").any(axis=1)].reset_index(drop=True)
        # R and pandas write row names under an empty heading.
        if "item" in map(_folded, source.columns):
            source = source.drop(columns="", errors="ignore")
        source = source.rename(columns={"": "item"})
    if not isinstance(source, pd.DataFrame) or source.empty:
        raise InputError(f"{what} must come as a table with rows, or the path of a file with one.")
    if any(_folded(name) in ("item", "parameter") for name in source.index.names):
        source = source.reset_index(allow_duplicates=True)
        source = source.loc[:, ~source.columns.duplicated()]
    columns = {_folded(name): name for name in source.columns}
    for names in _ROW_NAMES:
        if set(names) <= set(columns):
            if source.columns.isin([columns[name] for name in names]).sum() > len(names):
                raise InputError(f"{what} has more than one column called {' or '.join(names)}.")
            return source.set_index([columns[name] for name in names]).rename_axis(names)
    return source


def rows_of(path: FilePath, holding: str, sheet: str | None = None) -> list[list[str]]:
    """All of them as text, a header too."""
    opened = open_file(path, Request(False, sheet, holding))
    table = _as_text(opened, path)
    return [list(map(str, table.columns))] * opened.named + table.to_numpy().tolist()


def _as_text(opened: Opened, path: FilePath) -> pd.DataFrame:
    frame = opened.frame
    if len(frame) * len(frame.columns) > _MOST_CELLS:
        raise InputError(f"{path} has over {_MOST_CELLS:,} cells, the limit for a table of items.")
    if isinstance(frame, LazyFrame):
        columns = [frame.column(place) for place in range(len(frame.columns))]
    else:
        if not pd.api.types.is_integer_dtype(frame.index) or any(frame.index.names):
            names = [name or "" for name in frame.index.names]
            frame = frame.reset_index(names=names, allow_duplicates=True)
        words = opened.value_labels
        columns = [in_words(x, words[name]) if name in words else x for name, x in frame.items()]
    texts = {at: list(map(_text, column.tolist())) for at, column in enumerate(columns)}
    return pd.DataFrame(texts, dtype=str).set_axis(frame.columns, axis=1)


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else unescape(str(cell).strip())


def _folded(name: Any) -> str:
    return str(name).strip().lower()
