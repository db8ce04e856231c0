"""Curves along ability: of items, options, the expected score and information."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from irtjax.data.labels import as_list, positions
from irtjax.errors import InputError
from irtjax.plot import style
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.diagnostics.observed import Curves

_CHANCES = -0.02, 1.02


def item_curves(
    fit: Any, items: Any = None, *, data: Any = None, observed: bool = True, ax: Axes | None = None
) -> Axes:
    """The chance of a right answer, or the expected share of an item's highest score.

    Up to 8 items come with their observed proportions, and up to 24 with their names. Of more,
    those with a problem in their status stand out.

    Args:
        fit: A fit, a bank or the path of one.
        items: One item or several; by default all.
        data: The responses for the proportions; by default the fit's own.
        observed: Whether to show the proportions.
        ax: The axes to draw on; by default new ones.
    """
    bank, chosen = _chosen(fit, items)
    curves = Curves(bank, data, observed and len(chosen) <= len(style.COLOURS))
    (model, seen), tops = curves.expected(), curves.credits.max(axis=1, keepdims=True).clip(1)
    about = "Chance of a right answer" if tops[chosen].max() == 1 else "Share of the highest score"
    ax = _along_ability(ax, curves, ylabel=about)
    ax.set_ylim(_CHANCES)
    names, model = bank.items.index[chosen], (model / tops)[chosen]
    named = style.lines(ax, curves.theta, model, names)
    if curves.observed is not None and seen is not None:
        for item, shade, marker in zip(chosen, style.COLOURS, style.MARKERS, strict=False):
            ax.plot(curves.observed.theta[item], seen[item] / tops[item], marker, color=shade, ms=4)
    flagged = np.flatnonzero(bank.items["status"].to_numpy()[chosen] != "ok")
    if not named and 0 < len(flagged) <= len(chosen) / 4:
        ax.plot(curves.theta, model[flagged].T, color=style.ALERT, linewidth=1.2)
        at = np.resize([5, 12, 19], len(flagged))
        style.name_points(ax, curves.theta[at], model[flagged, at], names[flagged])
    return ax


def option_curves(
    fit: Any, item: Any, *, data: Any = None, observed: bool = True, ax: Axes | None = None
) -> Axes:
    """One item's options or categories: lines from the model, and points as observed.

    Distractors that the model does not describe have their points joined by dashes. The arguments
    are those of `item_curves`.
    """
    bank, (position,) = _chosen(fit, [item])
    curves = Curves(bank, data, observed)
    ax = _along_ability(
        ax, curves, ylabel="Proportion", title=style.text(bank.items.index[position])
    )
    ax.set_ylim(_CHANCES)
    options, entries = list(curves.of_options(position)), []
    for at, (curve, shade) in enumerate(zip(options, style.colours(len(options)), strict=True)):
        drawn = []
        if curve.model is not None:
            drawn += ax.plot(curves.theta, curve.model, color=shade, lw=1.5 + curve.is_key)
        if curves.observed is not None and curve.observed is not None:
            form = style.MARKERS[at % len(style.MARKERS)] + "--" * (curve.model is None)
            theta = curves.observed.theta[position]
            drawn += ax.plot(theta, curve.observed, form, color=shade, ms=4, lw=0.9)
        entries.append((tuple(drawn), curve.label + " (key)" * curve.is_key))
    style.legend(ax, entries)
    return ax


def expected_scores(
    fit: Any, items: Any = None, *, data: Any = None, observed: bool = True, ax: Axes | None = None
) -> Axes:
    """The expected summed score on the items, with the sum of their observed means.

    The arguments are those of `item_curves`.
    """
    bank, chosen = _chosen(fit, items)
    curves = Curves(bank, data, observed)
    ax, (model, seen) = _along_ability(ax, curves, ylabel="Score"), curves.expected()
    drawn = ax.plot(curves.theta, model[chosen].sum(axis=0), color=style.BLUE)
    if curves.observed is not None and seen is not None:
        theta = curves.observed.theta[chosen].mean(axis=0)
        drawn += ax.plot(theta, seen[chosen].sum(axis=0), "o", color="black", ms=4)
    style.legend(ax, zip(drawn, ["Expected", "Observed"], strict=False))
    ax.set_ylim(np.multiply(_CHANCES, curves.credits[chosen].max(axis=1).sum()))
    return ax


def information(
    fit: Any, items: Any = None, *, by_item: bool = False, ax: Axes | None = None
) -> Axes:
    """The information of the items together, with the standard error on a second scale.

    With `by_item`, it is that of each item alone. The other arguments are those of `item_curves`.
    """
    bank, chosen = _chosen(fit, items)
    curves = Curves(bank, observed=False)
    ax, table = _along_ability(ax, curves, ylabel="Information"), bank.information(curves.theta)
    if by_item:
        style.lines(ax, curves.theta, table.to_numpy().T[chosen], table.columns[chosen])
    else:
        total, other = table.to_numpy()[:, chosen].sum(axis=1), ax.twinx()
        errors = total.clip(1e-12) ** -0.5
        ax.plot(curves.theta, total, color=style.BLUE)
        ax.yaxis.label.set_color(style.BLUE)
        other.plot(curves.theta, errors, "--", color=style.ALERT)
        other.set_ylabel("Standard error (dashed)", color=style.ALERT)
        other.set_ylim(0, min(1.05 * errors.max(), 4 * errors.min()))
        other.spines["top"].set_visible(False)
    ax.set_ylim(bottom=0)
    return ax


def _chosen(fit: Any, items: Any) -> tuple[Any, np.ndarray]:
    """The bank, and the positions of those of the items that have parameters."""
    bank = as_bank(fit)
    estimated: Any = bank.record.items.mask().any(axis=1)
    chosen = np.arange(len(estimated))
    if items is not None:
        chosen = np.array(positions(as_list(items), bank.record.codebook.names, "items="), int)
    if not estimated[chosen].any():
        raise InputError("There is no curve to draw: items= names no item that has parameters.")
    return bank, chosen[estimated[chosen]]


def _along_ability(ax: Axes | None, curves: Curves, **labels: Any) -> Axes:
    ax = style.axes(ax, xlabel=style.ABILITY, **labels)
    ax.set_xlim(curves.theta[0], curves.theta[-1])
    return ax
