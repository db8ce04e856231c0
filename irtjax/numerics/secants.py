"""Quasi-Newton acceleration of a preconditioned gradient step (Jamshidian and Jennrich, 1997)."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from irtjax.numerics.programs import matmul


class Secants(NamedTuple):
    """Recent moves and the fall in the gradient over each, newest first. Empty rows are zero."""

    moves: Float[Array, "memory slot"]
    falls: Float[Array, "memory slot"]

    def remember(self, move: Array, fall: Array) -> "Secants":
        """Add a pair in place of the oldest."""
        return Secants(
            jnp.concatenate([move[None], self.moves[:-1]]),
            jnp.concatenate([fall[None], self.falls[:-1]]),
        )

    def step(self, gradient: Array, precondition: Callable[[Array], Array]) -> Array:
        """The BFGS two-loop recursion around `precondition`. The result always points uphill."""
        curvature = (self.moves * self.falls).sum(axis=1)
        concave = curvature > 0
        rho = jnp.where(concave, 1 / jnp.where(concave, curvature, 1), 0)

        def remove(rest: Array, pair: tuple[Array, ...]) -> tuple[Array, Array]:
            move, fall, rho = pair
            share = rho * matmul(move, rest)
            return rest - share * fall, share

        def restore(step: Array, pair: tuple[Array, ...]) -> tuple[Array, None]:
            move, fall, rho, share = pair
            return step + (share - rho * matmul(fall, step)) * move, None

        rest, shares = jax.lax.scan(remove, gradient, (*self, rho))
        return jax.lax.scan(restore, precondition(rest), (*self, rho, shares), reverse=True)[0]
