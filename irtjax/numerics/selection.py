"""Random keys, and rows from all through the data. This runs on the host."""

import numpy as np


def random_keys(random: np.random.Generator, *shape: int) -> np.ndarray:
    """JAX's, with nothing to compile."""
    return random.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def spread_rows(count: int, n_rows: int) -> np.ndarray:
    """In order. Steps of the golden ratio cannot fall in with a rotation of booklets."""
    return np.sort((np.arange(count) * 0.6180339887498949 % 1 * n_rows).astype(int))
