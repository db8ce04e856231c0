"""How each kernel moves in the standard coordinates of an approximation, and is tuned."""

import abc
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
lazy from blackjax.mcmc import hmc, nuts

from irtjax.sampling import kernels
from irtjax.sampling.approximation import Approximation
from irtjax.sampling.kernels import Info, State
from irtjax.sampling.target import Target

_MOST_STEPS = 256


class Tuning(NamedTuple):
    """The size of a step, and the length of a Hamiltonian trajectory."""

    step: Any
    length: Any


@dataclass(frozen=True)
class Sampler(abc.ABC):
    """A kernel, with its settings.

    Attributes:
        acceptance: The rate that warm-up tunes the step for.
        warmup: The default number of iterations of warm-up.
        patience: The most evaluations of the likelihood that are spent on one kept draw.
    """

    acceptance: ClassVar[float]
    warmup: ClassVar[int]
    patience: ClassVar[int] = 1024
    uses_gradient: ClassVar[bool] = False
    longest_step: ClassVar[float] = np.inf

    @abc.abstractmethod
    def step(
        self, key: Array, state: State, target: Target, normal: Approximation, tuning: Tuning
    ) -> tuple[State, Info]:
        """One iteration of one chain."""

    def first_step(self, size: int) -> float:
        return 0.5

    def vary(self, tuning: Tuning, uniform: Array) -> Tuning:
        """One iteration's tuning, the same for all chains, from two uniform numbers.

        An occasional short step frees a chain from a narrow place.
        """
        return tuning._replace(step=tuning.step * jnp.minimum(1, 0.2 + 4 * uniform[0]))


def standardised(target: Target, normal: Approximation, z: Array) -> Array:
    return target.log_density(normal.vector(z))


@jax.tree_util.register_static
class RandomWalk(Sampler):
    acceptance, warmup = 0.234, 5000

    def step(
        self, key: Array, state: State, target: Target, normal: Approximation, tuning: Tuning
    ) -> tuple[State, Info]:
        return kernels.rwm(key, state, partial(standardised, target, normal), tuning.step)

    def first_step(self, size: int) -> float:
        return 2.38 / size**0.5


@jax.tree_util.register_static
class CrankNicolson(Sampler):
    acceptance, warmup, longest_step = 0.3, 1000, 1.0

    def step(
        self, key: Array, state: State, target: Target, normal: Approximation, tuning: Tuning
    ) -> tuple[State, Info]:
        return kernels.pcn(key, state, partial(standardised, target, normal), tuning.step)


@jax.tree_util.register_static
class Hamiltonian(Sampler):
    acceptance, warmup, uses_gradient, longest_step = 0.88, 300, True, 2.5

    def step(
        self, key: Array, state: State, target: Target, normal: Approximation, tuning: Tuning
    ) -> tuple[State, Info]:
        n_steps = jnp.ceil(tuning.length / tuning.step).astype(jnp.int32).clip(1, _MOST_STEPS)
        angle = jnp.minimum(tuning.length / n_steps, tuning.step)
        return kernels.hmc(key, state, partial(standardised, target, normal), angle, n_steps)

    def vary(self, tuning: Tuning, uniform: Array) -> Tuning:
        return (
            super().vary(tuning, uniform)._replace(length=tuning.length * (0.7 + 0.6 * uniform[1]))
        )


@jax.tree_util.register_static
class NoUTurn(Sampler):
    acceptance, warmup, uses_gradient = 0.8, 300, True

    def step(
        self, key: Array, state: State, target: Target, normal: Approximation, tuning: Tuning
    ) -> tuple[State, Info]:
        log_density, metric = partial(standardised, target, normal), jnp.ones_like(state.position)
        moved, info = nuts.build_kernel()(
            key, hmc.HMCState(*state), log_density, tuning.step, metric, max_num_doublings=8
        )
        return State(*moved), Info(info.acceptance_rate, info.num_integration_steps)
