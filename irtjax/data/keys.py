"""Answer keys, from a file, a table, a mapping or a sequence."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from irtjax.data.delimited import read_delimited
from irtjax.data.export import unescape
from irtjax.data.labels import Label, Name, as_list, labels, positions
from irtjax.errors import InputError


def read_key(key: Any, names: Sequence[Name], unused: Sequence[Name]) -> dict[int, list[Label]]:
    """The right answers by item position. Entries for the `unused` columns are passed over."""
    if isinstance(key, str) and len(key) == len(names) and key.isalnum() and not Path(key).exists():
        key = list(key)
    pairs = _pairs(key, names, {str(name) for name in (*names, *unused)})
    left_out = {str(name) for name in unused}
    pairs = [(name, answers) for name, answers in pairs if str(name).strip() not in left_out]
    found: dict[int, list[Label]] = {}
    for at, (_, answers) in zip(positions((n for n, _ in pairs), names, "key"), pairs, strict=True):
        split = answers.split("|") if isinstance(answers, str) else answers
        found.setdefault(at, []).extend(labels(split))
    if not any(found.values()):
        raise InputError("key= gives no answer for any item.")
    return {at: answers for at, answers in found.items() if answers}


def split_answer(answer: Label, options: Mapping[Label, int]) -> list[Label]:
    """Several answers in one cell, such as "A, C" or "2/4", unless the cell is itself an option."""
    return [answer] if answer in options else labels(re.split(r"[,;/ ]+", str(answer)))


def _pairs(key: Any, names: Sequence[Name], columns: set[str]) -> list[tuple[Any, Any]]:
    if isinstance(key, str | PathLike):
        rows = read_delimited(key, header=False).astype(str).to_numpy().tolist()
        return _from_rows([[unescape(c.strip()) for c in row] for row in rows], columns, key)
    if isinstance(key, pd.DataFrame):
        table = key if key.shape[1] > 1 else key.reset_index()
        return _from_rows([list(table.columns), *table.to_numpy(object).tolist()], columns, "key=")
    if isinstance(key, pd.Series) and isinstance(key.index, pd.RangeIndex):
        key = key.tolist()
    if isinstance(key, Mapping | pd.Series):
        return list(key.items())
    answers = as_list(key)
    if len(answers) != len(names):
        raise InputError(
            f"key= has {len(answers)} answers for {len(names)} items. Give one for each item, or "
            "a mapping by item name."
        )
    return list(zip(names, answers, strict=True))


def _from_rows(rows: list[list[Any]], columns: set[str], source: object) -> list[tuple[Any, Any]]:
    """Columns `item` and `key`, with or without a header, or item names above a row of answers."""
    rows = [row for row in rows if any(cell != "" for cell in row[1:]) or str(row[0]) in columns]
    head = [str(cell).lower() for cell in rows[0]] if rows else []
    if "item" in head and "key" in head:
        return [(row[head.index("item")], row[head.index("key")]) for row in rows[1:]]
    if len(rows) == 2 and all(str(cell) in columns for cell in rows[0]):
        return list(zip(*rows, strict=True))
    if len(head) != 2:
        raise InputError(f"{source} is not a key: it needs the columns item and key.")
    return [(item, answer) for item, answer in rows[str(rows[0][0]) not in columns :]]
