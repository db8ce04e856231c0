"""Parameter values that a user gives by name, as `fixed=` and `start=` take them."""

from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.delimited import read_delimited, unescape
from irtjax.data.labels import Name, by_position, label
from irtjax.errors import InputError, listing, unknown
from irtjax.families.base import Family
from irtjax.families.parameter import Parameter
from irtjax.model.items import Block, Items

POPULATION_NAMES = ("mean", "variance")


class Values:
    """Columns of values by item, NaN where none is given. A vector's are `b1`, `b2`..."""

    def __init__(self, names: Sequence[Name], families: Sequence[Family], option: str) -> None:
        self._names, self._families, self._option = names, families, option
        self._declared = [
            p for family in {id(f): f for f in families}.values() for p in family.parameters
        ]
        self.columns: dict[str, np.ndarray] = {}
        self.population: dict[str, float] = {}

    def add(self, source: Any) -> None:
        """Take a table by item, the path of one, or a mapping by parameter or by item."""
        if isinstance(source, str | PathLike | pd.DataFrame):
            self._add_table(as_table(source))
        elif isinstance(source, Mapping):
            for name, value in source.items():
                self._add_entry(name, value)
        else:
            raise InputError(f"{self._option} takes a bank, a table or a mapping, not {source!r}.")

    def put(self, column: str, positions: Any, values: Any) -> None:
        self.columns.setdefault(column, np.full(len(self._names), np.nan))[positions] = values

    def top_categories(self) -> np.ndarray:
        """For items that are given whole, their highest category; 0 for the others."""
        tops = np.zeros(len(self._names), int)
        for position, family in enumerate(self._families if self.columns else ()):
            sizes = [self._size(parameter, position) for parameter in family.parameters]
            if all(sizes):
                tops[position] = max(
                    n - (p.per == "category") for n, p in zip(sizes, family.parameters, strict=True)
                )
        return tops

    def by_slot(
        self, items: Items, fallback: Mapping[str, Any] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`[item, slot]` values, and which of them are still in reported form.

        A difficulty is left so where its slope is not given and `fallback` has none for it.
        """
        if not self.columns:
            shape = items.n_items, items.n_slots
            return np.full(shape, np.nan), np.zeros(shape, bool)

        def convert(block: Block, p: Parameter) -> tuple[np.ndarray, np.ndarray]:
            direct = self._block(block, p, p.name)
            if p.form is None:
                return direct, np.zeros(direct.shape, bool)
            reported, others = self._block(block, p, p.form.name), {}
            if p.form.needs:
                needed = next(q for q in block.family.parameters if q.name == p.form.needs)
                given = self._block(block, needed, needed.name)
                others[needed.name] = np.where(
                    np.isnan(given), (fallback or {}).get(needed.name, np.nan), given
                )
            converted = np.where(np.isnan(direct), p.form.invert(reported, others), direct)
            pending = np.isnan(converted) & ~np.isnan(reported)
            if pending.any() and not p.form.needs:
                raise InputError(f"{self._option}: {p.form.name} cannot be {reported[pending][0]}.")
            return np.where(pending, reported, converted), pending

        return items.by_slot(lambda *a: convert(*a)[0]), items.by_slot(lambda *a: convert(*a)[1])

    def _block(self, block: Block, parameter: Parameter, name: str) -> np.ndarray:
        nothing, size = np.full(len(self._names), np.nan), parameter.size(block.n_categories)
        columns = [f"{name}{k + 1}" for k in range(size)] if parameter.per else [name]
        return np.stack([self.columns.get(c, nothing) for c in columns], axis=1)[block.columns]

    def _size(self, parameter: Parameter, position: int) -> int:
        def given(suffix: object) -> bool:
            columns = (
                self.columns.get(f"{n}{suffix}") for n in (parameter.name, parameter.reported_name)
            )
            return any(column is not None and not np.isnan(column[position]) for column in columns)

        if not parameter.per:
            return int(given(""))
        return max((k for k in range(1, len(self.columns) + 1) if given(k)), default=0)

    def _known(self, vectors: bool) -> set[str]:
        chosen = [p for p in self._declared if bool(p.per) == vectors]
        return {name for p in chosen for name in (p.name, p.reported_name)}

    def _is_column(self, name: str) -> bool:
        stem = name.rstrip("0123456789")
        return name in self._known(vectors=False) or (
            stem != name and stem in self._known(vectors=True)
        )

    def _add_table(self, table: pd.DataFrame) -> None:
        index = {str(name): position for position, name in enumerate(self._names)}
        rows = table[[str(name) in index for name in table.index]]
        if rows.empty and isinstance(table.index, pd.RangeIndex) and len(table) == len(index):
            rows = table.set_axis(list(index))
        usable = [column for column in rows if self._is_column(str(column))]
        if rows.empty or not usable or rows.index.has_duplicates:
            raise InputError(
                f"{self._option}: the table needs one row for each item that it sets, indexed by "
                f"names such as {listing(index, 3)}, and columns such as a, b or b1."
            )
        positions = [index[str(name)] for name in rows.index]
        for position, name in zip(positions, rows.get("model", []), strict=False):
            if str(name).lower() != self._families[position].name.lower():
                raise other_family(
                    self._option, self._names[position], name, self._families[position]
                )
        for column in usable:
            self.put(column, positions, self._numbers(column, rows[column]))

    def _add_entry(self, name: Any, value: Any, at: Any = slice(None)) -> None:
        by_item = isinstance(value, Mapping | pd.Series)
        is_vector = name in self._known(vectors=True)
        if name in POPULATION_NAMES:
            self.population[name] = number = self._numbers(name, [value])[0]
            if not (number > 0 if name == "variance" else np.isfinite(number)):
                raise InputError(f"{self._option}: the {name} cannot be {value}.")
        elif not (is_vector or self._is_column(str(name))):
            if not by_item or str(name) not in map(str, self._names):
                raise unknown(
                    "parameter",
                    name,
                    [*sorted(self._known(False) | self._known(True)), *POPULATION_NAMES],
                )
            (position,) = by_position({name: None}, self._names, self._option)
            for parameter, each in value.items():
                self._add_entry(parameter, each, position)
        elif by_item:
            for position, each in by_position(value, self._names, self._option).items():
                self._add_entry(name, each, position)
        elif is_vector and np.ndim(value) == 1:
            for k, number in enumerate(self._numbers(name, value), 1):
                self.put(f"{name}{k}", at, number)
        elif self._is_column(name) and np.shape(value) in (
            (),
            np.shape(np.asarray(self._names, object)[at]),
        ):
            self.put(name, at, self._numbers(name, np.ravel(value)).reshape(np.shape(value)))
        else:
            raise InputError(
                f"{self._option}: {name} takes "
                + (
                    f"a list with a value for each entry; {name}1 is its first."
                    if is_vector
                    else "one value, or one for each item."
                )
            )

    def _numbers(self, name: str, values: Any) -> np.ndarray:
        cells = [value if isinstance(value, Real) else label(value) for value in values]
        if wrong := [cell for cell in cells if isinstance(cell, str) or cell in (np.inf, -np.inf)]:
            raise InputError(f"{self._option}: {name} must be a finite number, not {wrong[0]}.")
        return np.array([np.nan if cell is None else cell for cell in cells], float)


def other_family(option: str, item: Name, theirs: object, ours: Family) -> InputError:
    return InputError(
        f"{option} has {item} under the model {theirs}, but it is being fitted under {ours.name}. "
        "Give it the same model= in both."
    )


def as_table(source: Any) -> pd.DataFrame:
    """A frame or a CSV file of parameters, indexed by its `item` column if it has one."""
    if isinstance(source, str | PathLike):
        source = read_delimited(source, header=True).rename(columns={"": "item"})
        source = source.astype(str).map(lambda cell: unescape(cell.strip()))
    if not isinstance(source, pd.DataFrame) or source.empty:
        raise InputError("Item parameters must come as a table with a row for each item.")
    return source.set_index("item") if "item" in source else source
