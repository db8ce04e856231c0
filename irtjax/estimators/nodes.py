"""Keeping the grid right while a fit moves. This runs on the host."""

import numpy as np

from irtjax.model.grids import NODE_COUNTS, need_for_integrals
from irtjax.model.items import Items
from irtjax.model.likelihood import tabulate
from irtjax.model.population import Population
from irtjax.model.shards import Shards
from irtjax.numerics.quadrature import Grid, Stretch, gauss_hermite

_CHECKED_PERSONS = 8192
_SHORT_TEST = 40  # score points


class FollowingNodes:
    """A grid chosen from the test information, and refined until its error is negligible."""

    exact = True

    def __init__(self, items: Items, population: Population) -> None:
        self._refined = False
        if items.n_items * (items.n_categories - 1) > _SHORT_TEST:
            self._place(*need_for_integrals(items, population).plan())
        else:
            # The smallest grid has room to spare for most short tests; `follow` catches the rest.
            mean, sd = _scale(population)
            self._place(Stretch(mean, 2.5 * sd, -1.75, 1.75), NODE_COUNTS[0])

    def follow(self, items: Items, population: Population, refine: bool = False) -> bool:
        """Move the grid if it no longer suits, and say whether it moved."""
        need, count = need_for_integrals(items, population), len(self.grid.nodes)
        if need.met_by(self.grid) and not refine:
            return False
        # A grid that was placed for an earlier point first gets a chance at the same size.
        grow, self._refined = refine and self._refined, refine or self._refined
        stretch, wanted = need.plan(at_least=count + grow)
        if count == NODE_COUNTS[-1] and (grow or not need.met_by(stretch.grid(count))):
            return False
        self._place(stretch, wanted)
        return True

    def error(self, items: Items, population: Population, data: Shards, loglik: float) -> float:
        """Half a step along, the trapezoid rule's error is the same with the opposite sign."""
        return _gap(items, population, data, loglik, self.grid, self._shifted) / 2

    def _place(self, stretch: Stretch, count: int) -> None:
        self.grid, self._shifted = stretch.grid(count), stretch.grid(count, shift=0.5)


class HermiteNodes:
    """The Gauss–Hermite rule of a given size, scaled to the population."""

    exact = False

    def __init__(self, count: int, population: Population) -> None:
        self._count, self._scale = count, _scale(population)
        self.grid = gauss_hermite(count, *self._scale)

    def follow(self, items: Items, population: Population, refine: bool = False) -> bool:
        if np.allclose(_scale(population), self._scale, rtol=0, atol=1e-5):
            return False
        self._scale = _scale(population)
        self.grid = gauss_hermite(self._count, *self._scale)
        return True

    def error(self, items: Items, population: Population, data: Shards, loglik: float) -> float:
        exact = need_for_integrals(items, population).grid(fineness=1.2)
        return _gap(items, population, data, loglik, self.grid, exact)


def _scale(population: Population) -> tuple[float, float]:
    return float(population.mean), float(population.variance) ** 0.5


def _gap(
    items: Items, population: Population, data: Shards, loglik: float, grid: Grid, other: Grid
) -> float:
    """How far the log-likelihood on `other` lies from `loglik`, which is that on `grid`."""
    sample, stride = data.sample(_CHECKED_PERSONS)

    def of_sample(grid: Grid) -> float:
        return float(sample.expect(tabulate(items, population, grid), np.float64(0)).loglik)

    return stride * abs(of_sample(other) - (loglik if stride == 1 else of_sample(grid)))
