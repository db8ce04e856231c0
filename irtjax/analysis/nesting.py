"""Whether a likelihood-ratio test holds between two fitted models. This runs on the host.

It is settled by calculation, so it covers constraints, mixed tests and any family.
"""

from dataclasses import replace
from typing import Literal

import jax
import numpy as np

from irtjax.estimators.divergence import runaways
from irtjax.estimators.driver import maximise
from irtjax.estimators.em import EM
from irtjax.estimators.loop import state_at
from irtjax.estimators.projection import project
from irtjax.estimators.run import Observations
from irtjax.model.grids import NODE_COUNTS
from irtjax.model.items import Items
from irtjax.model.likelihood import Table, tabulate
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.numerics.quadrature import Grid, Stretch

_SAME_CURVES = 1e-9  # a Kullback–Leibler divergence for each person
_FAR = 5.0  # a move this long, once priors are dropped, is on its way to infinity
_NEAR_REACH, _FAR_REACH = 1.5, 4.0  # of grids, to about 5 and 70 SDs
_MOST_PASSES = 300


def relation(
    items: Items,
    population: Population,
    cells: tuple[np.ndarray, ...],
    problem: Problem,
    vector: np.ndarray,
) -> Literal["inside", "boundary", "apart"]:
    """Where fitted `items` lie in the model `problem`, whose own estimates are `vector`.

    `cells` indexes their table by the problem's items and categories.
    """

    def grid(scale: np.ndarray, reach: float) -> Grid:
        return Stretch(scale[0], 2.5 * np.exp(scale[1]), -reach, reach).grid(NODE_COUNTS[0])

    def target(reach: float) -> Table:
        table = jax.device_get(tabulate(items, population, grid(own, reach)))
        return replace(table, log_prob=table.log_prob[cells] * problem.items.mask()[..., None])

    own = np.array([population.mean, np.log(population.variance) / 2])
    start = vector.copy()
    start[-2:] = np.where(problem.map.free[-2:], own, vector[-2:])
    found, divergence = project(problem, start, grid(start[-2:], _NEAR_REACH), target(_NEAR_REACH))
    if not divergence < _SAME_CURVES:
        return "apart"
    # A model that is only a limit of the other agrees with it where people are, but not far out.
    model = state_at(EM(), problem.without_priors(), found)
    far = tabulate(model.items, model.population, grid(start[-2:], _FAR_REACH)).log_prob
    same_tails = np.allclose(far, target(_FAR_REACH).log_prob, rtol=0.05, atol=0.05)
    return "inside" if same_tails and _is_interior(problem.without_priors(), found) else "boundary"


def highest_loglik(problem: Problem, vector: np.ndarray, data: Observations) -> float:
    """The maximum of the likelihood alone, from the posterior mode; NaN if it is not finite."""
    problem = problem.without_priors()
    found = maximise(problem, vector, data, optimizer=EM(), max_iter=_MOST_PASSES)
    diverged = found.divergence.items.any() or found.divergence.variance
    near = abs(found.vector - vector).max() < _FAR
    regular = found.stationary and near and not diverged and _is_interior(problem, found.vector)
    return found.loglik if regular else np.nan


def _is_interior(problem: Problem, vector: np.ndarray) -> bool:
    items = problem.items.with_values(problem.map.values(vector))
    at_bound = items.by_slot(
        lambda block, p: (
            p.form is not None
            and p.form.at_bound(block.params[p.name].reshape(len(block.columns), -1))
        )
    )
    return not ((at_bound & problem.map.moving()).any() or runaways(problem, vector).any())
