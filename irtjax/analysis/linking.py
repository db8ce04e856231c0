"""The constants of θ_old = A θ_new + B, from items that two calibrations share. On the host."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize import least_squares

from irtjax.analysis.rescaling import score_slopes
from irtjax.model.curves import curves
from irtjax.model.items import Items
from irtjax.model.population import Population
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
    population: Population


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
        self._last: tuple[Any, Any] = None, None

    def constants(self, method: str, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A and B, and the same with each anchor left out in turn."""
        return (self._by_moments if method in METHODS[:2] else self._by_curves)(method, used)

    def drift(self) -> dict[str, np.ndarray]:
        """Each anchor against the link of the others that have not drifted."""
        kept = np.ones(len(self._wanted), bool)
        while True:
            found = self._drift_at(self._by_curves("haebara", kept)[0])
            drifts = (found["rmsd"] > _DRIFT) & (significant(found["p"]) | np.isnan(found["p"]))
            if kept.sum() <= max(2, len(kept) / 2) or not (drifts & kept).any():
                return found | {"flag": drifts}
            kept[np.where(drifts & kept, found["rmsd"], 0).argmax()] = False

    def _by_moments(self, method: str, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def totals(by_anchor: np.ndarray) -> np.ndarray:
            """Of all, and then without each."""
            return by_anchor[used].sum() - np.append(0, by_anchor[used])

        def moments(side: Side) -> tuple[np.ndarray, ...]:
            known = np.isfinite(side.b)
            n, first, second = (totals(np.where(known, side.b**k, 0).sum(axis=1)) for k in range(3))
            variance = ratio(second, n) - ratio(first, n) ** 2
            sd = np.sqrt(np.where(variance > 1e-12, variance, 0))
            return n, ratio(first, n), ratio(1, totals(side.a)) if method == "mean-mean" else sd

        (n_old, old, old_spread), (n_new, new, new_spread) = moments(self._old), moments(self._new)
        stretch = np.ones(len(old)) if self._free.start else ratio(old_spread, new_spread)
        found = np.column_stack([stretch, old - stretch * new])
        found[(n_old != n_new) | (n_old == 0) | (totals(np.isnan(self._old.b).all(axis=1)) > 0)] = (
            np.nan
        )
        return found[0], found[1:]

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

        point = self._start(used)
        point[self._free] = least_squares(
            lambda x: joined(x)[0],
            point[self._free],
            lambda x: joined(x)[1:][self._free].T,
            method="lm" if len(self._theta) > 1 else "trf",  # "lm" needs a residual per unknown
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

    def _start(self, used: np.ndarray) -> np.ndarray:
        """Log A and B by medians, or by the populations for items with no `a` or `b`.

        Between a reporting scale and logits, curves that start apart are too flat to follow.
        """

        def median(values: np.ndarray, otherwise: Any) -> float:
            known = values[used][np.isfinite(values[used])]
            return float(np.median(known) if known.size else otherwise)

        old, new = self._old, self._new
        slopes = ratio(abs(new.a), abs(old.a))
        stretch = np.sqrt(old.population.variance / new.population.variance)
        stretch = 1.0 if self._free.start else median(np.where(slopes > 0, slopes, np.nan), stretch)
        shift = old.population.mean - stretch * new.population.mean
        return np.array([np.log(stretch), median(old.b[:, 0] - stretch * new.b[:, 0], shift)])

    def _differences(self, *link: float) -> np.ndarray:
        """`[3, anchor, category, node]`, weighted: new less old, and its slopes in log A and B."""
        if link != self._last[0]:  # the solver asks for the slopes apart
            theta = (self._theta - link[1]) / link[0]
            found, rises = self._curves(self._new, theta)
            self._last = (
                link,
                np.stack([found - self._wanted, -rises * theta, -rises / link[0]]) * self._roots,
            )
        return self._last[1]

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
        found = curves(side.items, theta)[:2]
        chances, slopes = (np.asarray(each)[side.anchors, : self._width] for each in found)
        return chances, chances * slopes


def true_scores(items: Items, theta: np.ndarray) -> np.ndarray:
    chances = np.asarray(curves(items, theta).probabilities)
    return np.einsum("ikq,ik->q", chances, items.scores())
