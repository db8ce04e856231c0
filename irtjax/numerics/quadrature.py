"""Rules for integrating over ability. They are built on the host, in NumPy."""

from typing import Any, NamedTuple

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
    return Stretch(centre[i, 0], float(width[0, j]), first[i, j], last[i, j]), counts[i, j]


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


class Paired(NamedTuple):
    """A `fine` grid for the persons, and a coarse one for the items.

    A long test needs fine steps because posteriors are narrow, while each item's curves stay as
    smooth as ever. So their sum is taken at the coarse `nodes`, and `spread` interpolates it.
    """

    nodes: Float[Array | np.ndarray, "coarse 1"]
    log_widths: Float[Array | np.ndarray, " coarse"]
    fine: Grid
    spread: Float[Array | np.ndarray, "node coarse"]

    @classmethod
    def of(cls, fine: Grid, count: int, shift: float = 0.0) -> "Paired":
        theta, order = np.asarray(fine.nodes[:, 0]), 12
        centre = np.median(theta)
        width = 1.5 * np.subtract(*np.quantile(theta, [0.75, 0.25])) / 1.35
        u = np.arcsinh((theta - centre) / width)
        margin = 2 * (u[-1] - u[0]) / count
        stretch = Stretch(centre, width, u[0] - margin, u[-1] + margin)
        coarse, spread = stretch.grid(count, shift), np.zeros((len(theta), count))
        nodes = np.asarray(coarse.nodes[:, 0])
        window = (np.searchsorted(nodes, theta) - order // 2).clip(0, count - order)[
            :, None
        ] + np.arange(order)
        # Lagrange's polynomials in θ, which keep straight lines exact.
        near, others = nodes[window], ~np.eye(order, dtype=bool)
        tops, bottoms = (theta[:, None] - near)[:, None], near[..., None] - near[:, None]
        weights = (np.where(others, tops, 1) / np.where(others, bottoms, 1)).prod(axis=2)
        np.put_along_axis(spread, window, weights, axis=1)
        return cls(coarse.nodes, coarse.log_widths, fine, spread)


def finest(grid: Any) -> Any:
    """The grid on which posteriors lie."""
    return grid.fine if isinstance(grid, Paired) else grid
