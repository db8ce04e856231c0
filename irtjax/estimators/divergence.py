"""Noticing estimates that run away, and holding them by priors or by freezing them."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from irtjax.model.priors import effect_weights, prior_weights, spread_slots_of
from irtjax.model.problem import Problem

_LOG_SD_LIMITS = np.log([0.02, 12.0])
_Z_LIMITS = np.array([-3.0, 3.0])  # a correlation of 0.995


def runaways(problem: Problem, vector: Any, limits: Any = None) -> Any:
    """Which items have an estimate past its limit, with no prior to hold it."""
    limits = _limits(problem) if limits is None else limits
    return (abs(problem.map.values(vector)) > limits).any(axis=1)


def _limits(problem: Problem) -> Any:
    watched = problem.map.moving() & ~problem.with_priors()
    declared = problem.items.by_slot(lambda _, parameter: parameter.limit)
    return (jnp if isinstance(watched, jax.Array) else np).where(watched, declared, np.inf)


class Divergence:
    """Tracks which items, and which of the population's `spreads`, have passed their limits."""

    def __init__(self, problem: Problem) -> None:
        self._limits, (self._spread_slots, is_z) = _limits(problem), spread_slots_of(problem.latent)
        self._low, self._high = np.where(is_z[:, None], _Z_LIMITS, _LOG_SD_LIMITS).T
        if problem.latent is not None:
            # One grid serves all the groups, so a narrow one is costly, and is held sooner.
            self._low[~is_z] = np.log(0.1)
        self._is_sd = ~is_z
        self.items, self.spreads = np.zeros(problem.items.n_items, bool), np.zeros_like(is_z)
        self._original, self._retried = problem, False

    @property
    def variance(self) -> bool:
        return bool(self.spreads.any())

    def release(self, problem: Problem, vector: np.ndarray) -> tuple[Problem, np.ndarray] | None:
        """Let everything go again, once, since a limit may have been passed only on the way."""
        if self._retried or not (self.items.any() or self.variance):
            return None
        self.items[:], self.spreads[:], self._retried = False, False, True
        frozen = self._original.map.free & ~problem.map.free
        return self._original, np.where(frozen, np.nan, vector)

    def hold(self, problem: Problem, vector: np.ndarray) -> Problem | None:
        """A problem that holds whatever has newly run away, or None if nothing has."""
        away = runaways(problem, vector, self._limits) & ~self.items
        values, watched = vector[self._spread_slots], self._original.map.free[self._spread_slots]
        spread = watched & ~self.spreads & ~((self._low < values) & (values < self._high))
        if not (spread.any() or away.any()):
            return None
        # Difficulties grow with a variance that runs away, so they are held with it.
        self.items |= away | (spread & self._is_sd & (values > 0)).any()
        self.spreads |= spread
        return (
            self._with_priors(problem)
            if problem.priors.densities is None
            else self._frozen(problem)
        )

    def _with_priors(self, problem: Problem) -> Problem:
        priors, items = problem.priors, self.items[:, None]
        priors = replace(
            priors,
            weights=np.maximum(priors.weights, prior_weights(problem.items, problem.map) * items),
            effect_weights=np.maximum(priors.effect_weights, effect_weights(problem.map, items)),
            spread_weights=1.0 * self.spreads,
        )
        return replace(problem, priors=priors)

    def _frozen(self, problem: Problem) -> Problem:
        free = np.array(problem.map.free)
        own, shared, _ = problem.map.split(free)
        own[self.items] = False
        shared &= np.asarray(problem.map.design)[~self.items].any(axis=(0, 1))
        free[self._spread_slots] &= ~self.spreads
        return replace(problem, map=replace(problem.map, free=free))
