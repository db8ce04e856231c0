"""A column that holds each person's answers as one string, with a character for each item."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.cells import MOST_COLUMNS, Cells
from irtjax.data.export import unescape
from irtjax.data.labels import BLANKS, Name, label
from irtjax.errors import InputError, listing

SPACE, MOST_BESIDE_STRINGS = ord(" "), 8  # columns
_HEADING = re.compile(r"(?i)(answer|response|resp)s?([ _]?(string|pattern))?|string")
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_OPTION_LETTERS, _MOST_DIGITS = frozenset("ABCDEFGHIJTYN"), 7


def common_characters(texts: Iterable[str]) -> set[str]:
    """The letters, as capitals, and the digits that make up 2% of them or more."""
    counts = Counter(filter(str.isalnum, "".join(texts).upper()))
    return {character for character, n in counts.items() if 50 * n >= counts.total()}


def are_strings(cells: Iterable[Any], shortest: int = 5) -> bool:
    """Whether cells are runs of options or scores, and not words, numbers or IDs."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    if not texts or median(map(len, texts)) < shortest or all(map(_DECIMAL.fullmatch, texts)):
        return False
    common = common_characters(texts)
    digits = set(filter(str.isdigit, common))
    # Beside letters, a digit or two may mark an omitted item.
    fits = common - digits <= _OPTION_LETTERS
    return bool(common) and fits and len(digits) <= (_MOST_DIGITS if digits == common else 2)


def find_strings(frame: Any, names: Sequence[Name], is_certain: bool) -> Name | None:
    """The one among these columns that holds the strings. Only a narrow table shows it alone."""
    if is_certain:
        samples = {name: _sample(frame, name) for name in names}
        likely = [name for name in names if are_strings(samples[name], 2)]
        named = [name for name in likely or names if _HEADING.fullmatch(str(name))]
        if len(found := named or likely or list(names)) > 1:
            raise InputError(
                f"layout='fixed' needs one column of answer strings, and there are "
                f"{listing(found)}. Name it in items=."
            )
        return found[0] if found else None
    if len(names) > MOST_BESIDE_STRINGS:
        return None
    named = [name for name in names if _HEADING.fullmatch(str(name))]
    for name in named or (names[-1:] if len(names) <= 3 else []):
        sample = [x for x in _sample(frame, name) if isinstance(x, str) and x.strip()]
        if str(name).lower() != "id" and are_strings(sample) and (named or _all_vary(sample)):
            return name
    return None


def split_strings(column: pd.Series, n_items: int | None) -> tuple[Cells, list[str]]:
    """Cells in columns numbered from 0, and notes. A blank is missing."""
    texts = [_text(cell) for cell in column.astype(object).tolist()]
    characters = as_characters(texts, f"the column {column.name}")
    lengths, used = np.array(list(map(len, texts))), (characters != SPACE).any(axis=0)
    if not used.any():
        raise InputError(f"The column {column.name} holds no answers.")
    is_short = (lengths > 0) & (lengths < len(used))
    starts = characters[lengths > 1, 0]
    are_numbers = all(text.isdigit() for text in texts if text)
    if are_numbers and is_short.any() and (starts != ord("0")).all() and "0" in "".join(texts):
        raise InputError(
            f"The answer strings in {column.name} differ in length and none starts with 0, so a "
            "spreadsheet has taken them for numbers and dropped their leading zeros. Import that "
            "column as text."
        )
    if len(used) != n_items:
        refuse_overlong(texts, f"the column {column.name}", "name every item in items=")
        characters = characters[:, used.argmax() : len(used) - used[::-1].argmax()]
    cells = Cells.of(pd.DataFrame(characters, copy=False))
    columns = [
        each._replace(values=each.values and [label(chr(x)) for x in each.values])  # type: ignore[arg-type]
        for each in cells.columns
    ]
    n_short = int((is_short & (lengths <= np.flatnonzero(used)[-1])).sum())
    notes = [f"{n_short:,} answer strings end early, so their last items are missing."]
    return cells._replace(columns=columns), notes if n_short else []


def refuse_overlong(texts: list[str], origin: str, remedy: str) -> None:
    """A rare string that runs on past all others has a character too many, and shifts its items."""
    usual, count = Counter(map(len, texts)).most_common(1)[0]
    rows = [row for row, text in enumerate(texts) if len(text.rstrip()) > usual]
    if usual and 2 * count > len(texts) and 0 < len(rows) <= max(len(texts) > 10, len(texts) / 50):
        raise InputError(
            f"In {origin}, row {rows[0] + 1} has {len(texts[rows[0]])} answers "
            f"({texts[rows[0]][:200]!r}) where most have {usual}. Correct it, or {remedy}."
        )


def as_characters(texts: list[str], origin: object, least: int = 1) -> np.ndarray:
    """`[row, position]` code points, padded with spaces."""
    lengths = list(map(len, texts))
    width = max(least, *lengths)
    if width > MOST_COLUMNS or width * len(texts) > max(2**26, 8 * sum(lengths)):
        raise InputError(
            f"The rows of {origin} reach {width:,} characters, and most have "
            f"{median(lengths):,.0f}. They need like lengths, and the limit is {MOST_COLUMNS:,}."
        )
    points = np.array(texts, f"U{width}").view(np.int32).reshape(len(texts), width)
    points[points == 0] = SPACE
    return points


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return "" if cell.lower() in BLANKS else unescape(cell)
    return "" if (code := label(cell)) is None else str(code)


def _sample(frame: Any, name: Name) -> list[Any]:
    return frame[name].iloc[:200].tolist()


def _all_vary(texts: list[str]) -> bool:
    """As IDs, whose first characters are alike, do not."""
    places = [set(each) for each in zip(*(x.ljust(len(texts[0])) for x in texts), strict=False)]
    return len(texts) < 5 or 10 * sum(len(each) > 1 for each in places) >= 9 * len(places)
