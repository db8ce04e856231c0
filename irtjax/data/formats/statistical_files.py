"""The files of SPSS, Stata and SAS."""

import io
from collections.abc import Collection
from typing import Any

import pandas as pd

from irtjax.data.formats.contents import FilePath, read_bytes, suffix_of
from irtjax.data.labels import Label, label
from irtjax.data.value_labels import ValueLabels
from irtjax.errors import InputError

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
MOST_CELLS = 2**30


def read_statistical(
    path: FilePath, omitted: Collection[Label]
) -> tuple[pd.DataFrame, ValueLabels]:
    """The codes, and their labels. User-missing codes are empty, unless they are `omitted`."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"Reading {path} needs the extra for SPSS, Stata and SAS. Install it with: "
            'pip install ".[spss]"'
        ) from None
    reader, content = READERS[suffix_of(path)], read_bytes(path)

    def read(**options: bool) -> tuple[pd.DataFrame, Any]:
        function = getattr(pyreadstat, reader)
        return function(io.BytesIO(content), disable_datetime_conversion=True, **options)

    about = read(metadataonly=True)[1]
    if (about.number_rows or 0) * about.number_columns > MOST_CELLS:
        raise InputError(
            f"{path} declares {about.number_rows:,} rows of {about.number_columns:,} columns, and "
            f"the limit is {MOST_CELLS:,} cells. Save only the columns that you need."
        )
    frame, about = read(user_missing=True) if reader == "read_sav" else read()
    value_labels = {
        name: {label(code): str(text).strip() for code, text in texts.items()}
        for name, texts in about.variable_value_labels.items()
    }
    columns = {}
    for name, column in frame.items():
        texts, ranges = value_labels.get(name, {}), about.missing_ranges.get(name, [])
        absent = [
            code
            for code in (column.dropna().unique() if ranges else ())
            if any(each["lo"] <= code <= each["hi"] for each in ranges)
            and label(code) not in omitted
            and label(texts.get(label(code))) not in omitted
        ]
        columns[name] = _whole(column.mask(column.isin(absent)) if absent else column)
    return pd.DataFrame(columns), value_labels


def _whole(column: pd.Series) -> pd.Series:
    """These formats hold every number as a float, IDs too."""
    if column.dtype.kind != "f":
        return column
    given = column.dropna()
    is_whole = ((given == given.round()) & (given.abs() <= 2**53)).all()
    return column.astype("Int64") if is_whole else column
