"""Lines with each field at the same positions, as scanners and ConQuest write them."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.answer_strings import as_characters, common_characters, refuse_overlong
from irtjax.data.cells import MOST_COLUMNS
from irtjax.data.formats.field_finder import find_fields, in_words
from irtjax.data.key_rows import KEY_LABEL
from irtjax.data.labels import as_list
from irtjax.errors import InputError

ANSWERS, ID = "answers", "id"
_POSITIONS = re.compile(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?")
_RUN = re.compile(r"[A-FTYN\d*?._-]{5}|[a-f*?._-]{5}")
_SEPARATED = re.compile(r'["\t;]|,.*,|,(?! \S+ +\S)')  # all but the comma of "Lee, Ann  ABCD"
_WORD, _MOST_HEADINGS = re.compile(r"[^\W\d]{3}"), 5


class Fields(NamedTuple):
    """What is known of the lines: the options that may give positions, and the count of items."""

    is_certain: bool
    id: Any
    items: Any
    others: list[Any]
    n_items: int | None


def positions_in(option: Any) -> list[int]:
    """From 0, for an option such as `"1-5"` or `["7-20", "22"]`. Any other has none."""
    if not isinstance(option, str | int | list | tuple):
        return []
    parts = [part.strip() for each in as_list(option) for part in str(each).split(",")]
    found: list[int] = []
    for part in parts:
        if not (match := _POSITIONS.fullmatch(part)):
            return []
        first, last = int(match[1]), int(match[2] or match[1])
        if not 1 <= first <= last <= MOST_COLUMNS:
            raise InputError(f"Positions run upwards from 1 to {MOST_COLUMNS:,}, unlike {part}.")
        found += range(first - 1, last)
    return found


def applies(lines: list[str], fields: Fields) -> bool:
    """Whether a text file that starts with these lines is of fixed width."""
    if fields.is_certain and len(positions_in(fields.items)) > 1:
        return True
    lines = [line for line in lines if line.strip()]
    lines = lines[len(lines) // 2 :]
    if 2 * sum(bool(_SEPARATED.search(line)) for line in lines) >= len(lines):
        return False
    words = [line.split() for line in lines]
    if len({len(each) for each in words}) == 1 and len(words[0]) > 2:
        lines = [" ".join(each[1:]) for each in words]  # in a table, only the IDs are long
    return fields.is_certain or 2 * sum(bool(_RUN.search(line)) for line in lines) > len(lines)


def parse(
    text: str, origin: object, fields: Fields, header: bool | None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The columns `ID`, `ANSWERS` and one for each other option's positions; and notes."""
    lines = [line for line in text.rstrip("\x1a").split("\n") if line.strip()]
    skipped = 0 if header is False else max(_count_headings(lines), bool(header))
    notes = [f"The line {line.strip()!r} was taken as a heading." for line in lines[:skipped]]
    if not (lines := lines[skipped:]):
        raise InputError(f"{origin} has a header but no rows.")
    is_named = isinstance(fields.id, str | int)
    ids, answers = positions_in(fields.id if is_named else None), positions_in(fields.items)
    others = {str(x): positions_in(x) for x in fields.others if isinstance(x, str | int)}
    taken = [at for each in (ids, *others.values()) for at in each]
    if not answers and not taken:
        lines = _aligned(lines)
    if answers and min(answers) >= (width := max(map(len, lines))):
        raise InputError(f"items= starts beyond the lines of {origin}, which have {width} places.")
    characters = as_characters(lines, origin, 1 + max([0, *answers, *taken]))
    is_key = np.array([bool(KEY_LABEL.match(line.lstrip())) for line in lines])
    persons = characters if is_key.all() else characters[~is_key]
    found_ids, found = find_fields(persons, origin, answers, taken, fields.n_items)
    if not answers or (found_ids and not ids):
        where = f", and the IDs from {in_words(ids or found_ids)}" if ids or found_ids else ""
        notes.append(f"The answers were taken from the positions {in_words(found)}{where}.")
    columns = {ID: ids or found_ids, **others, ANSWERS: found}
    frame = pd.DataFrame({name: _texts(characters[:, at]) for name, at in columns.items() if at})
    if not answers and len(found) != fields.n_items:
        strings = frame[ANSWERS].str.rstrip().tolist()
        refuse_overlong(strings, str(origin), "pass layout='fixed' and the positions in items=")
    if found[0] and is_key.any():  # its label may run on past the IDs
        before = pd.Series(_texts(characters[is_key, : found[0]]), frame.index[is_key]).str.strip()
        if ID in frame:
            frame.update(before[before.str.fullmatch(KEY_LABEL)].rename(ID))
    return frame, tuple(notes)


def _count_headings(lines: list[str]) -> int:
    """A title or a header has words, starts with no ID, and does not end in answers."""
    n_early = min(_MOST_HEADINGS, len(lines) - 1)
    usual = common_characters(line.split()[-1] for line in lines[n_early : n_early + 200])
    usual |= set("ABCDE") if any(map(str.isalpha, usual)) else set("01")
    for number, line in enumerate(lines[:n_early]):
        words = line.upper().split()
        strange = [x for x in words[-1] if x.isalnum() and x not in usual]
        is_numbered = any(map(str.isdigit, words[0]))
        if is_numbered or not _WORD.search(line) or 2 * len(strange) < len(words[-1]):
            return number
    return max(n_early, 0)


def _aligned(lines: list[str]) -> list[str]:
    """IDs of any length may each be followed by the same gap. Then what follows is more alike."""
    parts = [line.partition(" ") for line in lines]
    whole, after = (
        max(Counter(map(len, texts)).values())
        for texts in (lines, [x for _, _, x in parts if x] or [""])
    )
    if after <= whole or 2 * after < len(lines):
        return lines
    width = max(len(first) for first, _, _ in parts)
    return [f"{first:{width}} {rest}" for first, _, rest in parts]


def _texts(characters: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(characters).view(f"U{characters.shape[1]}")[:, 0]
