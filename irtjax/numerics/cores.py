"""Running programs from one thread for each core."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import current_thread
from typing import Any

import jax

from irtjax.numerics.programs import on_host

_THREAD = "irtjax"


def is_accelerated() -> bool:
    return jax.default_backend() != "cpu"


def n_cores() -> int:
    """How many programs can run side by side."""
    if is_accelerated():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers() -> list[jax.Device]:
    """A device for each program that can run at once. A lone CPU device is there for each core."""
    devices = jax.local_devices()
    return devices if len(devices) > 1 else devices * n_cores()


def device_for(part: int, n_parts: int) -> jax.Device | None:
    """None is the default one. An array that is tied to it would be compiled for again."""
    devices = jax.local_devices()
    return devices[part % len(devices)] if min(n_parts, len(devices)) > 1 else None


def room_on_devices() -> int:
    """The bytes of responses that may stay on them. A CPU reads its share as it needs it."""
    return sum((x.memory_stats() or {}).get("bytes_limit", 0) // 3 for x in jax.local_devices())


def device_name() -> str:
    devices = jax.local_devices()
    return f"{len(devices)} x " * (len(devices) > 1) + devices[0].device_kind


def across_cores(function: Callable[[Any], Any], arguments: Any) -> list[Any]:
    """The first in this thread and the rest in the pool, for which its own threads cannot wait."""
    if current_thread().name.startswith(_THREAD):
        return list(map(function, arguments))
    rest = [_pool().submit(function, argument) for argument in arguments[1:]]
    try:
        return [function(arguments[0]), *(future.result() for future in rest)]
    finally:
        for future in rest:
            future.cancel()


def in_background(function: Callable[..., Any], *arguments: Any) -> Future:
    """For NumPy work that can go on beside a program."""
    return _pool().submit(function, *arguments)


def in_order(function: Callable[[Any], Any], arguments: Any) -> Iterator[Any]:
    """Results as they come. Few are queued, so memory is bounded and Ctrl-C ends the work."""
    queue: deque[Any] = deque()
    for argument in arguments:
        queue.append(_pool().submit(function, argument))
        if len(queue) > n_cores():
            yield queue.popleft().result()
    yield from (future.result() for future in queue)


def for_each(
    function: Callable[[Any], Any], arguments: Any, build: str = "thorough"
) -> Iterator[Any]:
    """On the host, side by side once the first has been compiled."""
    built, rest = on_host(lambda each: jax.device_get(function(each)), build), iter(arguments)
    yield built(next(rest))
    yield from in_order(built, rest)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(n_cores(), len(workers())), thread_name_prefix=_THREAD)
