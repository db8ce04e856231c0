"""Roots of smooth functions of ability."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.numerics.programs import matmul

_POINTS = 8
_OFFSETS = np.arange(_POINTS) - (_POINTS - 1) / 2
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_OFFSETS))


def rising_root(function: Callable[[Array], Array]) -> Float[Array, ""]:
    """Where `function` rises through 0, or NaN if it does not within ±10⁴. It is differentiable."""

    def bisect(function: Callable[[Array], Array], zero: Array) -> Array:
        def halve(step: Array, u: Array) -> Array:
            return u + jnp.where(function(jnp.sinh(u)) < 0, 5.0, -5.0) * 0.5**step

        u = jax.lax.fori_loop(0, 55, halve, zero)
        return jnp.where(abs(u) < 9.99, jnp.sinh(u), jnp.nan)

    return jax.lax.custom_root(function, jnp.zeros(()), bisect, lambda slope, y: y / slope(1.0))


def highest_root(
    nodes: Float[Array, " node"], slopes: Float[Array, "node case"], also: Array | None = None
) -> tuple[Array, Array]:
    """Where each function is highest, or ±inf if it rises to an end of the grid.

    The second result is the second derivative there, or the value of `also` if that is given. The
    grid finds the highest of several maxima; a polynomial through the nearest nodes locates it.
    """
    index = jnp.arange(len(nodes))
    widths = jnp.asarray(jnp.gradient(nodes))
    heights = matmul((index[:, None] >= index) * widths, slopes)
    falls = (slopes[:-1] > 0) & (slopes[1:] <= 0)
    peaks = jnp.where(falls, heights[:-1], -jnp.inf)
    peak = peaks.max(axis=0)
    before = jnp.where(peaks == peak, index[:-1, None], 0).max(axis=0)

    first = jnp.clip(before - (_POINTS // 2 - 1), 0, len(nodes) - _POINTS)
    window = first + jnp.arange(_POINTS)[:, None]
    low = before - first + _OFFSETS[0]

    def fit(values: Array) -> Array:
        return matmul(_TO_COEFFICIENTS, jnp.take_along_axis(values, window, axis=0))

    curve, position = fit(slopes), matmul(_TO_COEFFICIENTS, nodes[window])

    def newton(_: int, u: Array) -> Array:
        value, derivative = _evaluate(curve, u)
        return jnp.clip(u - value / jnp.minimum(derivative, -1e-300), low, low + 1)

    u = jax.lax.fori_loop(0, 6, newton, low + 0.5)
    root, stretch = _evaluate(position, u)
    extra = _evaluate(curve, u)[1] / stretch if also is None else _evaluate(fit(also), u)[0]
    # Rounding makes false maxima on a plateau, so a true one must stand clear of both ends.
    finite = peak > jnp.maximum(heights[-1], 0) + 1e-9
    return jnp.where(finite, root, jnp.where(heights[-1] > 0, jnp.inf, -jnp.inf)), extra


def _evaluate(coefficients: Array, u: Array) -> tuple[Array, Array]:
    """A polynomial and its derivative, by Horner's rule."""
    value, derivative = coefficients[0], jnp.zeros_like(u)
    for coefficient in coefficients[1:]:
        value, derivative = value * u + coefficient, derivative * u + value
    return value, derivative
