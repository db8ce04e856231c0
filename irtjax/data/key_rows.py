"""A row of the responses that holds the key, and is no person."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.cells import Cells
from irtjax.data.labels import Label
from irtjax.errors import InputError, listing

KEY_LABEL = re.compile(
    r"(?i)[*_#]*(?:(?:answer|scoring|master)[ _-]?key|keys?(?:[ _-]?\d{1,3}|[ _-]\w)?"
    r"|(?:(?:correct|right)[ _-]?)?answers?|correct|solutions?|schlüssel|lösung|corrigé|clé|clave)"
    r"[*_:]*"
)
_PLACEHOLDER = re.compile(r"|0{3,}|9{3,}")
_EDGE, _MOST_KEY_ROWS = 3, 10


class KeyRow(NamedTuple):
    """`answers` has a cell for each item. `is_named` if `key=` asked for this row."""

    title: str
    rows: list[int]
    answers: list[Label | None]
    is_named: bool


def find_key_row(
    cells: Cells, ids: pd.Index, others: Iterable[pd.Series], key: Any, is_text: bool
) -> KeyRow | None:
    """By `key=`, by an ID such as KEY, or by that word among the `others` of a row with no ID."""
    if ids.nlevels > 1:
        return None
    has_ids = not isinstance(ids, pd.RangeIndex)
    is_name = isinstance(key, str | int) and not os.access(str(key), os.F_OK)
    name = str(key).strip() if is_name else None
    # A string with a character for each item is the answers themselves.
    if has_ids and name and (len(name) != len(cells.columns) or KEY_LABEL.fullmatch(name)):
        wanted = np.flatnonzero(ids.astype(str).str.lower() == name.lower())
        if len(wanted):
            return _key_row(cells, dict.fromkeys(wanted.tolist(), name), is_named=True)
    found = _labelled(pd.Series(ids)) if has_ids else {}
    if not found and (not has_ids or (is_text and (ids == "").any())):
        found = {
            row: title
            for column in others
            for row, title in _labelled(column).items()
            if not has_ids or ids[row] == ""
        }
    if not found or len(found) > _MOST_KEY_ROWS:
        return None
    for row, title in found.items():
        if _EDGE <= row < len(ids) - _EDGE and title.istitle() and title.isalpha():
            raise InputError(
                f"Row {row + 1}, {title}, could be the key or a person. If it is the key, change "
                "its ID to KEY. If it is a person, give them another ID."
            )
    is_named = name is not None and name.casefold() in map(str.casefold, found.values())
    return _key_row(cells, found, is_named)


def refuse_unmarked_key(cells: Cells, ids: pd.Index, keys: Mapping[int, Sequence[Label]]) -> None:
    """Scanners put the key first, under an ID of zeros or nines, or none."""
    if len(keys) < 5 or len(ids) < 2 or not isinstance(first := ids[0], str):
        return
    if _PLACEHOLDER.fullmatch(first) and not _PLACEHOLDER.fullmatch(str(ids[1])):
        answers = _answers(cells, 0)
        if all(answers[at] in right for at, right in keys.items()):
            raise InputError(
                f"The first row has {f'the ID {first}' if first else 'no ID'} and every answer "
                "right. If it is the key, change its ID to KEY. If it is a person, give them "
                "another ID."
            )


def _labelled(column: pd.Series) -> dict[int, str]:
    if column.dtype.kind not in "OU":
        return {}
    texts = column.astype("string[pyarrow]").str.strip()
    rows = np.flatnonzero(texts.str.fullmatch(KEY_LABEL.pattern).fillna(False).to_numpy(bool))
    return dict(zip(rows.tolist(), texts.iloc[rows].tolist(), strict=True))


def _answers(cells: Cells, row: int) -> list[Label | None]:
    places = cells.indices[:, row : row + 1][:, 0].tolist()
    pairs = zip(cells.columns, places, strict=True)
    return [column.values[at] if column.values and at >= 0 else None for column, at in pairs]


def _key_row(cells: Cells, titles: dict[int, str], is_named: bool) -> KeyRow:
    first, *rest = (_answers(cells, row) for row in list(titles)[: _MOST_KEY_ROWS + 1])
    if any(other != first for other in rest):
        raise InputError(
            f"The rows {listing(titles.values())} hold different keys. Put each form of the test "
            "in a file of its own. For two right answers to one item, write A|C in one key row."
        )
    return KeyRow(next(iter(titles.values())), list(titles), first, is_named)
