"""Rules for integrating over ability. They are built on the host, in NumPy."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int


class Grid(NamedTuple):
    """Nodes and the log of the width that each stands for; the population adds its density."""

    nodes: Float[Array | np.ndarray, "node dimension"]
    log_widths: Float[Array | np.ndarray, " node"]


class Stretch(NamedTuple):
    """The map θ = centre + width * sinh(u), for u from `first` to `last`.

    Equal steps in u are dense where a test is informative and sparse in the tails. The map is
    analytic, so the trapezoid rule keeps its exponential accuracy.
    """

    centre: float
    width: float
    first: float
    last: float

    def grid(self, count: int, shift: float = 0.0) -> Grid:
        """`count` nodes, moved by `shift` steps."""
        step = (self.last - self.first) / (count - 1)
        u = self.first + step * (np.arange(count) + shift)
        nodes = self.centre + self.width * np.sinh(u)
        return Grid(nodes[:, None], np.log(self.width * np.cosh(u) * step))


def fewest_nodes(
    theta: np.ndarray, spacing: np.ndarray, low: float, high: float
) -> tuple[Stretch, float]:
    """The stretch over [low, high] that keeps within `spacing` at `theta` with the fewest nodes."""
    inside = (theta >= low) & (theta <= high)
    theta, spacing = theta[inside], spacing[inside]
    density = spacing**-3
    middle = theta @ density / density.sum()
    centre = middle + (high - low) * np.linspace(-0.08, 0.08, 5)[:, None]
    width = (high - low) * 0.01 * 1.6 ** np.arange(11)[None, :]
    step = (spacing / np.hypot(width[..., None], theta - centre[..., None])).min(axis=-1)
    first, last = np.arcsinh((low - centre) / width), np.arcsinh((high - centre) / width)
    counts = (last - first) / step + 1
    i, j = np.unravel_index(counts.argmin(), counts.shape)
    return Stretch(centre[i, 0], width[0, j], first[i, j], last[i, j]), counts[i, j]


def gauss_hermite(count: int, mean: float = 0.0, sd: float = 1.0) -> Grid:
    """The Gauss–Hermite rule for N(mean, sd²)."""
    z, weights = np.polynomial.hermite_e.hermegauss(count)
    return Grid((mean + sd * z)[:, None], np.log(sd * weights) + z**2 / 2)


class Nested(NamedTuple):
    """A grid over the shared dimensions, with one over the specific ones at each of its nodes.

    The shared nodes vary fastest. No item loads on two specific dimensions, so they all move
    together, and each is integrated over its own block of `members`, which is padded with -1.
    """

    nodes: Float[Array | np.ndarray, "inner*node dimension"]
    log_widths: Float[Array | np.ndarray, " node"]
    inner_log_widths: Float[Array | np.ndarray, " inner"]
    members: Int[Array | np.ndarray, "block member"]
