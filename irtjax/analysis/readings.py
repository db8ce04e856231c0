"""The abilities that mark an ordered item's categories."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model.items import Block, Items
from irtjax.numerics.programs import program
from irtjax.numerics.roots import rising_root


@program
def marks(items: Items) -> Float[Array, "item score reading"]:
    """For each score k: where P(k) meets the next below, P(X >= k) = 1/2, and E[X] = k - 1/2."""

    def for_score(item: Block, k: Array, reading: Array) -> Array:
        scores, mask = item.constants.scores, item.constants.mask
        below = jnp.where(mask & (scores < k), scores, -1).max()

        def excess(theta: Array) -> Array:
            log_prob = item.log_prob(theta[None])
            at, under = (jax.nn.logsumexp(log_prob, where=mask & (scores == x)) for x in (k, below))
            chances = jnp.exp(log_prob) * mask
            return jnp.stack(
                [
                    at - under,
                    (chances * (scores >= k)).sum() - 0.5,
                    (chances * scores).sum() - k + 0.5,
                ]
            )[reading]

        return _crossing(excess)

    both = jax.vmap(jax.vmap(for_score, (None, None, 0)), (None, 0, None))
    return items.map(lambda item: both(item, jnp.arange(1, item.n_categories), jnp.arange(3)))


def _crossing(function: Callable[[Array], Array]) -> Array:
    """In either direction, as a reversed item needs."""
    sign = jnp.where(function(jnp.full((), 3.0)) >= function(jnp.full((), -3.0)), 1, -1)
    return rising_root(lambda theta: sign * function(theta))


def steps_of_sum(steps: list[np.ndarray]) -> np.ndarray:
    """The steps of the one partial credit item that is the sum of several (Huynh, 1994)."""
    logs = np.zeros(1)
    for own in steps:
        shifted = [
            np.pad(logs + weight, (k, len(own) - k), constant_values=-np.inf)
            for k, weight in enumerate(np.append(0, -own.cumsum()))
        ]
        logs = np.logaddexp.reduce(shifted)
    return -np.diff(logs)
