"""M2 and C2: fit to the margins of single items and of pairs. This runs on the host.

See Maydeu-Olivares and Joe (2006), and Cai and Monroe (2014). Each margin is taken over the persons
who answered its items, and their covariance allows for how those overlap.
"""

from typing import NamedTuple

import jax
import numpy as np
from scipy import linalg, optimize, special

from irtjax.analysis.mean_squares import pairwise_correlations
from irtjax.estimators.by_score import above_lowest
from irtjax.model.chunks import MISSING
from irtjax.model.problem import Problem
from irtjax.model.score_cells import ScoreCells
from irtjax.model.scorer import scorer_at
from irtjax.numerics.counting import cross_tabulate
from irtjax.numerics.quadrature import Grid
from irtjax.numerics.significance import ratio

MOST_MARGINS = 12_000
_FEWEST_PERSONS = 20  # for a pair to count
_ROWS = 2048


class MarginFit(NamedTuple):
    """`statistic` is NaN where the margins are too many, or too few for the parameters."""

    statistic: float
    df: int
    n_persons: float
    srmsr: float

    def rmsea(self) -> np.ndarray:
        """The estimate and its 90% interval."""
        if not self.statistic >= 0:
            return np.full(3, np.nan)

        def excess(shift: float, level: float) -> float:
            return special.chndtr(self.statistic, self.df, shift) - level

        most = 2 * self.statistic + 100
        ends = [
            optimize.brentq(excess, 0, most, (p,)) if excess(0, p) > 0 else 0 for p in (0.95, 0.05)
        ]
        return np.sqrt(
            np.array([max(self.statistic - self.df, 0), *ends]) / self.df / (self.n_persons - 1)
        )


def margin_fit(
    problem: Problem,
    vector: np.ndarray,
    grid: Grid,
    mass: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
) -> MarginFit:
    """`mass` is the population's share at each node."""
    table, item_scores, population_scores = jax.device_get(scorer_at(problem, vector, grid)[3:6])
    mask, credits = problem.items.mask(), problem.items.scores()
    probabilities = np.exp(table.log_prob) * mask[..., None]
    means, squares = (np.einsum("ikq,ik->iq", probabilities, credits**power) for power in (1, 2))
    n, *sums = _pair_sums(codes, credits, weights)
    first, second = np.nonzero(np.triu(n >= min(_FEWEST_PERSONS, n.max()), 1))
    sd = np.sqrt((squares @ mass - (means @ mass) ** 2).clip(1e-300))
    standard = (means - (means @ mass)[:, None]) / sd[:, None]
    gaps = (pairwise_correlations(n, *sums) - (standard * mass) @ standard.T)[first, second]
    srmsr = float(np.sqrt(ratio(np.nansum(gaps**2), np.isfinite(gaps).sum())))
    item, category = np.nonzero(above_lowest(mask) & (np.diag(n) > 0)[:, None])
    n_persons = weights @ (codes != MISSING).any(axis=0)
    if len(item) + len(first) > MOST_MARGINS:
        return MarginFit(np.nan, len(item) + len(first), n_persons, srmsr)

    products = means[first] * means[second]
    members = np.concatenate([[item, item], [first, second]], axis=1)
    curves, sizes = np.vstack([probabilities[item, category], products]), n[tuple(members)]
    totals = cross_tabulate(codes, mask.shape[1], [weights])[0, item, category, 0]
    residuals = np.append(totals, sums[0][first, second]) / sizes - curves @ mass

    centred = (curves - (curves @ mass)[:, None]) * np.sqrt(mass)
    covariance = centred @ centred.T
    variances, rises = squares - means**2, probabilities[..., None, :] * item_scores
    by_own = np.zeros((len(curves), *item_scores.shape[:3:2]))
    for i in np.unique(members):
        # Given θ, margins covary only through an item that they share.
        own, pairs = np.flatnonzero(item == i), np.flatnonzero((first == i) | (second == i))
        shares, others = curves[own], means[first[pairs] + second[pairs] - i]
        crossed = (shares * (credits[i, category[own], None] - means[i]) * mass) @ others.T
        at = np.concatenate([own, len(item) + pairs])
        covariance[np.ix_(at, at)] += np.block(
            [
                [np.diag(shares @ mass) - (shares * mass) @ shares.T, crossed],
                [crossed.T, (others * variances[i] * mass) @ others.T],
            ]
        )
        by_own[own, i] = rises[i, category[own]] @ mass
        by_own[len(item) + pairs, i] = (others * mass) @ np.tensordot(credits[i], rises[i], 1).T
    at = len(item) + np.arange(len(first))
    covariance[at, at] += (variances[first] * variances[second]) @ mass
    _allow_for_overlap(covariance, members, sizes, codes, weights)

    by_own = by_own.reshape(len(curves), -1)
    by_shared = by_own @ problem.map.design.reshape(by_own.shape[1], -1)
    slopes = np.hstack([by_own, by_shared, (curves * mass) @ population_scores.T])[
        :, problem.map.free
    ]
    return MarginFit(*_beyond(residuals, covariance, slopes), n_persons, srmsr)


def _pair_sums(codes: np.ndarray, credits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The arguments of `pairwise_correlations`, for the credits."""
    sums, padded = (
        np.zeros((4, len(codes), len(codes))),
        np.pad(credits, ((0, 0), (0, 1))).astype(float),
    )
    for first in range(0, codes.shape[1], _ROWS):
        part, counts = codes[:, first : first + _ROWS], weights[first : first + _ROWS]
        x, seen = np.take_along_axis(padded, part.astype(np.intp), axis=1), 1.0 * (part != MISSING)
        both = (seen[:1] if seen.all() else seen) * counts
        for total, left, right in zip(
            sums, (seen, x, x, x * x), (both, x * counts, both, both), strict=True
        ):
            total += left @ right.T
    return sums


def _allow_for_overlap(
    covariance: np.ndarray,
    members: np.ndarray,
    sizes: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
) -> None:
    """From the covariance for one person to that of the means, in place."""
    cells = ScoreCells.of(codes, np.zeros((len(codes), 2), int))
    if len(cells.seen) == 1:
        covariance /= sizes[0]
        return
    overlap, roots = (
        np.zeros(covariance.shape, np.float32, "F"),
        np.sqrt(cells.counts(weights), dtype=np.float32),
    )
    for first in range(0, len(roots), _ROWS):
        has = (
            cells.seen[first : first + _ROWS, members].all(axis=1)
            * roots[first : first + _ROWS, None]
        )
        linalg.blas.ssyrk(1.0, has.T, 1.0, overlap, overwrite_c=True)
    covariance *= overlap.T
    covariance /= sizes
    covariance /= sizes[:, None]


def _beyond(residuals: np.ndarray, covariance: np.ndarray, slopes: np.ndarray) -> tuple[float, int]:
    """The squared length of what no change of the parameters explains, and its dimension.

    Only the lower triangle of `covariance` is used, and it is overwritten.
    """
    covariance[np.diag_indices_from(covariance)] *= 1 + 1e-9
    try:
        root = linalg.cholesky(covariance.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        return np.nan, 0
    white = linalg.solve_triangular(
        root, np.column_stack([residuals, slopes]), "T", check_finite=False
    )
    basis = linalg.orth(white[:, 1:] / np.linalg.norm(white[:, 1:], axis=0).clip(1e-300), 1e-7)
    df = len(white) - basis.shape[1]
    return (
        float(np.square(white[:, 0] - basis @ (white[:, 0] @ basis)).sum()) if df else np.nan
    ), df
