"""Keeping the grid right while a fit moves. This runs on the host."""

import abc
from typing import Any, cast

import numpy as np

from irtjax.model.booklets import Booklets
from irtjax.model.extent import Extent
from irtjax.model.grids import NODE_COUNTS, Need, need_for_integrals
from irtjax.model.items import Items
from irtjax.model.latent import Populations
from irtjax.model.likelihood import tabulate
from irtjax.model.shards import Shards
from irtjax.model.spaces import Space
from irtjax.model.strata import Background
from irtjax.numerics.quadrature import Paired, Stretch, gauss_hermite

_CHECKED_PERSONS = 8192
_SHORT_TEST = 40  # score points
_LONG_TEST = 1000  # categories in all, from which the table costs more than the persons


def nodes_for(
    items: Items,
    population: Populations,
    count: int | None,
    background: Background | None,
    booklets: Booklets | None,
    answered: np.ndarray,
) -> "Nodes":
    """`count` is the user's choice, for each dimension. `answered` is each item's share."""
    if items.blocks[0].constants.dimensions is not None:
        return SpaceNodes(items, population, background, answered, count)
    if count is not None:
        return HermiteNodes(population, background, count)
    # Nobody answers all of a test in booklets. With scattered gaps, a few answer twice the mean.
    seen = min(1.0, 2 * answered.mean()) if background is None else 1.0
    return FollowingNodes(
        items, population, background, seen if booklets is None else booklets.sets[:-1]
    )


class Nodes(abc.ABC):
    """Unless it is `exact`, the likelihood on its `grid` depends on the scale.

    A `snug` grid suits only populations near the one that it was made for.
    """

    exact, snug = True, False
    grid: Any

    def __init__(self, background: Background | None) -> None:
        self._covariates: list[Any] = []
        self._shares: Any = 1.0
        if background is not None:
            self._covariates = [background.covariates_of(at) for at in range(len(background.rows))]
            self._shares = 1 / np.bincount(background.sources)[background.sources]

    @abc.abstractmethod
    def follow(self, items: Items, population: Populations, refine: bool = False) -> bool:
        """Move the grid if it no longer suits, and say whether it moved."""

    @abc.abstractmethod
    def error(self, items: Items, population: Populations, data: Shards, loglik: float) -> float:
        """That of `loglik`."""

    def allowed(self, n_persons: float) -> float:
        """The error that calls for no finer grid."""
        return max(2e-4, 0.002 * (n_persons / 1e5) ** 0.5)

    def _extent(self, population: Populations) -> Extent:
        return Extent.of(population, *self._covariates)

    def _need(self, items: Items, population: Populations) -> Need:
        return need_for_integrals(items, self._extent(population), self._shares)

    def _gap(
        self, items: Items, population: Populations, data: Shards, loglik: float, other: Any
    ) -> float:
        """How far the log-likelihood on `other` lies from `loglik`, which is that on the grid."""
        sample, stride = data.sample(_CHECKED_PERSONS)

        def of_sample(grid: Any) -> float:
            return float(sample.expect(tabulate(items, population, grid), np.float64(0)).loglik)

        return stride * abs(of_sample(other) - (loglik if stride == 1 else of_sample(self.grid)))


