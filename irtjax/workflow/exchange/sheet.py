"""A table of parameters, with its columns found under the headings that people give them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.labels import Name, label, numbers
from irtjax.data.side_tables import as_table
from irtjax.errors import InputError

# Headings in lower case, without spaces, punctuation or anything in parentheses.
_SCALARS = {
    "a": "slope|discrimination|discrim|dscrmn|aj|ai|apar|aparam|aparameter|alpha",
    "b": "difficulty|location|threshold|measure|dffclt|bj|bi|bpar|bparam|bparameter|beta|delta",
    "c": "g|guess|guessing|pseudoguessing|(lower)?asymptote|gussng|cj|ci|cpar|cparam|cparameter",
    "u": "upperasymptote",
    "model": "irtmodel|itemtype",
    "key": "answer|correctanswer",
}
_VECTORS = {"b": "bj|difficulty|extrmt|catgr|delta", "step": "dj|threshold|stepparameter|stepd"}
_ITEM_NAMES = "item(id|name|code|label|number|no)|naepid|name|id|question|label|variable"
_NOT_APPLICABLE = re.compile(r"[-–—†.]+")
_ERROR_BESIDE = re.compile(r"(?<=\d)\s*\(.*\)$")
_SCALINGS = (1, 1.7, 1.701, 1.702)


class Sheet:
    """`headings` has each column's heading under the name of what it holds."""

    def __init__(self, source: Any) -> None:
        self.table = table = named_rows(source)
        self.names: list[Name] = [x if isinstance(x, int) else str(x) for x in table.index]
        self.headings: dict[str, Any] = {}
        self._repeated: dict[str, Any] = {}
        for heading in table.columns:
            meaning = _meaning(heading, table[heading])
            (self._repeated if meaning in self.headings else self.headings)[meaning] = heading

    def __contains__(self, name: str) -> bool:
        return name in self.headings

    def __len__(self) -> int:
        return len(self.table)

    def matching(self, pattern: str) -> list[str]:
        return [name for name in self.headings if re.fullmatch(pattern, name)]

    def written(self, name: str) -> str:
        """The heading of a column as it is spelled, but for case and punctuation."""
        return _folded(self.headings.get(name, ""))

    def texts(self, name: str) -> list[str]:
        if name not in self:
            return [""] * len(self)
        return ["" if label(cell) is None else str(cell).strip() for cell in self._cells(name)]

    def numbers(self, name: str) -> np.ndarray:
        """NaN where a cell is empty, or the column absent."""
        if name not in self:
            return np.full(len(self), np.nan)
        return self.numbers_under(self._cells(name).name)

    def numbers_under(self, heading: Any) -> np.ndarray:
        return numbers(map(_bare, self.table[heading]), f"The column {heading}")

    def vectors(self, stem: str, first: int = 1, suffix: str = "") -> np.ndarray:
        """`[item, entry]`, from numbered columns."""
        found = self.matching(rf"{stem}\d{{1,3}}{suffix}")
        last = max((int(name[len(stem) :].removesuffix(suffix)) for name in found), default=0)
        columns = [self.numbers(f"{stem}{k}{suffix}") for k in range(first, last + 1) if found]
        return np.reshape(columns, (len(columns), len(self))).T

    def constant(self, name: str) -> float:
        """The one value that a column repeats, or NaN."""
        values = np.unique(self.numbers(name))
        if np.isfinite(values).sum() > 1:
            raise InputError(f"The column {self.headings[name]} must hold one value for all items.")
        return float(values[0])

    def _cells(self, name: str) -> pd.Series:
        if name in self._repeated:
            raise InputError(
                f"The columns {self.headings[name]} and {self._repeated[name]} could both be "
                f"{name}. Remove or rename one."
            )
        return self.table[self.headings[name]]


def named_rows(source: Any) -> pd.DataFrame:
    """Indexed by item. Items with no names are item1, item2..."""
    table = as_table(pd.DataFrame(source) if isinstance(source, dict) else source)
    if table.columns.has_duplicates:
        raise InputError(
            f"The table has the column {table.columns[table.columns.duplicated()][0]} twice."
        )
    if table.index.names != [None] or table.index.dtype.kind != "i":
        return table
    for heading in table.columns:
        is_from_r = heading == "Unnamed: 0" and table[heading].dtype.kind != "i"  # by way of pandas
        if is_from_r or re.fullmatch(_ITEM_NAMES, _folded(heading)):
            return table.set_index(heading).rename_axis("item")
    if isinstance(table.index, pd.RangeIndex) or not isinstance(source, pd.DataFrame):
        return table.set_axis([f"item{number + 1}" for number in range(len(table))])
    return table


def given(values: np.ndarray | Sequence[float]) -> np.ndarray:
    """A vector without the empty cells at its end."""
    filled = np.flatnonzero(~np.isnan(values))
    return np.asarray(values[: int(filled[-1]) + 1 if len(filled) else 0])


def _folded(heading: Any) -> str:
    text = str(heading).removeprefix("items.")  # as R writes all of coef(mod, simplify=TRUE)
    if re.search(r"(?i)\(\s*s\.?e\.?\s*\)", text):
        return text
    return re.sub(r"\(.*\)|[\W_]", "", text.lower())


def _meaning(heading: Any, cells: pd.Series) -> str:
    if re.match(r"(a|mean|cov)_", str(heading)) and not str(heading)[2:].isdecimal():
        return str(heading)
    if heading == "D" and all(label(cell) in _SCALINGS for cell in cells):
        return "D"
    name = _folded(heading)
    stem = name.rstrip("0123456789")
    spellings = _SCALARS if stem == name else _VECTORS
    found = next((key for key, each in spellings.items() if re.fullmatch(each, stem)), stem)
    return found + name[len(stem) :]


def _bare(cell: Any) -> Any:
    """Printed tables put a dash for no value, and a standard error beside an estimate."""
    if not isinstance(cell, str):
        return cell
    text = "" if _NOT_APPLICABLE.fullmatch(cell.strip()) else _ERROR_BESIDE.sub("", cell.strip())
    try:
        return float(text.replace(",", "."))  # with all its digits, which a code does not keep
    except ValueError:
        return text
