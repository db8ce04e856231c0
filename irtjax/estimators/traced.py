"""A whole EM fit as one pure function, for `jit` and for `vmap` over datasets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from irtjax.estimators.divergence import runaways
from irtjax.estimators.em import EM
from irtjax.estimators.loop import MOST_REJECTIONS, Settings, State, begin, iterate, tolerance_for
from irtjax.estimators.start import SAMPLE_SIZE
from irtjax.model.chunks import MISSING, Chunks
from irtjax.model.items import Items
from irtjax.model.likelihood import Expected, tabulate
from irtjax.model.model import UNKNOWN, Model, Nodes, require_one_dimension
from irtjax.model.parameter_map import Effects, ParameterMap
from irtjax.model.population import Population
from irtjax.model.priors import Priors
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards
from irtjax.numerics.priors import Prior
from irtjax.numerics.quadrature import Grid


class Result(NamedTuple):
    """`integration_error` is that of `loglik`; if it is not small, pass finer `nodes`."""

    model: Model
    loglik: Array
    converged: Array
    n_passes: Array
    integration_error: Array


def fit(
    model: Model,
    codes: ArrayLike,
    *,
    counts: ArrayLike | None = None,
    priors: Mapping[str, Prior] | Literal["auto"] | None = "auto",
    nodes: Nodes = None,
    population: Population | None = None,
    max_iter: int = 500,
) -> Result:
    """Fit `[person, item]` codes by EM. `model` gives the structure; the data give the start.

    `population` fixes the population. `"auto"` priors are those of families that always have them;
    an estimate that diverges is not rescued, and shows in `converged`.
    """
    require_one_dimension(model, "fit")
    items, categories = model.items, model.categorise(codes)
    n_persons = categories.shape[1]
    weights = jnp.ones(n_persons) if counts is None else jnp.asarray(counts, float)
    weights += jnp.where((categories == UNKNOWN).any(axis=0), jnp.nan, 0)
    categories = jnp.maximum(categories, MISSING)
    data = Shards(
        (Chunks.traced(categories, weights, items.n_categories),), (n_persons,), traced=True
    )

    free_variance = population is None and items.sets_unit
    population = population or Population(0.0, model.population.variance if free_variance else 1.0)
    problem, given = pose(items, model.effects, priors, population, free_variance)
    stride = -(-n_persons // SAMPLE_SIZE)
    state = begin(
        EM(), problem, given, categories[:, ::stride], weights[::stride], data.parts[0].totals
    )

    grid, epsilon = model.grid(nodes, population), jnp.finfo(weights.dtype).eps
    # In float32 the gradient is known only to its rounding.
    floor = 300 * epsilon**2 * weights.sum() * problem.map.free.sum() * items.n_items
    tolerance = jnp.maximum(tolerance_for(weights.sum()), floor)
    settings = Settings(tolerance, jnp.zeros(()), epsilon, True)
    state, n_passes, _ = converge(problem, state, grid, data, settings, max_iter)
    items, population = problem.model_at(jnp.where(state.converged, state.trial, state.best.vector))
    theta = grid.nodes[:, 0]
    between = Grid((theta[1:] + theta[:-1])[:, None] / 2, jnp.log(abs(jnp.diff(theta))))
    other = data.expect(tabulate(items, population, between), settings.like).loglik
    return Result(
        replace(model, items=items, population=population),
        state.best.loglik,
        state.converged & ~runaways(problem, state.best.vector).any(),
        n_passes,
        abs(other - state.best.loglik) / 2,
    )


def pose(
    items: Items,
    effects: Effects | None,
    priors: object,
    population: Population,
    free_variance: bool,
) -> tuple[Problem, Any]:
    """The problem that frees all the items' parameters, and its vector with NaN for them."""
    xp = jnp if isinstance(population.variance * population.mean, jax.Array) else np
    parameter_map = ParameterMap.of(items, (False, free_variance), effects=effects)
    held = xp.asarray(
        [population.mean, np.nan if free_variance else xp.log(population.variance) / 2]
    )
    given = xp.concatenate([np.full(parameter_map.free.size - held.size, np.nan), held])
    return Problem(items, parameter_map, Priors.of(items, parameter_map, priors)), given


def converge(
    problem: Problem, state: State, grid: Grid, data: Shards, settings: Settings, max_iter: int
) -> tuple[State, Array, Expected]:
    """The last state, the number of passes, and the counts of the last pass."""

    def step(carry: tuple) -> tuple:
        state, expected = iterate(EM(), problem, grid, data, settings, carry[0])
        return state, carry[1] + 1, expected

    def unfinished(carry: tuple) -> Array:
        state, n_passes, _ = carry
        return ~state.converged & (n_passes < max_iter) & (state.rejections <= MOST_REJECTIONS)

    items, dtype = problem.items, state.trial.dtype
    shapes = (), (items.n_items, items.n_categories, len(grid.nodes)), len(grid.nodes)
    nothing = Expected(*(jnp.zeros(shape, dtype) for shape in shapes))  # type: ignore[arg-type]
    return jax.lax.while_loop(unfinished, step, (state, jnp.zeros((), jnp.int32), nothing))
