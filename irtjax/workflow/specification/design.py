"""Difficulties that are sums of effects: the LLTM and many-facet models."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.labels import label, numbers, positions
from irtjax.data.responses import Responses
from irtjax.data.side_tables import as_table
from irtjax.data.sources import find_column
from irtjax.errors import InputError, listing
from irtjax.families.base import Family
from irtjax.families.catalog import FAMILIES
from irtjax.families.parameter import Parameter
from irtjax.model.items import Items
from irtjax.model.parameter_map import Effects
from irtjax.workflow.banks.record import LinearEffects
from irtjax.workflow.specification.components import dependent_columns

_EFFECT = Parameter("effect")
_MOST_EFFECTS, _MOST_CELLS = 2000, 50_000_000


class _Term(NamedTuple):
    """`matrix` is `[item, step, level]`. The levels' effects are `basis` times free ones."""

    labels: list[tuple[str, str]]
    matrix: np.ndarray
    basis: np.ndarray
    shown: bool = True


@dataclass(frozen=True, eq=False)
class Design:
    """`numbers` and `facets` are by item. Items in the same one of `groups` share thresholds."""

    numbers: pd.DataFrame
    facets: pd.DataFrame
    family: Family
    groups: pd.Series

    @classmethod
    def of(
        cls, source: Any, steps: Any, data: Responses, families: list[Family]
    ) -> "Design | None":
        if source is None and data.facets is None:
            if steps is not None:
                raise InputError("steps= names a facet, so it needs design= or facets=.")
            return None
        names = {family.name for family in families}
        if len(names) > 1 or not names <= {"rasch", "pcm", "rsm"}:
            raise InputError(
                f"design= and facets= need one model='rasch', 'rsm' or 'pcm', not "
                f"{listing(sorted(names))}."
            )
        table = data.facets if source is None else _by_item(source, data)
        assert table is not None
        steps = None if steps is None else find_column(table, steps, "steps=")
        numeric = [
            name
            for name in table
            if source is not None
            and name != steps
            and _is_numeric(table[name], isinstance(source, str | PathLike))
        ]
        facets = table.drop(columns=numeric).astype(str)
        family = FAMILIES["pcm"] if steps is not None and names == {"rsm"} else families[0]
        own = (
            pd.Series(map(str, data.items))
            if family.name == "pcm"
            else pd.Series(["all"] * len(table))
        )
        groups = own if steps is None else facets[steps].reset_index(drop=True)
        amounts = {name: numbers(table[name], f"design=: {name}") for name in numeric}
        return cls(pd.DataFrame(amounts, table.index), facets, family, groups)

    def share(self, mask: np.ndarray) -> np.ndarray:
        """An item has the categories of its group, whichever of them occur in it."""
        return pd.DataFrame(mask).groupby(self.groups).transform("any").to_numpy(copy=True)

    def effects(
        self, items: Items, answered: np.ndarray, has_origin: bool
    ) -> tuple[Effects, LinearEffects, list[str]]:
        """With notes. Unless the population gives an origin, a constant is there but not shown."""
        terms, notes = self._difficulty_terms(answered, has_origin)
        steps = items.blocks[0].constants.steps
        if self.family.name == "pcm":
            terms += self._threshold_terms(steps)
        size = sum(term.basis.shape[1] for term in terms)
        _refuse_large(size, items.n_items * items.n_slots)
        design = np.zeros((items.n_items, items.n_slots, size))
        n_steps = items.n_slots if self.family.name == "pcm" else 1
        loadings, labels, first = [], [], 0
        for term in terms:
            last = first + term.basis.shape[1]
            design[:, :n_steps, first:last] = term.matrix @ -term.basis
            if term.shown:
                loadings.append(np.pad(term.basis, ((0, 0), (first, size - last))))
                labels += term.labels
            first = last
        design *= items.active[..., None]
        shown = LinearEffects(labels, np.vstack(loadings) if loadings else np.zeros((0, size)))
        return Effects(((_EFFECT, size),), design), shown, notes

    def extreme_levels(self, totals: np.ndarray, mask: np.ndarray) -> list[str]:
        """Those with responses only in the lowest or only in the highest category."""
        ends = mask.cumsum(axis=1) == 1, mask[:, ::-1].cumsum(axis=1)[:, ::-1] == 1
        others = pd.DataFrame(np.stack([(totals * ~(mask & end)).sum(axis=1) for end in ends], 1))
        indicators = self.numbers.loc[:, self.numbers.isin([0, 1]).all()]
        return [
            f"{name} {level}"
            for name, column in (*self.facets.items(), *indicators.astype(int).items())
            for level, sums in others.groupby(column.to_numpy()).sum().iterrows()
            if sums.min() == 0 < sums.max()
        ]

    def _difficulty_terms(
        self, answered: np.ndarray, has_origin: bool
    ) -> tuple[list[_Term], list[str]]:
        terms, notes, constant = [], [], self.numbers[answered].nunique() == 1
        constant &= (self.numbers[answered] != 0).any()
        for at, (name, column) in enumerate(self.facets.items()):
            index, levels = pd.factorize(column, sort=True)
            _refuse_large(len(levels), len(index))
            basis = np.eye(len(levels)) if at == 0 else _summing_to_zero(np.ones(len(levels)))
            matrix = 1.0 * (index[:, None, None] == np.arange(len(levels)))
            terms.append(_Term([(str(name), level) for level in levels], matrix, basis))
        for name, column in self.numbers.items():
            if constant[name] and (not has_origin or self.facets.size):
                notes.append(f"The design's column {name} is constant, so it was dropped.")
            else:
                unit = np.full((1, 1), 1 / (column.abs().max() or 1))
                terms.append(_Term([("eta", str(name))], column.to_numpy()[:, None, None], unit))
        if counted := [
            name for name, x in self.numbers.items() if x.nunique() > 2 and (x % 1 == 0).all()
        ]:
            notes.append(f"The design's {listing(counted)} count as amounts. A facet needs labels.")
        ones = np.ones((len(answered), 1, 1))
        columns = np.hstack([*((t.matrix @ t.basis)[:, 0] for t in terms), ones[:, 0]])[answered]
        if (involved := dependent_columns(columns[:, :-1])).any():
            owners = [t.labels[0] for t in terms for _ in range(t.basis.shape[1])]
            names = (
                level if name == "eta" else name
                for (name, level), x in zip(owners, involved, strict=True)
                if x
            )
            raise InputError(
                f"design=: the items that were answered cannot tell apart the effects of "
                f"{listing(dict.fromkeys(names))}. Drop or merge columns, or unused levels."
            )
        if not dependent_columns(columns)[-1]:
            terms.append(_Term([("eta", "intercept")], ones, np.eye(1), shown=has_origin))
            notes += ["The design has no constant, so an intercept was added."] * has_origin
        return terms, notes

    def _threshold_terms(self, steps: np.ndarray) -> list[_Term]:
        terms = []
        for name, members in self.groups.groupby(self.groups).groups.items():
            climbed = steps[members[0]]
            if len(used := np.flatnonzero(climbed)) > 1:
                inside = np.isin(np.arange(len(steps)), members)[:, None, None]
                matrix = inside & (np.arange(len(climbed))[:, None] == used)
                labels = [("tau", f"{name}:{step + 1}") for step in used]
                terms.append(_Term(labels, matrix, _summing_to_zero(climbed[used])))
        return terms


