"""Cross-tabulating every item's codes at once. This runs on the host."""

from collections.abc import Sequence

import numpy as np

_MOST_BINS = 2**16  # of one count, so that it stays in cache


def cross_tabulate(
    codes: np.ndarray,
    size: int,
    weights: Sequence[np.ndarray | None] = (None,),
    strata: np.ndarray | None = None,
) -> np.ndarray:
    """`[weight, item, code, stratum]` sums, for `[item, person]` codes from 0 to `size` - 1.

    Negative codes are left out. Several items are counted as the digits of one number, since
    counting costs far more than arithmetic on bytes.
    """
    low, n_strata = min(int(codes.min()), 0), 1 if strata is None else int(strata.max()) + 1
    base, room = int(size) - low, min(256, _MOST_BINS // n_strata, codes.shape[1] // n_strata)
    n_digits = max(1, int(np.log(max(room, 1)) / np.log(max(base, 2)) + 1e-9))
    n_values = base**n_digits
    digits = np.arange(n_values) // base ** np.arange(n_digits)[::-1, None] % base + low
    spread = 1.0 * (digits[:, None] == np.arange(size)[:, None]).reshape(-1, n_values)
    offsets = np.zeros((), np.intp) if strata is None else strata.astype(np.intp) * n_values
    offsets = offsets.astype(np.min_scalar_type(n_strata * n_values - 1))
    weights = [None if each is None or (each == 1).all() else each for each in weights]
    sums = np.empty((len(weights), -(-len(codes) // n_digits), n_digits * size, n_strata))
    for group, first in enumerate(range(0, len(codes), n_digits)):
        number = codes[first].astype(np.uint8)
        for item in range(first + 1, first + n_digits):
            number *= np.uint8(base % 256)
            number += codes[min(item, len(codes) - 1)].view(np.uint8)
        number += np.uint8(-low * (base ** np.arange(n_digits)).sum())
        bins = (offsets + number).astype(np.intp)
        for at, weight in enumerate(weights):
            counts = np.bincount(bins, weight, n_strata * n_values).reshape(n_strata, n_values)
            sums[at, group] = spread @ counts.T
    return sums.reshape(len(weights), -1, size, n_strata)[:, : len(codes)]
