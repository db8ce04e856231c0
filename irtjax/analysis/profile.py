"""The log-likelihood and log-posterior along one parameter. This runs on the host."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irtjax.estimators.em import EM
from irtjax.estimators.run import Observations, Run
from irtjax.model.observed import observed_information
from irtjax.model.problem import Problem

_MOST_PASSES = 500


class Height(NamedTuple):
    """At one value of the parameter. The derivatives are along the profile."""

    loglik: float
    log_posterior: float
    d_loglik: float
    d_log_posterior: float
    converged: bool


class Profile:
    """Of the flat `slot`. With `refit`, the others follow at their conditional posterior mode."""

    def __init__(
        self, problem: Problem, vector: np.ndarray, slot: int, data: Observations, refit: bool
    ) -> None:
        self._problem, self._mode, self._slot, self._refit = problem, vector, slot, refit
        free = problem.map.free & (np.arange(vector.size) != slot)
        self._held = replace(problem, map=replace(problem.map, free=free))
        self._run = Run(self._held, vector, data, EM(), None)

    def heights(self, values: np.ndarray) -> list[Height]:
        """Each side is walked outward from the estimate, so that every start is close."""
        order, found = np.argsort(values), dict[int, Height]()
        above = values[order] >= self._mode[self._slot]
        for side in (order[above], order[~above][::-1]):
            found |= dict(zip(side, self._walk(values[side]), strict=True))
        return [found[at] for at in range(len(values))]

    def _walk(self, values: np.ndarray) -> Iterator[Height]:
        run, vector = self._run, self._mode
        for value in values:
            vector = np.where(np.arange(vector.size) == self._slot, value, vector)
            converged = True
            if self._refit:
                run.pose(self._held, vector)
                converged = run.climb(_MOST_PASSES)
                vector = np.asarray(run.state.trial)
            loglik, gradient = self._at(self._problem.without_priors(), vector)
            log_posterior, slopes = self._at(self._problem, vector)
            along = gradient[self._slot]
            if self._refit and self._problem.has_priors():
                along = gradient[self._problem.map.places()] @ self._path(vector)
            yield Height(loglik, log_posterior, along, slopes[self._slot], converged)

    def _at(self, problem: Problem, vector: np.ndarray) -> tuple[float, np.ndarray]:
        run = self._run
        run.pose(problem, vector)
        run.nodes.follow(run.state.items, run.state.population)
        height = run.stay_at(vector)
        return height, np.asarray(run.state.best.gradient) + (0 if np.isfinite(height) else np.nan)

    def _path(self, vector: np.ndarray) -> np.ndarray:
        """How the others' mode moves with the parameter: they keep their gradient at 0."""
        run, places = self._run, self._problem.map.places()
        arguments = run.nodes.grid, run.data, run.expected, places
        information = np.array(observed_information(self._problem, vector, *arguments))
        unit = places == self._slot
        information[unit] = unit
        return np.linalg.solve(information, 1.0 * unit)
