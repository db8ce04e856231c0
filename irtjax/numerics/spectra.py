"""Powers of symmetric matrices. This runs on the host."""

import numpy as np


def matrix_power(matrices: np.ndarray, exponent: float, reflect: bool = True) -> np.ndarray:
    """Negative eigenvalues are first reflected, or else raised to just above 0."""
    values, vectors = np.linalg.eigh(matrices)
    floor = 1e-12 * abs(values).max(axis=-1, keepdims=True) + 1e-300
    values = np.maximum(abs(values) if reflect else values, floor)
    return vectors * values[..., None, :] ** exponent @ vectors.swapaxes(-1, -2)
