"""True against estimated parameters."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from irtjax.workflow.studies.recovery import Recovery

_MOST_POINTS = 2000  # for one sample size in one panel


def recovery(study: Recovery, axes: Any = None) -> np.ndarray:
    """A panel for each model and kind of parameter, with a colour for each sample size.

    Args:
        study: A result of `irtjax.recovery`.
        axes: A row for each model and a column for each kind. By default they are made in a new
            figure, which is `axes[0, 0].figure`.
    """
    index = study.true.index
    models, sizes, kinds = (list(index.unique(name)) for name in ("model", "n", "parameter"))
    if axes is None:
        figure = Figure(
            (0.6 + 2.3 * max(len(kinds), 2), 0.9 + 2.3 * len(models)), layout="constrained"
        )
        axes = figure.subplots(len(models), len(kinds), squeeze=False)
    axes = np.reshape(axes, (len(models), len(kinds)))
    colours = colormaps["viridis"](np.linspace(0.0, 0.8, len(sizes)))[::-1]
    handles = {}
    for (row, column), panel in np.ndenumerate(axes):
        here = (index.get_level_values("model") == models[row]) & (
            index.get_level_values("parameter") == kinds[column]
        )
        panel.set_visible(here.any())
        if not here.any():
            continue
        for size, colour in zip(sorted(sizes), colours, strict=True):
            rows = here & (index.get_level_values("n") == size)
            found = study.estimates.to_numpy()[rows, : max(1, _MOST_POINTS // rows.sum())]
            true = np.broadcast_to(study.true.to_numpy()[rows, None], found.shape)
            handles[f"{size:,} persons"] = panel.scatter(
                true, found, 5, [colour], alpha=0.6, linewidths=0
            )
        _frame(panel, study.true.to_numpy()[here], study.estimates.to_numpy()[here])
        panel.set_title(
            f"{models[row]}: {kinds[column]}", fontsize="medium", parse_math=False, wrap=True
        )
    figure = axes[0, 0].figure
    figure.legend(
        handles.values(),
        handles,
        loc="outside upper center",
        ncols=len(sizes),
        markerscale=3,
        frameon=False,
    )
    figure.supxlabel("True value (simulated data)")
    figure.supylabel("Estimate")
    return axes


def _frame(panel: Any, true: np.ndarray, estimates: np.ndarray) -> None:
    """Equal scales, which a few wild estimates do not stretch."""
    tails = np.nanquantile(np.append(estimates, true), [0.002, 0.998])
    low, high = min(tails[0], true.min()), max(tails[1], true.max())
    limits = low - 0.05 * (high - low) - 1e-9, high + 0.05 * (high - low) + 1e-9
    panel.plot(limits, limits, color="0.3", linewidth=0.8)
    panel.set(xlim=limits, ylim=limits)
    panel.spines[["top", "right"]].set_visible(False)
