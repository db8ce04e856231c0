"""Plots, on matplotlib. Each function draws on the axes that it is given, and returns them."""

from irtjax.plot.recovery import recovery

__all__ = ["recovery"]
