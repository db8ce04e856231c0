"""L-BFGS through optax, on parameters scaled by their curvature."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array
lazy import optax

from irtjax.estimators.optimizer import Optimizer, Position


def _transform() -> Any:
    return optax.scale_by_lbfgs(memory_size=30)


class LBFGS(Optimizer):
    """The general-purpose method, for comparison. It needs several times EM's passes."""

    understatement = 100

    def blank(self, vector: Array) -> Any:
        return _transform().init(vector), jnp.zeros_like(vector)

    def propose(self, memory: Any, position: Position, measured: Any) -> tuple[Array, Any]:
        state, scale = memory
        fresh = state.count == 0
        scale = jnp.where(fresh, jnp.sqrt(position.diagonal), scale)
        descent, state = _transform().update(
            -position.gradient / scale, state, position.vector * scale
        )
        step = jnp.where(fresh, position.m_step.apply(position.gradient), -descent / scale)
        return step, (state, scale)
