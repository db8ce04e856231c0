"""Regression of estimates whose standard errors are known. This runs on the host."""

from typing import NamedTuple

import numpy as np


class Regression(NamedTuple):
    """`residual_variance` is what neither the predictors nor the errors of estimation explain."""

    coefficients: np.ndarray
    covariance: np.ndarray
    residual_variance: float
    weighted_squares: float
    log_restricted: float


def weighted(y: np.ndarray, variances: np.ndarray, x: np.ndarray, residual: float) -> Regression:
    """Weighted least squares, at a given residual variance."""
    weights = 1 / (variances + residual)
    precision = (x.T * weights) @ x
    covariance = np.linalg.inv(precision)
    coefficients = covariance @ (x.T @ (weights * y))
    squares = weights @ (y - x @ coefficients) ** 2
    height = (np.log(weights).sum() - np.linalg.slogdet(precision)[1] - squares) / 2
    return Regression(coefficients, covariance, residual, squares, height)


def random_effects(y: np.ndarray, variances: np.ndarray, x: np.ndarray) -> Regression:
    """With the residual variance by restricted maximum likelihood."""
    low, high = 0.0, 2 * np.ptp(y)
    # Nested grids on its root find the highest of several maxima, and one at 0.
    for _ in range(8):
        roots = np.linspace(low, high, 21)
        fits = [weighted(y, variances, x, root**2) for root in roots]
        best = int(np.argmax([fit.log_restricted for fit in fits]))
        low, high = roots[max(best - 1, 0)], roots[min(best + 1, 20)]
    return fits[best]
