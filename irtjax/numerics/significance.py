"""Tail probabilities, and flags that allow for the number of tests."""

from typing import Any

import numpy as np
from scipy import special

FALSE_ALARMS = 0.05  # the most chance of any flag in a table, if the model is true


def chi_square_p(statistic: Any, df: Any) -> np.ndarray:
    return np.where(np.asarray(df) > 0, special.chdtrc(np.maximum(df, 1), statistic), np.nan)


def normal_p(z: Any) -> np.ndarray:
    """Two-sided."""
    return special.erfc(np.abs(z) / np.sqrt(2))


def significant(p: np.ndarray, level: float = FALSE_ALARMS) -> np.ndarray:
    """By Bonferroni's bound over the entries that are not NaN."""
    return p < level / max(int(np.isfinite(p).sum()), 1)


def ratio(top: Any, bottom: Any, otherwise: float = np.nan) -> np.ndarray:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)
