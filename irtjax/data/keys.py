"""Answer keys, from a file, a table, a mapping, a sequence or a string."""

import os
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from irtjax.data.formats.contents import FilePath, read_text
from irtjax.data.formats.files import format_of, reading
from irtjax.data.key_rows import KEY_LABEL
from irtjax.data.labels import Label, Name, as_list, label, labels, positions
from irtjax.data.side_tables import rows_of
from irtjax.errors import InputError

Pairs = list[tuple[Any, Any]]

_ITEM_HEADINGS = (
    re.compile(r"item"),
    re.compile(r"(item|question|q|variable)s?[ _.]?(name|id|number|no\.?|nr\.?|#)?"),
)
_KEY_HEADINGS = (re.compile(r"key"), KEY_LABEL, re.compile(r"correct[ _.]?\w+"))
_PATH, _NUMBERED = re.compile(r".*\.[A-Za-z]\w{1,8}"), re.compile(r"\D*(\d{1,9})")


def read_key(key: Any, names: Sequence[Name], unused: Sequence[Name]) -> dict[int, list[Label]]:
    """The right answers by item position. Entries for the `unused` columns are passed over."""
    return by_item(key_pairs(key, names, unused), names)


def key_pairs(
    key: Any, names: Sequence[Name], unused: Sequence[Name], sheet: str | None = None
) -> Pairs:
    """Each item as the key calls it, with its answer."""
    left_out = {str(name) for name in unused}
    pairs = _pairs(key, names, left_out | set(map(str, names)), sheet)
    return [(name, answers) for name, answers in pairs if str(name).strip() not in left_out]


def by_item(pairs: Pairs, names: Sequence[Name]) -> dict[int, list[Label]]:
    """Matched by name. Where no name matches, the key may say q07 or 7 for Q07."""
    called = [str(name).strip() for name, _ in pairs]
    if set(called).isdisjoint(map(str, names)):
        numbered, folded = by_number(names), {str(name).casefold(): name for name in names}
        called = [
            str(numbered.get(_number(x), x) if x.isdecimal() else folded.get(x.casefold(), x))
            for x in called
        ]
    found: dict[int, list[Label]] = {}
    for at, (_, answers) in zip(positions(called, names, "key"), pairs, strict=True):
        split = answers.split("|") if isinstance(answers, str) else answers
        found.setdefault(at, []).extend(labels(split))
    if not any(found.values()):
        raise InputError("key= gives no answer for any item.")
    return {at: answers for at, answers in found.items() if answers}


def by_number(names: Sequence[Any]) -> dict[int | None, Any]:
    """Names such as Q07 by their numbers, if each has one of its own."""
    found = {_number(name): name for name in names}
    return found if None not in found and len(found) == len(set(names)) else {}


def split_answer(answer: Label, options: Mapping[Label, Any]) -> list[Label]:
    """Several answers in one cell, such as "A, C" or "2/4", unless the cell is itself an option."""
    return [answer] if answer in options else labels(re.split(r"[,;/ ]+", str(answer)))


def _number(name: Any) -> int | None:
    match = _NUMBERED.fullmatch(str(name).strip())
    return int(match[1]) if match else None


def _pairs(key: Any, names: Sequence[Name], columns: set[str], sheet: str | None) -> Pairs:
    if isinstance(key, str) and not os.access(key, os.F_OK) and not _PATH.fullmatch(key):
        return _from_string(key, names, f"key= {key!r} is no file and no row's ID. As answers, it")
    if isinstance(key, str | PathLike):
        return _from_file(key, names, columns, sheet)
    if isinstance(key, pd.DataFrame):
        is_indexed = key.shape[1] == 1 or str(key.index.name).lower() == "item"
        if is_indexed and not isinstance(key.index, pd.RangeIndex):
            key = key.reset_index(allow_duplicates=True)
        rows = [list(key.columns), *key.astype(object).where(key.notna(), "").to_numpy().tolist()]
        return _from_rows(rows, names, columns, "key=")
    if isinstance(key, pd.Series) and isinstance(key.index, pd.RangeIndex):
        key = key.tolist()
    if isinstance(key, Mapping | pd.Series):
        return list(key.items())
    return _in_order(as_list(key), names, "key=")


