"""Newton's method for score likelihoods whose η is affine in the parameters, on the host."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from irtjax.estimators.by_score import Evaluation, ScoreLikelihood

_FLAT = 1e-8  # a squared gradient, in the metric of the curvature, that ends a drift to infinity
_FLOOR = 1e-9  # of the curvature, so that a direction with none can be inverted
_UNBOUNDED = 1e3  # a variance
HOLDING_SD = 5.0


class Part(NamedTuple):
    """A likelihood of `offset + jacobian @ x`. The matrix is sparse."""

    likelihood: ScoreLikelihood
    jacobian: Any
    offset: Any = 0.0


class Estimate(NamedTuple):
    """`held` parameters have a normal prior around 0, since they would have been `unbounded`."""

    x: np.ndarray
    covariance: np.ndarray
    loglik: float
    converged: bool
    n_passes: int
    held: np.ndarray

    @property
    def unbounded(self) -> np.ndarray:
        """One such parameter passes some of its variance to all, through a constraint."""
        variances = np.diag(self.covariance)
        return variances > max(_UNBOUNDED, 0.05 * variances.max())


def maximise_affine(
    parts: Sequence[Part],
    constraints: np.ndarray,
    targets: np.ndarray,
    hold: bool = True,
    max_iter: int = 200,
    tolerance: float = 1e-5,
) -> Estimate:
    """Subject to `constraints @ x == targets`, which fix what the likelihood leaves open.

    A Newton step under `tolerance` is the last. It leaves about its square in the estimates, and
    the covariance is that from before it.
    """
    gram: Any = sum(part.jacobian.T @ part.jacobian for part in parts)
    pull: Any = sum(part.jacobian.T @ (part.likelihood.rough() - part.offset) for part in parts)
    start = _inverse(gram.toarray(), constraints[:0]) @ pull
    start += np.linalg.pinv(constraints) @ (targets - constraints @ start)
    found = _climb(parts, constraints, start, np.zeros(len(start), bool), max_iter, tolerance)
    while hold and (found.unbounded & ~found.held).any():
        found = _climb(parts, constraints, start, found.held | found.unbounded, max_iter, tolerance)
    return found


def evaluate(parts: Sequence[Part], x: np.ndarray, informed: bool) -> Evaluation:
    loglik, gradient, information = 0.0, np.zeros(len(x)), np.zeros([len(x) * informed] * 2)
    for likelihood, jacobian, offset in parts:
        found = likelihood.at(offset + jacobian @ x, informed)
        loglik, gradient = loglik + found.loglik, gradient + jacobian.T @ found.gradient
        if found.information is not None:
            information += jacobian.T @ (jacobian.T @ found.information).T
    return Evaluation(loglik, gradient, information if informed else None)


def _climb(
    parts: Sequence[Part],
    constraints: np.ndarray,
    x: np.ndarray,
    held: np.ndarray,
    max_iter: int,
    tolerance: float,
) -> Estimate:
    """The information is computed afresh only until an old one serves as well."""
    precision, height, step, informed = held / HOLDING_SD**2, -np.inf, 0 * x, True
    decrement, loglik, covariance, n_passes = np.inf, -np.inf, np.zeros(0), 0
    while n_passes < max_iter:
        trial, n_passes = x + step, n_passes + 1
        found = evaluate(parts, trial, informed)
        reached = found.loglik - precision @ trial**2 / 2
        if not reached >= height - 1e-11 * abs(reached):
            step, informed = step / 2, True
            continue
        x, height, loglik, fresh = trial, reached, found.loglik, informed
        if found.information is not None:
            covariance = _inverse(found.information + np.diag(precision), constraints)
        gradient = found.gradient - precision * x
        step = covariance @ gradient
        previous, decrement = decrement, abs(step @ gradient)
        length = abs(step).max()
        if fresh and (length < tolerance or decrement < _FLAT):
            x = x + step * (length < 0.1)
            return Estimate(x, covariance, loglik + decrement / 2, True, n_passes, held)
        informed = decrement > previous / 100 or not 10 * tolerance < length < 0.05
        step /= max(1, length / 2)
    return Estimate(x, covariance, loglik, False, n_passes, held)


def _inverse(information: np.ndarray, constraints: np.ndarray) -> np.ndarray:
    """Within the directions that the constraints allow."""
    rows = constraints / np.linalg.norm(constraints, axis=1, keepdims=True)
    firm = information + np.diag(information).mean() * rows.T @ rows
    inverse = np.linalg.inv(firm + _FLOOR * np.eye(len(firm)))
    across = inverse @ rows.T
    return inverse - across @ np.linalg.solve(rows @ across, across.T)
