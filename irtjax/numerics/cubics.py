"""A smooth function of one number, as cubics between equally spaced knots."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.numerics.programs import matmul

_PIECES = 256
_FROM_VALUES = np.linalg.inv(np.vander(np.arange(-1.0, 3.0)))  # at a piece's ends and beside them


class Cubics(NamedTuple):
    """On the interval from 0 to 1. Each piece runs from 0 to 1 in its own argument."""

    coefficients: Float[Array, "piece 4"]

    @classmethod
    def of(cls, function: Callable[[Array], Array]) -> "Cubics":
        values = function(jnp.arange(-1, _PIECES + 2) / _PIECES)
        windows = jnp.stack([values[first : first + _PIECES] for first in range(4)], axis=1)
        return cls(matmul(windows, _FROM_VALUES.T))

    def at(self, x: Float[Array, " point"]) -> Float[Array, " point"]:
        piece = (x * _PIECES).astype(jnp.int32).clip(0, _PIECES - 1)
        rest, rows = (
            x * _PIECES - piece,
            self.coefficients.at[piece].get(mode="promise_in_bounds", wrap_negative_indices=False),
        )
        return ((rows[:, 0] * rest + rows[:, 1]) * rest + rows[:, 2]) * rest + rows[:, 3]