def _from_file(
    path: FilePath, names: Sequence[Name], columns: set[str], sheet: str | None
) -> Pairs:
    if format_of(path) == "text":
        with reading(path):
            lines = [line for line in read_text(path).split("\n", 100) if line.strip()]
        if len(lines) == 1 and not re.search('[,;\t"]', lines[0]):
            return _from_string(lines[0], names, str(path))
    return _from_rows(rows_of(path, "key", sheet), names, columns, path)


def _from_string(text: str, names: Sequence[Name], source: str) -> Pairs:
    """A character for each item, where a blank is no key; or answers with separators."""
    first, _, rest = text.partition(" ")
    if rest and KEY_LABEL.fullmatch(first):
        text = rest.lstrip()
    ways = [re.split("[,;]", text), list(text), text.split(), list("".join(text.split()))]
    usual = ways[0] if len(ways[0]) > 1 else ways[-1]
    return _in_order(next((x for x in ways if len(x) == len(names)), usual), names, source)


def _in_order(answers: list[Any], names: Sequence[Name], source: object) -> Pairs:
    if len(answers) != len(names):
        raise InputError(
            f"{source} has {len(answers)} answers for {len(names)} items. Give one for each item, "
            "or a table or mapping by item name."
        )
    return list(zip(names, answers, strict=True))


def _from_rows(
    rows: list[list[Any]], names: Sequence[Name], columns: set[str], source: object
) -> Pairs:
    """Items and answers down two columns or along two rows; or the answers alone, in order."""
    rows = [row for row in rows if any(cell != "" for cell in row)]
    for table in (rows, _turned(rows)):
        if (pairs := _under_headings(table, columns)) is not None:
            return pairs
    # What remains may have a title, which is a row with just one cell that names no item.
    while len(rows) > 1 and len(rows[0]) > 1 and _is_title(rows[0], columns):
        rows = rows[1:]
    rows = _turned([column for column in _turned(rows) if any(cell != "" for cell in column)])
    is_down = len(rows) != 2 or _count(_turned(rows)[0], columns) > _count(rows[0], columns)
    table = _turned(rows) if len(rows) == 1 or not is_down else rows
    if table and len(table[0]) == 2:
        first = table[0][0]
        return [(a, b) for a, b in table[str(first) not in columns and _number(first) is None :]]
    if table and len(table[0]) == 1:
        cells = [cell for (cell,) in table]
        cells = cells[1:] if KEY_LABEL.fullmatch(str(cells[0])) else cells
        if len(cells) == 1:
            return _from_string(str(cells[0]), names, str(source))
        return _in_order(cells, names, source)
    raise InputError(
        f"{source} is not a key: it needs the columns item and key, or one row of answers under "
        "the item names."
    )


def _under_headings(rows: list[list[Any]], columns: set[str]) -> Pairs | None:
    for number, row in enumerate(rows[:10]):
        head = [str(cell).strip().lower() for cell in row]
        item, key = _place(head, _ITEM_HEADINGS), _place(head, _KEY_HEADINGS)
        if item is not None and key is not None:
            body = ((row[item], row[key]) for row in rows[number + 1 :])
            return [pair for pair in body if label(pair[1]) is not None or str(pair[0]) in columns]
    return None


def _place(head: list[str], patterns: Sequence[re.Pattern[str]]) -> int | None:
    found = (at for each in patterns for at, cell in enumerate(head) if each.fullmatch(cell))
    return next(found, None)


def _turned(rows: list[list[Any]]) -> list[list[Any]]:
    return list(map(list, zip(*rows, strict=True)))


def _count(cells: list[Any], columns: set[str]) -> int:
    return sum(str(cell) in columns for cell in cells)


def _is_title(row: list[Any], columns: set[str]) -> bool:
    return sum(cell != "" for cell in row) == 1 and not _count(row, columns)
