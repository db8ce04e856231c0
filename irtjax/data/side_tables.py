"""Tables that come beside the responses: parameters, structures and item content."""

from os import PathLike
from typing import Any

import pandas as pd

from irtjax.data.delimited import read_delimited
from irtjax.data.export import unescape
from irtjax.errors import InputError

_ROW_NAMES = (("item", "option"), ("parameter", "level"), ("item",))


def as_table(source: Any, what: str = "Item parameters") -> pd.DataFrame:
    """A frame or a CSV file, indexed by the columns that name its rows, if it has them."""
    if isinstance(source, str | PathLike):
        source = read_delimited(source, header=True)
        source = source.astype(str).map(lambda cell: unescape(cell.strip()))
        source = source[(source != "").any(axis=1)]
        # R and pandas write row names under an empty heading.
        if "item" in map(_folded, source.columns):
            source = source.drop(columns="", errors="ignore")
        source = source.rename(columns={"": "item"})
    if not isinstance(source, pd.DataFrame) or source.empty:
        raise InputError(f"{what} must come as a table with rows, or the path of a CSV file.")
    if any(_folded(name) in ("item", "parameter") for name in source.index.names):
        source = source.reset_index(allow_duplicates=True)
        source = source.loc[:, ~source.columns.duplicated()]
    columns = {_folded(name): name for name in source.columns}
    for names in _ROW_NAMES:
        if set(names) <= set(columns):
            return source.set_index([columns[name] for name in names]).rename_axis(names)
    return source


def _folded(name: Any) -> str:
    return str(name).strip().lower()
