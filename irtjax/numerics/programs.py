"""Compilation and matrix products, set up once."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

Args = ParamSpec("Args")
Result = TypeVar("Result")

# GPUs would otherwise round float32 products to TF32.
einsum = partial(jnp.einsum, precision=jax.lax.Precision.HIGHEST)
matmul = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def matvec(left: Array, right: Array) -> Array:
    """`matmul` with a vector. A CPU is always exact, and asking it to be selects a slow kernel."""
    return jax.lax.platform_dependent(left, right, cpu=jnp.matmul, default=matmul)


# A quick build halves the time to compile on a CPU, which is most of a first call. It runs at about
# half the speed, so passes over large data get a thorough one.
_BUILDS: dict[str, dict[str, bool | int]] = {
    "quick": {"xla_backend_optimization_level": 1},
    "thorough": {"xla_cpu_prefer_vector_width": 512},
}
if jax.__version_info__ < (0, 11):
    _BUILDS["quick"]["xla_cpu_use_fusion_emitters"] = False
_build: ContextVar[str | None] = ContextVar("build", default=None)


def program(function: Callable[..., Result]) -> Callable[..., Result]:
    """`jax.jit`, with the build that `on_host` chose. JAX takes options only outside any trace."""
    plain, inner = jax.jit(function), _building(function, None)
    builds = {name: jax.jit(inner, compiler_options=options) for name, options in _BUILDS.items()}

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Result:
        build = _build.get()
        return (builds[build] if build and jax.default_backend() == "cpu" else plain)(
            *args, **kwargs
        )

    return call


def on_host(function: Callable[Args, Result], build: str = "quick") -> Callable[Args, Result]:
    """Run `function` in float64 and outside any trace, with no change to JAX's settings."""
    inner = _building(function, build)

    @wraps(function)
    def call(*args: Args.args, **kwargs: Args.kwargs) -> Result:
        with jax.core.eval_context(), jax.enable_x64(True):
            return inner(*args, **kwargs)

    return call


def _building(function: Callable[Args, Result], build: str | None) -> Callable[Args, Result]:
    @wraps(function)
    def call(*args: Args.args, **kwargs: Args.kwargs) -> Result:
        token = _build.set(build)
        try:
            return function(*args, **kwargs)
        finally:
            _build.reset(token)

    return call
