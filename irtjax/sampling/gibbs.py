"""Metropolis within Gibbs: each person's ability, and then all items at once given those."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

from irtjax.model.likelihood import expect
from irtjax.sampling import kernels
from irtjax.sampling.approximation import Approximation
from irtjax.sampling.kernels import Info, State
from irtjax.sampling.samplers import Sampler, Tuning, standardised
from irtjax.sampling.target import Target

_UPDATES = 4  # of the items, for each draw of the abilities
_SCALE_DIRECTIONS = 2  # the origin and the unit


@jax.tree_util.register_static
class Gibbs(Sampler):
    """Abilities pin down the scale, and the longer the test the more. So the scale and the shared
    parameters take a random-walk step of their own, with ability integrated out.
    """

    acceptance, warmup, patience = 0.35, 1000, 512

    def step(
        self, key: Array, state: State, target: Target, normal: Approximation, tuning: Tuning
    ) -> tuple[State, Info]:
        scale_key, ability_key, item_key = jax.random.split(key, 3)
        log_density, n_items = partial(standardised, target, normal), target.problem.items.n_items
        state, _ = kernels.rwm(scale_key, state, log_density, _shared_moves(normal, n_items))
        z = state.position
        table = target.table(normal.vector(z))
        counts = expect(table, target.data, target.like, ability_key).counts

        def by_item(y: Array) -> Array:
            vector = normal.from_blocks(y)
            log_prob = target.table(vector).log_prob - table.log_prob
            return (counts * log_prob).sum(axis=(1, 2)) + target.item_log_priors(vector)

        def update(carry: tuple[Array, Array], key: Array) -> tuple[tuple[Array, Array], Array]:
            (y, heights), (noise_key, key) = carry, jax.random.split(key)
            moves = tuning.step * jax.random.normal(noise_key, y[:n_items].shape, y.dtype)
            proposed = by_item(y.at[:n_items].add(moves))
            accepted, chances = kernels.accept(key, proposed - heights)
            y = y.at[:n_items].add(moves * accepted[:, None])
            return (y, jnp.where(accepted, proposed, heights)), chances

        y, heights = normal.by_block(normal.mixed(z)), target.item_log_priors(normal.vector(z))
        (y, _), chances = jax.lax.scan(update, (y, heights), jax.random.split(item_key, _UPDATES))
        free = jnp.zeros(normal.size, y.dtype).at[normal.places].set(y, mode="drop")
        moving = (normal.places[:n_items] < normal.size).any(axis=1)
        rate = jnp.where(moving.any(), chances.mean(where=moving[None]), self.acceptance)
        # The items' own steps cannot see that together they have reversed the scale.
        moved = kernels.init(normal.mixed(free, power=-1), log_density)
        return kernels.either(jnp.isfinite(moved.log_density), moved, state), Info(
            rate, 3 + _UPDATES
        )

    def first_step(self, size: int) -> float:
        return 1.0


def _shared_moves(normal: Approximation, n_items: int) -> Array:
    """The scale of a random walk along the widest directions and the border's free slots."""
    widest = normal.directions[:, jnp.argsort(-normal.stretches)[:_SCALE_DIRECTIONS]]
    border = jax.nn.one_hot(
        normal.places[n_items:].ravel(), normal.size, axis=0, dtype=widest.dtype
    )
    moves = jnp.hstack([widest, border])
    return moves * 2 / jnp.sqrt(jnp.square(moves).sum())
