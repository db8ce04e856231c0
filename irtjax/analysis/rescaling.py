"""The same items on another scale, θ' = A θ + B. No family says how; its curves do."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from irtjax.model.items import Block, Items
from irtjax.numerics.arrow import invert
from irtjax.numerics.programs import matmul, program

_STAGES, _STEPS = 24, 40  # the change is made in stages, so that every start is close


@program
def rescaled(
    items: Items, theta: Float[Array, " node"], stretch: Array, shift: Array
) -> tuple[Float[Array, "item own"], Float[Array, "item own own"], Float[Array, " item"]]:
    """The new values, their derivatives in the old, and the largest error left in the table."""

    def for_item(item: Block) -> tuple[Array, Array, Array]:
        def table(vector: Array, share: Array) -> tuple[Array, Array]:
            nodes = stretch**share * theta + share * shift
            return (item.with_vector(vector).table(nodes[:, None]).ravel(),) * 2

        linearised = jax.jacfwd(table, has_aux=True)
        old_slopes, wanted = linearised(item.vector(), jnp.zeros(()))

        def improve(at: Array, carry: tuple) -> tuple:
            slopes, found = linearised(carry[0], jnp.minimum((at + 1) / _STAGES, 1))
            gram = matmul(slopes.T, slopes)
            solver = matmul(invert(gram + jnp.diag(1e-10 * jnp.diag(gram) + 1e-12)), slopes.T)
            return (
                carry[0] + matmul(solver, wanted - found),
                matmul(solver, old_slopes),
                abs(wanted - found).max(),
            )

        first = item.vector(), jnp.eye(item.n_slots), jnp.zeros(())
        return jax.lax.fori_loop(0, _STEPS, improve, first)

    return items.map(for_item)


@program
def score_slopes(items: Items, theta: Float[Array, " node"]) -> Float[Array, "item node own"]:
    """The derivatives of each item's expected score in its values."""

    def expected(item: Block, vector: Array) -> Array:
        chances = item.probabilities(item.with_vector(vector).table(theta[:, None]))
        return (chances * item.constants.scores[:, None]).sum(axis=0)

    return items.map(lambda item: jax.jacfwd(expected, 1)(item, item.vector()))
