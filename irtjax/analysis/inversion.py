"""The ability at which a curve reaches a given height, and the errors of curves."""

import jax
import jax.numpy as jnp
from jax.nn import logsumexp
from jaxtyping import Array, Float

from irtjax.model.items import Block, Items
from irtjax.numerics.programs import einsum, program
from irtjax.numerics.roots import rising_root


@program
def theta_at_log_odds(
    items: Items, targets: Float[Array, " target"]
) -> Float[Array, "item target"]:
    """Where the log-odds of a right answer rise through each target."""

    def solve(item: Block, target: Array) -> Array:
        def excess(theta: Array) -> Array:
            log_prob, sides = (
                item.log_prob(theta[None]),
                (item.constants.key, item.constants.distractors),
            )
            right, wrong = (logsumexp(log_prob, where=side) for side in sides)
            return right - wrong - target

        return rising_root(excess)

    return items.map(lambda item: jax.vmap(solve, (None, 0))(item, targets))


@program
def theta_at_log_ratio(
    items: Items, targets: Float[Array, " target"]
) -> Float[Array, "item category target"]:
    """Where log P(category) / P(key) falls through each target."""

    def solve(item: Block, category: Array, target: Array) -> Array:
        def excess(theta: Array) -> Array:
            log_prob = item.log_prob(theta[None])
            return target + logsumexp(log_prob, where=item.constants.key) - log_prob[category]

        return rising_root(excess)

    both = jax.vmap(jax.vmap(solve, (None, None, 0)), (None, 0, None))
    return items.map(lambda item: both(item, jnp.arange(item.n_categories), targets))


@program
def log_prob_errors(
    items: Items, covariances: Float[Array, "item own own"], theta: Float[Array, " node"]
) -> Float[Array, "item category node"]:
    """By the delta method."""

    def errors(item: Block, covariance: Array) -> Array:
        slopes = jax.jacfwd(lambda v: item.with_vector(v).table(theta[:, None]))(item.vector())
        within = covariance[: item.n_slots, : item.n_slots]
        return jnp.sqrt(jnp.maximum(einsum("kqa,ab,kqb->kq", slopes, within, slopes), 0))

    return items.map(errors, covariances)
