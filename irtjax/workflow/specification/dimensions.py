"""From `dimensions=`, `correlated=` and `testlets=` to which items load on what."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.labels import Name, as_list, label, marked
from irtjax.data.side_tables import as_table
from irtjax.errors import InputError, listing, unknown
from irtjax.families.base import Family
from irtjax.families.multidimensional import Multidimensional, has_slope
from irtjax.model.items import Items
from irtjax.model.spaces import MOST_SHARED_DIMENSIONS

MOST_DIMENSIONS = 60


class Dimensions(NamedTuple):
    """The `n_specific` that can be integrated apart come last.

    `pattern` is `[item, dimension]`. On a `testlet` an item has the slope of its first dimension.
    """

    names: tuple[str, ...]
    pattern: np.ndarray
    correlated: np.ndarray
    testlet: np.ndarray
    n_specific: int = 0
    exploratory: bool = False

    @classmethod
    def of(
        cls, given: Any, correlated: Any, testlets: Any, items: Sequence[Name]
    ) -> "Dimensions | None":
        if isinstance(given, Integral) and given == 1:
            given = None
        if isinstance(given, Integral):
            return _exploratory(int(given), correlated, testlets, len(items))
        if given is None and testlets is None:
            return None
        main = (
            {"general": np.ones(len(items), bool)}
            if given is None
            else _sets(given, items, "dimensions=")
        )
        parts = {} if testlets is None else _sets(testlets, items, "testlets=")
        if both := set(main) & set(parts):
            raise InputError(f"{listing(both)} names both a dimension and a testlet. Rename one.")
        names, pattern = (*main, *parts), np.column_stack([*main.values(), *parts.values()])
        testlet, listed = np.arange(len(names)) >= len(main), np.array(items, object)
        if len(left := listed[~pattern[:, ~testlet].any(axis=1)]):
            raise InputError(
                f"dimensions= puts {listing(left)} on no dimension. Add each to one, or leave it "
                "out with items=."
            )
        if len(twice := listed[pattern[:, testlet].sum(axis=1) > 1]):
            raise InputError(f"testlets= has {listing(twice)} in more than one testlet.")
        if len(names) == 1:
            return None
        among = np.isin(names, _correlated(correlated, list(main)))
        return cls(names, pattern, among & (among.sum() > 1), testlet)._reduced()

    @property
    def n_shared(self) -> int:
        return len(self.names) - self.n_specific

    def within(self) -> np.ndarray:
        """`[d, e]`: whether all the items of d are on e as well."""
        inside = ~(self.pattern[:, :, None] & ~self.pattern[:, None]).any(axis=0)
        return inside & ~np.eye(len(inside), dtype=bool)

    def places(self) -> np.ndarray:
        """`[item, place]`: each item's dimensions in order, padded with -1."""
        order = np.argsort(~self.pattern, axis=1, kind="stable")[
            :, : self.pattern.sum(axis=1).max()
        ]
        return np.where(np.take_along_axis(self.pattern, order, axis=1), order, -1).astype(np.int32)

    def applied(self, items: Items) -> Items:
        """The same items on these dimensions."""
        places, blocks = self.places(), []
        for block in items.blocks:
            own = places[block.columns]
            loaded = (own >= 0) & ~self.testlet[own] & (np.arange(own.shape[1]) > 0)
            loaded &= has_own_scale(block.family)
            family = Multidimensional(block.family, len(self.names), bool(loaded.any()))
            more = {"loadings": np.zeros(own[:, 1:].shape)} if loaded.any() else {}
            constants = block.constants._replace(dimensions=own, loaded=loaded)
            blocks.append(
                replace(block, family=family, params=block.params | more, constants=constants)
            )
        return Items(tuple(blocks))

    def free_variances(self, families: list[Family]) -> np.ndarray:
        """The dimensions whose unit the items' slopes do not take up."""
        free = self.testlet.copy()
        for family in set(families):
            on = self.pattern[np.array([each == family for each in families])].any(axis=0)
            if not has_own_scale(family):
                free |= on & (family.sets_unit or on.cumsum() > 1)
        return free

    def require_identified(
        self, families: list[Family], used: np.ndarray, anchored: np.ndarray
    ) -> None:
        """`used` marks the items that take part, and `anchored` the dimensions with fixed ones."""
        scaled = np.array([has_own_scale(family) for family in families])
        if self.exploratory:
            if odd := {f.title for f in families if not (has_slope(f) and has_own_scale(f))}:
                raise InputError(
                    f"An exploratory fit needs a slope for each item, as in model='2pl', '3pl', "
                    f"'grm' or 'gpcm', not {listing(odd)}. Name the items of each in dimensions=."
                )
            return
        sizes, within = self.pattern[used].sum(axis=0), self.within()
        for at, name in enumerate(self.names):
            free = scaled[self.pattern[:, at]].all() and not self.testlet[at]
            least = 1 if anchored[at] else 2 + (free and not self.correlated[at])
            if sizes[at] < least:
                remedy = " Two that share a passage can be a testlet, in testlets=." * int(
                    sizes[at] > 1
                )
                raise InputError(
                    f"{name} needs {least} items with varied responses, and has "
                    f"{sizes[at]}.{remedy}"
                )
            twins = within[at] & within[:, at]
            outer = within[at] & (twins | free & self.correlated[at] & self.correlated)
            if outer.any() and not anchored[at]:
                remedy = "For an exploratory fit, pass their number in dimensions=."
                raise InputError(
                    f"All the items of {name} are on {self.names[outer.argmax()]} too, so the "
                    "model is not identified. "
                    + (remedy if twins.any() else "For a bifactor model, pass correlated=False.")
                )

    def _reduced(self) -> "Dimensions":
        """With the specific dimensions last: uncorrelated, apart, and each within others."""
        specific, sizes = self.testlet.copy(), self.pattern.sum(axis=0)
        for at in np.argsort(sizes, kind="stable"):
            rows, others = self.pattern[self.pattern[:, at]], np.arange(len(sizes)) != at
            apart = not rows[:, specific & others].any() and rows[:, others].any(axis=1).all()
            specific[at] |= apart and not self.correlated[at]
        order = np.lexsort((-sizes * self.within().any(axis=0), ~self.correlated, specific))
        _require_few(int((~specific).sum()), len(sizes))
        names = tuple(self.names[at] for at in order)
        parts = self.pattern[:, order], self.correlated[order], self.testlet[order]
        return Dimensions(names, *parts, int(specific.sum()))


