"""A fit in progress on the host, where the grid and the precision can change and Ctrl-C works."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike

from irtjax.errors import InputError
from irtjax.estimators.divergence import Divergence
from irtjax.estimators.loop import (
    MOST_REJECTIONS,
    Settings,
    State,
    begin,
    iterate,
    state_at,
    tolerance_for,
)
from irtjax.estimators.nodes import nodes_for
from irtjax.estimators.optimizer import Optimizer
from irtjax.estimators.start import sample_of
from irtjax.model.chunks import MISSING
from irtjax.model.collapse import collapse, share_one_slope
from irtjax.model.layout import Layout
from irtjax.model.likelihood import tabulate
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards, load_of
from irtjax.model.strata import Background
from irtjax.numerics.cores import is_accelerated

Report = Callable[[int, float, float], None]
_SINGLE_PRECISION_FROM = (
    2_000_000  # cells; below this a second compilation costs more than it saves
)
_MOST_ROUGH_PASSES = 40
_FASTEST_FALL = 200  # of the decrement in one pass


class Observations(NamedTuple):
    """`[item, person]` categories, the weighted count of each, and a sample for starting values."""

    codes: Any
    weights: np.ndarray | None
    totals: np.ndarray
    sample: tuple[np.ndarray, np.ndarray]
    background: Background | None = None
    elsewhere: float | None = None  # the persons in other processes, whom `totals` includes

    @classmethod
    def of(cls, codes: np.ndarray, weights: np.ndarray | None, width: int) -> "Observations":
        totals = [np.bincount(row - MISSING, weights, width + 1)[1:] for row in codes]
        return cls(codes, weights, np.array(totals, float), sample_of(codes, weights))


class Run:
    """A fit in progress, with all that may change between its passes."""

    def __init__(
        self,
        problem: Problem,
        given: np.ndarray,
        observations: Observations,
        optimizer: Optimizer,
        n_nodes: int | None,
        by_booklet: bool = True,
    ) -> None:
        codes, weights, totals, sample, background, elsewhere = observations
        self.problem, self.divergence = problem, Divergence(problem)
        sources = () if background is None else (background.sources,)
        self._optimizer, self._evidence = optimizer, (*sample, totals, *sources)
        self.state = state = self._start_at(given)
        n_persons = np.float64(codes.shape[1] if weights is None else weights.sum())
        n_persons += elsewhere or 0
        nested = problem.latent is not None and problem.latent.n_specific > 0
        layout = Layout.of(codes, problem.n_dimensions, by_booklet and not nested)
        booklets, answered = (
            layout.booklets if elsewhere is None else None,
            totals.sum(axis=1) / n_persons,
        )
        self.nodes = nodes_for(
            state.items, state.population, n_nodes, background, booklets, answered
        )
        suffices = cache(self._score_is_sufficient)

        def merge(codes: Any, weights: np.ndarray | None) -> tuple[Any, Any]:
            return collapse(codes, weights, suffices)

        load = load_of(self.nodes.grid.nodes, getattr(self.nodes.grid, "members", None))
        self.data: Any
        if background is None and layout.is_plain and elsewhere is None:
            self.distinct = merge(layout.codes, weights)
            self.data = Shards.of(*self.distinct, totals)
        else:
            self.distinct = codes, weights
            background = background or Background.none(len(codes))
            share = totals if elsewhere is None else totals / jax.process_count()
            self.data = layout.strata(weights, share, background, load, merge)
            self.data = self.data._replace(distributed=elsewhere is not None)
        self.tolerance, self._n_persons = (
            tolerance_for(np.maximum(n_persons, len(codes))),
            n_persons,
        )
        cells = sum(self.data.sizes) * len(codes) * (totals.shape[1] - 1) * max(1, load[0] // 48)
        # With more items than persons, the table costs more than a pass in either precision.
        self._cheap = cells < _SINGLE_PRECISION_FROM or len(codes) > codes.shape[1]
        self._cheap &= elsewhere is None
        self.n_passes, self.error = 0, np.nan
        self._reset(state)

    @property
    def allowed_error(self) -> float:
        return self.nodes.allowed(self._n_persons)

    def pose(self, problem: Problem, vector: ArrayLike) -> None:
        """Go on with other constraints or priors on the same items, from near their maximum."""
        self.problem, self.divergence = problem, Divergence(problem)
        self.restart(vector, near=True)

    def restart(self, vector: ArrayLike, near: bool = False) -> None:
        """Go on from another point. Float32 is of no use `near` a maximum."""
        self._reset(self._start_at(vector))
        self._rough_passes *= not near

    def climb(self, max_iter: int, report: Report = lambda *_: None) -> bool:
        """Iterate to a maximum, and say whether it was reached.

        After each batch, `report` gets the number of passes, the log-likelihood, and the ratio of
        the decrement to the tolerance.
        """
        stationary, last = False, self.n_passes + max_iter
        while not stationary and self.n_passes < last and self.rejections <= MOST_REJECTIONS:
            self._take_passes(min(self._batch_size(), last - self.n_passes), self.tolerance)
            if self.decrement == np.inf and self.n_passes == 1:
                raise InputError(
                    "The likelihood or its gradient is not finite at the start. Thresholds in "
                    "fixed= or start= must be in order, and a family's log_prob must be finite for "
                    "every θ."
                )
            report(self.n_passes, float(self.state.best.loglik), self.decrement / self.tolerance)
            stationary = not self.rejections and self._review()
        if not stationary:
            self.stay_at(self.state.best.vector)
            self._measure_error()
        return stationary

    def scout(self, vector: ArrayLike, max_iter: int, tolerance: float) -> np.ndarray:
        """A point near the maximum above `vector`, with no checks of the grid or the limits."""
        self.restart(vector)
        last = self.n_passes + max_iter
        while self.decrement > tolerance and self.n_passes < last and self.rejections < 8:
            self._take_passes(1, tolerance)
        return np.asarray(self.state.best.vector)

    def stay_at(self, vector: ArrayLike) -> float:
        """The exact log-posterior at a point, which becomes the best one."""
        self.restart(vector, near=True)
        self._take_passes(1, np.inf)
        self.n_passes -= 1
        return float(self.state.best.objective)

    def _reset(self, state: State) -> None:
        self.state, self.decrement, self.rejections = state, np.inf, 0
        self._rough_passes = 0 if self._cheap else _MOST_ROUGH_PASSES
        self._next_look = self.n_passes + 3

    def _batch_size(self) -> int:
        """Passes that take less than a look at them are queued, if they are sure to be needed."""
        if self.nodes.snug or not (self._cheap or is_accelerated()):
            return 1
        if not self.tolerance < self.decrement < np.inf:
            return 1
        return min(4, 1 + int(np.log(self.decrement / self.tolerance) / np.log(_FASTEST_FALL)))

    def _take_passes(self, count: int, tolerance: float) -> None:
        """In float32 while that helps. Only a float64 pass can converge."""
        like = None if self._rough_passes else np.float64(0)
        epsilon = np.float64(np.finfo(np.float32 if like is None else float).eps)
        wanted = np.float64(0 if self._rough_passes else tolerance)
        settings = Settings(wanted, like, epsilon, self.nodes.exact)
        state, grid = self.state, self.nodes.grid
        for _ in range(count):
            state, self.expected = iterate(
                self._optimizer, self.problem, grid, self.data, settings, state
            )
        self.n_passes += count
        previous, self.decrement = self.decrement, float(state.best.decrement)
        self.rejections = int(state.rejections)
        if self._rough_passes:
            self._rough_passes = max(0, self._rough_passes - count)
            if not self._rough_passes or _nearly_there(self.decrement, previous, tolerance):
                state, self._rough_passes = _without_height(state), 0
        self.state = state

    def _review(self) -> bool:
        """Check the limits and the grid, and say whether the fit is done."""
        done, vector = bool(self.state.converged), np.asarray(self.state.best.vector)
        model = self.state.items, self.state.population
        if done and (released := self.divergence.release(self.problem, vector)):
            self.problem, vector = released
            self.state = self._start_at(vector)
            return False
        held = self.divergence.hold(self.problem, vector)
        due = self.n_passes >= self._next_look and (self.decrement > 1 or self.nodes.snug)
        self._next_look += (1 if self.nodes.snug else 10) * due
        moved = (due or done or held is not None) and self.nodes.follow(*model)
        if done and not moved:
            self._measure_error()
            moved = self.error > self.allowed_error and self.nodes.follow(*model, refine=True)
        if not moved and held is None:
            return done
        if held is None and not done and self.nodes.snug:
            # It moves often, so the optimizer keeps its memory.
            self.state = _without_height(self.state)
            return False
        self.problem = held or self.problem
        self.state = self._start_at(vector)
        return False

    def _measure_error(self) -> None:
        loglik = float(self.state.best.loglik)
        self.error = self.nodes.error(self.state.items, self.state.population, self.data, loglik)

    def _start_at(self, vector: ArrayLike) -> State:
        vector = np.asarray(vector)
        # On a long test, filling in nothing would cost more than a program that does not try.
        if self.problem.items.n_items > 500 and not np.isnan(vector).any():
            return state_at(self._optimizer, self.problem, vector)
        return begin(self._optimizer, self.problem, vector, *self._evidence)

    def _score_is_sufficient(self) -> bool:
        """Whether the slopes are equal wherever the free parameters go: here, and at random."""
        items, vector = self.problem.items, np.asarray(self.state.trial)

        def holds(state: State) -> bool:
            table = tabulate(state.items, state.population, self.nodes.grid)
            return share_one_slope(table, items.mask())

        nudge = self.problem.map.free * np.random.default_rng(0).random(vector.size)
        return items.linear and holds(self.state) and holds(self._start_at(vector + nudge))


def _without_height(state: State) -> State:
    """Objectives of two precisions, or on two grids, cannot be compared."""
    return state._replace(best=state.best._replace(objective=np.asarray(-np.inf)))


def _nearly_there(decrement: float, previous: float, tolerance: float) -> bool:
    """Whether the next pass may be the last, or float32 can take the fit no further."""
    if decrement >= previous:
        return decrement < 0.1
    return decrement < 5 * tolerance or decrement**2 < tolerance * previous < np.inf
