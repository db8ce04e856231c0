"""Persons and items on one scale."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from irtjax.plot import style
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.diagnostics.observed import Curves
from irtjax.workflow.readings.measures import thresholds

_PERSONS_SHARE = 0.25  # of the items' width


def wright_map(fit: Any, *, data: Any = None, ax: Axes | None = None) -> Axes:
    """The item–person map: a histogram of the scores, and the items from easy to hard.

    An item stands where a right answer has a chance of one half. One with more categories has such
    a mark for each score or better. A triangle at the edge is a mark that lies beyond it.

    Args:
        fit: A fit, a bank or the path of one.
        data: The responses to score; by default the fit's own. With none, the population is shown.
        ax: The axes to draw on; by default new ones.
    """
    bank = as_bank(fit)
    marks = thresholds(bank)["thurstonian"].unstack("score", sort=False).dropna(how="all")
    marks = marks.iloc[np.argsort(marks.mean(axis=1).to_numpy(), kind="stable")].sort_index(axis=1)
    n, population = len(marks), bank.record.population
    mean, sd = float(population.mean), float(population.variance) ** 0.5
    ax = style.axes(ax, (style.width_for(n), 4.8), ylabel="Ability and difficulty, θ")

    reach = np.append(marks.to_numpy(), mean + sd * np.array([-2.8, 2.8]))
    limit = 4.5 * max(sd, 1)
    near = reach[abs(reach - mean) <= limit]
    low, high = near.min() - 0.1 * sd, near.max() + 0.1 * sd
    if data is None and bank.data is None:
        edges = np.linspace(low, high, 61)
        heights = bank.density((edges[1:] + edges[:-1]) / 2).mean(axis=1).to_numpy()
    else:
        responses = bank.responses(data)
        theta = bank.score(responses, unseen="missing")["theta"].to_numpy()
        known = np.isfinite(theta)
        low, high = min(low, theta[known].min()), max(high, theta[known].max())
        weights = None if responses.counts is None else responses.counts[known]
        bins = int(np.clip(min(responses.n_persons**0.5, 1.5 * n), 10, 30))
        heights, edges = np.histogram(theta[known], bins, (low, high), weights=weights)
    width, base = _PERSONS_SHARE * max(n, 4), -0.5 - 0.02 * n
    lengths = -width * heights / heights.max()
    ax.barh(edges[:-1], lengths, 0.92 * np.diff(edges), base, align="edge", color=style.GREY)
    ax.axvline(base, color="black", linewidth=0.8)
    margin = 0.03 * (high - low)
    ax.set(
        xlim=(base - 1.05 * width, n - 0.5 + 0.01 * n), ylim=(low - 2 * margin, high + 2 * margin)
    )

    x, shown = np.arange(n), marks.clip(low - margin, high + margin)
    size, entries = float(np.clip(60 / max(n, 1) ** 0.5, 2, 7)), []
    ax.vlines(x, shown.min(axis=1), shown.max(axis=1), color="0.8", linewidth=size / 6)
    for at, (score, shade) in enumerate(zip(marks, style.colours(marks.shape[1]), strict=True)):
        y, marker = marks[score].to_numpy(), "osDph"[at % 5]
        for where, form in ((y < low, "v"), (y > high, "^"), ((y >= low) & (y <= high), marker)):
            (drawn,) = ax.plot(x[where], shown[score].to_numpy()[where], form, color=shade, ms=size)
        entries.append((drawn, f"Score {score} or more"))
    entries = entries[::-1] * (len(entries) > 1)
    if (falling := _falling(bank, marks.index)).any():
        entries.append((style.ring(ax, x[falling], shown[falling], size), "Runs backwards"))
    if entries:
        style.legend(ax, entries)
    style.name_ticks(ax.xaxis, list(marks.index))
    ax.grid(axis="both" if n <= style.MOST_NAMES else "y", color="0.93", linewidth=0.6)
    ax.set_axisbelow(True)
    titles = {"Persons": base - width / 2, f"{n:,} items, from easy to hard": (n - 1) / 2}
    for title, centre in titles.items():
        ax.text(centre, 1.02, title, ha="center", transform=ax.get_xaxis_transform())
    return ax


def _falling(bank: Bank, items: pd.Index) -> np.ndarray:
    """Their marks do not show how hard they are."""
    expected, _ = Curves(bank, observed=False).expected()
    return (expected[:, -1] < expected[:, 0])[bank.items.index.get_indexer(items)]
