"""Probabilities, information and the derivatives in θ that scoring needs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from irtjax.model.items import Block, Items
from irtjax.numerics.programs import program


class Curves(NamedTuple):
    """`slopes` are those of the log-probabilities; `warm` is Warm's J, the sum of P'P''/P."""

    probabilities: Float[Array, "item category node"]
    slopes: Float[Array, "item category node"]
    information: Float[Array, "item node"]
    warm: Float[Array, "item node"]


@program
def curves(items: Items, theta: Float[Array, " node"]) -> Curves:
    nodes = theta[:, None]
    along = (jnp.ones_like(nodes),)

    def for_item(item: Block) -> Curves:
        (table, slopes), (_, bends) = jax.jvp(
            lambda nodes: jax.jvp(item.table, (nodes,), along), (nodes,), along
        )
        probabilities = item.probabilities(table)
        rises = probabilities * slopes
        warm = (rises * (slopes**2 + bends)).sum(axis=0)
        return Curves(probabilities, slopes, (rises * slopes).sum(axis=0), warm)

    return items.map(for_item)
