"""A whole EM fit as one pure function, for `jit` and for `vmap` over datasets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from irtjax.estimators.em import EM
from irtjax.estimators.loop import MOST_REJECTIONS, Settings, State, begin, iterate, tolerance_for
from irtjax.estimators.start import SAMPLE_SIZE
from irtjax.model.chunks import MISSING, Chunks
from irtjax.model.likelihood import tabulate
from irtjax.model.model import UNKNOWN, Model, Nodes
from irtjax.model.parameter_map import ParameterMap
from irtjax.model.population import Population
from irtjax.model.problem import Priors, Problem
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
    items, categories = model.items, model.categorise(codes)
    n_persons = categories.shape[1]
    weights = jnp.ones(n_persons) if counts is None else jnp.asarray(counts, float)
    weights += jnp.where((categories == UNKNOWN).any(axis=0), jnp.nan, 0)
    categories = jnp.maximum(categories, MISSING)
    data = Shards(
        (Chunks.traced(categories, weights, items.n_categories),), (n_persons,), traced=True
    )

    free_variance = population is None and items.sets_unit
    parameter_map = ParameterMap.of(items, (False, free_variance), effects=model.effects)
    problem = Problem(items, parameter_map, Priors.of(items, parameter_map, priors))
    population = population or Population(0.0, model.population.variance if free_variance else 1.0)
    held = jnp.where(np.array([False, free_variance]), jnp.nan, population.vector())
    given = jnp.full(parameter_map.free.size, jnp.nan).at[-held.size :].set(held)
    stride = -(-n_persons // SAMPLE_SIZE)
    state = begin(
        EM(), problem, given, categories[:, ::stride], weights[::stride], data.parts[0].totals
    )

    grid, epsilon = model.grid(nodes, population), jnp.finfo(weights.dtype).eps
    # In float32 the gradient is known only to its rounding.
    floor = 300 * epsilon**2 * weights.sum() * parameter_map.free.sum() * items.n_items
    tolerance = jnp.maximum(tolerance_for(weights.sum()), floor)
    settings = Settings(tolerance, jnp.zeros(()), epsilon, True)

    def step(carry: tuple[State, Array]) -> tuple[State, Array]:
        return iterate(EM(), problem, grid, data, settings, carry[0])[0], carry[1] + 1

    def unfinished(carry: tuple[State, Array]) -> Array:
        state, n_passes = carry
        return ~state.converged & (n_passes < max_iter) & (state.rejections <= MOST_REJECTIONS)

    state, n_passes = jax.lax.while_loop(unfinished, step, (state, jnp.zeros((), jnp.int32)))
    items, population = problem.model_at(state.best.vector)
    theta = grid.nodes[:, 0]
    between = Grid((theta[1:] + theta[:-1])[:, None] / 2, jnp.log(abs(jnp.diff(theta))))
    other = data.expect(tabulate(items, population, between), settings.like).loglik
    limits = model.items.by_slot(lambda _, parameter: parameter.limit)
    within = (abs(items.values()) <= limits) | (problem.priors.weights > 0) | (limits == 0)
    return Result(
        replace(model, items=items, population=population),
        state.best.loglik,
        state.converged & within.all(),
        n_passes,
        abs(other - state.best.loglik) / 2,
    )
