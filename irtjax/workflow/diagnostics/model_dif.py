"""DIF by likelihood-ratio and Wald tests in a model with groups."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from irtjax.analysis.sweep import Sweep
from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.estimators.covariance import dense_limit, fits_densely
from irtjax.estimators.driver import Solution, maximise
from irtjax.estimators.em import EM
from irtjax.numerics.programs import on_host
from irtjax.numerics.significance import chi_square_p, significant
from irtjax.workflow.calibration.notes import refuse_unlinked_groups, shortfall
from irtjax.workflow.progress import ProgressBar
from irtjax.workflow.specification.dimensions import Dimensions
from irtjax.workflow.specification.extension import Wanted
from irtjax.workflow.specification.setup import Setup, lopsided, set_up

_MOST_PASSES = 1000
_LEAST_GAP = 0.03  # of an item's range of scores, for a flag


class ModelStudy:
    """Each item is tested against the fit in which the other anchors are invariant."""

    def __init__(
        self,
        data: Responses,
        wald: bool,
        model: Any,
        priors: Any,
        reference: Any,
        dimensions: Dimensions | None,
        progress: bool | None,
    ) -> None:
        self._progress = progress
        if not wald and data.persons.is_sample:
            raise InputError(
                "Likelihood ratios do not hold under weights= or cluster=. Use method='wald'."
            )
        if dimensions is not None and dimensions.exploratory:
            raise InputError("dif takes no exploratory fit. Name the items of each dimension.")
        wanted = Wanted(reference, dimensions=dimensions)
        self._set_up: Callable[..., Setup] = lambda **how: set_up(
            data, model, priors, None, None, None, wanted=wanted._replace(**how)
        )
        self._wald, self._items, self._split = (
            wald,
            data.items,
            self._set_up(invariant=[], linked=False),
        )
        self._pattern = (
            np.ones((len(data.items), 1), bool) if dimensions is None else dimensions.pattern
        )
        self.usable = self._split.mask.any(axis=1)
        if not fits_densely(problem := self._split.problem):
            raise InputError(
                f"With every item free in every group there are {problem.map.free.sum():,} "
                f"parameters, and these tests take up to {dense_limit(problem):,}. Use "
                "method='mh', or fewer groups."
            )
        refuse_unlinked_groups(self._split)

    @on_host
    def compare(self, anchors: np.ndarray) -> dict[str, np.ndarray]:
        """`[1, item]` columns: one test covers all the groups."""
        with ProgressBar(self._progress, "Fitting") as bar:
            return self._compare(anchors, bar)

    def _compare(self, anchors: np.ndarray, bar: ProgressBar) -> dict[str, np.ndarray]:
        base = self._set_up(
            invariant=[name for name, kept in zip(self._items, anchors, strict=True) if kept]
        )
        fitted = maximise(
            base.problem, base.given, base.data, optimizer=EM(), max_iter=_MOST_PASSES
        )
        if failure := shortfall(fitted, _MOST_PASSES, None):
            raise InputError(f"The fit that the items are tested against failed. {failure}")
        sweep = Sweep(self._with_all_copies(fitted), anchors, self._split.units())
        found = np.full((4, len(anchors)), np.nan)
        for item in bar.over(np.flatnonzero(self.usable).tolist(), self.usable.sum(), "Items"):
            if self._stays_linked(anchors & (np.arange(len(anchors)) != item)):
                statistic, df, gaps = sweep.test(item, self._wald)
                found[:, item] = statistic, df, *gaps[:, gaps[1].argmax()]
        statistic, df, gap, rmsd = found
        p, items = chi_square_p(statistic, np.nan_to_num(df)), self._split.problem.items
        ranges = items.credits().max(axis=1)[: len(anchors)]
        columns = {
            "chi2": statistic,
            "df": np.nan_to_num(df).astype(int),
            "p": p,
            "gap": gap,
            "rmsd": rmsd,
        }
        columns["flag"] = significant(p) & (rmsd > _LEAST_GAP * ranges)
        return {name: column[None] for name, column in columns.items()}

    def _stays_linked(self, anchors: np.ndarray) -> bool:
        assert self._split.extension is not None
        unlinked, none = self._split.extension.grouping.unlinked, np.zeros_like(anchors)
        return not any(unlinked(anchors & among, none).any() for among in self._pattern.T)

    def _with_all_copies(self, fitted: Solution) -> Solution:
        """The same point. The copies of an invariant item share its prior."""
        split, background = self._split, self._split.data.background
        assert background is not None
        source = np.empty(split.problem.items.n_items, int)
        source[background.columns] = fitted.data.columns
        (own, *border), priors = fitted.problem.map.split(fitted.reached), fitted.problem.priors
        weights = priors.weights[source] / np.bincount(source)[source, None]
        if self._wald:
            # A difference that runs to infinity would have a Wald statistic of 0.
            held = lopsided(split.problem.items, split.data, split.extension)[:, None]
            weights = np.where(held, split.problem.priors.weights, weights)
        return fitted._replace(
            problem=replace(split.problem, priors=replace(priors, weights=weights)),
            vector=np.concatenate([own[source].ravel(), *border]),
            data=fitted.data.for_items(background.columns, split.data.totals),
        )
