"""Where an exploratory fit starts, and the zeros that settle its rotation."""

import numpy as np
lazy from scipy.linalg import qr

from irtjax.model.chunks import MISSING
from irtjax.model.items import Items
from irtjax.workflow.specification.categories import centred_scores

LOGISTIC = 1.702


def slope_slots(items: Items) -> np.ndarray:
    return items.by_slot(lambda _, p: p.name == "a" or p.per == "dimension")


def echelon_start(
    items: Items, codes: np.ndarray, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`[item, factor]` slopes by principal axes, and the zeros that they were turned to have."""
    n, sample = items.dimensions().shape[1], codes[:, :: 1 + codes.shape[1] // 8192]
    centred, seen = centred_scores(items.scores(), sample), (sample != MISSING).astype(np.float32)
    covariance = (centred @ centred.T).astype(float) / (seen @ seen.T).clip(1)
    # Coarse scores correlate less than the abilities behind them.
    sds = np.sqrt(np.diag(covariance)).clip(1e-9) * np.where(
        items.mask().sum(axis=1) > 2, 0.95, 0.76
    )
    correlations, common = covariance / np.outer(sds, sds), np.full(len(sds), 0.5)
    for _ in range(8):
        np.fill_diagonal(correlations, common)
        values, vectors = np.linalg.eigh(correlations)
        loadings = vectors[:, -n:] * np.sqrt(values[-n:].clip(0.05))
        common = np.square(loadings).sum(axis=1).clip(max=0.8)
    slopes = LOGISTIC * loadings / np.sqrt(1 - common)[:, None]
    turn, _, pivots = qr((slopes * (candidates + 1e-6)[:, None]).T, pivoting=True)
    zeros = np.zeros(slopes.shape, bool)
    zeros[pivots[:n]] = np.triu(np.ones((n, n), bool), 1)
    return np.where(zeros, 0, slopes @ turn), zeros
