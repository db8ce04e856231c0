"""Parameters in the form that users see, with the derivatives that the delta method needs."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.model.items import Block, Items
from irtjax.model.parameter_map import Effects
from irtjax.numerics.programs import program

Differentiated = tuple[Array, Array]


@program
def report(items: Items) -> list[tuple[Differentiated, dict[str, Differentiated]]]:
    """For each block, its items' reported vectors and their derived quantities."""

    def for_item(item: Block) -> tuple:
        def quantities(vector: Array) -> tuple:
            moved = item.with_vector(vector)
            derived = item.family.derived(moved.params, item.constants)
            found = moved.reported(), {name: jnp.asarray(v, float) for name, v in derived.items()}
            return found, found

        jacobians, values = jax.jacfwd(quantities, has_aux=True)(item.vector())
        return jax.tree.map(lambda *pair: pair, values, jacobians)

    return [jax.vmap(for_item)(block) for block in items.blocks]


@program
def report_effects(effects: Effects, values: Array) -> Differentiated:
    """Each is reported apart from the others, so the derivative is a vector."""

    def reported(values: Array) -> Array:
        runs = jnp.split(values, np.cumsum([size for _, size in effects.kinds])[:-1])
        pairs = zip(effects.kinds, runs, strict=True)
        return jnp.concatenate([p.form.report(x, {}) if p.form else x for (p, _), x in pairs])

    return jax.jvp(reported, (values,), (jnp.ones_like(values),))
