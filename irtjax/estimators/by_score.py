"""The conditional and joint likelihoods of Rasch models, which need only totals and scores.

Category k of an item has the weight exp(kθ + η). The argument holds η for each used category above
an item's lowest. The data are so small once summed that all of this is NumPy, on the host.
"""

import abc
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from irtjax.model.score_cells import ScoreCells
from irtjax.numerics.convolution import Spectrum, reach, real_product

MOST_STEPS = 5000  # the information is a dense matrix over them
# Past so many booklets, if they are this long, the small terms of the information are approximated.
MOST_EXACT, _LONG = 2000, 20
_TILT_SPACING = 7.0  # in SDs of the score
_SHARPER = 1.25  # than the totals' odds are those given ability, as a rule
_VALUES = 2**20  # in one piece of work


class Evaluation(NamedTuple):
    loglik: float
    gradient: np.ndarray
    information: np.ndarray | None


def above_lowest(mask: np.ndarray) -> np.ndarray:
    return mask & (mask.cumsum(axis=1) > 1)


class ScoreLikelihood(abc.ABC):
    """Of `counts` persons in each cell, with these category `totals`.

    Those with the lowest or highest possible score say nothing about the items, and are left out.
    """

    def __init__(
        self, cells: ScoreCells, counts: np.ndarray, totals: np.ndarray, mask: np.ndarray
    ) -> None:
        self.mask, self.features = mask, above_lowest(mask)
        self._credits = mask * np.arange(mask.shape[1])
        lowest, highest = cells.ends(self._credits, mask)
        bottom, top = cells.score == lowest, (cells.score == highest) & (lowest < highest)
        highest_category = mask & (mask[:, ::-1].cumsum(axis=1)[:, ::-1] == 1)
        self.totals = totals.astype(float)
        for end, category in ((bottom, mask & ~self.features), (top, highest_category)):
            self.totals -= (counts[end] @ cells.seen[cells.booklet[end]])[:, None] * category
        kept = ~bottom & ~top & (counts > 0)
        self.seen, self.booklet = cells.seen, cells.booklet[kept]
        self.score, self.counts = cells.score[kept], counts[kept]

    @abc.abstractmethod
    def at(self, eta: np.ndarray, informed: bool) -> Evaluation:
        """With the information if `informed`."""

    @property
    def varies(self) -> np.ndarray:
        """Which items have responses both above their lowest category and below their highest."""
        used = self.totals > 0.5
        below_highest = self.mask[:, ::-1].cumsum(axis=1)[:, ::-1] > 1
        return (used & self.features).any(axis=1) & (used & below_highest).any(axis=1)

    def rough(self) -> np.ndarray:
        """A start, from the odds of the totals."""
        logs = np.log(self.totals + 0.5) * _SHARPER
        lowest = np.take_along_axis(logs, self.mask.argmax(axis=1)[:, None], axis=1)
        return (logs - lowest)[self.features]

    def curves(self, eta: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[θ, item, category]` probabilities, and the logs of their divisors."""
        logits = np.where(self.mask, 0.0, -np.inf)
        logits[~self.mask.any(axis=1), 0] = 0
        logits[self.features] = eta
        logits = logits.T[:, None] + self._credits.T[:, None] * theta[:, None]
        peak = logits.max(axis=0)
        weights = np.exp(logits - peak)
        divisors = weights.sum(axis=0)
        return np.moveaxis(weights / divisors, 0, -1), peak + np.log(divisors)

    def span(self, eta: np.ndarray, count: int) -> np.ndarray:
        """Abilities from where no score above the lowest is expected, to the same at the top."""
        table = np.zeros(self.mask.shape)
        table[self.features] = eta
        item, category = np.nonzero(self.mask)
        steps = (-np.diff(table[self.mask]) / np.diff(category).clip(1))[np.diff(item) == 0]
        margin = np.log(len(self.mask))
        return np.linspace(steps.min() - margin, steps.max() + margin, count)

    def _likeliest(
        self, theta: np.ndarray, log_divisors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, which of `theta` suits it best, and its log weight there."""
        heights = self.score[:, None] * theta - (self.seen @ log_divisors.T)[self.booklet]
        return heights.argmax(axis=1), heights.max(axis=1)

    def _pieces(self, cells: np.ndarray, values_each: int) -> Iterator[np.ndarray]:
        size = max(1, _VALUES // values_each)
        return (cells[first : first + size] for first in range(0, len(cells), size))


class Conditional(ScoreLikelihood):
    """Given each person's score (Andersen, 1970)."""

    def at(self, eta: np.ndarray, informed: bool) -> Evaluation:
        item, theta = np.nonzero(self.features)[0], self._tilts(eta)
        probabilities, log_divisors = self.curves(eta, theta)
        tilt, heights = self._likeliest(theta, log_divisors)
        loglik = self.totals[self.features] @ eta + self.counts @ heights
        expected = np.zeros(len(item))
        pairs, means = np.zeros((2, *[len(item) * informed] * 2))
        scattered = len(self.seen) > MOST_EXACT and self.seen.sum(axis=1).mean() >= _LONG
        for at in np.unique(tilt):
            for cells in self._pieces(np.flatnonzero(tilt == at), len(item)):
                booklets, first, own = np.unique(self.booklet[cells], True, True)
                seen, counts = self.seen[booklets], self.counts[cells]
                half = reach(probabilities[at, None], self._credits, seen)[2].max()
                terms, ratios = Spectrum.of(
                    probabilities[at], self._credits, seen, own, self.score[cells], half
                )
                chance, ratios, seen = terms.real.sum(axis=1), ratios[self.features], seen[:, item]
                terms = terms / chance[:, None]
                given = real_product(terms, ratios) * seen[own]
                loglik, expected = loglik - counts @ np.log(chance), expected + counts @ given
                if informed:
                    means += (products := (given.T * counts) @ given)
                    if scattered:
                        pairs += products - self._competition(given, counts)
                    else:
                        pairs += self._pairs(
                            np.add.reduceat(terms * counts[:, None], first), ratios, seen
                        )
        information = None
        if informed:
            information = np.where(item[:, None] == item, np.diag(expected), pairs) - means
        return Evaluation(loglik, self.totals[self.features] - expected, information)

    def _pairs(self, terms: np.ndarray, ratios: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The expected counts of two items' categories together, from each booklet's terms."""
        total = np.zeros((len(ratios), len(ratios)))
        for part in self._pieces(np.arange(len(seen)), ratios.size):
            rows = (seen[part].T[..., None] * np.sqrt(terms[part]) * ratios[:, None]).reshape(
                len(ratios), -1
            )
            real, imaginary = np.ascontiguousarray(rows.real), np.ascontiguousarray(rows.imag)
            total += real @ real.T - imaginary @ imaginary.T
        return total

    def _competition(self, given: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Minus the covariance of different items given the score, by the normal approximation."""
        item, credits = np.nonzero(self.features)
        same, credits = 1.0 * (item[:, None] == item), credits - self.mask.argmax(axis=1)[item]
        leverage = given * (credits - given @ (credits[:, None] * same))
        others = leverage @ (credits[:, None] * (1 - same))
        scaled = leverage * np.sqrt(counts[:, None] / others.clip(1e-9))
        return scaled.T @ scaled

    def _tilts(self, eta: np.ndarray) -> np.ndarray:
        theta = self.span(eta, 24)
        probabilities, _ = self.curves(eta, theta)
        # The variance is the slope of the mean, which cannot step over a cluster of items.
        rises, step = (
            np.diff(np.einsum("tik,ik->t", probabilities, self._credits)),
            theta[1] - theta[0],
        )
        distance = np.append(0, np.sqrt((rises + 2 * step) * step).cumsum()) / _TILT_SPACING
        return np.interp(
            np.linspace(distance[0], distance[-1], int(distance[-1]) + 2), distance, theta
        )


class Joint(ScoreLikelihood):
    """With each person's ability at its maximum for these items."""

    _abilities: np.ndarray | None = None  # from the last call, to start from

    def at(self, eta: np.ndarray, informed: bool) -> Evaluation:
        item, span = np.nonzero(self.features)[0], self.span(eta, 64)
        if self._abilities is None:
            self._abilities = span[self._likeliest(span, self.curves(eta, span)[1])[0]]
        starts = self._abilities
        loglik, expected = self.totals[self.features] @ eta, np.zeros(len(item))
        information = np.zeros([len(item) * informed] * 2)
        for cells in self._pieces(np.arange(len(starts)), 16 * self.mask.size):
            seen, counts, theta = self.seen[self.booklet[cells]], self.counts[cells], starts[cells]
            for _ in range(60):
                probabilities, log_divisors = self.curves(eta, theta)
                probabilities = probabilities * seen[..., None]
                means = np.einsum("cik,ik->ci", probabilities, self._credits)
                leverage = probabilities * (self._credits - means[..., None])
                variance = np.einsum("cik,ik->c", leverage, self._credits) + 1e-12
                excess = self.score[cells] - means.sum(axis=1)
                if abs(excess).max() < 1e-9:
                    break
                theta = theta + (excess / variance).clip(-1, 1)
            starts[cells], given = theta, probabilities[:, self.features]
            loglik += counts @ (theta * self.score[cells] - (seen * log_divisors).sum(axis=1))
            expected += counts @ given
            if informed:
                leverage = leverage[:, self.features]
                information -= (item[:, None] == item) * ((given.T * counts) @ given)
                information -= (leverage.T * counts / variance) @ leverage
        gradient = self.totals[self.features] - expected
        return Evaluation(loglik, gradient, information + np.diag(expected) if informed else None)
