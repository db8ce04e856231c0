"""Parameter-expanded EM with one Newton step as its M-step, accelerated by secants."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.estimators.optimizer import Optimizer, Position
from irtjax.numerics.programs import matmul
from irtjax.numerics.secants import Secants

_MEMORY = 12


class EM(Optimizer):
    """The default: the fewest passes over the data, each linear in the number of items."""

    def blank(self, vector: Array) -> Secants:
        empty = jnp.zeros((_MEMORY, vector.size), vector.dtype)
        return Secants(empty, empty)

    def propose(self, memory: Secants, position: Position, measured: Any) -> tuple[Array, Secants]:
        # A long move averages the curvature over places where it differs, and misleads.
        short = (abs(position.move) < 0.12 + 0.04 * abs(position.vector)).all()
        # One that overshot is kept: under misfit, steps by the expected information can cycle.
        ahead, fall = (matmul(position.move, each) for each in (position.gradient, position.fall))
        overshot = ahead < -0.15 * fall
        memory = memory.remember(position.move * (short | overshot), position.fall)
        return memory.step(position.gradient, position.m_step.apply), memory
