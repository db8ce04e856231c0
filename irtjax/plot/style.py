"""What the plots share: colours, axes, and labels that stay text."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
lazy from matplotlib import pyplot

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
BLUE, ALERT, GREY = COLOURS[0], COLOURS[5], "#8a8f98"
MARKERS, _DASHES = "os^Dv<>p", ("-", "--", ":")
ABILITY = "Ability θ"
MOST_NAMES, _LONGEST = 60, 24


def colours(count: int) -> Sequence[str]:
    if count <= len(COLOURS):
        return COLOURS[:count]
    return [to_hex(each) for each in colormaps["viridis"](np.linspace(0, 0.9, count))]


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0), **labels: str) -> Axes:
    """The caller's, or new ones in a pyplot figure."""
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    for name, label in labels.items():
        getattr(ax, f"set_{name}")(label, parse_math=False, fontsize="medium")
    return ax


def text(name: Any) -> str:
    """A user's name, short enough for a label."""
    whole = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
    whole = "".join(c if c.isprintable() else " " for c in whole)
    return whole if len(whole) <= _LONGEST else f"{whole[: _LONGEST - 9]}…{whole[-8:]}"


def width_for(n_items: int) -> float:
    """In inches, for a column an item."""
    return float(np.clip(2.5 + 0.13 * n_items, 6.4, 10))


def name_ticks(axis: Any, names: Sequence[Any], most: int = MOST_NAMES) -> None:
    """At 0, 1, 2... Of more than `most`, evenly spaced ones are named."""
    at = range(0, len(names), 1 if len(names) <= most else -(-len(names) // (most // 2)))
    labels = [text(names[each]) for each in at]
    turned = axis.axis_name == "x" and len(labels) * (1 + max(map(len, labels), default=0)) > 50
    size = 9 if len(labels) <= most // 3 else 7
    axis.set_ticks(at, labels, parse_math=False, rotation=90 * turned, fontsize=size)


def legend(ax: Axes, entries: Iterable[tuple[Any, Any]], title: str | None = None) -> None:
    """Beside the axes, where it hides nothing. Each entry is an artist and its name."""
    handles, names = zip(*entries, strict=True)
    place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(names) // 16}
    box = ax.legend(
        handles, map(text, names), title=title, frameon=False, fontsize="small", **place
    )
    for each in box.get_texts():
        each.set_parse_math(False)


def ring(ax: Axes, x: Any, y: Any, size: float) -> Any:
    """A flag around points of that size, which does not rest on colour alone."""
    return ax.plot(x, y, "o", mfc="none", mec=ALERT, mew=1.5, ms=size + 5)[0]


def name_points(ax: Axes, x: Any, y: Any, names: Sequence[Any], most: int = 12) -> None:
    """The first `most` that would not run into one another. The axes' limits must be set."""
    places = (ax.transScale + ax.transLimits).transform(np.column_stack([x, y]))
    taken: list[np.ndarray] = []
    for point, place, name in zip(zip(x, y, strict=True), places, names, strict=True):
        room = 0.012 * len(text(name)), 0.045
        if len(taken) < most and all((abs(place - each) > room).any() for each in taken):
            side = -1 if place[0] > 0.85 else 1
            style: Any = {"ha": "left" if side > 0 else "right", "fontsize": 7, "parse_math": False}
            ax.annotate(text(name), point, (4 * side, 3), textcoords="offset points", **style)
            taken.append(place)


def lines(ax: Axes, x: Any, rows: np.ndarray, names: Sequence[Any]) -> bool:
    """A few with a colour, dashes and a name each, or many in grey. It says if they are named."""
    if len(rows) > len(COLOURS) * len(_DASHES):
        ax.plot(x, rows.T, color="0.35", linewidth=0.7, alpha=3 / len(rows) ** 0.5)
        return False
    forms = zip(rows, product(_DASHES, COLOURS), strict=False)
    drawn = [ax.plot(x, row, dashes, color=shade)[0] for row, (dashes, shade) in forms]
    legend(ax, zip(drawn, names, strict=True))
    return True
