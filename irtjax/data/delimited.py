"""CSV and TSV files. Every cell is read as text."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from os import PathLike, fspath
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from irtjax.data.export import unescape
from irtjax.errors import InputError, listing

_HEAD_LINES = 200
_FILLED = re.compile(r"\S")


def read_delimited(path: str | PathLike[str], header: bool | None = None) -> pd.DataFrame:
    """A frame of categorical text. Without a header, its columns are numbered from 0."""
    text = _text(path)
    lines = list(islice(io.StringIO(text[:2_000_000], newline=""), _HEAD_LINES))
    try:
        sample = "".join([line for line in lines if re.search("[,;\t]", line)][:50])
        separator = csv.Sniffer().sniff(sample, delimiters=",;\t").delimiter
    except csv.Error:
        raise InputError(
            f"{path} is not a table: its lines need the same number of cells, separated by commas, "
            f"semicolons or tabs.{_ragged_hint(lines)}"
        ) from None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head, starts = [], [0]
    for row in reader:
        head.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
    top = _first_table_row(head)
    if header is None:
        header = _has_header(path, head[top], head[top + 1 :])
    if not header:
        # With no names to follow it, a row of full width that looked like a title is a person.
        top = next(
            n for n, row in enumerate(head) if len(row) == len(head[top]) and any(row) or n == top
        )
    names = [unescape(name) for name in head[top]] if header else range(len(head[top]))
    _refuse_repeated(path, list(names), starts[top] + 1)
    skipped = sum(map(len, lines[: starts[top + header]]))
    frame = _parse(path, text, skipped, separator, len(names))
    frame.columns = pd.Index(names)
    blank = [
        i
        for i, name in enumerate(names)
        if name == "" and not "".join(frame.iloc[:, i].cat.categories).strip()
    ]
    return frame.iloc[:, [i for i in range(len(names)) if i not in blank]] if blank else frame


def _text(path: str | PathLike[str]) -> str:
    try:
        with pa.input_stream(fspath(path)) as stream:
            raw = stream.read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    decoded = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    text = str(decoded or "").lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace() or "\0" in text:
        raise InputError(f"{path} is empty, or is not a text file. Save the table as CSV.")
    return text


def _ragged_hint(lines: list[str]) -> str:
    widths = {n: len(re.findall("[,;\t]", line)) for n, line in enumerate(lines, 1) if line.strip()}
    usual = Counter(widths.values()).most_common(1)[0][0]
    odd = [number for number, width in widths.items() if width != usual]
    return f" Look at line {listing(odd)}." if odd else ""


def _first_table_row(head: list[list[str]]) -> int:
    """Pass over blank rows and titles: text at the start of a row that is otherwise short."""
    width = Counter(len(row) for row in head if any(row)).most_common(1) or [(0, 0)]
    for number, row in enumerate(head):
        filled = sum(map(bool, row))
        title = filled and len(row[0]) > 2 and 2 * filled <= width[0][0]
        if filled and not title:
            return number
    return 0


def _has_header(path: object, first: list[str], rest: list[list[str]]) -> bool:
    """A first row made of the codes in the rows below is a person. Its first cell may be an ID."""
    codes = {cell for row in rest for cell in row[1:]} | {""}
    cells = first[1:]
    if not any(cells) or 5 * sum(cell not in codes for cell in cells) > len(cells):
        return True
    if len(set(cells)) < len(cells) or first[0] in cells:
        return False
    raise InputError(
        f"The first row of {path} ({listing(first)}) could be item names or a person's responses. "
        "Pass header=True or header=False."
    )


def _refuse_repeated(path: object, names: list[Any], line: int) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1 and name != ""]
    if repeated:
        raise InputError(
            f"Line {line} of {path} has a column name more than once: {listing(repeated)}. "
            "Give each column a name of its own."
        )


def _parse(path: object, text: str, skipped: int, separator: str, width: int) -> pd.DataFrame:
    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f" \t{separator}"):
            ragged.append(row)
        return "skip"

    if not _FILLED.search(text, skipped):
        raise InputError(f"{path} has a header but no rows.")
    names = [str(number) for number in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(text.encode())[len(text[:skipped].encode()) :]),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**23),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values='"' in text, invalid_row_handler=on_ragged
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
        ),
    )
    if ragged:
        offset = f"\n{text}\n".find(f"\n{ragged[0].text.strip(chr(10))}\n", skipped)
        raise InputError(
            f"Line {text.count(chr(10), 0, offset) + 1} of {path} has {ragged[0].actual_columns} "
            f"cells where the first row has {width}. Give a missing response an empty cell."
        )
    return table.to_pandas()
