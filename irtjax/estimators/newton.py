"""Newton's method on the observed information."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array

from irtjax.estimators.em import EM
from irtjax.estimators.information import information_and_meat
from irtjax.estimators.optimizer import Position
from irtjax.model.likelihood import Expected
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards
from irtjax.numerics.quadrature import Grid


class Newton(EM):
    """Few steps, each quadratic in the parameters. Where the surface is convex it takes EM's."""

    def measure(
        self, problem: Problem, vector: Array, grid: Grid, data: Shards, expected: Expected
    ) -> tuple[np.ndarray, np.ndarray]:
        information, _ = information_and_meat(problem, np.asarray(vector), grid, data, expected)
        return information, problem.map.places()

    def propose(self, memory: Any, position: Position, measured: Any) -> tuple[Array, Any]:
        information, places = measured
        solved = cho_solve(cho_factor(information), position.gradient[places])
        step = jnp.zeros_like(position.gradient).at[places].set(solved)
        fallback, memory = super().propose(memory, position, None)
        return jnp.where(jnp.isfinite(step).all(), step, fallback), memory
