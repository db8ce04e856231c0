"""One spelling for each response code, however it was typed or stored."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from irtjax.errors import InputError, listing, unknown


class Word(str):
    """Text that equals the same text in another letter case."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and self.casefold() == other.casefold()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.casefold())


Label = int | float | Word
Name = str | int

BLANKS = frozenset(("", "na", "nan", "n/a", "#n/a", "<na>", "null"))
_SPELLED: dict[str, int | None] = {
    **dict.fromkeys(BLANKS),
    "false": 0,
    "true": 1,
}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII)


def label(value: Any) -> Label | None:
    """A cell as a number or a word, or None if it is empty."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        text = value.strip()
        lowered = text.lower().replace("\N{MINUS SIGN}", "-")
        if lowered in _SPELLED:
            return _SPELLED[lowered]
        if not _NUMBER.fullmatch(lowered):
            return Word(text.upper() if len(text) == 1 else text)
        value = float(lowered.replace(",", "."))
    if isinstance(value, Real | np.bool_):
        number = float(value)
        if not math.isfinite(number):
            return None if math.isnan(number) else Word(number)
        # Seven digits make a float32 and a float64 of one code equal.
        return int(number) if number.is_integer() else float(f"{number:.7g}")
    return None if pd.isna(value) is True else label(str(value))


def labels(values: Any) -> list[Label]:
    """One code or several, as a list."""
    return [each for each in map(label, as_list(values)) if each is not None]


def numbers(values: Iterable[Any], what: str) -> np.ndarray:
    """Cells as floats, NaN where they are empty."""
    cells = [value if isinstance(value, Real) else label(value) for value in values]
    if wrong := [cell for cell in cells if isinstance(cell, str) or cell in (np.inf, -np.inf)]:
        raise InputError(f"{what} must be a finite number, not {wrong[0]}.")
    return np.array([np.nan if cell is None else cell for cell in cells], float)


def as_list(values: Any) -> list[Any]:
    if values is None or isinstance(values, list):
        return values or []
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def is_letter(code: Label) -> bool:
    return isinstance(code, str) and len(code) == 1 and code.isalpha()


def positions(wanted: Iterable[Any], names: Iterable[Name], option: str) -> list[int]:
    """Where each wanted item stands among `names`. An item called 7 is also called "7"."""
    index = {str(name): position for position, name in enumerate(names)}
    found = [str(name).strip() for name in wanted]
    absent = [name for name in found if name not in index]
    if len(absent) == 1:
        raise InputError(f"{option}: {unknown('item', absent[0], index)}")
    if absent:
        raise InputError(f"{option} names items that are not in the data: {listing(absent)}.")
    return [index[name] for name in found]


def marked(wanted: Any, names: Sequence[Name], option: str) -> np.ndarray:
    """For each of `names`, whether it is the one or among the several that are wanted."""
    return np.isin(np.arange(len(names)), positions(as_list(wanted), names, option))


def by_position(values: Mapping[Any, Any], names: Iterable[Name], option: str) -> dict[int, Any]:
    """A mapping by item name, as one by position."""
    return dict(zip(positions(values.keys(), names, option), dict(values).values(), strict=True))
