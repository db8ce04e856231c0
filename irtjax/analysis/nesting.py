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
from irtjax.estimators.projection import project
from irtjax.estimators.run import Observations
from irtjax.model.grids import NODE_COUNTS
from irtjax.model.items import Items
from irtjax.model.likelihood import tabulate
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.numerics.quadrature import Stretch

_SAME_CURVES = 1e-9  # a Kullback–Leibler divergence for each person
_FAR = 5.0  # a move this long, once priors are dropped, is on its way to infinity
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

    def nodes(mean: float, log_sd: float) -> Stretch:
        return Stretch(mean, 2.5 * np.exp(log_sd), -1.5, 1.5)

    own = np.array([population.mean, np.log(population.variance) / 2])
    start = vector.copy()
    start[-2:] = np.where(problem.map.free[-2:], own, vector[-2:])
    table = jax.device_get(tabulate(items, population, nodes(*own).grid(NODE_COUNTS[0])))
    target = replace(table, log_prob=table.log_prob[cells] * problem.items.mask()[..., None])
    found, divergence = project(problem, start, nodes(*start[-2:]).grid(NODE_COUNTS[0]), target)
    if not divergence < _SAME_CURVES:
        return "apart"
    return "inside" if _is_interior(problem.without_priors(), found) else "boundary"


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