class FollowingNodes(Nodes):
    """A grid chosen from the test information, and refined until its error is negligible."""

    def __init__(self, items: Items, population: Populations, background: Any, seen: Any) -> None:
        super().__init__(background)
        if background is not None and np.ndim(seen):
            seen = seen[:, background.sources]
        self._shares, self._refined = self._shares * seen, False
        self._is_long = items.n_items * items.n_categories >= _LONG_TEST
        if items.n_items * (items.n_categories - 1) > _SHORT_TEST or background is not None:
            self._place(*self._need(items, population).plan())
        else:
            # The smallest grid has room to spare for most short tests; `follow` catches the rest.
            mean, sd = _scale(population)
            self._place(Stretch(mean, 2.5 * sd, -1.75, 1.75), NODE_COUNTS[0])

    def follow(self, items: Items, population: Populations, refine: bool = False) -> bool:
        need, count = self._need(items, population), len(self._fine.nodes)
        if need.met_by(self._fine) and not refine:
            return False
        # A grid that was placed for an earlier point first gets a chance at the same size.
        grow, self._refined = refine and self._refined, refine or self._refined
        stretch, wanted = need.plan(at_least=count + grow)
        if count == NODE_COUNTS[-1] and (grow or not need.met_by(stretch.grid(count))):
            return False
        self._place(stretch, wanted)
        return True

    def error(self, items: Items, population: Populations, data: Shards, loglik: float) -> float:
        """Half a step along, the trapezoid rule's error is the same with the opposite sign."""
        return self._gap(items, population, data, loglik, self._shifted) / 2

    def allowed(self, n_persons: float) -> float:
        """Interpolation leaves a little of its own, in a log-likelihood of millions."""
        return max(super().allowed(n_persons), 2e-3 * isinstance(self.grid, Paired))

    def _place(self, stretch: Stretch, count: int) -> None:
        self._fine, shifted = stretch.grid(count), stretch.grid(count, shift=0.5)
        self.grid, self._shifted = self._fine, cast(Any, shifted)
        if self._is_long and count >= 192:
            coarse = max(NODE_COUNTS[0], count // 6)
            self.grid, self._shifted = (
                Paired.of(self._fine, coarse),
                Paired.of(shifted, coarse, 0.5),
            )


class HermiteNodes(Nodes):
    """The Gauss–Hermite rule of a given size, scaled to the population."""

    exact = False

    def __init__(self, population: Populations, background: Any, count: int) -> None:
        super().__init__(background)
        self._count, self._scale = count, _scale(population)
        self.grid = gauss_hermite(count, *self._scale)

    def follow(self, items: Items, population: Populations, refine: bool = False) -> bool:
        if np.allclose(_scale(population), self._scale, rtol=0, atol=1e-5):
            return False
        self._scale = _scale(population)
        self.grid = gauss_hermite(self._count, *self._scale)
        return True

    def error(self, items: Items, population: Populations, data: Shards, loglik: float) -> float:
        exact = self._need(items, population).grid(fineness=1.2)
        return self._gap(items, population, data, loglik, exact)


class SpaceNodes(Nodes):
    """Nodes in several dimensions, along the axes of a typical posterior."""

    snug = True

    def __init__(
        self,
        items: Items,
        population: Populations,
        background: Any,
        answered: np.ndarray,
        count: int | None,
    ) -> None:
        super().__init__(background)
        self._shares, self._n_items = answered, background.columns.shape[1]
        self._space = space = self._space_of(items, population)
        self._is_given, self._counts = count is not None, space.counts()
        if count is not None:
            self._counts = count ** len(space.sds), count
        self.grid = space.grid(self._counts)

    def allowed(self, n_persons: float) -> float:
        error = self._space.person_error
        return max(5e-4, 3 * error * n_persons**0.5 + error**2 * n_persons)

    def follow(self, items: Items, population: Populations, refine: bool = False) -> bool:
        space, (shared, inner) = self._space_of(items, population), self._counts
        if refine:
            shared, inner = (
                shared * 2 ** min(len(space.sds) // 3, 2) + (len(space.sds) < 3),
                inner + 1,
            )
        counts = self._counts if self._is_given else space.counts((shared, inner))
        if space.resembles(self._space) and not (refine and counts != self._counts):
            return False
        self._space, self._counts, self.grid = space, counts, space.grid(counts)
        return True

    def error(self, items: Items, population: Populations, data: Any, loglik: float) -> float:
        """From other nodes. Besides its scatter, the log of a noisy integral is too low."""
        (sample, stride), grids = (
            data.sample(_CHECKED_PERSONS),
            (self.grid, self._space.grid(self._counts, 1)),
        )
        gap, squares, scatter = sample.differences(*(tabulate(items, population, x) for x in grids))
        return np.sqrt((stride * gap / 2) ** 2 + stride * scatter / 2) + stride * squares / 4

    def _space_of(self, items: Items, population: Populations) -> Space:
        return Space.of(items, self._extent(population), self._shares, self._n_items)


def _scale(population: Populations) -> tuple[float, float]:
    pooled = Extent.of(population).pooled
    return float(pooled.mean), float(pooled.variance) ** 0.5
