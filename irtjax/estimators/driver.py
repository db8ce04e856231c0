"""Running the loop from the host, where the grid and the precision can change and Ctrl-C works."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike

from irtjax.errors import InputError
from irtjax.estimators.divergence import Divergence
from irtjax.estimators.loop import Settings, State, begin, iterate, tolerance_for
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
_MOST_REJECTIONS = 25


class Solution(NamedTuple):
    """Where a fit ended. `problem` includes any priors that were added on the way."""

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
    codes: np.ndarray,
    weights: np.ndarray | None,
    totals: np.ndarray,
    sample: tuple[np.ndarray, np.ndarray],
    *,
    optimizer: Optimizer,
    hermite: int | None,
    max_iter: int,
    report: Callable[[int, float, float], None],
) -> Solution:
    """Fit `[item, person]` categories from the start `given`, whose NaNs the data fill in.

    After each pass, `report` gets its number, the log-likelihood, and the decrement's ratio to the
    tolerance.
    """
    divergence = Divergence(problem)

    def start_at(vector: ArrayLike) -> State:
        return begin(optimizer, problem, np.asarray(vector), *sample, totals)

    state = start_at(given)
    model = state.items, state.population
    nodes = FollowingNodes(*model) if hermite is None else HermiteNodes(hermite, state.population)
    by_score = partial(_score_is_sufficient, problem, state, nodes.grid, start_at)
    data = Shards.of(*collapse(codes, weights, by_score), totals)
    n_persons = np.float64(codes.shape[1] if weights is None else weights.sum())
    tolerance, allowed_error = tolerance_for(n_persons), max(2e-4, 0.002 * (n_persons / 1e5) ** 0.5)
    rough = sum(data.sizes) * len(codes) * (totals.shape[1] - 1) > _SINGLE_PRECISION_FROM

    error, previous, n_passes, stationary = np.nan, np.inf, 0, False
    while n_passes < max_iter and not stationary:
        like = np.float32(0) if rough else np.float64(0)
        settings = Settings(
            tolerance * (not rough), like, np.float64(np.finfo(like.dtype).eps), nodes.exact
        )
        state, expected = iterate(optimizer, problem, nodes.grid, data, settings, state)
        n_passes += 1
        rejections, decrement = int(state.rejections), float(state.best.decrement)
        if decrement == np.inf and n_passes == 1:
            raise InputError(
                "The likelihood or its gradient is not finite at the start. Thresholds in fixed= "
                "or start= must be in order, and a family's log_prob must be finite for every θ."
            )
        report(n_passes, float(state.best.loglik), decrement / tolerance)
        if rejections > _MOST_REJECTIONS:
            break
        if rough and (_nearly_there(decrement, previous, tolerance) or n_passes > 40):
            # Objectives of two precisions cannot be compared.
            rough, state = (
                False,
                state._replace(best=state.best._replace(objective=np.asarray(-np.inf))),
            )
        if rejections:
            continue
        previous, stationary, model = (
            decrement,
            bool(state.converged),
            (state.items, state.population),
        )

        held = divergence.hold(problem, np.asarray(state.best.vector))
        if held is not None:
            problem = held
        review = stationary or held is not None or n_passes == 3 or n_passes % 10 == 0
        moved = review and nodes.follow(*model)
        if stationary and not moved:
            error = nodes.error(*model, data, float(expected.loglik))
            moved = error > allowed_error and nodes.follow(*model, refine=True)
        if moved or held is not None:
            state, stationary = start_at(state.best.vector), False

    if not stationary:
        state = start_at(state.best.vector)
        settings = Settings(np.float64(np.inf), np.float64(0), np.float64(0), nodes.exact)
        state, expected = iterate(optimizer, problem, nodes.grid, data, settings, state)
        error = nodes.error(state.items, state.population, data, float(expected.loglik))
    items, population = jax.tree.map(np.asarray, (state.items, state.population))
    return Solution(
        problem=problem,
        vector=np.asarray(state.best.vector),
        items=items,
        population=population,
        grid=nodes.grid,
        data=data,
        expected=expected,
        log_posterior=float(state.best.objective),
        stationary=stationary,
        n_passes=n_passes,
        integration_error=error,
        integrated=error <= max(0.01, 5 * allowed_error),
        divergence=divergence,
    )


def _score_is_sufficient(
    problem: Problem, state: State, grid: Grid, start_at: Callable[[np.ndarray], State]
) -> bool:
    """Whether the slopes are equal wherever the free parameters go, tried at a random point."""
    mask = problem.items.mask()

    def holds(state: State) -> bool:
        return share_one_slope(tabulate(state.items, state.population, grid), mask)

    nudge = np.asarray(problem.map.free) * np.random.default_rng(0).random(state.trial.size)
    return (
        problem.items.linear and holds(state) and holds(start_at(np.asarray(state.trial) + nudge))
    )


def _nearly_there(decrement: float, previous: float, tolerance: float) -> bool:
    """Whether the next pass may be the last, or float32 can take the fit no further."""
    if decrement >= previous:
        return decrement < 0.1
    return decrement < 100 * tolerance or decrement**2 < tolerance * previous < np.inf
