"""Arguments that several public functions take: abilities and seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from irtjax.errors import InputError, listing, whole_number


def points_of(theta: Any, dimensions: Sequence[str]) -> np.ndarray:
    if len(dimensions) > 1 and isinstance(theta, pd.DataFrame) and set(dimensions) <= set(theta):
        theta = theta[list(dimensions)]
    values = abilities(theta)
    if len(dimensions) > 1 and np.shape(theta)[-1:] != (len(dimensions),):
        raise InputError(f"theta needs a column for each of {listing(dimensions)}.")
    return values.reshape(-1, len(dimensions))


def generator(seed: Any) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else whole_number(seed, "seed=", 0))


def abilities(theta: Any, name: str = "theta") -> np.ndarray:
    try:
        values = np.ravel(np.asarray(theta, float))
    except TypeError, ValueError:
        values = np.array([np.nan])
    if not (len(values) and np.isfinite(values).all()):
        raise InputError(f"{name} must be one or more finite numbers.")
    return values
