"""Where a table starts among the first rows of a file, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from irtjax.data.answer_strings import MOST_BESIDE_STRINGS, are_strings
from irtjax.data.export import unescape
from irtjax.errors import InputError, listing

_FEW_ROWS = 8  # so few can all differ by chance


class Heading(NamedTuple):
    """`names` are None without a header. `row` is the header's, or else the first person's."""

    row: int
    names: list[str] | None
    width: int


def find_heading(origin: object, head: list[list[str]], header: bool | None) -> Heading:
    top = _first_table_row(head)
    first, rest = head[top], [row for row in head[top + 1 :] if any(row)]
    if header is not False and rest and all(len(row) == len(first) + 1 for row in rest):
        if len({row[0] for row in rest}) == len(rest) and any(row[-1] for row in rest):
            first = ["", *first]  # R's write.table gives its row names no heading
        elif not any(row[-1] for row in rest):
            first = [*first, ""]
    if _has_header(origin, first, rest) if header is None else header:
        return Heading(top, [unescape(name) for name in first], len(first))
    # With no names to follow it, a row of full width that looked like a title is a person.
    full = (n for n, row in enumerate(head[:top]) if len(row) == len(first) and any(row))
    return Heading(next(full, top), None, len(first))


def _first_table_row(head: list[list[str]]) -> int:
    """Pass over blank rows and titles, which are text in a row that is mostly empty."""
    filled = [len(row) - row.count("") for row in head]
    for number, (row, count) in enumerate(zip(head, filled, strict=True)):
        is_title = 2 * count <= max(filled) and any(len(cell) > 2 for cell in row)
        if count and not is_title:
            return number
    return 0


def _is_answer_string(cell: str, below: Sequence[str]) -> bool:
    if are_strings([cell]) and are_strings(below or [cell], 2):
        return True
    return are_strings(below, 2) and set(cell) <= set(" ".join(below)) | {" "}


def _has_header(origin: object, first: list[str], rest: list[list[str]]) -> bool:
    """A first row made of the codes in the rows below is a person. IDs and names tell nothing."""
    rest = [row for row in rest if len(row) == len(first)]
    columns = list(zip(*rest, strict=True)) or [()] * len(first)
    if len(first) <= MOST_BESIDE_STRINGS and _is_answer_string(first[-1], columns[-1]):
        return False
    telling = [
        at
        for at, column in enumerate(columns)
        if (at or len(first) == 1) and (len(rest) < _FEW_ROWS or len(set(column)) < len(rest))
    ]
    codes = {""}.union(*(columns[at] for at in telling))
    cells = [first[at] for at in telling]
    if not any(cells) or 5 * sum(cell not in codes for cell in cells) > len(cells):
        return True
    if max(Counter(cells).values()) > 1 or first[0] in cells:
        return False
    raise InputError(
        f"The first row of {origin} ({listing(first)}) could be item names or a person's "
        "responses. Pass header=True or header=False."
    )