def _by_item(source: Any, data: Responses) -> pd.DataFrame:
    if isinstance(source, np.ndarray | list | dict):
        source = pd.DataFrame(source)
    table = as_table(source, "design=")
    if isinstance(table.index, pd.RangeIndex) and len(table) == len(data.items):
        table = table.set_axis(data.items)
    known = {str(name).strip() for name in table.index}
    if lacking := [name for name in data.items if str(name) not in known]:
        raise InputError(
            f"design= has no row for {listing(lacking)}. Name the items in a column called item."
        )
    if table.index.has_duplicates or table.columns.has_duplicates or table.columns.empty:
        raise InputError("design= needs one row for each item, and columns with different names.")
    table = table.iloc[
        positions(data.items, (str(name).strip() for name in table.index), "design=")
    ]
    for name, column in table.items():
        if (blank := column.astype(object).map(label).isna()).any():
            raise InputError(f"design= has no {name} for {listing(table.index[blank])}.")
    return table


def _is_numeric(column: pd.Series, from_file: bool) -> bool:
    """In a frame, text and categoricals are facets, whatever their labels look like."""
    if not from_file:
        return not isinstance(column.dtype, pd.CategoricalDtype) and not any(
            isinstance(x, str) for x in column
        )
    words = [isinstance(label(value), str) for value in column]
    if 0 < sum(words) < len(words) / 2:
        raise InputError(
            f"design=: the column {column.name} holds numbers, but {column[words].iloc[0]} for "
            f"{column.index[words][0]}. Correct that, or give all its rows labels."
        )
    return not any(words)


def _summing_to_zero(weights: np.ndarray) -> np.ndarray:
    """An orthonormal basis, so that a prior treats all levels alike."""
    return np.linalg.svd(weights[None].astype(float))[2][1:].T


def _refuse_large(n_effects: int, n_rows: int) -> None:
    if n_effects > _MOST_EFFECTS or n_effects * n_rows > _MOST_CELLS:
        raise InputError(
            f"design= takes up to {_MOST_EFFECTS:,} effects, and {_MOST_CELLS:,} effects times "
            f"steps. This has {n_effects:,} or more on {n_rows:,}."
        )