def has_own_scale(family: Family) -> bool:
    """Whether each item has slopes of its own, which then take up the unit of its dimension."""
    shared = any(p.per == "operation" or (p.shared and not p.per) for p in family.parameters)
    return not (family.sets_unit or shared)


def _exploratory(count: int, correlated: Any, testlets: Any, n_items: int) -> Dimensions:
    if count < 1 or testlets is not None:
        raise InputError("A number in dimensions= is from 1 up, and takes no testlets=.")
    _require_few(count, count)
    if (n_items - count) ** 2 < n_items + count or count >= n_items:
        raise InputError(f"{n_items} items cannot determine {count} factors. Lower dimensions=.")
    names = tuple(f"F{at + 1}" for at in range(count))
    among = np.isin(names, _correlated(correlated, list(names)))
    return Dimensions(names, np.ones((n_items, count), bool), among, np.zeros(count, bool), 0, True)


def _require_few(n_shared: int, n_dimensions: int) -> None:
    if n_shared > MOST_SHARED_DIMENSIONS or n_dimensions > MOST_DIMENSIONS:
        raise InputError(
            f"A model takes up to {MOST_SHARED_DIMENSIONS} dimensions, or {MOST_DIMENSIONS} with "
            f"testlets and the specific ones of a bifactor model. This one has {n_dimensions}."
        )


def _correlated(given: Any, names: list[str]) -> list[str]:
    if isinstance(given, bool | np.bool_):
        return names if given else []
    if strangers := [name for name in as_list(given) if str(name) not in names]:
        raise InputError(f"correlated=: {unknown('dimension', strangers[0], names)}")
    return list(map(str, as_list(given)))


def _sets(given: Any, items: Sequence[Name], option: str) -> dict[str, np.ndarray]:
    """From a mapping to items, or a table with a row for each item and a set that it is in."""
    if isinstance(given, str | PathLike | pd.DataFrame):
        table = as_table(given, option)
        table = table.filter(regex="(?i)^(dimension|testlet)$") if table.shape[1] > 1 else table
        if table.index.name != "item" or table.shape[1] != 1:
            raise InputError(f"The table of {option} needs the columns item and {option[:-2]}.")
        named = table.iloc[:, 0][[label(cell) is not None for cell in table.iloc[:, 0]]]
        given = {name: rows.index for name, rows in named.groupby(named, sort=False)}
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"{option} takes a mapping from a name to its items, not {given!r}.")
    return {str(name): marked(members, items, option) for name, members in given.items()}
