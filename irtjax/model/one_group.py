"""A problem with groups as each of them sees it. This runs on the host."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from irtjax.model.priors import Priors
from irtjax.model.problem import Problem
from irtjax.model.scorer import Scorer, scorer_at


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

    def matching(self, group: int, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions in a group's places, and in the whole's, of the slots that are in both."""
        return np.intersect1d(self.slots[group, self.places], places, True, True)[1:]
