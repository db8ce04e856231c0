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


# Together these halve the time to compile on a CPU, which is most of a first call.
_QUICK_BUILD: dict[str, bool | int] = {"xla_backend_optimization_level": 1}
if jax.__version_info__ < (0, 11):
    _QUICK_BUILD["xla_cpu_use_fusion_emitters"] = False


_on_host = ContextVar("on_host", default=False)


def program(function: Callable[..., Result]) -> Callable[..., Result]:
    """`jax.jit`, with options for a quick build where JAX takes them: outside any other trace."""
    nested = jax.jit(function)
    alone = jax.jit(_flagged(function, False), compiler_options=_QUICK_BUILD)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Result:
        quick = _on_host.get() and jax.default_backend() == "cpu"
        return (alone if quick else nested)(*args, **kwargs)

    return call


def on_host(function: Callable[Args, Result]) -> Callable[Args, Result]:
    """Run `function` in float64 and outside any trace, with no change to JAX's settings."""
    flagged = _flagged(function, True)

    @wraps(function)
    def call(*args: Args.args, **kwargs: Args.kwargs) -> Result:
        with jax.core.eval_context(), jax.enable_x64(True):
            return flagged(*args, **kwargs)

    return call


def _flagged(function: Callable[Args, Result], value: bool) -> Callable[Args, Result]:
    @wraps(function)
    def call(*args: Args.args, **kwargs: Args.kwargs) -> Result:
        token = _on_host.set(value)
        try:
            return function(*args, **kwargs)
        finally:
            _on_host.reset(token)

    return call
