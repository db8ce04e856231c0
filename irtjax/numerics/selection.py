"""Random keys, and ways to pick rows and items. This runs on the host."""

from collections.abc import Hashable, Iterable

import numpy as np


def random_keys(random: np.random.Generator, *shape: int) -> np.ndarray:
    """JAX's, with nothing to compile."""
    return random.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def spread_rows(count: int, n_rows: int) -> np.ndarray:
    """In order. Steps of the golden ratio cannot fall in with a rotation of booklets."""
    return np.sort((np.arange(count) * 0.6180339887498949 % 1 * n_rows).astype(int))


def alike(*likenesses: Iterable[Hashable]) -> list[list[int]]:
    """The positions that agree in each of these. Most items of a long test need the same work."""
    found: dict[Hashable, list[int]] = {}
    for position, likeness in enumerate(zip(*likenesses, strict=True)):
        found.setdefault(likeness, []).append(position)
    return list(found.values())
