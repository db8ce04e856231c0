"""The safeguarded iteration that all optimizers share, on the host or under a trace."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from irtjax.estimators.m_step import Local, linearise
from irtjax.estimators.optimizer import Optimizer, Position
from irtjax.estimators.start import starting_vector
from irtjax.model.items import Items, pad_to
from irtjax.model.likelihood import Expected, tabulate
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards
from irtjax.numerics.arrow import Arrow
from irtjax.numerics.programs import matmul, program
from irtjax.numerics.quadrature import Grid

MOST_REJECTIONS = 25  # in a row; the step is then 1e-12 of its first length


class Point(NamedTuple):
    """An evaluated point. `decrement` is its squared gradient in the metric of the curvature.

    Once converged, `loglik` includes the last step. Under priors that matters, as it has a slope.
    """

    vector: Array
    gradient: Array
    objective: Any
    loglik: Array
    decrement: Array


class State(NamedTuple):
    """The best point so far, and the next one to try with the model that it stands for."""

    best: Point
    trial: Array
    items: Items
    population: Any
    retreat: Array
    memory: Any
    rejections: Array
    converged: Array


class Settings(NamedTuple):
    """`like` is as in `expect`. `expand` is off where the grid is too coarse to allow it."""

    tolerance: Any
    like: Any
    epsilon: Any
    expand: Any


def tolerance_for(n_persons: Any) -> Any:
    """The decrement at convergence; its root is about the distance left, in standard errors.

    Small samples have large standard errors and cheap passes, so they go further. Past a million
    persons the distance stays the same in the parameters' own units, at about 2e-5.
    """
    return (1e-13 * n_persons**2).clip(1e-10, (1e-10 * n_persons).clip(1e-4, 1e-2))


@program
def begin(
    optimizer: Optimizer,
    problem: Problem,
    given: Array,
    *evidence: Any,
) -> State:
    """The state before the first pass."""
    return state_at(optimizer, problem, starting_vector(problem, given, *evidence))


@program
def state_at(optimizer: Optimizer, problem: Problem, vector: Array) -> State:
    zero, worst = jnp.zeros_like(vector), jnp.full((), -jnp.inf, vector.dtype)
    best = Point(vector, zero, worst, worst, -worst)
    flags = jnp.zeros((), jnp.int32), jnp.zeros((), bool)
    return State(best, vector, *problem.model_at(vector), zero, optimizer.blank(vector), *flags)


def iterate(
    optimizer: Optimizer,
    problem: Problem,
    grid: Grid,
    data: Shards,
    settings: Settings,
    state: State,
) -> tuple[State, Expected]:
    """One pass over the data at the trial point, and the choice of the next.

    The pieces are compiled apart, so that new data or another precision recompiles only the pass.
    """
    table = tabulate(state.items, state.population, grid)
    expected = data.expect(table, settings.like)
    measured = optimizer.measure(problem, state.trial, grid, data, expected)
    settings = settings._replace(like=None)
    return _advance(optimizer, problem, grid, settings, state, expected, measured), expected


@program
def _advance(
    optimizer: Optimizer,
    problem: Problem,
    grid: Grid,
    settings: Settings,
    state: State,
    expected: Expected,
    measured: Any,
) -> State:
    vector, best = state.trial, state.best
    local = linearise(problem, vector, grid, expected)
    gradient = local.gradient
    information, diagonal = _damped(local, settings.expand)
    m_step = information.inverse()
    plain = m_step.apply(gradient)
    position = Position(
        vector, gradient, vector - best.vector, best.gradient - gradient, diagonal, m_step
    )
    step, memory = optimizer.propose(state.memory, position, measured)
    step = jnp.where(matmul(step, gradient) > 0, step, plain)
    decrement = jnp.maximum(
        matmul(gradient, plain), optimizer.understatement * matmul(gradient, step)
    )
    converged = abs(decrement) < settings.tolerance

    noise = 16 * settings.epsilon * abs(local.objective)
    accepted = (local.objective >= best.objective - noise) & jnp.isfinite(decrement)
    # The last step needs no pass to confirm it, unless it is long, along a direction that is flat.
    stays = converged & ((abs(step).max() > 0.01) | jnp.isinf(settings.tolerance))
    ahead = jnp.where(stays, vector, vector + _bounded(step, vector))
    last = matmul(gradient / 2 - local.prior_gradient, ahead - vector)
    loglik = expected.loglik + jnp.where(converged, last, 0)
    point = Point(vector, gradient, local.objective, loglik, decrement)
    best, trial, retreat, memory, rejections = jax.tree.map(
        lambda yes, no: jnp.where(accepted, yes, no),
        (point, ahead, _bounded(plain, vector) / 2, memory, 0),
        (
            best,
            best.vector + state.retreat,
            state.retreat / 3,
            optimizer.blank(vector),
            state.rejections + 1,
        ),
    )
    return State(
        best, trial, *problem.model_at(trial), retreat, memory, rejections, accepted & converged
    )


def _damped(local: Local, expand: Array) -> tuple[Arrow, Array]:
    """Raise the diagonal where the gradient dwarfs it, which shortens those steps alone."""
    blocks, links, corner = local.information
    n_own = blocks.shape[0] * blocks.shape[1]
    n_slots, epsilon = local.gradient.size, jnp.finfo(corner.dtype).eps
    diagonal = jnp.concatenate([jnp.diagonal(blocks, axis1=1, axis2=2).ravel(), jnp.diag(corner)])
    gradient = pad_to(local.gradient, diagonal.shape)
    raised = jnp.hypot(diagonal, gradient) * (1 + 100 * epsilon) + epsilon
    is_warp = jnp.arange(diagonal.size) >= n_slots
    extra = jnp.where(is_warp & ~expand, 1e9 * diagonal, raised - diagonal)
    blocks = blocks + extra[:n_own].reshape(*blocks.shape[:2], 1) * jnp.eye(blocks.shape[1])
    return Arrow(blocks, links, corner + jnp.diag(extra[n_own:])), raised[:n_slots]


def _bounded(step: Array, vector: Array) -> Array:
    """Shorten a step that leaves the region where a quadratic is believable."""
    return step / jnp.maximum(1, (abs(step) / (0.6 + 0.2 * abs(vector))).max())
