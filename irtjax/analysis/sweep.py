"""Freeing or tying one item at a time between groups. This runs on the host.

One problem has a copy of every item for each group, and a hypothesis ties some of its slots. So
the sweep compiles once, and one information matrix steers every refit to its end in a few passes.
"""

from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from irtjax.estimators.driver import Solution
from irtjax.estimators.information import information_and_meat
from irtjax.estimators.sandwich import Units
from irtjax.estimators.slope import Point

_TOLERANCE, _MOST_PASSES, _LONGEST_STEP = 1e-2, 200, 1.0


class Sweep:
    """`split` is the fit in which the `equal` items are tied, in the problem with all copies."""

    def __init__(
        self, split: Solution, equal: Bool[np.ndarray, " item"], units: Units | None
    ) -> None:
        self._split, self._equal, self._units = split, equal, units
        self._on_device = jax.device_put((split.problem, split.grid))
        self._places, self._columns = split.problem.map.places(), split.data.columns
        self._own = split.problem.map.split(np.arange(split.vector.size)).own
        self._base = self._at(split.vector)
        self._information = self._information_at(self._base)

    def test(self, item: int, wald: bool) -> tuple[float, int, np.ndarray]:
        """The statistic, its df, and `[2, group]` the mean gap in its score and the RMSD."""
        other = self._equal ^ (np.arange(len(self._equal)) == item)
        contrasts, is_equal = self._contrasts(item), self._equal[item]
        if not len(contrasts):
            return np.nan, 0, np.full((2, len(self._columns)), np.nan)
        refit = self._refit(other) if is_equal or not wald else self._base
        free = refit if is_equal else self._base
        statistic = max(0.0, 2 * (refit.height - self._base.height) * (1 if is_equal else -1))
        if wald:
            information, meat = self._information_at(free) if is_equal else self._information
            basis = self._basis(other if is_equal else self._equal)
            rows = contrasts @ basis @ _inverse(basis.T @ information @ basis) @ basis.T
            variance = rows @ contrasts.T if meat is None else rows @ meat @ rows.T
            differences = contrasts @ free.vector[self._places]
            statistic = differences @ np.linalg.pinv(variance, hermitian=True) @ differences
        return statistic, len(contrasts), self._gaps(item, free)

    def _refit(self, equal: np.ndarray) -> Point:
        """BFGS from the information. The result's `vector` and `height` include the last step."""
        basis, information = self._basis(equal), self._information[0]
        inverse, point = _inverse(basis.T @ information @ basis), self._base
        if (equal & ~self._equal).any():
            vector = point.vector.copy()
            means = basis @ (basis.T @ vector[self._places] / basis.sum(axis=0))
            vector[self._places] = np.where(basis.any(axis=1), means, vector[self._places])
            point = self._at(vector)
        length = 1.0
        for _ in range(_MOST_PASSES):
            gradient = basis.T @ point.gradient[self._places]
            step, vector = inverse @ gradient, point.vector.copy()
            # A first step is always checked, as the information may be that of a distant point.
            done = gradient @ step < _TOLERANCE * (1e-4 if point is self._base else 1)
            move = step * min(length, _LONGEST_STEP / max(abs(step).max(), 1e-9))
            vector[self._places] += basis @ move
            if done or length < 1e-6:
                return point._replace(
                    vector=vector, height=point.height + done * gradient @ step / 2
                )
            if not (trial := self._at(vector)).height >= point.height:
                length /= 3
                continue
            fall = gradient - basis.T @ trial.gradient[self._places]
            if (curvature := move @ fall) > 0:
                along = inverse @ fall / curvature
                inverse += np.outer(move, move) * (1 + fall @ along) / curvature
                inverse -= np.outer(along, move) + np.outer(move, along)
            point, length = trial, 1.0
        return point._replace(height=np.nan)

    def _basis(self, equal: np.ndarray) -> Float[np.ndarray, "place parameter"]:
        leader, free = np.arange(self._split.vector.size), self._split.problem.map.free
        leader[self._own[self._columns[:, equal]]] = self._own[: len(equal)][equal]
        return 1.0 * (leader[self._places, None] == np.unique(leader[free]))

    def _contrasts(self, item: int) -> Float[np.ndarray, "contrast place"]:
        """Each free value of each copy, less the original's."""
        slots = self._own[np.unique(self._columns[:, item])]
        slots = 1.0 * (slots[:, self._split.problem.map.free[slots[0]], None] == self._places)
        return (slots[1:] - slots[0]).reshape(-1, len(self._places))

    def _gaps(self, item: int, point: Point) -> np.ndarray:
        """Each group's expected score less the original's, over its own persons' abilities."""
        items, copies = self._split.problem.items, self._columns[:, item]
        credit = items.scores()[item] * items.mask()[item]
        curves = np.einsum("k,gkq->gq", credit, np.exp(np.asarray(point.table.log_prob)[copies]))
        mass = point.expected.counts[copies].sum(axis=1).clip(1e-300)
        gaps = curves - curves[(copies == item).argmax()]
        return np.array([np.average(gaps, 1, mass), np.average(gaps**2, 1, mass) ** 0.5])

    def _at(self, vector: np.ndarray) -> Point:
        problem, grid = self._on_device
        return Point.at(problem, grid, self._split.data, vector)

    def _information_at(self, point: Point) -> tuple[Any, Any]:
        split, point = self._split, point if point is self._base else self._at(point.vector)
        return information_and_meat(
            split.problem, point.vector, split.grid, split.data, point.expected, self._units
        )


def _inverse(information: np.ndarray) -> np.ndarray:
    """Away from its own maximum, a hypothesis may have directions that curve upward."""
    try:
        root = np.linalg.inv(np.linalg.cholesky(information))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(information)
        root = vectors.T / np.sqrt(np.maximum(abs(values), 1e-3))[:, None]
    return root.T @ root
