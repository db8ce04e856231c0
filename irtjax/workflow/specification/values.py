"""Parameter values that a user gives by name, as `fixed=` and `start=` take them."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.labels import Label, Name, by_position, label, numbers, positions
from irtjax.data.side_tables import as_table
from irtjax.errors import InputError, listing, unknown
from irtjax.families.base import Family
from irtjax.families.multidimensional import has_slope
from irtjax.families.parameter import Parameter
from irtjax.model.items import Block, Items
from irtjax.workflow.specification.components import Components
from irtjax.workflow.specification.dimensions import Dimensions
from irtjax.workflow.specification.effect_values import EffectValues

POPULATION_NAMES = ("mean", "variance")


class Values:
    """Columns of values by item, NaN where none is given. A vector's are `b1`, `b2`...

    `options` gives the category of each option of the item at a position.
    """

    def __init__(
        self,
        names: Sequence[Name],
        families: Sequence[Family],
        option: str,
        options: Callable[[int], Mapping[Label, int]],
        components: Components | None = None,
        dimensions: Dimensions | None = None,
    ) -> None:
        self._names, self._families, self._option, self._options = names, families, option, options
        distinct = {id(family): family for family in families}.values()
        self._declared = [p for f in distinct for p in f.parameters if p.per != "operation"]
        self.columns: dict[str, np.ndarray] = {}
        self.population: dict[str, float] = {}
        self.effects, self.dimensions = EffectValues(components, option), dimensions
        self._loadings = [f"a_{name}" for name in dimensions.names] if dimensions else []

    def add(self, source: Any) -> None:
        """Take a table such as a fit's, the path of one, or a mapping by parameter or by item."""
        if isinstance(source, str | PathLike | pd.DataFrame):
            table = as_table(source)
            if table.index.names == ["parameter", "level"] and "estimate" in table:
                self._add_shared(table["estimate"])
            else:
                self._add_table(table)
        elif isinstance(source, Mapping):
            for name, value in source.items():
                self._add_entry(name, value)
        else:
            raise InputError(f"{self._option} takes a bank, a table or a mapping, not {source!r}.")

    def put(self, column: str, positions: Any, values: Any) -> None:
        self.columns.setdefault(column, np.full(len(self._names), np.nan))[positions] = values
        if self.dimensions is not None and column == "intercept1":
            self.put("intercept", positions, values)
        elif self.dimensions is not None and column in self._loadings:
            given, at = self.columns[column], self._loadings.index(column)
            if (stray := (abs(given) > 0) & ~self.dimensions.pattern[:, at]).any():
                raise InputError(
                    f"{self._option} gives {self._names[int(stray.argmax())]} a slope on "
                    f"{column[2:]}, and dimensions= does not put it there."
                )
            first = (self.dimensions.places()[:, 0] == at) & ~np.isnan(given)
            first &= [has_slope(family) for family in self._families]
            self.put("a", first, given[first])

    def further_loadings(self, block: Block, parameter: Parameter) -> Any:
        """For `Items.by_slot`: those given for the dimensions after an item's first."""
        if parameter.per != "dimension":
            return np.nan
        nothing = np.full(len(self._names), np.nan)
        given = np.stack([self.columns.get(name, nothing) for name in self._loadings], axis=1)
        return np.take_along_axis(given[block.columns], block.constants.dimensions[:, 1:], axis=1)

    @property
    def fixes_slopes(self) -> bool:
        return any(name in self.columns for name in ("a", *self._loadings))

    def whole_categories(self) -> np.ndarray:
        """`[item, category]`: the categories of the items that are given whole."""
        cells = []
        for position, family in enumerate(self._families if self.columns else ()):
            found = [(p, self._entries(p, position)) for p in family.parameters]
            if all(entries for _, entries in found):
                by_option = {k - 1 for p, entries in found if p.by_option for k in entries}
                top = max(max(entries) for _, entries in found)
                cells += [(position, k) for k in by_option or range(top + 1)]
        mask = np.zeros((len(self._names), max((k + 1 for _, k in cells), default=2)), bool)
        mask[tuple(np.array(cells, int).reshape(-1, 2).T)] = True
        return mask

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
        nothing, size = np.full(len(self._names), np.nan), parameter.size(block.constants)
        whole = self.columns.get(name, nothing)[block.columns, None]
        if parameter.per == "operation":
            return np.full((len(whole), size), np.nan)
        if not parameter.per:
            return whole
        entries = np.stack([self.columns.get(f"{name}{k + 1}", nothing) for k in range(size)], 1)
        entries = entries[block.columns]
        return np.where(np.isnan(entries) & _spreads(parameter), whole, entries)

    def _entries(self, parameter: Parameter, position: int) -> list[int]:
        """Which entries are given, from 1."""

        def given(suffix: object) -> bool:
            columns = (
                self.columns.get(f"{n}{suffix}") for n in (parameter.name, parameter.reported_name)
            )
            return any(column is not None and not np.isnan(column[position]) for column in columns)

        if not parameter.per:
            return [1] * given("")
        most = max(len(self.columns), len(self._options(position))) + 1
        return [k for k in range(1, most + 1) if given(k)]

    def _known(self, vectors: bool) -> set[str]:
        chosen = [p for p in self._declared if bool(p.per) == vectors]
        return {name for p in chosen for name in (p.name, p.reported_name)}

    def _is_column(self, name: str) -> bool:
        if name in self._loadings or (self._loadings and name == "intercept1"):
            return True
        stem = name.rstrip("0123456789")
        if stem != name:
            return stem in self._known(vectors=True) or name in self._known(vectors=False)
        whole = [p for p in self._declared if not p.per or _spreads(p)]
        return any(name in (p.name, p.reported_name) for p in whole)

    def _add_shared(self, estimates: pd.Series) -> None:
        for name, values in estimates.groupby(level="parameter", sort=False):
            values = values.droplevel("parameter")
            if name not in self.effects.names:
                values = values.tolist() if name in self._known(vectors=True) else values.iloc[0]
            self._add_entry(name, values)

    def _add_by_option(self, name: str, values: Any) -> None:
        """From values by item and option. A scalar parameter is repeated over an item's rows."""
        given = dict(values)
        at = positions((item for item, _ in given), self._names, self._option)
        for position, (item, option), number in zip(
            at, given, self._numbers(name, given.values()), strict=True
        ):
            category = self._options(position).get(label(option), -1)  # type: ignore[arg-type]
            if category < 0:
                raise InputError(f"{self._option}: item {item} has no option {option}.")
            declared = self._families[position].parameters
            is_vector = any(p.per and name in (p.name, p.reported_name) for p in declared)
            if not np.isnan(number):
                self.put(f"{name}{category + 1}" if is_vector else name, position, number)

    def _add_table(self, table: pd.DataFrame) -> None:
        slopes = [name for name in map(str, table) if name[:2] == "a_" and name[-3:] != "_se"]
        if strangers := [
            name[2:] for name in slopes if name not in self._loadings and "a" not in table
        ]:
            raise InputError(
                f"{self._option} has slopes on {listing(strangers)}. Name those in dimensions=."
            )
        if (
            "group" in (*table.index.names, *table)
            and table.index.get_level_values(0).has_duplicates
        ):
            raise InputError(f"{self._option}: the table has rows by group. Pass those of one.")
        index = {str(name): position for position, name in enumerate(self._names)}
        rows = table[[str(name) in index for name in table.index.get_level_values(0)]]
        usable = [column for column in rows if column in self._known(False) | self._known(True)]
        if table.index.nlevels == 2 and len(rows) and usable and rows.index.is_unique:
            for column in usable:
                self._add_by_option(column, rows[column].items())
            return
        if rows.empty and isinstance(table.index, pd.RangeIndex) and len(table) == len(index):
            rows = table.set_axis(list(index))
        usable = [column for column in rows if self._is_column(str(column))]
        if rows.empty or not usable or rows.index.has_duplicates or rows.index.nlevels > 1:
            raise InputError(
                f"{self._option}: the table needs one row for each item that it sets, indexed by "
                f"names such as {listing(index, 3)}, and columns such as a, b or b1; "
                "or a row for each item and option, and columns such as beta or slope."
            )
        at = [index[str(name)] for name in rows.index]
        for position, name in zip(at, rows.get("model", []), strict=False):
            family = self._families[position]
            if str(name).lower() not in (family.name.lower(), family.title.lower()):
                raise other_family(
                    self._option, self._names[position], name, self._families[position]
                )
        for column in usable:
            self.put(column, at, self._numbers(column, rows[column]))

    def _add_entry(self, name: Any, value: Any, at: Any = slice(None)) -> None:
        by_item = isinstance(value, Mapping | pd.Series)
        is_vector = name in self._known(vectors=True)
        if name in POPULATION_NAMES:
            self.population[name] = number = self._numbers(name, [value])[0]
            if not (number > 0 if name == "variance" else np.isfinite(number)):
                raise InputError(f"{self._option}: the {name} cannot be {value}.")
        elif name in self.effects.names and at == slice(None):
            self.effects.add(name, value)
        elif not (is_vector or self._is_column(str(name))):
            if not by_item or str(name) not in map(str, self._names):
                raise unknown(
                    "parameter",
                    name,
                    [
                        *sorted(self._known(False) | self._known(True) | self.effects.names),
                        *POPULATION_NAMES,
                    ],
                )
            (position,) = by_position({name: None}, self._names, self._option)
            for parameter, each in value.items():
                self._add_entry(parameter, each, position)
        elif by_item and at != slice(None):
            self._add_by_option(name, {(self._names[at], k): each for k, each in value.items()})
        elif by_item and all(isinstance(each, tuple) for each, _ in value.items()):
            self._add_by_option(name, value.items())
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
        return numbers(values, f"{self._option}: {name}")


def _spreads(parameter: Parameter) -> bool:
    """Whether one value may stand for all the entries of a vector."""
    return parameter.by_option and not parameter.centred


def other_family(option: str, item: Name, theirs: object, ours: Family) -> InputError:
    return InputError(
        f"{option} has {item} under the model {theirs}, but it is being fitted under {ours.title}. "
        "Give it the same model= in both."
    )
