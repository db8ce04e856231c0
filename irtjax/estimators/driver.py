"""A whole fit from the host."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from irtjax.estimators.divergence import Divergence
from irtjax.estimators.hierarchy import learn_priors, with_first_priors
from irtjax.estimators.modes import highest_mode
from irtjax.estimators.optimizer import Optimizer
from irtjax.estimators.run import Observations, Report, Run
from irtjax.model.items import Items
from irtjax.model.likelihood import Expected
from irtjax.model.problem import Problem
from irtjax.numerics.quadrature import Grid


class Solution(NamedTuple):
    """Where a fit ended. `problem` includes any priors that were added on the way.

    `vector` is the last point evaluated; `reached`, and the `items` and `population` that it
    stands for, include the small step from there. `distinct` is what `collapse` left of the data.
    """

    problem: Problem
    vector: np.ndarray
    reached: np.ndarray
    items: Items
    population: Any
    grid: Grid
    distinct: tuple[np.ndarray, np.ndarray | None]
    data: Any
    expected: Expected
    loglik: float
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
    n_nodes: int | None = None,
    max_iter: int = 1000,
    starts: int = 1,
    hierarchical: bool = False,
    resume: np.ndarray | None = None,
    keep: Callable[[np.ndarray], None] | None = None,
    report: Report = lambda *_: None,
) -> Solution:
    """Fit from `given`, whose NaNs the data fill in. More `starts` search for a higher mode.

    `keep` is given the best vector as the fit goes, and such a vector can `resume` it.
    """
    problem = with_first_priors(problem) if hierarchical else problem
    run = Run(problem, given, observations, optimizer, n_nodes, by_booklet=starts == 1)
    if hierarchical:
        learn_priors(run)
    first = np.asarray(run.state.trial)
    if resume is not None:
        run.restart(resume)

    def report_and_keep(*progress: Any) -> None:
        report(*progress)
        if keep is not None:
            keep(np.asarray(run.state.best.vector))

    stationary = run.climb(max_iter, report_and_keep)
    if stationary and starts > 1:
        run.restart(highest_mode(run, first, starts - 1, report), near=True)
        stationary = run.climb(max_iter, report)
    items, population = jax.tree.map(np.asarray, (run.state.items, run.state.population))
    loglik = float(run.state.best.loglik)
    return Solution(
        problem=run.problem,
        vector=np.asarray(run.state.best.vector),
        reached=np.asarray(run.state.trial),
        items=items,
        population=population,
        grid=run.nodes.grid,
        distinct=run.distinct,
        data=run.data,
        expected=run.expected,
        loglik=loglik,
        log_posterior=float(run.state.best.objective) if run.problem.has_priors() else loglik,
        stationary=stationary,
        n_passes=run.n_passes,
        integration_error=run.error,
        integrated=run.error <= max(0.01, 5 * run.allowed_error),
        divergence=run.divergence,
    )
