"""The distribution of ability."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from irtjax.numerics.pytrees import pytree
from irtjax.numerics.quadrature import Grid


@pytree
class Population:
    """Normal ability."""

    mean: Any = 0.0
    variance: Any = 1.0

    @classmethod
    def from_vector(cls, vector: Float[Array, "2"]) -> "Population":
        """From the scale on which it is estimated: the mean and the log of the SD."""
        return cls(vector[0], jnp.exp(2 * vector[1]))

    def vector(self) -> Float[Array, "2"]:
        return jnp.stack([self.mean, 0.5 * jnp.log(self.variance)])

    def standardise(self, theta: Array) -> Array:
        return (theta - self.mean) / jnp.sqrt(self.variance)

    def log_weights(self, grid: Grid) -> Float[Array, " node"]:
        """The log of the probability that each node stands for."""
        z = self.standardise(jnp.asarray(grid.nodes[:, 0]))
        return jax.nn.log_softmax(grid.log_widths - z**2 / 2)
