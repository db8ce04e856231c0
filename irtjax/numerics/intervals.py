"""Normal intervals."""

from numbers import Real
from statistics import NormalDist

from irtjax.errors import InputError


def half_width(level: float) -> float:
    """In standard errors."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level= must lie between 0 and 1, such as 0.95, not {level!r}.")
    return NormalDist().inv_cdf((1 + level) / 2)
