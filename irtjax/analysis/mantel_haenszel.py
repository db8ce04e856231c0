"""Comparing two groups among persons of equal score. This runs on the host."""

import numpy as np

from irtjax.numerics.significance import chi_square_p, ratio

_TO_DELTA = -2.35
_LEVEL, _ONE_SIDED_Z = 0.05, 1.645


def compare_groups(
    reference: np.ndarray, focal: np.ndarray, binary: np.ndarray
) -> dict[str, np.ndarray]:
    """From `[item, score, stratum]` counts.

    Ordered items get Mantel's (1963) test and the cumulative odds ratio of Liu and Agresti (1996),
    which are those of Mantel and Haenszel for two categories.
    """
    sizes = reference.sum(axis=(1, 2)), focal.sum(axis=(1, 2))
    scores = np.arange(reference.shape[1], dtype=float)
    pooled_sd = np.sqrt(
        ratio(
            sum(_squares(each.sum(axis=2), scores) for each in (reference, focal)), sum(sizes) - 2
        )
    )
    n_reference, n_focal = reference.sum(axis=1), focal.sum(axis=1)
    matched = (n_reference > 0) & (n_focal > 0)
    n = np.where(matched, n_reference + n_focal, np.inf)
    gaps = (scores @ focal * n_reference - scores @ reference * n_focal) / n
    variance = (n_reference * n_focal / (n * (n - 1)) * _squares(reference + focal, scores)).sum(
        axis=1
    )
    chi2 = ratio(
        (abs(gaps.sum(axis=1)) - 0.5 * binary * (abs(gaps.sum(axis=1)) >= 0.5)) ** 2,
        variance * (variance > 1e-9),
    )
    p = chi_square_p(chi2, 1)

    below_reference, below_focal = (each.cumsum(axis=1)[:, :-1] for each in (reference, focal))
    above_reference, above_focal = (
        n_reference[:, None] - below_reference,
        n_focal[:, None] - below_focal,
    )
    favours = (above_reference * below_focal).sum(axis=1) / n
    against = (below_reference * above_focal).sum(axis=1) / n
    with np.errstate(divide="ignore", invalid="ignore"):
        odds_ratio = favours.sum(axis=1) / against.sum(axis=1)
        delta = _TO_DELTA * np.log(odds_ratio)
        # Robins, Breslow and Greenland (1986).
        concordant = (above_reference + below_focal).sum(axis=1) / n
        shares = favours / favours.sum(axis=1)[:, None] + against / against.sum(axis=1)[:, None]
        weights = (
            concordant / favours.sum(axis=1)[:, None]
            + (1 - concordant) / against.sum(axis=1)[:, None]
        )
        delta_se = np.where(
            binary, -_TO_DELTA * np.sqrt((shares * weights).sum(axis=1) / 2), np.nan
        )
    smd = ratio(
        ratio(gaps * np.where(matched, n, 0), n_reference, 0).sum(axis=1),
        (n_focal * matched).sum(axis=1),
    )

    effect = abs(ratio(smd, pooled_sd))
    moderate = (p < _LEVEL) & np.where(binary, abs(delta) >= 1, effect > 0.17)
    beyond_one = ~(abs(delta) - 1 < _ONE_SIDED_Z * delta_se)
    large = moderate & np.where(binary, (abs(delta) >= 1.5) & beyond_one, effect > 0.25)
    return {
        "n_reference": sizes[0].round().astype(int),
        "n_focal": sizes[1].round().astype(int),
        "mh_chi2": chi2,
        "mh_p": p,
        "mh_odds_ratio": odds_ratio,
        "mh_delta": delta,
        "mh_delta_se": delta_se,
        "smd": smd,
        "ets_class": np.where(np.isnan(p), "", np.array(list("ABC"))[1 * moderate + large]),
    }


def _squares(counts: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Of the scores around their mean, along the second axis."""
    first, second = (np.tensordot(scores**power, counts, (0, 1)) for power in (1, 2))
    return second - ratio(first**2, counts.sum(axis=1), 0)
