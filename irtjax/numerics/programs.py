"""Compilation and matrix products, set up once."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from irtjax.numerics.traces import Recalled, Shelf

# GPUs would otherwise round float32 products to TF32.
einsum = partial(jnp.einsum, precision=jax.lax.Precision.HIGHEST)
matmul = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def matvec(left: Array, right: Array) -> Array:
    """`matmul` with a vector. A CPU is always exact, and asking it to be selects a slow kernel."""
    return jax.lax.platform_dependent(left, right, cpu=jnp.matmul, default=matmul)


# Compiling is most of a first call on a CPU, and a quick build saves a quarter of it. Passes over
# large data get a thorough one. A hasty one replaces both in a process that runs one small job.
_BUILDS: dict[str, dict[str, bool | int]] = {
    "hasty": {"xla_backend_optimization_level": 0},
    "quick": {"xla_backend_optimization_level": 1},
    "thorough": {"xla_cpu_prefer_vector_width": 512},
}
_build: ContextVar[str | None] = ContextVar("build", default=None)


class _Compiled:
    """The programs that `on_host` has had built.

    Each holds about a hundred of the 65,530 memory maps that Linux allows a process, which aborts
    when they run out. So a process that meets many shapes of test drops them now and then.
    """

    def __init__(self, most: int) -> None:
        self.functions: list[Any] = []
        self.count, self._most, self.is_hasty = 0, most, False
        self.shelf: Shelf | None = None

    def make_room(self) -> None:
        if self.count > self._most:
            self.count = 0
            for function in self.functions:
                function.clear_cache()
            gc.collect()


_compiled = _Compiled(most=240)


def program[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """`jax.jit`, with the build that `on_host` chose. JAX takes options only outside any trace."""

    @wraps(function)
    def traced(*args: Any, **kwargs: Any) -> Result:
        _compiled.count += 1
        return _building(function, None)(*args, **kwargs)

    plain = jax.jit(traced)
    builds = {name: jax.jit(traced, compiler_options=options) for name, options in _BUILDS.items()}
    recalled = Recalled(traced)
    _compiled.functions += [plain, recalled, *builds.values()]

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Result:
        if (build := _build.get()) is None or jax.default_backend() != "cpu":
            return plain(*args, **kwargs)
        build = "hasty" if _compiled.is_hasty else build
        if _compiled.shelf and function.__closure__ is None:
            return recalled(_compiled.shelf, _BUILDS[build], args, kwargs)
        return builds[build](*args, **kwargs)

    return call


def on_host[**Args, Result](
    function: Callable[Args, Result], build: str = "quick"
) -> Callable[Args, Result]:
    """Run `function` in float64 and outside any trace, with no change to JAX's settings."""
    inner = _building(function, build)

    @wraps(function)
    def call(*args: Args.args, **kwargs: Args.kwargs) -> Result:
        if _build.get() is None:
            _compiled.make_room()
        with jax.core.eval_context(), jax.enable_x64(True):
            return inner(*args, **kwargs)

    return call


@contextmanager
def for_one_job(shelf: Shelf | None, is_small: bool) -> Iterator[None]:
    """In every thread, take from `shelf` what has been traced before, and hurry a small job."""
    _compiled.shelf, _compiled.is_hasty = shelf, is_small
    try:
        yield
    finally:
        _compiled.shelf, _compiled.is_hasty = None, False


def _building[**Args, Result](
    function: Callable[Args, Result], build: str | None
) -> Callable[Args, Result]:
    @wraps(function)
    def call(*args: Args.args, **kwargs: Args.kwargs) -> Result:
        token = _build.set(build)
        try:
            return function(*args, **kwargs)
        finally:
            _build.reset(token)

    return call
