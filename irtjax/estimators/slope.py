"""The log-posterior and its gradient at a point, outside the loop. This runs on the host."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array

from irtjax.estimators.m_step import linearise
from irtjax.model.likelihood import Expected, Table, tabulate
from irtjax.model.problem import Problem
from irtjax.numerics.programs import program


class Point(NamedTuple):
    vector: np.ndarray
    height: float
    gradient: np.ndarray
    table: Table
    expected: Expected

    @classmethod
    def at(cls, problem: Problem, grid: Any, data: Any, vector: np.ndarray) -> "Point":
        table = table_at(problem, grid, vector)
        expected = data.expect(table, np.float64(0))
        height, gradient = _slope(problem, grid, vector, expected)
        return cls(vector, float(height), np.asarray(gradient), table, expected)


@program
def table_at(problem: Problem, grid: Any, vector: Array) -> Table:
    return tabulate(*problem.model_at(vector), grid)


@program
def _slope(problem: Problem, grid: Any, vector: Array, expected: Expected) -> tuple[Array, Array]:
    return linearise(problem, vector, grid, expected)[:2]
