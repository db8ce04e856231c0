"""Choosing nodes that follow the test. This runs on the host."""

from typing import Any, NamedTuple

import numpy as np

from irtjax.model.extent import Extent
from irtjax.model.items import Items
from irtjax.model.likelihood import tabulate
from irtjax.model.population import STANDARD, Population
from irtjax.numerics.quadrature import Grid, Stretch, fewest_nodes

# Each count is a compilation of its own, so there are few.
NODE_COUNTS = (48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)
_TAIL_DROP = 15.0  # the log density of any posterior falls by this much within the range


class Need(NamedTuple):
    """The range that a test needs covered, and the widest spacing at each θ."""

    theta: np.ndarray
    spacing: np.ndarray
    low: float
    high: float

    def plan(self, fineness: float = 1.0, at_least: int = 0) -> tuple[Stretch, int]:
        stretch, count = fewest_nodes(*self)
        wanted = max(count * fineness, at_least)
        return stretch, next((n for n in NODE_COUNTS if n >= wanted), NODE_COUNTS[-1])

    def grid(self, fineness: float = 1.0) -> Grid:
        stretch, count = self.plan(fineness)
        return stretch.grid(count)

    def met_by(self, grid: Grid) -> bool:
        """With some slack, so that a grid is not replaced for every small move."""
        nodes, slack = grid.nodes[:, 0], 0.04 * (self.high - self.low)
        covers = nodes[0] <= self.low + slack and nodes[-1] >= self.high - slack
        allowed = 1.2 * np.interp(nodes, self.theta, self.spacing)
        return bool(covers and (np.exp(grid.log_widths) <= allowed).all())


def need_for_integrals(
    items: Items, population: Population | Extent, shares: Any = 1.0, most: int | None = None
) -> Need:
    """Steps of about one posterior SD, over the reach of the most extreme response patterns.

    `shares` weighs the items, where no person answers all of them. It may have a row a booklet.
    Or nobody answers more than the `most`, which may be any.
    """
    extent = population if isinstance(population, Extent) else Extent.of(population)
    means, sds, mean = extent.means, extent.variances[:, 0] ** 0.5, float(extent.pooled.mean)
    width = max(3 * sds.max(), (abs(means - mean) + 8 * sds).max() / 4)
    nodes, table, information = _scan(items, Stretch(mean, width, -2.3, 2.3), 2)
    shares = np.atleast_2d(shares * np.ones(len(table)))

    def total(by_item: np.ndarray, sign: int = 1) -> np.ndarray:
        if most is None or not 0 < most < len(by_item):
            # A product would wake BLAS's threads, which then spin on the cores that JAX needs.
            return np.einsum("bi,iq->bq", shares.astype(by_item.dtype), by_item)
        return sign * np.partition(sign * by_item, -most, axis=0)[-most:].sum(axis=0)[None]

    # One steep item, and the population itself, need finer steps than a sum of gentle items.
    precision = (
        total(information).max(axis=0) + 1.5 * information.max(axis=0) + 1.5 / sds.min() ** 2
    )
    rises, log_priors = np.diff(table), -0.5 * ((nodes - means) / sds) ** 2

    def reach(rise: np.ndarray, sign: int) -> np.ndarray:
        heights = np.pad(total(rise, sign).cumsum(axis=1), ((0, 0), (1, 0)))[:, None] + log_priors
        return np.flatnonzero(
            (heights > heights.max(axis=2)[..., None] - _TAIL_DROP).any(axis=(0, 1))
        )

    low = nodes[max(reach(rises.min(axis=1), -1)[0] - 1, 0)]
    high = nodes[min(reach(rises.max(axis=1), 1)[-1] + 1, len(nodes) - 1)]
    return Need((nodes[1:] + nodes[:-1]) / 2, precision**-0.5, low, high)


def need_for_roots(items: Items, population: Population) -> Need:
    """Steps over which each item's curves are polynomials, as far out as any item informs."""
    mean, unit = float(population.mean), max(float(population.variance) ** 0.5, 1.0)
    nodes, _, information = _scan(items, Stretch(mean, 2 * unit, -5.0, 5.0), 4)
    theta, peak = (nodes[1:] + nodes[:-1]) / 2, information.max(axis=1, keepdims=True)
    rate = 2 * (peak ** (7 / 16) * information ** (1 / 16)).max(axis=0)
    spacing = np.minimum(0.45 / np.maximum(rate, 1e-9), 0.2 * (unit + abs(theta - mean)))
    informed = theta[(information > 1e-7 * peak).any(axis=0) | (abs(theta - mean) < 8 * unit)]
    return Need(theta, spacing, informed[0], informed[-1])


def _scan(items: Items, stretch: Stretch, pieces: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes, the table on them, and each item's information between neighbouring nodes.

    The information comes from the Hellinger distance, which cannot step over a steep item. The
    table is made in pieces of the usual size, so that nothing more is compiled.
    """
    grid = stretch.grid(pieces * NODE_COUNTS[0])
    parts = zip(np.split(grid.nodes, pieces), np.split(grid.log_widths, pieces), strict=True)
    tables = [tabulate(items, STANDARD, Grid(*part)).log_prob for part in parts]
    # A family of a user's own may underflow far out, where no grid will reach.
    table = np.concatenate([np.fmax(x, -700) for x in tables], axis=-1, dtype=np.float32)
    gaps, nodes = np.diff(np.exp(table / 2)), np.asarray(grid.nodes[:, 0])
    return nodes, table, np.einsum("ikq,ikq->iq", gaps, gaps) * (2 / np.diff(nodes)) ** 2
