"""Parameters in their reported form, with standard errors by the delta method, as tables."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from irtjax.data.labels import Name
from irtjax.families.multidimensional import Multidimensional, has_slope
from irtjax.model.items import Items
from irtjax.model.parameter_map import Effects
from irtjax.model.reporting import report, report_effects
from irtjax.numerics.programs import on_host
from irtjax.workflow.banks.record import Record
from irtjax.workflow.specification.components import Components

_FIRST_COLUMNS = {"a": 0, "b": 1, "c": 2, "u": 3}


class Quantity(NamedTuple):
    """One reported quantity of a block's items, as `[item, entry]` arrays, NaN if unused."""

    name: str
    per: str | None
    shared: bool
    columns: np.ndarray
    estimates: np.ndarray
    errors: np.ndarray | None


class Reported:
    """Every reported quantity of a test. `covariance` is `[item, slot, slot]`, or None."""

    @on_host
    def __init__(self, items: Items, covariance: np.ndarray | None) -> None:
        self._items, self._has_errors = items, covariance is not None
        self.quantities: list[Quantity] = []
        self.jacobians = np.zeros((items.n_items, items.n_slots, items.n_slots))
        for block, (own, derived) in zip(items.blocks, jax.device_get(report(items)), strict=True):
            size = block.n_slots
            within = None if covariance is None else covariance[block.columns, :size, :size]
            self.jacobians[block.columns, :size, :size] = own[1]
            for p, at in block.slots():
                parts = own[0][:, at], own[1][:, at], within, p.active(block.constants)
                per: str | None = "category" if p.by_option else p.per
                if isinstance(block.family, Multidimensional) and p.per is None and not p.shared:
                    # The slope shows among the `a_` columns, and the intercept as the first.
                    hidden = "dimension" if has_slope(block.family.base) else None
                    per = {"a": hidden, "intercept": "step"}.get(p.name)
                self.quantities.append(
                    Quantity(p.reported_name, per, p.shared, block.columns, *delta(*parts))
                )
            steps, mask = block.constants.steps > 0, block.constants.mask
            for name, (value, jacobian) in derived.items():
                per, active = {steps.shape: ("step", steps), mask.shape: ("category", mask)}.get(
                    value.shape, (None, steps.any(axis=1)[:, None])
                )
                value, jacobian = value.reshape(active.shape), jacobian.reshape(*active.shape, size)
                self.quantities.append(
                    Quantity(
                        name, per, False, block.columns, *delta(value, jacobian, within, active)
                    )
                )

    def item_columns(self, dimensions: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """Scalars first, then vectors by step as `b1`, `b2`..., each followed by its error."""
        columns: dict[str, np.ndarray] = {}
        wanted = [q for q in self.quantities if q.per is None or (q.per == "step" and not q.shared)]
        slopes = {f"a_{at}": f"a_{name}" for at, name in enumerate(dimensions)}
        order = {name: at - len(slopes) for at, name in enumerate(slopes)} | _FIRST_COLUMNS
        for q in sorted(wanted, key=lambda q: (q.per is not None, order.get(q.name, 4))):
            q = q._replace(name=slopes.get(q.name, q.name))
            for k in range(q.estimates.shape[1]):
                for name, values in self._with_errors(f"{q.name}{k + 1 if q.per else ''}", q):
                    columns.setdefault(name, np.full(self._items.n_items, np.nan))[q.columns] = (
                        values[:, k]
                    )
        return columns

    def options(self, names: Sequence[Name], labels: Sequence[dict[int, Any]]) -> pd.DataFrame:
        rows: dict[tuple[int, int], dict[str, float]] = {}
        by_option = (q for q in self.quantities if q.per == "category")
        for q in sorted(by_option, key=lambda q: q.name != "alpha"):
            for name, values in self._with_errors(q.name, q):
                for row, k in zip(*np.nonzero(~np.isnan(q.estimates)), strict=True):
                    rows.setdefault((q.columns[row], k), {})[name] = values[row, k]
        cells = sorted(rows)
        levels = [[names[i] for i, _ in cells], [labels[i][k] for i, k in cells]]
        index = pd.MultiIndex.from_arrays(levels, names=["item", "option"])
        return pd.DataFrame([rows[cell] for cell in cells], index)

    def shared(self, labels: Sequence[dict[int, Any]], record: Record) -> pd.DataFrame:
        components, design, rows = record.components, record.design, list[tuple]()
        kinds = [q.name for q in self.quantities if q.shared]
        kinds += [p.reported_name for p, _ in components.kinds] if components else []
        for q in (q for q in self.quantities if q.shared):
            fullest = np.argsort(np.isnan(q.estimates).sum(axis=1), kind="stable")
            for k in np.flatnonzero(~np.isnan(q.estimates).all(axis=0)).tolist():
                row = fullest[np.isnan(q.estimates[fullest, k]).argmin()]
                level = labels[q.columns[row]][k] if q.per == "category" else k + 1
                error = np.nan if q.errors is None else q.errors[row, k]
                level = level if q.per else "all"
                if kinds.count(q.name) > 1:
                    level = f"{level} ({self._items.families()[q.columns[0]].title})"
                rows.append((q.name, level, q.estimates[row, k], error))
        if components is not None:
            values, slopes = effect_scales(components)
            variances = np.nan if components.covariance is None else np.diag(components.covariance)
            rows += [
                (p.reported_name, level, *pair)
                for (p, level), *pair in zip(
                    components.labels, values, slopes * variances**0.5, strict=True
                )
            ]
        if design is not None and design.estimates is not None:
            errors = design.estimates * np.nan if design.errors is None else design.errors
            rows += [
                (*name, *pair)
                for name, *pair in zip(design.labels, design.estimates, errors, strict=True)
            ]
        if record.groups is not None:
            rows += record.groups.shared_rows(record.dimension_names)
        table = pd.DataFrame(rows, columns=["parameter", "level", "estimate", "se"])
        return table.set_index(["parameter", "level"]).iloc[:, : 1 + self._has_errors]

    def _with_errors(self, name: str, quantity: Quantity) -> Iterator[tuple[str, np.ndarray]]:
        yield name, quantity.estimates
        if quantity.errors is not None:
            yield f"{name}_se", quantity.errors


def nested_index(rows: Sequence[tuple], names: Sequence[str]) -> pd.MultiIndex:
    """Levels in their order of appearance, so that rows in that order count as sorted."""
    codes, levels = zip(
        *(pd.factorize(pd.Index(each)) for each in zip(*rows, strict=True)), strict=True
    )
    return pd.MultiIndex(levels, codes, names=names)


@on_host
def effect_scales(components: Components) -> tuple[np.ndarray, np.ndarray]:
    """The effects in their reported form, and its derivative."""
    kinds = tuple((p, len(levels)) for p, levels in components.kinds)
    return jax.device_get(report_effects(Effects(kinds, None), components.estimates))


def delta(
    values: np.ndarray, jacobian: np.ndarray, covariance: np.ndarray | None, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    estimates = np.where(active, values + 0.0, np.nan)
    if covariance is None:
        return estimates, None
    with np.errstate(invalid="ignore"):
        variance = ((jacobian @ covariance) * jacobian).sum(axis=-1)
        # What cancels to rounding, as for a fixed difficulty under a free slope, is exactly 0.
        gross = ((abs(jacobian) @ abs(covariance)) * abs(jacobian)).sum(axis=-1)
        errors = np.sqrt(np.where(abs(variance) < 1e-13 * gross, 0, variance))
    return estimates, np.where(active, errors, np.nan)
