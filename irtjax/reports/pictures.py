"""The report's larger plots, as addresses that hold the picture itself."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from irtjax import plot
from irtjax.reports.review import Review

_MOST_MISSING = 0.2  # of the responses, for the whole test's information to be a person's


def pictures(review: Review) -> dict[str, str]:
    bank, data, found = review.plain, review.data, {}
    if review.is_single:
        found["map"] = _svg(plot.wright_map, bank, 4.6, data=review.own)
        if data.n_missing < _MOST_MISSING * data.n_persons * len(data.items):
            found["information"] = _svg(plot.information, bank, 3)
    if review.is_single and bank.record.components is not None:
        found["operations"] = _svg(plot.operation_curves, bank, 3.8)
        found["structure"] = _svg(plot.structure, bank, 3.8)
    if review.dif is not None:
        found["dif"] = _svg(plot.dif, review.dif, 4)
    return found


def _svg(draw: Callable[..., Any], subject: Any, height: float, **options: Any) -> str:
    """Text stays text, so the browser finds the letters that matplotlib's font lacks."""
    figure, file = Figure((8, height), layout="constrained"), io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "irtjax"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(subject, ax=figure.subplots(), **options)
        figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(file.getvalue()).decode()}"
