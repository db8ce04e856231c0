"""Residuals of the data beside those of their replicates. This runs on the host."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from irtjax.analysis.predictive import Tally
from irtjax.numerics.significance import FALSE_ALARMS, ratio

_RARE = 0.01


class Comparison:
    """Collects T(data, draw) - T(replicate, draw), which is an array, over the draws."""

    def __init__(self, differences: Iterable[np.ndarray] = ()) -> None:
        self._count, self._totals = 0, np.zeros(())
        for difference in differences:
            self.add(difference)

    def add(self, difference: np.ndarray) -> None:
        signs = np.sign(difference) * (abs(difference) > 1e-9)
        self._count += 1
        self._totals = self._totals + np.stack([signs, difference, difference**2])

    @property
    def mean(self) -> np.ndarray:
        return self._totals[1] / self._count

    @property
    def p(self) -> np.ndarray:
        """The share of replicates that reach the data, with ties counting half."""
        return 0.5 - self._totals[0] / self._count / 2

    def z(self, unit: float) -> np.ndarray:
        """The mean in SDs, shrunk as in Bernstein's bound where it is a few counts of `unit`."""
        variance = self._totals[2] / self._count - self.mean**2 + unit * abs(self.mean) / 3
        return self.mean / np.sqrt(np.maximum(variance, 1e-12))


class Residuals(NamedTuple):
    """Arrays of one shape, of which the `used` entries are rows of a table."""

    observed: np.ndarray
    expected: np.ndarray
    p: np.ndarray
    z: np.ndarray
    used: np.ndarray
    signed: bool = True

    @classmethod
    def of_counts(
        cls, observed: np.ndarray, comparison: Comparison, used: np.ndarray
    ) -> "Residuals":
        return cls(observed, observed - comparison.mean, comparison.p, comparison.z(1), used)

    @classmethod
    def of_squares(cls, sums: np.ndarray, used: np.ndarray) -> "Residuals":
        """The data's and the replicates', by draw. Their cube roots are nearly normal."""
        observed, replicated = sums
        roots = Comparison(np.cbrt(observed) - np.cbrt(replicated))
        return cls(observed.mean(axis=0), replicated.mean(axis=0), roots.p, roots.z(0), used, False)

    @property
    def flag(self) -> np.ndarray:
        """A few hundred replicates cannot give the small p that many tests call for; z can."""
        share = FALSE_ALARMS / max(self.used.sum(), 1) / (1 + self.signed)
        high = (self.p <= _RARE) & (self.z > -ndtri(share))
        return high | (self.signed & (self.p >= 1 - _RARE) & (self.z < ndtri(share)))


def residuals(
    observed: Tally, replicates: Iterable[Tally], mask: np.ndarray
) -> dict[str, Residuals]:
    """By the name of their table."""
    paired, kept, of_data = Comparison(), [], _beyond_margins(observed)
    for tally in replicates:
        paired.add(of_data - _beyond_margins(tally))
        kept.append(
            (tally.counts.astype(np.float32), tally.curves.astype(np.float32), tally.scores)
        )
    counts, curves, scores = map(np.array, zip(*kept, strict=True))

    # A group's shares are those of all replicates, moved as each draw moves the item's curves.
    mean_counts, mean_curves = counts.mean(axis=0, dtype=float), curves.mean(axis=0, dtype=float)
    conditional, squares = Comparison(), []
    for replicate, at_draw in zip(counts, curves, strict=True):
        shares = (mean_counts + 0.5 * mask[..., None] / len(counts)) * ratio(
            at_draw, mean_curves, 1
        )
        shares = ratio(shares, shares.sum(axis=1, keepdims=True), 0)
        both = np.stack([observed.counts, replicate])
        expected = shares * both.sum(axis=2, keepdims=True)
        conditional.add(np.subtract(*(both - expected)))
        squares.append(ratio((both - expected) ** 2, expected, 0).sum(axis=(2, 3)))
    by_item = np.stack(squares, axis=1)

    totals, cells = observed.counts.sum(axis=2), observed.counts.sum(axis=1, keepdims=True) > 0
    by_option = Comparison(totals - counts.sum(axis=3, dtype=float))
    roots = np.sqrt(scores.mean(axis=0))
    by_score = np.square(np.sqrt([np.broadcast_to(observed.scores, scores.shape), scores]) - roots)
    whole = np.stack([by_item.sum(axis=2), 4 * by_score.sum(axis=2)], axis=-1)
    met = np.triu(np.broadcast_to(observed.answered > 0, observed.products.shape), 1)
    return {
        "unconditional": Residuals.of_counts(totals, by_option, mask & cells.any(axis=2)),
        "conditional": Residuals.of_counts(observed.counts, conditional, mask[..., None] & cells),
        "squared": Residuals.of_squares(by_item, cells.any(axis=(1, 2))),
        "paired": Residuals.of_counts(observed.products, paired, met),
        "scores": Residuals.of_counts(
            observed.scores, Comparison(observed.scores - scores), observed.scores + roots > 0
        ),
        "test": Residuals.of_squares(whole, np.ones(2, bool)),
    }


def _beyond_margins(tally: Tally) -> np.ndarray:
    """Joint counts less what the items' own totals imply, whose noise would hide dependence."""
    return tally.products - ratio(tally.sums * tally.sums.T, tally.answered, 0)
