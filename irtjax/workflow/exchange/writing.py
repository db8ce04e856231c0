"""A bank as one table, which reads back as the same bank."""

from typing import Any

import numpy as np
import pandas as pd

from irtjax.errors import InputError, listing, unknown
from irtjax.workflow.banks.record import Record
from irtjax.workflow.exchange.coding import coding_columns
from irtjax.workflow.exchange.parameters import BINARY, MODELS, scaling
from irtjax.workflow.exchange.populations import population_columns
from irtjax.workflow.exchange.sheet import Sheet, given

FORMS = ("ab", "slope-intercept")
_ORDER = ("model", "a", "a_", "b", "c", "d", "g", "u", "ak", "slope", "intercept")


def exported(
    record: Record, items: pd.DataFrame, options: pd.DataFrame, form: str, D: Any
) -> pd.DataFrame:
    """`items` and `options` are the bank's tables."""
    if form not in FORMS:
        raise unknown("form", form, FORMS)
    D, models = scaling(D), set(items["model"])
    if odd := models - set(MODELS):
        raise InputError(
            f"Other programs have no table for the model {listing(odd)}. Save the bank as JSON."
        )
    if "ogive" in models and (D != 1 or form != "ab"):
        raise InputError("The ogive is not logistic, so its table has form='ab' and no D=.")
    dimensions = list(record.dimensions.names) if record.dimensions else []
    if dimensions and "nominal" in models:
        raise InputError("A table gives nominal items one dimension only. Save the bank as JSON.")
    sheet, mask = Sheet(items), record.items.mask()
    slopes = np.column_stack(
        [sheet.numbers(f"a_{name}") for name in dimensions] or [sheet.numbers("a")]
    )
    steps, whole = sheet.vectors("intercept" if dimensions else "b"), sheet.numbers("b")
    c, u, rows = sheet.numbers("c"), sheet.numbers("u"), []
    nominal = _nominal_rows(record, options, form, D)
    for at, (name, model) in enumerate(items["model"].items()):
        a, used, own = slopes[at] / D, np.flatnonzero(mask[at]), given(steps[at])
        if not len(used):
            row = {}
        elif model == "nominal":
            row = nominal[name]
        elif dimensions and form == "ab":
            row = {f"a_{each}": x for each, x in zip(dimensions, a, strict=True)}
            row |= _numbered("intercept", own / D) | {"c": c[at], "u": u[at]}
        elif form == "ab":
            row = {"a": a[0], "c": c[at], "u": u[at]}
            row |= {"b": whole[at]} if model in BINARY else _numbered("b", own)
        else:
            own = own / D if dimensions else -a * (whole[at : at + 1] if model in BINARY else own)
            row = _numbered("a", a) | _intercepts(model, used, own, c[at], u[at])
        rows.append(row)
    table = pd.DataFrame(rows, items.index).dropna(axis=1, how="all")
    table = _in_order(table).assign(**({"D": D} if D != 1 else {}))
    table.insert(0, "model", items["model"])
    if not mask.any(axis=1).all():
        table["status"] = items["status"].where(~mask.any(axis=1), "")
    if form != "ab":
        dimensions = [f"F{k + 1}" for k in range(len(dimensions))]
    return table.assign(**coding_columns(record), **population_columns(record, dimensions))


def with_context(record: Record, items: pd.DataFrame, options: pd.DataFrame) -> pd.DataFrame:
    """A bank's `items`, with what else a score needs, if the rows are one for each item."""
    if record.variants is not None:
        return items
    if record.dimensions is None:
        nominal = _nominal_rows(record, options, "ab", 1.0)
        items = items.join(pd.DataFrame.from_dict(nominal, "index").pipe(_in_order))
    population = population_columns(record, record.dimension_names)
    return items.assign(**coding_columns(record), **population)


def _intercepts(model: str, used: np.ndarray, steps: np.ndarray, c: float, u: float) -> dict:
    """As mirt has them."""
    if model in BINARY:
        return {"d": steps[0], "g": np.nan_to_num(c), "u": np.nan_to_num(u, nan=1)}
    if model == "grm":
        return _numbered("d", steps)
    sums = np.append(0, np.cumsum(steps[used[1:] - 1] * np.diff(used)))
    return _by_category("ak", used, used) | _by_category("d", used, sums)


def _nominal_rows(record: Record, options: pd.DataFrame, form: str, D: float) -> dict[Any, dict]:
    lines = dict(iter(options.groupby("item", sort=False))) if len(options) else {}
    return {
        name: _nominal(
            form, np.flatnonzero(used), *lines[name][["slope", "intercept"]].to_numpy().T / D
        )
        for name, family, used in zip(
            record.codebook.names, record.families, record.items.mask(), strict=True
        )
        if family.name == "nominal" and used.any()
    }


def _nominal(form: str, used: np.ndarray, slopes: np.ndarray, intercepts: np.ndarray) -> dict:
    if form == "ab":
        return _by_category("slope", used + 1, slopes) | _by_category(
            "intercept", used + 1, intercepts
        )
    # mirt fixes the lowest category's ak and d at 0, and the highest one's ak at its number.
    a = (slopes[-1] - slopes[0]) / (len(used) - 1) or 1.0
    scores, sums = (slopes - slopes[0]) / a, intercepts - intercepts[0]
    return {"a1": a} | _by_category("ak", used, scores) | _by_category("d", used, sums)


def _numbered(stem: str, values: np.ndarray) -> dict[str, float]:
    return _by_category(stem, np.arange(len(values)) + 1, values)


def _by_category(stem: str, numbers: np.ndarray, values: np.ndarray) -> dict[str, float]:
    return {f"{stem}{k}": float(value) for k, value in zip(numbers, values, strict=True)}


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    return table[sorted(table, key=_place)]


def _place(column: str) -> tuple[bool, int, int]:
    """Slopes, then the scalars, then the vectors."""
    stem = "a_" if column[:2] == "a_" else column.rstrip("0123456789")
    number = 0 if stem in (column, "a_") else int(column[len(stem) :]) + 1
    is_vector = bool(number) and stem != "a"
    return is_vector, _ORDER.index(stem) + 10 * (is_vector and stem == "d"), number
