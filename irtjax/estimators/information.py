"""The observed information at a point, for errors and for Newton steps. This runs on the host."""

from functools import reduce
from typing import Any

import numpy as np

from irtjax.estimators.sandwich import Units
from irtjax.estimators.slope import Point
from irtjax.model.likelihood import Expected
from irtjax.model.observed import assemble, missing_information
from irtjax.model.problem import Problem
from irtjax.numerics.spectra import matrix_power

_WEAK, _MOST_WEAK = 0.2, 40  # the share of the complete information that is observed
_NUDGE = 1e-5  # in its standard errors


def information_and_meat(
    problem: Problem,
    vector: np.ndarray,
    grid: Any,
    data: Any,
    expected: Expected,
    units: Units | None = None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Over `map.places()`. The priors count in both, so that they hold what the data do not."""
    places, meat = problem.map.places(), None
    missing = missing_information(problem, vector, grid, data, places)
    information = np.array(assemble(problem, vector, grid, expected, missing, places))
    if units is not None:
        rows = units.gradients(problem, vector, grid, places)
        meat = reduce(np.add, (each.T @ each for each in rows))
        if problem.has_priors():
            bare = assemble(problem.without_priors(), vector, grid, expected, missing, places)
            meat += information - np.asarray(bare)
    if problem.n_dimensions > 1:
        free = problem.map.free[places]
        inner, slots = np.ix_(free, free), places[free]

        def gradient(move: Any) -> np.ndarray:
            moved = np.array(vector)
            moved[slots] += move
            return Point.at(problem, grid, data, moved).gradient[slots]

        information[inner] += _correction(information[inner], missing[inner], gradient)
    return information, meat


def _correction(information: np.ndarray, missing: np.ndarray, gradient: Any) -> Any:
    """Where nearly all is missing, the draws' error matters. Such directions get a pass each."""
    complete = information + matrix_power(missing, 1, reflect=False)
    root = matrix_power(complete, -0.5, reflect=False)
    shares, directions = np.linalg.eigh(root @ information @ root)
    weak = directions[:, shares < _WEAK][:, :_MOST_WEAK]
    if not weak.size:
        return 0.0
    moves, duals, here = root @ weak, matrix_power(complete, 0.5, reflect=False) @ weak, gradient(0)
    exact = np.column_stack([(here - gradient(_NUDGE * move)) / _NUDGE for move in moves.T])
    errors = exact - information @ moves
    half = (errors - duals @ (moves.T @ errors) / 2) @ duals.T
    return half + half.T
