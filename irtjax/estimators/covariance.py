"""The covariance of the estimates, from the observed information. This runs on the host."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from irtjax.estimators.driver import Solution
from irtjax.estimators.m_step import linearise
from irtjax.model.likelihood import Expected
from irtjax.model.observed import complete_blocks, missing_blocks, observed_information
from irtjax.model.parameter_map import POPULATION_SLOTS, settle
from irtjax.model.problem import Problem
from irtjax.numerics.arrow import ArrowInverse, invert, restrict
from irtjax.numerics.programs import program
from irtjax.numerics.quadrature import Grid

DENSE_LIMIT = 2000  # parameters
_MOST_INFLATION = 1e5  # of a variance by the other parameters, before it counts as unbounded


class Covariance(NamedTuple):
    """On the scale on which families declare their parameters.

    `joint` covers every item's slots and then the population's; it is None past `DENSE_LIMIT`.
    """

    by_item: np.ndarray
    population: np.ndarray
    joint: np.ndarray | None
    unidentified: np.ndarray
    population_unidentified: bool


def covariance(solution: Solution) -> Covariance:
    problem = solution.problem
    result = _dense(solution) if fits_densely(problem) else _by_blocks(solution)
    if problem.priors.densities is not None:
        result.by_item[solution.divergence.items] = np.nan  # frozen where they were, not known
    if problem.map.as_reported is None:
        return result
    jacobians = np.asarray(_settling_jacobians(problem, solution.vector))
    by_item = jacobians @ result.by_item @ jacobians.swapaxes(1, 2)
    joint = None if result.joint is None else transform_joint(result.joint, jacobians, np.ones(2))
    return result._replace(by_item=by_item, joint=joint)


def fits_densely(problem: Problem) -> bool:
    free = np.asarray(problem.map.free)
    return bool(free.sum() <= DENSE_LIMIT and free.size <= 3 * DENSE_LIMIT)


def transform_joint(joint: np.ndarray, jacobians: np.ndarray, population: np.ndarray) -> np.ndarray:
    """The delta method, with a Jacobian for each item and a factor for each population slot."""
    n_items, n_own, _ = jacobians.shape
    for _ in range(2):
        items = jacobians @ joint[:-POPULATION_SLOTS].reshape(n_items, n_own, -1)
        rest = population[:, None] * joint[-POPULATION_SLOTS:]
        joint = np.concatenate([items.reshape(n_items * n_own, -1), rest]).T
    return joint


def _dense(solution: Solution) -> Covariance:
    problem, free = solution.problem, np.asarray(solution.problem.map.free)
    arguments = problem, solution.vector, solution.grid, solution.data, solution.expected
    inner = np.ix_(free, free)
    flat, unidentified = np.zeros((free.size, free.size)), np.zeros(free.size, bool)
    flat[inner], unidentified[free] = _invert(np.asarray(observed_information(*arguments))[inner])

    n_items, n_own, n_shared = problem.map.design.shape
    design = np.asarray(problem.map.design).reshape(n_items * n_own, n_shared)

    def to_values(rows: np.ndarray) -> np.ndarray:
        own, shared, population = np.split(rows, [len(design), len(design) + n_shared])
        return np.concatenate([own + design @ shared if n_shared else own, population])

    joint, lost = to_values(to_values(flat).T), to_values(unidentified) != 0
    items = np.arange(n_items)
    by_item = joint[: len(design), : len(design)].reshape(n_items, n_own, n_items, n_own)[
        items, :, items
    ]
    population = joint[len(design) :, len(design) :]
    return Covariance(
        by_item,
        population,
        joint,
        lost[: len(design)].reshape(n_items, n_own),
        lost[len(design) :].any(),
    )


def _invert(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse, and which parameters lie along a direction that has no information."""
    scale = np.sqrt(np.maximum(abs(np.diag(information)), 1e-300))
    correlation = information / np.outer(scale, scale)
    try:
        np.linalg.cholesky(correlation)
        inverse = np.linalg.inv(correlation)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(correlation)
        inverse = (vectors / np.maximum(values, 1e-9)) @ vectors.T
    return inverse / np.outer(scale, scale), np.diag(inverse) > _MOST_INFLATION


def _by_blocks(solution: Solution) -> Covariance:
    """Each item's own observed information, and the uncertainty of the scale that all share."""
    problem, arguments = solution.problem, (solution.vector, solution.grid)
    missing = solution.data.total(lambda chunks: missing_blocks(problem, *arguments, chunks))
    blocks, loadings, corner = jax.device_get(
        _arrow_inverse(problem, *arguments, solution.expected, missing)
    )
    own, shared, population = problem.map.split(np.asarray(problem.map.free))
    loadings = -loadings
    loadings[..., : shared.size] += problem.map.design * shared
    by_item = blocks * (own[:, None] & own[..., None]) + loadings @ corner @ loadings.swapaxes(1, 2)
    at = slice(shared.size, shared.size + POPULATION_SLOTS)
    lost = own & ~(np.diagonal(by_item, axis1=1, axis2=2) > 0)
    return Covariance(by_item, corner[at, at] * np.outer(population, population), None, lost, False)


@program
def _arrow_inverse(
    problem: Problem, vector: Array, grid: Grid, expected: Expected, missing: Array
) -> ArrowInverse:
    observed = complete_blocks(problem, vector, grid, expected) - missing
    blocks = restrict(observed, problem.map.split(problem.map.free).own)
    arrow = linearise(problem, vector, grid, expected).information
    return arrow.inverse()._replace(blocks=invert(blocks))


@program
def _settling_jacobians(problem: Problem, vector: Array) -> Array:
    derivative = jax.jacfwd(lambda *arguments: settle(*arguments).vector(), argnums=1)
    return problem.items.map(derivative, problem.map.values(vector), problem.map.as_reported)
