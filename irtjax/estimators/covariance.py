"""The covariance of the estimates, from the observed information. This runs on the host."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from irtjax.estimators.driver import Solution
from irtjax.estimators.information import information_and_meat
from irtjax.estimators.m_step import linearise
from irtjax.estimators.sandwich import Units
from irtjax.estimators.slope import table_at
from irtjax.model.likelihood import Expected
from irtjax.model.observed import complete_blocks, missing_by_item
from irtjax.model.parameter_map import ParameterMap, settle
from irtjax.model.problem import Problem
from irtjax.model.strata import Strata
from irtjax.numerics.arrow import ArrowInverse, invert, restrict
from irtjax.numerics.programs import program
from irtjax.numerics.quadrature import Grid, Paired

DENSE_LIMIT = 2000  # parameters
_MOST_PRODUCTS = 1e11
_MOST_INFLATION = 1e5  # of a variance by the other parameters, before it counts as unbounded


class Joint(NamedTuple):
    """The covariance over `map.places()`. `settling` takes values to their families' scales."""

    map: ParameterMap
    matrix: np.ndarray
    settling: np.ndarray | None


class Covariance(NamedTuple):
    """On the scale on which families declare their parameters.

    `border` is that of the shared values and the population's. `joint` is None past `DENSE_LIMIT`.
    """

    by_item: np.ndarray
    border: np.ndarray
    joint: Joint | None
    unidentified: np.ndarray
    population_unidentified: bool


def covariance(solution: Solution, units: Units | None = None) -> Covariance:
    """With the `units` of a sample, by the sandwich."""
    problem, vector = solution.problem, solution.vector
    if isinstance(grid := solution.grid, Paired):
        # Curvature needs the items at more abilities than the gradient does.
        grid = Paired.of(grid.fine, 2 * len(grid.nodes))
        table = table_at(problem, grid, vector)
        solution = solution._replace(grid=grid, expected=solution.data.expect(table, np.float64(0)))
    if fits_densely(problem) and not _too_sparse(solution):
        rest = solution.grid, solution.data, solution.expected, units
        result = from_information(problem, vector, *information_and_meat(problem, vector, *rest))
    else:
        result = _settled(problem, vector, _by_blocks(solution, units))
    if problem.priors.densities is not None:
        result.by_item[solution.divergence.items] = np.nan  # frozen where they were, not known
    return result


def dense_limit(problem: Problem) -> int:
    """Groups multiply the parameters of a short test, on which errors by blocks would be poor."""
    return DENSE_LIMIT * (3 if problem.latent and len(problem.latent.sizes) > 1 else 1)


def fits_densely(problem: Problem) -> bool:
    limit = dense_limit(problem)
    return bool(
        problem.map.free.sum() <= limit and len(problem.map.places()) <= limit + 2 * DENSE_LIMIT
    )


def _too_sparse(solution: Solution) -> bool:
    """Whether the whole matrix would cost persons x parameters², and far more than the fit."""
    problem, data = solution.problem, solution.data
    if not isinstance(data, Strata) or problem.items.n_items > data.columns.shape[1]:
        return False
    listed = data.shards.parts[0].features.listed * sum(data.sizes)
    return bool(data.summed(listed) * float(problem.map.free.sum()) ** 2 > _MOST_PRODUCTS)


def from_information(
    problem: Problem, vector: np.ndarray, information: Any, meat: np.ndarray | None = None
) -> Covariance:
    """From the observed information over `map.places()`."""
    places = problem.map.places()
    free = np.asarray(problem.map.free)[places]
    inner = np.ix_(free, free)
    matrix, lost = np.zeros((free.size, free.size)), np.zeros(problem.map.free.size)
    matrix[inner], lost[places[free]] = _invert(np.asarray(information)[inner])
    return from_matrix(problem, vector, matrix if meat is None else matrix @ meat @ matrix, lost)


def from_matrix(
    problem: Problem, vector: np.ndarray, matrix: np.ndarray, lost: np.ndarray
) -> Covariance:
    """From the covariance over `map.places()`, and the flat slots that are not identified."""
    places, size = problem.map.places(), len(problem.border(vector))
    result = Covariance(
        _item_blocks(problem.map, places, matrix),
        matrix[-size:, -size:],
        Joint(problem.map, matrix, None),
        problem.map.values(lost) != 0,
        problem.map.split(lost).population.any(),
    )
    return _settled(problem, vector, result)


def _item_blocks(parameter_map: ParameterMap, places: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    design, free = parameter_map.design, parameter_map.split(parameter_map.free).own
    at = np.searchsorted(places, np.arange(free.size)).reshape(free.shape)
    shared = slice(-design.shape[-1] - parameter_map.n_population, -parameter_map.n_population)
    own = matrix[at[..., None], at[:, None]] * (free[..., None] & free[:, None])
    if not design.size:
        return own
    half = matrix[:, shared][at] * free[..., None] + design @ matrix[shared, shared] / 2
    crossed = half @ design.swapaxes(1, 2)
    return own + crossed + crossed.swapaxes(1, 2)


def _settled(problem: Problem, vector: np.ndarray, result: Covariance) -> Covariance:
    """From slots that hold a reported form to the families' own scales."""
    if problem.map.as_reported is None:
        return result
    jacobians = np.asarray(_settling_jacobians(problem, vector))
    by_item = jacobians @ result.by_item @ jacobians.swapaxes(1, 2)
    joint = result.joint and result.joint._replace(settling=jacobians)
    return result._replace(by_item=by_item, joint=joint)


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


def arrow_inverse(problem: Problem, solution: Solution) -> tuple[np.ndarray, ...]:
    """Each item's own observed information, and the uncertainty of the scale that all share."""
    arguments = solution.vector, solution.grid
    missing = missing_by_item(problem, *arguments, solution.data)
    return jax.device_get(_arrow_inverse(problem, *arguments, solution.expected, missing))


def _by_blocks(solution: Solution, units: Units | None) -> Covariance:
    problem = solution.problem
    blocks, links, corner = arrow_inverse(problem, solution)
    own, shared, population = problem.map.split(np.asarray(problem.map.free))
    blocks, loadings = blocks * (own[:, None] & own[..., None]), -links
    loadings[..., : shared.size] += problem.map.design * shared
    if units is None:
        by_item = blocks + loadings @ corner @ loadings.swapaxes(1, 2)
    else:
        inverse, by_item, corner = corner, np.zeros_like(blocks), np.zeros_like(corner)
        places = np.arange(problem.map.free.size)
        for rows in units.gradients(problem, solution.vector, solution.grid, places):
            of_items, border = np.split(rows * problem.map.free, [own.size], axis=1)
            border = np.pad(border, ((0, 0), (0, len(inverse) - border.shape[1])))
            border = (border - of_items @ links.reshape(own.size, -1)) @ inverse
            moves = blocks @ of_items.T.reshape(*own.shape, -1) + loadings @ border.T
            by_item, corner = by_item + moves @ moves.swapaxes(1, 2), corner + border.T @ border
    free = np.concatenate([shared, population])
    lost = own & ~(np.diagonal(by_item, axis1=1, axis2=2) > 0)
    return Covariance(
        by_item, corner[: free.size, : free.size] * np.outer(free, free), None, lost, False
    )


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
