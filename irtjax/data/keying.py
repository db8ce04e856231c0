"""Settling a table's key, between `key=`, a key row and a bank."""

import os
from collections.abc import Sequence
from os import PathLike
from typing import Any

from irtjax.data.codebook import Codebook
from irtjax.data.formats.files import format_of, reading
from irtjax.data.formats.workbooks import Workbook
from irtjax.data.key_rows import KeyRow
from irtjax.data.keys import by_item, by_number, key_pairs, split_answer
from irtjax.data.labels import Label, Name, labels
from irtjax.data.table import Table
from irtjax.errors import InputError, listing

Keys = dict[int, list[Label]]


def key_of(table: Table, key: Any, source: Any, no_answer: Sequence[Label]) -> Keys:
    """`key=` prevails over a key row, so that a key can be corrected. The notes say what held."""
    row = table.key_row
    if row is not None and (key is None or row.is_named):
        table.notes.append(f"The row {row.title} was taken as the key, and is not a person.")
        if not (keys := _of_row(row, no_answer)):
            raise InputError(f"The row {row.title} holds no answers. Fill it in, or remove it.")
        return keys
    if key is None:
        return {}
    sheet = _sheet_called(key, source)
    pairs = key_pairs(source if sheet else key, table.names, table.unused, sheet)
    numbered = by_number([str(name).strip() for name, _ in pairs])
    if table.is_unnamed and set(numbered) == set(range(1, len(table.names) + 1)):
        titles = [numbered[number + 1] for number in range(len(numbered))]
        if not all(map(str.isdecimal, titles)):
            table.cells = table.cells.named(titles)
    keys = by_item(pairs, table.names)
    if row is not None:
        table.notes.append(f"The row {row.title} holds a key, and is not a person.")
        if names := _differences(_of_row(row, no_answer), keys, table.names):
            table.notes.append(f"That row differs from key= at {listing(names)}; key= was used.")
    return keys


def key_of_bank(table: Table, key: Any, codebook: Codebook) -> Keys:
    """By the table's columns. A key row must agree, or the file is of another form."""
    known, keys = codebook.positions(), Keys()
    for at, name in enumerate(table.names):
        if str(name) in known and (item := codebook.items[known[str(name)]]).key:
            keys[at] = [code for code, place in item.lookup.items() if place in item.key]
    row = table.key_row
    if key is not None and not (row and row.is_named):
        raise InputError(
            f"A bank has its own key, so key= can only name a row to leave out, and no row has "
            f"the ID {key}."
        )
    own = _of_row(row, codebook.missing + codebook.omitted) if row else {}
    if row and not row.is_named and (names := _differences(own, keys, table.names)):
        raise InputError(
            f"The row {row.title} differs from the bank's key at {listing(names)}. If these "
            "responses are to the bank's test, correct or remove that row."
        )
    return keys


def _of_row(row: KeyRow, no_answer: Sequence[Label]) -> Keys:
    cells = {at: x for at, x in enumerate(row.answers) if x is not None and x not in no_answer}
    return {at: labels(x.split("|") if isinstance(x, str) else x) for at, x in cells.items()}


def _differences(own: Keys, other: Keys, names: Sequence[Name]) -> list[Name]:
    def answers(key: list[Label]) -> set[Label]:
        return {each for answer in key for each in split_answer(answer, {})}

    return [names[at] for at in own if at in other and not answers(own[at]) <= answers(other[at])]


def _sheet_called(key: Any, source: Any) -> str | None:
    """`key=` may name a sheet of the workbook that holds the responses."""
    if not isinstance(key, str) or not isinstance(source, str | PathLike):
        return None
    if format_of(source) != "workbook" or os.access(key, os.F_OK):
        return None
    with reading(source):
        return Workbook(source).sheet_called(key)
