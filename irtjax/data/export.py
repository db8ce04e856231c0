"""Tables as CSV in which names and IDs stay text in a spreadsheet, and read back unchanged."""

import csv
import io
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# Spreadsheets run a cell that starts so, unless an apostrophe comes first.
_FORMULA = re.compile(r"^('*[=+\-@\t\r])")
_BLOCK_CELLS, _DIGITS = 2**21, 8


def to_csv(frame: pd.DataFrame) -> Iterator[bytes]:
    """UTF-8, a block of rows at a time."""
    header, rows = io.StringIO(), 1 + _BLOCK_CELLS // (1 + frame.shape[1])
    names = (_FORMULA.sub(r"'\1", str(name)) for name in frame.iloc[:0].reset_index())
    csv.writer(header, lineterminator="\n").writerow(names)
    yield header.getvalue().encode()
    for first in range(0, len(frame), rows):
        columns = [_cells(x) for _, x in frame.iloc[first : first + rows].reset_index().items()]
        texts = (x for x in columns if x.type == pa.large_string())
        quoted = any(pc.any(pc.match_substring_regex(x, '[",\n\r]')).as_py() for x in texts)
        options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if quoted else "none"
        )
        pyarrow.csv.write_csv(
            pa.table(columns, [""] * len(columns)), block := io.BytesIO(), options
        )
        yield block.getvalue()


def unescape(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "f":
        return pa.array(_rounded(column.to_numpy(float, na_value=np.nan)), from_pandas=True)
    if column.dtype.kind in "iu":
        return pa.array(column)
    text = pa.array(column.astype("string"), pa.large_string())
    escaped = pc.replace_substring_regex(text, _FORMULA.pattern, r"'\1")
    if pd.api.types.infer_dtype(column) == "string":
        return escaped
    return pc.if_else(pa.array([isinstance(x, str) for x in column]), escaped, text)


def _rounded(values: np.ndarray) -> np.ndarray:
    """To significant digits. Whole numbers, which may be IDs, keep all theirs."""
    with np.errstate(all="ignore"):
        scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(abs(values)))).clip(0)
        rounded = np.round(values * scale) / scale
    return np.where(np.isfinite(rounded), rounded, values)
