"""A problem with groups as each of them sees it. This runs on the host."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from irtjax.model.priors import Priors
from irtjax.model.problem import Problem
from irtjax.model.scorer import Scorer, scorer_at
from irtjax.model.strata import Stratum


class OneGroup(NamedTuple):
    """`problem` has the original items and one population, and frees what any group does.

    `slots` says where each group's vector lies in that of the `whole`.
    """

    whole: Problem
    problem: Problem
    slots: Int[np.ndarray, "group slot"]
    places: np.ndarray

    @classmethod
    def of(cls, whole: Problem, columns: np.ndarray) -> "OneGroup":
        if whole.latent is None:
            return cls(whole, whole, np.arange(whole.map.free.size)[None], whole.map.places())
        old, latent, originals = whole.map, whole.latent, np.arange(columns.shape[1])
        own, shared, population = old.split(np.arange(old.free.size))
        slots = np.array(
            [
                np.concatenate([own[row].ravel(), shared, population[latent.slots_of(group)]])
                for group, row in enumerate(columns)
            ]
        )
        flags = old.as_reported if old.as_reported is None else old.as_reported[originals]
        free, design = old.free[slots].any(axis=0), old.design[originals]
        items, new = (
            whole.items.take(originals),
            replace(old, free=free, design=design, as_reported=flags),
        )
        priors = Priors.of(items, new, "auto", latent.alone(0))
        return cls(whole, Problem(items, new, priors, latent.alone(0)), slots, new.places())

    def scorer(self, group: int, vector: Any, grid: Any, like: Any = None) -> Scorer:
        latent = self.whole.latent and self.whole.latent.alone(group)
        own = np.asarray(vector)[self.slots[group]]
        return scorer_at(replace(self.problem, latent=latent), own, grid, like)

    def places_of(self, stratum: Stratum) -> np.ndarray:
        """In a booklet's own vector, where all its items' slots count."""
        if stratum.items is None:
            return self.places
        n_items, n_own, _ = self.problem.map.design.shape
        return np.arange(self.slots.shape[1] + (len(stratum.items) - n_items) * n_own)

    def matching(self, stratum: Stratum, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions in a stratum's places, and in the whole's, of the slots that both have."""
        own, *border = self.problem.map.split(self.slots[stratum.group] + 1)
        slots = np.concatenate([stratum.select(own).ravel(), *border]) - 1
        return np.intersect1d(slots[self.places_of(stratum)], places, return_indices=True)[1:]
