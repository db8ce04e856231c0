"""Compilation and matrix products, set up once."""

from collections.abc import Callable
from functools import partial, wraps
from typing import ParamSpec, TypeVar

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


def program(function: Callable[Args, Result]) -> Callable[Args, Result]:
    """`jax.jit`, with options for a quick build. JAX takes those only outside any other trace."""
    nested, alone = jax.jit(function), jax.jit(function, compiler_options=_QUICK_BUILD)

    @wraps(function)
    def call(*args: Args.args, **kwargs: Args.kwargs) -> Result:
        leaves = jax.tree.leaves((args, kwargs))
        on_host = jax.default_backend() == "cpu" and not any(
            isinstance(leaf, jax.core.Tracer) for leaf in leaves
        )
        return (alone if on_host else nested)(*args, **kwargs)

    return call


def in_float64(function: Callable[Args, Result]) -> Callable[Args, Result]:
    """Run `function` with 64-bit JAX, leaving the caller's setting as it was."""

    @wraps(function)
    def wrapper(*args: Args.args, **kwargs: Args.kwargs) -> Result:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return wrapper
