"""Evidence against a model, item by item."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from irtjax.errors import InputError, unknown
from irtjax.plot import style
from irtjax.workflow.diagnostics import dif as dif_tables
from irtjax.workflow.diagnostics import fit_statistics
from irtjax.workflow.diagnostics.model_fit import ModelFit, model_fit

_FIT = {"infit": "Infit mean square", "outfit": "Outfit mean square", "rmsd": "RMSD"}
_EFFECTS = {
    "gap": "Expected score, focal less reference",
    "mh_delta": "Mantel–Haenszel delta",
    "smd": "Matched score, focal less reference",
}


def item_fit(fit: Any, statistic: str = "infit", *, ax: Axes | None = None) -> Axes:
    """A statistic of fit by item, with the flagged items marked.

    Args:
        fit: A fit, or a result of `irtjax.item_fit`.
        statistic: `infit` or `outfit`, with a band from 0.9 to 1.1; or `rmsd`.
        ax: The axes to draw on; by default new ones.
    """
    if statistic not in _FIT:
        raise unknown("statistic", statistic, _FIT)
    table = fit if isinstance(fit, pd.DataFrame) else fit_statistics.item_fit(fit)
    ax = style.axes(ax, (style.width_for(len(table)), 4), ylabel=_FIT[statistic])
    usual = float(statistic != "rmsd")
    if usual:
        ax.axhspan(0.9, 1.1, color="0.93", zorder=0)
    _by_item(ax, table, statistic, usual)
    return ax


def dif(table: Any, *, ax: Axes | None = None) -> Axes:
    """The size of each item's DIF, with the flagged items marked. Above 0 favours the focal group.

    It is the Mantel–Haenszel delta with its 95% interval if all items are right or wrong, and else
    the difference in scores.

    Args:
        table: A result of `irtjax.dif`, or a fit of data that have groups.
        ax: The axes to draw on; by default new ones.
    """
    table = table if isinstance(table, pd.DataFrame) else dif_tables.dif(table)
    if not {"gap", "smd"} & set(table):
        raise InputError("This plots a result of irtjax.dif.")
    ordered = "smd" in table and (table["mh_delta"].notna() & table["mh_delta_se"].isna()).any()
    effect = "gap" if "gap" in table else "smd" if ordered else "mh_delta"
    ax = style.axes(ax, (style.width_for(len(table.index.unique(0))), 4), ylabel=_EFFECTS[effect])
    focal, reference = table.attrs.get("focal", ()), table.attrs.get("reference")
    if reference is not None:
        who = style.text(focal[0]) if len(focal) == 1 else "a group"
        style.axes(
            ax, title=f"Above 0, an item is easier for {who} than for {style.text(reference)}"
        )
    if effect == "mh_delta":
        ax.axhspan(-1, 1, color="0.93", zorder=0)
    _by_item(ax, table, effect, 0.0)
    return ax


def residual_correlations(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Yen's Q3 for each pair of items, less its mean. Blocks show items that depend on each other.

    Args:
        fit: A fit, or a result of `irtjax.model_fit`.
        ax: The axes to draw on; by default new ones.
    """
    q3 = (fit if isinstance(fit, ModelFit) else model_fit(fit)).q3
    values = np.ma.masked_invalid(np.where(np.eye(len(q3)), np.nan, q3))
    values = values - values.mean()
    ax, reach = style.axes(ax, (7, 6)), max(0.2, abs(values).filled(0).max())
    image = ax.imshow(values, cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.figure.colorbar(image, ax=ax, label="Q3 less its mean", shrink=0.8)
    for axis in (ax.xaxis, ax.yaxis):
        style.name_ticks(axis, list(q3.index), most=48)
    return ax


def _by_item(ax: Axes, table: pd.DataFrame, column: str, usual: float) -> None:
    """A second level of the index has a colour each. Otherwise colour marks the flags."""
    x, names = pd.factorize(table.index.get_level_values(0))
    series, titles = pd.factorize(table.index.get_level_values(-1))
    y, flags = (
        table[column].replace([np.inf, -np.inf], np.nan).to_numpy(float),
        table["flag"].to_numpy(),
    )
    size, several = float(np.clip(50 / len(table) ** 0.5, 2, 6)), table.index.nlevels > 1
    x = x + several * 0.6 * ((series + 0.5) / len(titles) - 0.5)
    if f"{column}_se" in table and len(table) <= 200:
        reach = 1.96 * table[f"{column}_se"].to_numpy(float)
        ax.vlines(x, y - reach, y + reach, color="0.7", linewidth=0.8)
    ax.axhline(usual, color="0.4", linewidth=0.8)
    entries = []
    for at, shade in enumerate(style.colours(len(titles)) if several else [style.BLUE]):
        own = (series == at) | (not several)
        entries += [(ax.plot(x[own], y[own], "o", color=shade, ms=size)[0], titles[at])][:several]
    if flags.any():
        entries.append((style.ring(ax, x[flags], y[flags], size), "Flagged"))
    if entries:
        style.legend(ax, entries)
    style.name_ticks(ax.xaxis, list(names))
    ax.set(xlim=(-0.7 - 0.01 * len(names), 1.01 * len(names) - 0.3), ylim=ax.get_ylim())
    if len(names) > style.MOST_NAMES:
        worst = np.flatnonzero(flags)[np.argsort(-abs(y - usual)[flags])]
        style.name_points(ax, x[worst], y[worst], table.index.get_level_values(0)[worst])
