"""Plots, on matplotlib. Each function draws on the axes that it is given, and returns them."""

from irtjax.plot.curves import expected_scores, information, item_curves, option_curves
from irtjax.plot.diagnostics import dif, item_fit, residual_correlations
from irtjax.plot.inference import predictive_check, profile, trace
from irtjax.plot.operations import operation_curves, structure
from irtjax.plot.recovery import recovery
from irtjax.plot.wright import wright_map

__all__ = [
    "dif",
    "expected_scores",
    "information",
    "item_curves",
    "item_fit",
    "operation_curves",
    "option_curves",
    "predictive_check",
    "profile",
    "recovery",
    "residual_correlations",
    "structure",
    "trace",
    "wright_map",
]
