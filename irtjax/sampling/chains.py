"""Chains that run in batches from the host: vmapped, in a group for each core or device."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.numerics.cores import across_cores, workers
from irtjax.numerics.programs import on_host, program
from irtjax.numerics.quadrature import Grid
from irtjax.numerics.selection import random_keys
from irtjax.sampling.approximation import Approximation
from irtjax.sampling.kernels import State, init
from irtjax.sampling.samplers import Sampler, Tuning, standardised
from irtjax.sampling.target import Target

BATCH = 64  # the most draws that one call keeps


class Batch(NamedTuple):
    """`[chain, draw]` states in standard coordinates, and each chain's averages."""

    states: State
    acceptance: np.ndarray
    evaluations: np.ndarray


class Chains:
    """`single` runs everything in float32."""

    def __init__(
        self,
        sampler: Sampler,
        target: Target,
        count: int,
        single: bool,
        random: np.random.Generator,
    ) -> None:
        self.sampler, self.target, self.count = sampler, target, count
        self._single, self._random = single, random
        devices = workers()
        self._width = -(-count // len(devices))
        self._devices = devices[: -(-count // self._width)]
        self.use_grid(target.grid)

    def use_grid(self, grid: Grid) -> None:
        """`place` must follow."""
        self.target, self._compiled = replace(self.target, grid=grid), set[Callable]()
        with jax.enable_x64(not self._single):
            self._targets = [jax.device_put(self.target, each) for each in self._devices]

    def place(self, normal: Approximation, z: np.ndarray) -> None:
        """Put the chains at these standard coordinates of an approximation."""
        self.normal = normal
        with jax.enable_x64(not self._single):
            self._normals = [jax.device_put(normal, each) for each in self._devices]
        self.state = self.evaluate(z)

    def evaluate(self, z: np.ndarray, grid: Grid | None = None) -> State:
        """At a point for each chain, on another grid of the same size if one is given."""
        return self._across(_evaluate, z, self.target.grid if grid is None else grid)

    def advance(self, tuning: Tuning, n_draws: int, thin: int = 1) -> Batch:
        keys = random_keys(self._random, self.count + 1)
        tuning = Tuning(*np.array(tuning, float))
        common = keys[-1], tuning, np.int32(n_draws), np.int32(thin)
        self.state, kept, *totals = self._across(_advance, (self.state, keys[:-1]), *common)
        kept = jax.tree.map(lambda each: each[:, :n_draws].astype(float), kept)
        return Batch(kept, *(total / (n_draws * thin) for total in totals))

    def _across(self, function: Callable, by_chain: Any, *common: Any) -> Any:
        def run(group: int) -> Any:
            # The last group is filled up with copies, so that all have one shape.
            rows = (group * self._width + np.arange(self._width)) % self.count
            own = jax.tree.map(lambda each: each[rows], by_chain)
            with jax.enable_x64(not self._single):
                found = function(
                    self.sampler, self._targets[group], self._normals[group], own, *common
                )
                return jax.device_get(found)

        groups, built = (
            range(len(self._devices)),
            on_host(run, "quick" if function is _evaluate else "thorough"),
        )
        if function in self._compiled or len(set(self._devices)) > 1:
            parts = across_cores(built, groups)
        else:
            parts = [built(group) for group in groups]
        self._compiled.add(function)
        return jax.tree.map(lambda *each: np.concatenate(each)[: self.count], *parts)


@program
def _evaluate(
    sampler: Sampler, target: Target, normal: Approximation, z: Array, grid: Grid
) -> State:
    log_density = partial(standardised, replace(target, grid=grid), normal)
    return jax.vmap(lambda z: init(z, log_density, sampler.uses_gradient))(z)


@program
def _advance(
    sampler: Sampler,
    target: Target,
    normal: Approximation,
    by_chain: tuple[State, Array],
    common_key: Array,
    tuning: Tuning,
    n_draws: Array,
    thin: Array,
) -> tuple[State, State, Array, Array]:
    def chain(state: State, key: Array) -> tuple:
        def iterate(at: Array, carry: tuple) -> tuple:
            state, kept, acceptance, evaluations = carry
            varied = sampler.vary(
                tuning, jax.random.uniform(jax.random.fold_in(common_key, at), (2,))
            )
            state, info = sampler.step(jax.random.fold_in(key, at), state, target, normal, varied)
            kept = jax.tree.map(lambda rows, row: rows.at[at // thin].set(row), kept, state)
            return state, kept, acceptance + info.acceptance, evaluations + info.evaluations

        kept = jax.tree.map(lambda x: jnp.zeros((BATCH, *x.shape), x.dtype), state)
        zero = jnp.zeros_like(state.log_density)
        return jax.lax.fori_loop(0, n_draws * thin, iterate, (state, kept, zero, zero))

    return jax.vmap(chain)(*by_chain)
