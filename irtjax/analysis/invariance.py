"""Whether a Rasch model's items are the same in groups of persons. This runs on the host."""

from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from irtjax.estimators.affine import Part, evaluate, maximise_affine
from irtjax.estimators.by_score import MOST_STEPS, Conditional, above_lowest
from irtjax.estimators.rasch import LogOdds
from irtjax.model.score_cells import ScoreCells
from irtjax.numerics.counting import cross_tabulate

_VAGUE = 10.0  # a standard error


def by_group(
    codes: np.ndarray, weights: np.ndarray, mask: np.ndarray, cells: ScoreCells, group: np.ndarray
) -> list[Conditional]:
    """The conditional likelihood of each group, numbered from 0."""
    totals = cross_tabulate(codes, mask.shape[1], [weights], group)[0]
    return [
        Conditional(cells, cells.counts(weights * (group == at)), totals[..., at], mask)
        for at in range(totals.shape[2])
    ]


def andersen(log_odds: LogOdds, groups: list[Conditional]) -> tuple[float, int]:
    """Andersen's (1973) likelihood ratio, and its degrees of freedom."""
    parts = [log_odds.part(each) for each in groups if each.counts.sum()]
    if len(parts) < 2:
        return np.nan, 0
    rest = log_odds.constraints, log_odds.targets, False
    pooled = maximise_affine(parts, *rest)
    apart = sum(maximise_affine([part], *rest).loglik for part in parts)
    informations = np.array([evaluate([part], pooled.x, True).information for part in parts])
    ranks = np.linalg.matrix_rank([informations.sum(axis=0), *informations], 1e-6, hermitian=True)
    return max(2 * (apart - pooled.loglik), 0), int(ranks[1:].sum() - ranks[0])


class Contrasts(NamedTuple):
    """How much harder each item is for a focal group, before an origin is chosen."""

    shifts: np.ndarray
    covariance: np.ndarray
    known: np.ndarray
    eta: np.ndarray

    @classmethod
    def of(cls, reference: Conditional, focal: Conditional) -> "Contrasts":
        """The groups share each item's thresholds."""
        mask = reference.mask
        item, category = np.nonzero(above_lowest(mask))
        size, known = len(item), reference.varies & focal.varies
        if known.sum() < 2 or size > MOST_STEPS:
            nothing = np.broadcast_to(0.0, (len(mask), len(mask)))
            return cls(nothing[0], nothing, known & False, reference.rough())
        climbed = category - mask.argmax(axis=1)[item]
        steps = sparse.eye_array(size, size + len(mask), format="csr")
        shifts = sparse.csr_array((-climbed, size + item, np.arange(size + 1)), steps.shape)
        origins = np.zeros((2, size + len(mask)))
        origins[0, :size], origins[1, size:] = known[item], known
        parts = Part(reference, steps), Part(focal, steps + shifts)
        found = maximise_affine(parts, origins, np.zeros(2), hold=False, tolerance=0.005)
        covariance = found.covariance[size:, size:]
        return cls(
            found.x[size:], covariance, known & (np.diag(covariance) < _VAGUE**2), found.x[:size]
        )

    def centred(self, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each against the mean of the anchors, with its standard error."""
        mean = (anchors & self.known) / max((anchors & self.known).sum(), 1)
        variances = (
            np.diag(self.covariance) - 2 * self.covariance @ mean + mean @ self.covariance @ mean
        )
        found = np.where(
            self.known, [self.shifts - mean @ self.shifts, abs(variances) ** 0.5], np.nan
        )
        return found[0], found[1]
