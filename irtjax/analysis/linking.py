"""The constants of θ_old = A θ_new + B, from items that two calibrations share. On the host."""

from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np
lazy from scipy.optimize import least_squares

from irtjax.analysis.rescaling import score_slopes
from irtjax.model.curves import curves
from irtjax.model.items import Items
from irtjax.numerics.significance import chi_square_p, ratio, significant

METHODS = ("mean-mean", "mean-sigma", "haebara", "stocking-lord")
_DRIFT = 0.05  # of an item's range of scores; about a quarter of a logit


class Side(NamedTuple):
    """One calibration. `anchors` are positions among its items; `a` and `b` are the anchors'."""

    items: Items
    covariances: np.ndarray | None
    anchors: np.ndarray
    a: np.ndarray
    b: np.ndarray


class Linking:
    """Curves are compared at `theta` on the old scale, with these `weights`.

    `unit` holds A at 1. Methods take a mask of the anchors to use.
    """

    def __init__(
        self, old: Side, new: Side, theta: np.ndarray, weights: np.ndarray, unit: bool
    ) -> None:
        self._old, self._new, self._theta = old, new, theta
        self._roots, self._free = np.sqrt(weights / weights.sum()), slice(int(unit), None)
        self._width = min(old.items.n_categories, new.items.n_categories)
        self._credits = old.items.credits()[old.anchors, : self._width]
        self._wanted = self._curves(old, theta)[0]
        self._differences = lru_cache(16)(
            self._differences_at
        )  # solvers come back to the same points

    def constants(self, method: str, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A and B, and the same with each anchor left out in turn."""
        if method not in METHODS[:2]:
            return self._by_curves(method, used)
        others = [used & (np.arange(len(used)) != at) for at in np.flatnonzero(used)]
        return self._by_moments(method, used), np.array(
            [self._by_moments(method, each) for each in others]
        )

    def drift(self) -> dict[str, np.ndarray]:
        """Each anchor against the link of the others that have not drifted."""
        kept = np.ones(len(self._wanted), bool)
        while True:
            found = self._drift_at(self._by_curves("haebara", kept)[0])
            drifts = (found["rmsd"] > _DRIFT) & (significant(found["p"]) | np.isnan(found["p"]))
            if kept.sum() <= max(2, len(kept) / 2) or not (drifts & kept).any():
                return found | {"flag": drifts}
            kept[np.where(drifts & kept, found["rmsd"], 0).argmax()] = False

    def _by_moments(self, method: str, used: np.ndarray) -> np.ndarray:
        old, new = (side.b[used][np.isfinite(side.b[used])] for side in (self._old, self._new))
        if not 0 < len(old) == len(new) or np.isnan(self._old.b[used]).all(axis=1).any():
            return np.full(2, np.nan)
        spreads = self._new.a[used].mean(), self._old.a[used].mean()
        spreads = spreads if method == "mean-mean" else (old.std(), new.std())
        stretch = 1.0 if self._free.start else float(ratio(*spreads))
        return np.array([stretch, old.mean() - stretch * new.mean()])

    def _by_curves(self, method: str, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also the estimate without each anchor, by one Gauss–Newton step."""

        def lines(point: np.ndarray) -> np.ndarray:
            """`[anchor, 3, term]`: the differences, and their derivatives in log A and B."""
            both = self._differences(np.exp(point[0]), point[1])[:, used]
            if method == "stocking-lord":
                both = np.einsum("xikq,ik->xiq", both, self._credits[used])
            return both.reshape(3, used.sum(), -1).swapaxes(0, 1)

        def joined(free: np.ndarray) -> np.ndarray:
            each = lines(np.append(np.zeros(self._free.start), free))
            return each.sum(axis=0) if method == "stocking-lord" else np.hstack(list(each))

        point = np.array(
            [0, np.nan_to_num(np.median(np.nan_to_num(self._old.b - self._new.b)[used, 0]))]
        )
        point[self._free] = least_squares(
            lambda x: joined(x)[0],
            point[self._free],
            lambda x: joined(x)[1:][self._free].T,
            xtol=1e-12,
            ftol=1e-14,
            gtol=1e-14,
        ).x
        each = lines(point)
        if method == "stocking-lord":
            grams = (each.sum(axis=0) - each) @ (each.sum(axis=0) - each).swapaxes(1, 2)
        else:
            grams = each @ each.swapaxes(1, 2)
            grams = grams.sum(axis=0) - grams
        others, grams = np.tile(point, (len(each), 1)), grams[:, 1:][:, self._free]
        others[:, self._free] -= (np.linalg.pinv(grams[..., 1:][..., self._free]) @ grams[..., :1])[
            ..., 0
        ]
        point[0], others[:, 0] = np.exp(point[0]), np.exp(others[:, 0])
        return point, others

    def _differences_at(self, *link: float) -> np.ndarray:
        """`[3, anchor, category, node]`, weighted: new less old, and its slopes in log A and B."""
        theta = (self._theta - link[1]) / link[0]
        found, rises = self._curves(self._new, theta)
        return np.stack([found - self._wanted, -rises * theta, -rises / link[0]]) * self._roots

    def _drift_at(self, link: np.ndarray) -> dict[str, np.ndarray]:
        """A Wald test of the shift and stretch that would bring each anchor's curves together."""
        gaps, *slopes = np.einsum("xikq,ik->xiq", self._differences(*link), self._credits)
        solver = np.stack(slopes, axis=1)[:, self._free]
        own, covariance = (
            (solver @ gaps[..., None])[..., 0],
            np.zeros((len(gaps), *[solver.shape[1]] * 2)),
        )
        for side, theta in (
            (self._old, self._theta),
            (self._new, (self._theta - link[1]) / link[0]),
        ):
            if side.covariances is not None:
                passed = (solver * self._roots) @ np.asarray(score_slopes(side.items, theta))[
                    side.anchors
                ]
                covariance += (
                    passed @ np.nan_to_num(side.covariances[side.anchors]) @ passed.swapaxes(1, 2)
                )
        wald = np.einsum("ia,iab,ib->i", own, np.linalg.pinv(covariance, hermitian=True), own)
        return {
            "shift": ratio((gaps * slopes[1]).sum(axis=1), np.square(slopes[1]).sum(axis=1)),
            "rmsd": np.linalg.norm(gaps, axis=1) / self._credits.max(axis=1),
            "p": chi_square_p(wald, np.linalg.matrix_rank(covariance, hermitian=True)),
        }

    def _curves(self, side: Side, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = jax.device_get(curves(side.items, theta))
        chances, slopes = (each[side.anchors, : self._width] for each in found[:2])
        return chances, chances * slopes


def true_scores(items: Items, theta: np.ndarray) -> np.ndarray:
    chances = np.asarray(curves(items, theta).probabilities)
    return np.einsum("ikq,ik->q", chances, items.scores())
