"""The member of a model that lies closest to given curves. This runs on the host."""

from typing import Any, NamedTuple

import numpy as np

from irtjax.estimators.em import EM
from irtjax.estimators.loop import MOST_REJECTIONS, Settings, iterate, state_at
from irtjax.model.likelihood import Expected, Table
from irtjax.model.problem import Problem
from irtjax.numerics.quadrature import Grid

_PERSONS, _TOLERANCE = 1e6, 1e-7
_MOST_STEPS = 400


class _KnownAbilities(NamedTuple):
    """Stands in for data: these are the expected counts, whatever the parameters."""

    target: Table
    counts: Any
    node_counts: Any

    def expect(self, table: Table, like: Any) -> Expected:
        gain: Any = (self.counts * (np.asarray(table.log_prob) - self.target.log_prob)).sum()
        gain += self.node_counts @ (np.asarray(table.log_weights) - self.target.log_weights)
        # Far from 0, so that the loop allows for rounding.
        return Expected(gain - _PERSONS, self.counts, self.node_counts)


def project(
    problem: Problem, start: np.ndarray, grid: Grid, target: Table
) -> tuple[np.ndarray, float]:
    """The vector with the least Kullback–Leibler divergence from `target`, and that divergence."""
    node_counts = _PERSONS * np.exp(target.log_weights)
    counts = np.exp(target.log_prob) * problem.items.mask()[..., None] * node_counts
    data: Any = _KnownAbilities(target, counts, node_counts)
    problem = problem.without_priors()
    state = state_at(EM(), problem, start)
    settings = Settings(np.float64(_TOLERANCE), None, np.float64(np.finfo(float).eps), False)
    for _step in range(_MOST_STEPS):
        state, _ = iterate(EM(), problem, grid, data, settings, state)
        if state.converged or int(state.rejections) > MOST_REJECTIONS:
            break
    return np.asarray(state.trial if state.converged else state.best.vector), -1 - float(
        state.best.loglik
    ) / _PERSONS
