"""CSV and TSV text. Every cell stays text."""

import csv
import re
from collections import Counter
from itertools import cycle, islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from irtjax.data.cells import MOST_COLUMNS
from irtjax.data.formats.headings import find_heading
from irtjax.data.text_frame import TextFrame, are_blank
from irtjax.errors import InputError, listing

_HEAD_LINES, _HEAD_CHARACTERS, _FEWEST_LINES = 200, 200_000, 20
_NARROW = 6
_FILLED, _QUOTED = re.compile(r"\S"), re.compile(r'"[^"]*"')
_LINE, _SEPARATOR = re.compile(r".*\n|.+"), re.compile("[,;\t]")
_DECLARATION = re.compile(r'"?sep=(?P<separator>[\t -~])"?[,;\t ]*(?=\n)', re.IGNORECASE)


def first_lines(text: str) -> list[str]:
    lines: list[str] = []
    for line in _LINE.finditer(text):
        enough = len(lines) >= _FEWEST_LINES and line.end() > _HEAD_CHARACTERS
        if enough or len(lines) == _HEAD_LINES:
            break
        lines.append(line[0])
    return lines


def parse_delimited(
    text: str, origin: object, header: bool | None, separator: str | None = None
) -> tuple[TextFrame, bool]:
    """The table, and whether it has a header. Excel's first line `sep=;` names the separator."""
    lines, declared = first_lines(text), _DECLARATION.match(text)
    separator = declared["separator"] if declared else separator
    if max(line.count(x) for line in lines for x in separator or ",;\t ") >= MOST_COLUMNS:
        raise InputError(
            f"{origin} has more than {MOST_COLUMNS:,} columns, which is the limit. Save it with a "
            "row for each response, in the columns id, item and resp."
        )
    separator = separator or _separator(origin, lines)
    reader = csv.reader(
        ["", *lines[1:]] if declared else lines, delimiter=separator, skipinitialspace=True
    )
    head, starts = [], [0]
    try:
        for row in reader:
            head.append(list(map(str.strip, row)))
            starts.append(reader.line_num)
    except csv.Error:
        raise InputError(
            f"Line {starts[-1] + 1} of {origin} has a cell of over {csv.field_size_limit():,} "
            "characters. Is a quotation mark left open?"
        ) from None
    if not any(map(any, head)):
        raise InputError(f"{origin} starts with {len(lines)} empty rows and no table.")
    top, names, width = find_heading(origin, head, header)
    _refuse_repeated(origin, names or [], starts[top] + 1)
    skipped = sum(map(len, lines[: starts[top + (names is not None)]]))
    columns = _parse(origin, text, skipped, separator, width)
    if names is None:
        return TextFrame(columns, range(width)), False
    kept = [at for at, name in enumerate(names) if name or not are_blank(columns[at]).all()]
    return TextFrame([columns[at] for at in kept], [names[at] for at in kept]), True


def _separator(origin: object, lines: list[str]) -> str:
    # Quotes would take the sniffer quadratic time.
    unquoted = _QUOTED.sub("x", "".join(lines)).replace('"', "").replace("'", "")
    bare = [line.strip(" ") for line in unquoted.split("\n") if line.strip()]
    if not any(map(_SEPARATOR.search, bare[len(bare) // 2 :])):
        # R's write.table separates by spaces. In one column, any separator will do.
        return " " if all(" " in line for line in bare) else "\t"
    # Few rows are repeated, so that a first line of another width does not outweigh them.
    first, *rows = filter(_SEPARATOR.search, bare)
    try:
        sample = "\n".join([first, *islice(cycle(rows), min(max(len(rows), 24), 49))])
        return csv.Sniffer().sniff(sample, delimiters=",;\t").delimiter
    except csv.Error:
        raise InputError(
            f"{origin} is not a table: its lines need the same number of cells, separated by "
            f"commas, semicolons or tabs.{_ragged_hint(lines)}"
        ) from None


def _ragged_hint(lines: list[str]) -> str:
    widths = {n: len(_SEPARATOR.findall(line)) for n, line in enumerate(lines, 1) if line.strip()}
    usual = Counter(widths.values()).most_common(1)[0][0]
    odd = [number for number, width in widths.items() if width != usual]
    return f" Look at line {listing(odd)}." if odd else ""


def _refuse_repeated(origin: object, names: list[str], line: int) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise InputError(
            f"Line {line} of {origin} has a column name more than once: {listing(repeated)}. "
            "Give each column a name of its own."
        )


def _parse(
    origin: object, text: str, skipped: int, separator: str, width: int
) -> list[pa.ChunkedArray]:
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f" \t{separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    if not _FILLED.search(text, skipped):
        raise InputError(f"{origin} has a header but no rows.")
    names = [str(number) for number in range(width)]
    # A long table repeats its IDs and items, which a dictionary holds in less memory.
    kind = pa.dictionary(pa.int32(), pa.string()) if width <= _NARROW else pa.string()
    block_size = (
        2**23 if width <= _NARROW else max(2**20, 2**11 * width)
    )  # small ones stay in cache
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text.encode())[len(text[:skipped].encode()) :]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=block_size),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values='"' in text, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, kind), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        offset = f"\n{text}\n".find(f"\n{ragged[0].text.strip(chr(10))}\n", skipped)
        raise InputError(
            f"Line {text.count(chr(10), 0, offset) + 1} of {origin} has {ragged[0].actual_columns} "
            f"cells where the first row has {width}. Give a missing response an empty cell."
        ) from None
    return table.columns
