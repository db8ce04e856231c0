"""The gradients of a sample's independent units, for sandwich errors. This runs on the host."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float

from irtjax.estimators.run import Observations
from irtjax.model.chunks import MISSING, Chunks
from irtjax.model.likelihood import Integrand
from irtjax.model.one_group import OneGroup
from irtjax.model.posteriors import Posteriors
from irtjax.model.problem import Problem
from irtjax.model.scorer import Scorer
from irtjax.model.strata import Background, Stratum
from irtjax.numerics.cores import for_each
from irtjax.numerics.programs import program

_CELLS = 2**18  # persons x nodes in one call


class Units(NamedTuple):
    """The rows of `data` stand for `counts` persons each, and lie in `clusters` numbered from 0."""

    data: Observations
    counts: np.ndarray | None
    clusters: np.ndarray | None

    def gradients(
        self, problem: Problem, vector: np.ndarray, grid: Any, places: np.ndarray
    ) -> Iterator[Float[np.ndarray, "unit place"]]:
        """Rows whose outer products add up to the variance of the gradient."""
        weights = (
            np.ones(self.data.codes.shape[1]) if self.data.weights is None else self.data.weights
        )
        by_person = self._by_person(problem, vector, grid, places)
        if self.clusters is None:
            weights = weights if self.counts is None else weights / np.sqrt(self.counts.clip(1))
            yield from (rows * weights[persons, None] for persons, rows in by_person)
            return
        sums = np.zeros((self.clusters.max() + 1, len(places)))
        for persons, rows in by_person:
            order = np.argsort(self.clusters[persons], kind="stable")
            found, first = np.unique(self.clusters[persons[order]], return_index=True)
            sums[found] += np.add.reduceat((rows * weights[persons, None])[order], first)
        sums = sums[sums.any(axis=1)]
        yield (sums - sums.mean(axis=0)) * np.sqrt(len(sums) / max(len(sums) - 1, 1))

    def _by_person(
        self, problem: Problem, vector: np.ndarray, grid: Any, places: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        codes, totals = self.data.codes, self.data.totals
        background = self.data.background or Background.none(len(codes))
        one, about = OneGroup.of(problem, background.columns), background.covariates
        used = 1.0 * problem.items.mask()[: len(codes), : totals.shape[1]]
        layout = Chunks.layout(used, complete=bool(codes.min() > MISSING))
        size = int(
            np.clip(_CELLS >> (max(len(grid.nodes), len(places)) - 1).bit_length(), 128, 1024)
        )
        for group, rows in enumerate(background.rows):
            scorer, persons = one.scorer(group, vector, grid), np.arange(codes.shape[1])[rows]
            theirs, ours = one.matching(Stratum(group, None), places)

            def of_batch(batch: np.ndarray, scorer: Scorer = scorer) -> Array:
                full = np.resize(batch, size)
                covariates = None if about is None else about[:, full]
                return _gradients(scorer, layout, codes[:, full], covariates, one.places)

            batches = np.split(persons, range(size, len(persons), size))
            for batch, found in zip(batches, for_each(of_batch, batches, "quick"), strict=True):
                spread = np.zeros((len(batch), len(places)))
                spread[:, ours] = found[: len(batch), theirs]
                yield batch, spread


@program
def _gradients(
    scorer: Scorer, data: Chunks, codes: Array, covariates: Array | None, places: Array
) -> Array:
    integrand, _ = Integrand.of(scorer.table, data)
    posteriors = Posteriors.of(scorer.table, integrand, data, codes, covariates)
    return scorer.at_places(places, *scorer.means(posteriors, codes, covariates)).T
