"""Parameters in the form that users see, with the derivatives that the delta method needs."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.model.items import Block, Items
from irtjax.model.parameter_map import Effects
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.numerics.programs import program

Differentiated = tuple[Array, Array]


@program
def report(items: Items) -> list[tuple[Differentiated, dict[str, Differentiated]]]:
    """For each block, its items' reported vectors and their derived quantities."""

    def for_item(item: Block) -> tuple:
        jacobians, values = jax.jacfwd(
            lambda vector: (_quantities(item.with_vector(vector)),) * 2, has_aux=True
        )(item.vector())
        return jax.tree.map(lambda *pair: pair, values, jacobians)

    return [jax.vmap(for_item)(block) for block in items.blocks]


@program
def report_draws(problem: Problem, vectors: Array) -> tuple[list, Array, Population]:
    """The values alone of `report` and `report_effects`, and the population, for each vector."""

    def one(vector: Array) -> tuple:
        items, population = problem.model_at(vector)
        effects = problem.map.effects(vector)
        if problem.map.kinds:
            effects = report_effects(Effects(problem.map.kinds, None), effects)[0]
        return [jax.vmap(_quantities)(block) for block in items.blocks], effects, population

    return jax.vmap(one)(vectors)


def _quantities(item: Block) -> tuple[Array, dict[str, Array]]:
    derived = item.family.derived(item.params, item.constants)
    return item.reported(), {name: jnp.asarray(value, float) for name, value in derived.items()}


@program
def report_effects(effects: Effects, values: Array) -> Differentiated:
    """Each is reported apart from the others, so the derivative is a vector."""

    def reported(values: Array) -> Array:
        runs = jnp.split(values, np.cumsum([size for _, size in effects.kinds])[:-1])
        pairs = zip(effects.kinds, runs, strict=True)
        return jnp.concatenate([p.form.report(x, {}) if p.form else x for (p, _), x in pairs])

    return jax.jvp(reported, (values,), (jnp.ones_like(values),))
