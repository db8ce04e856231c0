"""Running the loop from the host, where the grid and the precision can change and Ctrl-C works."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike

from irtjax.errors import InputError
from irtjax.estimators.divergence import Divergence
from irtjax.estimators.loop import MOST_REJECTIONS, Settings, State, begin, iterate, tolerance_for
from irtjax.estimators.nodes import FollowingNodes, HermiteNodes
from irtjax.estimators.optimizer import Optimizer
from irtjax.model.collapse import collapse, share_one_slope
from irtjax.model.items import Items
from irtjax.model.likelihood import Expected, tabulate
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards
from irtjax.numerics.quadrature import Grid

_SINGLE_PRECISION_FROM = (
    2_000_000  # cells; below this a second compilation costs more than it saves
)
_MOST_ROUGH_PASSES = 40
_FASTEST_FALL = 200  # of the decrement in one pass


class Observations(NamedTuple):
    """`[item, person]` categories, the weighted count of each, and a sample for starting values."""

    codes: np.ndarray
    weights: np.ndarray | None
    totals: np.ndarray
    sample: tuple[np.ndarray, np.ndarray]


class Solution(NamedTuple):
    """Where a fit ended. `problem` includes any priors that were added on the way.

    `vector` is the last point evaluated; `items` and `population` include the small step from it.
    """

    problem: Problem
    vector: np.ndarray
    items: Items
    population: Population
    grid: Grid
    data: Shards
    expected: Expected
    log_posterior: float
    stationary: bool
    n_passes: int
    integration_error: float
    integrated: bool
    divergence: Divergence


def maximise(
    problem: Problem,
    given: np.ndarray,
    observations: Observations,
    *,
    optimizer: Optimizer,
    hermite: int | None,
    max_iter: int,
    report: Callable[[int, float, float], None],
) -> Solution:
    """Fit from the start `given`, whose NaNs the data fill in.

    After each batch, `report` gets the number of passes, the log-likelihood, and the ratio of the
    decrement to the tolerance.
    """
    run = _Run(problem, given, observations, optimizer, hermite)
    stationary, n_passes = False, 0
    while not stationary and n_passes < max_iter and run.rejections <= MOST_REJECTIONS:
        batch = min(run.batch_size(), max_iter - n_passes)
        run.take_passes(batch, run.tolerance)
        n_passes += batch
        if run.decrement == np.inf and n_passes == 1:
            raise InputError(
                "The likelihood or its gradient is not finite at the start. Thresholds in fixed= "
                "or start= must be in order, and a family's log_prob must be finite for every θ."
            )
        report(n_passes, float(run.state.best.loglik), run.decrement / run.tolerance)
        stationary = not run.rejections and run.review(n_passes)
    if not stationary:
        run.settle()
    items, population = jax.tree.map(np.asarray, (run.state.items, run.state.population))
    return Solution(
        problem=run.problem,
        vector=np.asarray(run.state.best.vector),
        items=items,
        population=population,
        grid=run.nodes.grid,
        data=run.data,
        expected=run.expected,
        log_posterior=float(run.state.best.objective),
        stationary=stationary,
        n_passes=n_passes,
        integration_error=run.error,
        integrated=run.error <= max(0.01, 5 * run.allowed_error),
        divergence=run.divergence,
    )


class _Run:
    """A fit in progress, with all that may change between its passes."""

    def __init__(
        self,
        problem: Problem,
        given: np.ndarray,
        observations: Observations,
        optimizer: Optimizer,
        hermite: int | None,
    ) -> None:
        codes, weights, totals, sample = observations
        self.problem, self.divergence = problem, Divergence(problem)
        self._optimizer, self._evidence = optimizer, (*sample, totals)
        self.state = state = self._start_at(given)
        self.nodes = (
            FollowingNodes(state.items, state.population)
            if hermite is None
            else HermiteNodes(hermite, state.population)
        )
        self.data = Shards.of(*collapse(codes, weights, self._score_is_sufficient), totals)
        n_persons = np.float64(codes.shape[1] if weights is None else weights.sum())
        self.tolerance = tolerance_for(n_persons)
        self.allowed_error = max(2e-4, 0.002 * (n_persons / 1e5) ** 0.5)
        cells = sum(self.data.sizes) * len(codes) * (totals.shape[1] - 1)
        self._cheap = cells < _SINGLE_PRECISION_FROM
        self._rough_passes, self._next_look = 0 if self._cheap else _MOST_ROUGH_PASSES, 3
        self.decrement, self.rejections, self.error = np.inf, 0, np.nan

    def batch_size(self) -> int:
        """Cheap passes are queued without waiting, as many as the fit is sure to need."""
        if not self._cheap or not self.tolerance < self.decrement < np.inf:
            return 1
        return min(4, 1 + int(np.log(self.decrement / self.tolerance) / np.log(_FASTEST_FALL)))

    def take_passes(self, count: int, tolerance: float) -> None:
        """In float32 while that helps. Only a float64 pass can converge."""
        like = np.float32(0) if self._rough_passes else np.float64(0)
        epsilon = np.float64(np.finfo(like.dtype).eps)
        wanted = np.float64(0 if self._rough_passes else tolerance)
        settings = Settings(wanted, like, epsilon, self.nodes.exact)
        state, grid = self.state, self.nodes.grid
        for _ in range(count):
            state, self.expected = iterate(
                self._optimizer, self.problem, grid, self.data, settings, state
            )
        previous, self.decrement = self.decrement, float(state.best.decrement)
        self.rejections = int(state.rejections)
        if self._rough_passes:
            self._rough_passes -= 1
            if not self._rough_passes or _nearly_there(self.decrement, previous, tolerance):
                # Objectives of two precisions cannot be compared.
                best = state.best._replace(objective=np.asarray(-np.inf))
                state, self._rough_passes = state._replace(best=best), 0
        self.state = state

    def review(self, n_passes: int) -> bool:
        """Check the limits and the grid, and say whether the fit is done."""
        done, vector = bool(self.state.converged), np.asarray(self.state.best.vector)
        model = self.state.items, self.state.population
        if done and (released := self.divergence.release(self.problem, vector)):
            self.problem, vector = released
            self.state = self._start_at(vector)
            return False
        held = self.divergence.hold(self.problem, vector)
        due = n_passes >= self._next_look and self.decrement > 1
        self._next_look += 10 * due
        moved = (due or done or held is not None) and self.nodes.follow(*model)
        if done and not moved:
            self._measure_error()
            moved = self.error > self.allowed_error and self.nodes.follow(*model, refine=True)
        if not moved and held is None:
            return done
        self.problem = held or self.problem
        self.state = self._start_at(vector)
        return False

    def settle(self) -> None:
        """Evaluate the best point exactly, and stay there."""
        self.state, self._rough_passes = self._start_at(self.state.best.vector), 0
        self.take_passes(1, np.inf)
        self._measure_error()

    def _measure_error(self) -> None:
        loglik = float(self.expected.loglik)
        self.error = self.nodes.error(self.state.items, self.state.population, self.data, loglik)

    def _start_at(self, vector: ArrayLike) -> State:
        return begin(self._optimizer, self.problem, np.asarray(vector), *self._evidence)

    def _score_is_sufficient(self) -> bool:
        """Whether the slopes are equal wherever the free parameters go: here, and at random."""
        items, vector = self.problem.items, np.asarray(self.state.trial)

        def holds(state: State) -> bool:
            table = tabulate(state.items, state.population, self.nodes.grid)
            return share_one_slope(table, items.mask())

        nudge = self.problem.map.free * np.random.default_rng(0).random(vector.size)
        return items.linear and holds(self.state) and holds(self._start_at(vector + nudge))


def _nearly_there(decrement: float, previous: float, tolerance: float) -> bool:
    """Whether the next pass may be the last, or float32 can take the fit no further."""
    if decrement >= previous:
        return decrement < 0.1
    return decrement < 5 * tolerance or decrement**2 < tolerance * previous < np.inf
