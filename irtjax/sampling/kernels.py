"""Metropolis kernels for any log-density. Each is a pure function of a key and a state."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from irtjax.numerics.programs import matvec

LogDensity = Callable[[Array], Array]


class State(NamedTuple):
    """A chain's position, with the log-density there. Only `hmc` keeps its `gradient`."""

    position: Float[Any, " parameter"]
    log_density: Float[Any, ""]
    gradient: Any = None


class Info(NamedTuple):
    """The probability with which a proposal was accepted, and the evaluations that it took."""

    acceptance: Float[Array, ""]
    evaluations: ArrayLike = 1


def init(position: ArrayLike, log_density: LogDensity, gradient: bool = False) -> State:
    """The state of a chain at `position`, a vector. `hmc` needs one with a `gradient`."""
    position = jnp.asarray(position, float)
    if gradient:
        return State(position, *jax.value_and_grad(log_density)(position))
    return State(position, log_density(position))


def rwm(key: Array, state: State, log_density: LogDensity, scale: ArrayLike) -> tuple[State, Info]:
    """Random-walk Metropolis: x' = x + scale ε (Metropolis et al., 1953).

    `scale` is a number, a vector of SDs, or a matrix such as s Σ^½.
    """
    noise_key, key = jax.random.split(key)
    scale, dtype = jnp.asarray(scale), state.position.dtype
    if scale.ndim == 2:
        move = matvec(scale, jax.random.normal(noise_key, scale.shape[1:], dtype))
    else:
        move = scale * jax.random.normal(noise_key, state.position.shape, dtype)
    return _offer(key, state, init(state.position + move, log_density), 0.0)


def pcn(key: Array, state: State, log_density: LogDensity, s: ArrayLike) -> tuple[State, Info]:
    """Preconditioned Crank–Nicolson: x' = √(1 - s²) x + s ε (Cotter et al., 2013).

    It suits a density that is near N(0, I), and always accepts under that one.
    """
    noise_key, key = jax.random.split(key)
    here = state.position
    there = jnp.sqrt(1 - s**2) * here + s * jax.random.normal(noise_key, here.shape, here.dtype)
    return _offer(key, state, init(there, log_density), _energy(there) - _energy(here))


def hmc(
    key: Array, state: State, log_density: LogDensity, angle: ArrayLike, n_steps: ArrayLike
) -> tuple[State, Info]:
    """Split Hamiltonian Monte Carlo (Shahbaba et al., 2014), for a density near N(0, I).

    The motion under N(0, I) is a rotation, which is exact, so the gradient has only the rest to
    correct. Under N(0, I) itself, one step of π/2 is an independent draw.
    """
    noise_key, key = jax.random.split(key)
    cos, sin = jnp.cos(angle), jnp.sin(angle)

    def kick(momentum: Array, at: State) -> Array:
        return momentum + angle / 2 * (at.gradient + at.position)

    def step(_: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        at, momentum = carry[0], kick(carry[1], carry[0])
        there = init(cos * at.position + sin * momentum, log_density, gradient=True)
        return there, kick(cos * momentum - sin * at.position, there)

    first = jax.random.normal(noise_key, state.position.shape, state.position.dtype)
    proposal, last = jax.lax.fori_loop(0, n_steps, step, (state, first))
    state, info = _offer(key, state, proposal, _energy(first) - _energy(last))
    return state, info._replace(evaluations=n_steps)


def accept(key: Array, log_ratio: Array) -> tuple[Array, Array]:
    """The Metropolis decision and its probability. A NaN, as outside the support, is refused."""
    chance = jnp.where(jnp.isnan(log_ratio), 0, jnp.exp(jnp.minimum(log_ratio, 0)))
    return jax.random.uniform(key, chance.shape, chance.dtype) < chance, chance


def either(condition: Array, if_so: State, otherwise: State) -> State:
    """One state or the other, under a trace."""
    return jax.tree.map(lambda *pair: jnp.where(condition, *pair), if_so, otherwise)


def _offer(key: Array, state: State, proposal: State, correction: ArrayLike) -> tuple[State, Info]:
    accepted, chance = accept(key, proposal.log_density - state.log_density + correction)
    return either(accepted, proposal, state), Info(chance)


def _energy(vector: Array) -> Array:
    return jnp.square(vector).sum() / 2
