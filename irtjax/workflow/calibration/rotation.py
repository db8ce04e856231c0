"""The rotation of an exploratory fit."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
lazy from statsmodels.multivariate.factor_rotation import rotate_factors

from irtjax.errors import unknown
from irtjax.estimators.covariance import Covariance, from_matrix
from irtjax.estimators.driver import Solution
from irtjax.model.latent import Latent, spread_slots
from irtjax.model.problem import Problem
from irtjax.numerics.programs import program
from irtjax.workflow.specification.echelon import LOGISTIC, slope_slots

ROTATIONS = {"oblimin": "quartimin", "varimax": "varimax", "quartimax": "quartimax", "none": None}
_STARTS, _STEP = 10, 1e-3

_populations = program(Latent.at)


def rotation_name(given: Any, correlated: bool) -> str:
    name = ("oblimin" if correlated else "varimax") if given == "auto" else str(given).lower()
    if name not in ROTATIONS:
        raise unknown("rotation", given, ROTATIONS)
    return name


def rotated(
    solution: Solution, spread: Covariance | None, name: str, n_items: int
) -> tuple[Solution, Covariance | None]:
    """The same fit with every slope and correlation free, and errors by the delta method."""
    problem = solution.problem
    turning = _Turning(problem, solution.reached, name, n_items)
    free = problem.map.free.copy()
    problem.map.split(free).own[turning.slots & problem.items.active] = True
    turning.latent.split(free).correlation[:] |= name == "oblimin"
    new, vector = (
        replace(problem, map=replace(problem.map, free=free)),
        turning.of(solution.reached),
    )
    items = problem.items.with_values(new.map.values(vector))
    population = jax.tree.map(np.asarray, _populations(turning.latent, vector))
    turned = solution._replace(
        problem=new, vector=vector, reached=vector, items=items, population=population
    )
    if spread is None or spread.joint is None:
        return turned, None
    places = problem.map.places()
    moved = problem.map.free[places]
    steps = (_STEP * (np.arange(free.size) == slot) for slot in places[moved])
    jacobian = np.array([turning.of(solution.reached + step) - vector for step in steps]) / _STEP
    jacobian = (jacobian * free)[:, new.map.places()]
    matrix, lost = (
        jacobian.T @ spread.joint.matrix[np.ix_(moved, moved)] @ jacobian,
        np.zeros(free.size),
    )
    new.map.split(lost).own[:] = spread.unidentified
    return turned, from_matrix(new, vector, matrix, lost)


class _Turning:
    """Factors come in the order of their strength, and point the way that most items do."""

    def __init__(self, problem: Problem, vector: np.ndarray, name: str, n_items: int) -> None:
        assert problem.latent is not None
        self.latent, self.slots = problem.latent, slope_slots(problem.items)
        self._map, self._method = problem.map, ROTATIONS[name]
        self._used = np.flatnonzero(problem.items.mask()[:n_items].any(axis=1))
        self._loadings, n = self._standardised(vector), self.latent.n_shared
        turns = np.linalg.qr(np.random.default_rng(0).normal(size=(_STARTS, n, n)))[0]
        found = [self._rotate(self._loadings, turn, 1e-4) for turn in (np.eye(n), *turns)]
        self._turn = self._rotate(self._loadings, min(found, key=self._complexity), 1e-8)
        pattern = self._loadings @ np.linalg.inv(self._turn.T)
        salient = np.sign(pattern) * (abs(pattern) > abs(pattern).max(axis=0) / 3)
        signs = np.where(salient.sum(axis=0) + np.tanh(pattern.sum(axis=0)) / 2 < 0, -1, 1)
        self._order = np.diag(signs)[np.argsort(-np.square(pattern).sum(axis=0))]

    def of(self, vector: np.ndarray) -> np.ndarray:
        loadings, turn = self._standardised(vector), self._turn
        if not np.array_equal(loadings, self._loadings):
            turn = self._rotate(loadings, turn, 1e-7)
        forward, result = self._order @ turn.T, vector.copy()
        self._map.split(result).own[self.slots] = (
            self._slopes(vector) @ np.linalg.inv(forward)
        ).ravel()
        old, new = self.latent.split(vector), self.latent.split(result)
        new.mean[:], new.slopes[:] = old.mean @ forward.T, old.slopes @ forward.T
        for group, variance in enumerate(
            np.asarray(_populations(self.latent, vector).groups.variance)
        ):
            new.log_sd[group], new.correlation[group] = spread_slots(forward @ variance @ forward.T)
        return np.where(abs(result) < 1e-12, 0, result)

    def _slopes(self, vector: np.ndarray) -> np.ndarray:
        return self._map.split(vector).own[self.slots].reshape(len(self.slots), -1)

    def _standardised(self, vector: np.ndarray) -> np.ndarray:
        slopes = self._slopes(vector)[self._used]
        return slopes / np.sqrt(LOGISTIC**2 + np.square(slopes).sum(axis=1, keepdims=True))

    def _rotate(self, loadings: np.ndarray, turn: np.ndarray, tolerance: float) -> np.ndarray:
        if self._method is None:
            return np.eye(len(turn))
        with np.errstate(divide="ignore"):
            return rotate_factors(loadings, self._method, T=turn, tol=tolerance)[1]

    def _complexity(self, turn: np.ndarray) -> float:
        """Crawford and Ferguson's, which each of the methods minimises."""
        squares = np.square(self._loadings @ np.linalg.inv(turn.T))
        by_item, by_factor = (np.square(squares.sum(axis=at)).sum() for at in (1, 0))
        return (
            by_item
            - np.square(squares).sum()
            + (self._method == "varimax") * by_factor / len(squares)
        )
