"""Likelihood profiles, Markov chains and predictive checks."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from irtjax.errors import InputError, unknown
from irtjax.plot import style
from irtjax.workflow.bayes.checks import Check
from irtjax.workflow.bayes.posterior import Posterior

_MOST_CHAINS = 4
_CHECKS = {
    "unconditional": "each option",
    "conditional": "each option in each score group",
    "squared": "each item's squared residuals",
    "paired": "each pair of items",
    "own": "your statistic",
}


def profile(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The log-likelihood and any log-posterior along a parameter, each less its highest value.

    Values above the dotted line form the 95% likelihood interval.

    Args:
        table: A result of `irtjax.profile`.
        ax: The axes to draw on; by default new ones.
    """
    if not (isinstance(table, pd.DataFrame) and {"loglik", "log_posterior"} <= set(table)):
        raise InputError("This plots a result of irtjax.profile.")
    ax = style.axes(ax, xlabel=str(table.index.name), ylabel="Less the maximum")
    heights = table[["loglik", "log_posterior"]].sort_index()
    rows = (heights - heights.max()).to_numpy().T
    rows = rows[: 1 if np.allclose(*rows) else 2]
    style.lines(ax, heights.index, rows, ["Log-likelihood", "Log-posterior"][: len(rows)])
    ax.axhline(-1.92, color="0.4", linestyle=":", linewidth=1)
    return ax


def trace(posterior: Posterior, name: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The draws of one quantity in the first four chains.

    Args:
        posterior: A result of `irtjax.sample`.
        name: A column of `posterior.to_frame()`, such as `a[Q1]`; by default the one with the
            highest R-hat.
        ax: The axes to draw on; by default new ones.
    """
    if not isinstance(posterior, Posterior):
        raise InputError("This plots a result of irtjax.sample.")
    draws, summary = posterior.to_frame(), posterior.summary()
    if name is not None and name not in draws:
        raise unknown("quantity", name, draws)
    at = summary["rhat"].fillna(np.inf).argmax() if name is None else list(draws).index(name)
    rhat, size = summary.iloc[at][["rhat", "ess_bulk"]]
    title = f"R-hat {rhat:.3f}, effective sample size {size:,.0f}"
    ax = style.axes(ax, (7, 3.2), xlabel="Draw", ylabel=style.text(draws.columns[at]), title=title)
    chains = draws.iloc[:, at].unstack("draw").to_numpy()[:_MOST_CHAINS]
    names = [f"Chain {number + 1}" for number in range(len(chains))]
    style.lines(ax, np.arange(chains.shape[1]), chains, names)
    for line in ax.lines[-len(chains) :]:
        line.set(linewidth=0.5, alpha=0.8)
    return ax


def predictive_check(check: Check, table: str = "scores", *, ax: Axes | None = None) -> Axes:
    """The data beside the model's replicates, with the flagged rows marked.

    Args:
        check: A result of `Posterior.check`.
        table: `scores` shows the distribution of summed scores. `unconditional`, `conditional`,
            `squared`, `paired` and `own` show each row's z against its expected value.
        ax: The axes to draw on; by default new ones.
    """
    if not isinstance(check, Check):
        raise InputError("This plots a result of Posterior.check.")
    known = ["scores", *(name for name in _CHECKS if getattr(check, name) is not None)]
    if table not in known:
        raise unknown("table", table, known)
    rows = getattr(check, table)
    entries: list[tuple[Any, str]]
    if table == "scores":
        ax, x, y = (
            style.axes(ax, xlabel="Summed score", ylabel="Persons"),
            rows.index,
            rows["observed"],
        )
        entries = [
            (ax.bar(x, y, 0.9 if len(x) < 80 else 1, color="0.8"), "Observed"),
            (ax.plot(x, rows["expected"], color=style.BLUE)[0], "Replicates"),
        ]
    else:
        ax = style.axes(ax, xlabel=f"Expected value for {_CHECKS[table]}", ylabel="z of the data")
        x, y, entries = rows["expected"], rows["z"], []
        ax.axhspan(-2, 2, color="0.93", zorder=0)
        ax.plot(x, y, "o", color=style.BLUE, ms=np.clip(50 / max(len(x), 1) ** 0.5, 1, 5))
    worst = np.argsort(-rows["z"].abs().to_numpy())
    worst = worst[rows["flag"].to_numpy()[worst]]
    x, y = np.asarray(x)[worst], np.asarray(y)[worst]
    if len(worst):
        entries.append((style.ring(ax, x, y, 3), "Flagged"))
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        style.name_points(ax, x, y, rows.index[worst], 8 * (table != "scores"))
    if entries:
        style.legend(ax, entries)
    return ax
