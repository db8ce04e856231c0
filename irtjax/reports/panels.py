"""A panel for each item. Its chart is a few SVG paths, as matplotlib would take 0.1 s for each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from irtjax.plot.style import colours
from irtjax.reports import tables
from irtjax.reports.review import Review

MOST_PANELS = 1000
LEFT, RIGHT, TOP, BOTTOM = 33, 290, 8, 158  # of the chart's area, in its own units
_LINE_HEIGHT = 10


class Trace(NamedTuple):
    """`model` and `observed` are lists of SVG points. `end` is where the label goes."""

    label: str
    colour: str
    is_key: bool
    model: list[str]
    observed: list[str]
    end: list[float]


class Panel(NamedTuple):
    position: int
    name: Any
    facts: list[str]
    findings: list[str]
    traces: list[Trace]
    options: tables.Table | None


def panels(review: Review, findings: pd.DataFrame) -> Iterator[Panel]:
    """In a test of over `MOST_PANELS` items, only for those with findings."""
    said = findings.groupby("item", sort=False)["finding"].agg(list).to_dict()
    shown = [
        at
        for at, name in enumerate(review.names)
        if name in said or len(review.names) <= MOST_PANELS
    ]
    values, options = tables.parameters(review).to_dict("records"), _options(review)
    for at in shown[:MOST_PANELS]:
        name, own = review.names[at], values[at]
        facts = [
            f"{tables.heading(key)} {value:z.2f}"
            + (f" ± {own[f'{key}_se']:.2f}" if own.get(f"{key}_se", 0) > 0 else "")
            for key, value in own.items()
            if not key.endswith("_se") and np.isfinite(value) and (value or key[:2] != "a_")
        ]
        yield Panel(
            at, name, facts, said.get(name, []), _traces(review, at), options.get(str(name))
        )


def ticks(review: Review) -> list[tuple[float, str]]:
    theta = review.curves.theta
    values = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(theta[0], theta[-1])
    return [(_across(review, x), f"{x:g}") for x in values if theta[0] <= x <= theta[-1]]


def _options(review: Review) -> dict[str, tables.Table]:
    """By item, from one table whose first column it is."""
    if review.classical is None:
        return {}
    frame = review.classical.options[["count", "percent", "mean_ability", "point_biserial"]]
    (headings, numeric, rows), found = tables.Table.of(frame), dict[str, tables.Table]()
    for row in rows:
        found.setdefault(row[0], tables.Table(headings[1:], numeric[1:], [])).rows.append(row[1:])
    return found


def _traces(review: Review, item: int) -> list[Trace]:
    curves, found = sorted(review.curves.of_options(item), key=lambda x: not x.is_key), []
    assert review.curves.observed is not None
    for curve, colour in zip(curves, colours(len(curves)), strict=True):
        model = _points(review, review.curves.theta, curve.model)
        observed = _points(review, review.curves.observed.theta[item], curve.observed)
        if model or observed:
            end = list(map(float, (model or observed)[-1].split()))
            found.append(Trace(curve.label, colour, curve.is_key, model, observed, end))
    ends = sorted((each.end for each in found), key=lambda end: -end[1])
    for at, end in enumerate(ends):
        end[1] = min([end[1], *(x[1] - _LINE_HEIGHT for x in ends[:at] if abs(x[0] - end[0]) < 30)])
    return found


def _points(review: Review, theta: np.ndarray, shares: np.ndarray | None) -> list[str]:
    if shares is None:
        return []
    x, y = _across(review, theta), BOTTOM + (TOP - BOTTOM) * shares
    kept = np.isfinite(y) & (x >= LEFT) & (x <= RIGHT)
    return [
        f"{across:.1f} {up:.1f}"
        for across, up in zip(x[kept].tolist(), y[kept].tolist(), strict=True)
    ]


def _across(review: Review, theta: Any) -> Any:
    low, high = review.curves.theta[[0, -1]]
    return np.round(LEFT + (RIGHT - LEFT) * (theta - low) / (high - low), 1)
