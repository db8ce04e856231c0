"""The operations of a componential model."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from irtjax.plot import style
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.diagnostics.observed import Curves
from irtjax.workflow.readings import interpretation


def operation_curves(fit: Any, item: Any = None, *, ax: Axes | None = None) -> Axes:
    """The chance that each operation succeeds, as in `irtjax.operation_curves`.

    Args:
        fit: A distractor or open-response fit, a bank or the path of one.
        item: Show only that item's operations, interactions included.
        ax: The axes to draw on; by default new ones.
    """
    bank = as_bank(fit)
    table = interpretation.operation_curves(bank, Curves(bank, observed=False).theta, item)
    ax = style.axes(ax, xlabel=style.ABILITY, ylabel="Chance that the operation succeeds")
    style.lines(ax, table.index, table.to_numpy().T, list(table))
    ax.set(xlim=table.index[[0, -1]], ylim=(-0.02, 1.02))
    return ax


def structure(fit: Any, *, ax: Axes | None = None) -> Axes:
    """The structure matrix: how many failures of each operation lead to each item's distractors.

    Args:
        fit: A componential fit, a bank or the path of one.
        ax: The axes to draw on; by default new ones.
    """
    table = as_bank(fit).structure.set_index(["item", "option"])
    table = table[table.any(axis=1)]
    (item, names), most = table.index.get_level_values(0).factorize(), int(table.max(axis=None))
    size = style.width_for(len(names)), float(np.clip(1.8 + 0.25 * table.shape[1], 2.8, 9))
    ax = style.axes(ax, size, xlabel="Items, with a stripe for each distractor")
    edges = item - 0.5 + table.groupby(item).cumcount().to_numpy() / np.bincount(item)[item]
    mesh = ax.pcolormesh(
        np.append(edges, len(names) - 0.5),
        np.arange(table.shape[1] + 1) - 0.5,
        table.to_numpy().T,
        cmap=colormaps["Blues"].resampled(most + 1),
        vmin=-0.5,
        vmax=most + 0.5,
        rasterized=table.size > 5000,
    )
    if len(names) <= style.MOST_NAMES:
        ax.vlines(np.arange(1, len(names)) - 0.5, -0.5, table.shape[1] - 0.5, "0.6", lw=0.5)
    ax.figure.colorbar(mesh, ax=ax, label="Failures", ticks=MaxNLocator(integer=True))
    ax.invert_yaxis()
    style.name_ticks(ax.xaxis, list(names))
    style.name_ticks(ax.yaxis, list(table))
    return ax
