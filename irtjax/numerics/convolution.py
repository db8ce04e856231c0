"""The distribution of a sum of independent items, by Fourier inversion. This runs on the host.

Up to a known factor, P(sum = r) under a Rasch model is an elementary symmetric function. Taken at
an ability that makes r likely, it neither overflows nor cancels on a test of any length.
"""

from functools import reduce
from operator import imul
from typing import NamedTuple

import numpy as np

REACH = 7  # in SDs of the sum plus one item's range; beyond it lies under 1e-12 of the mass
_RUN = 64  # items whose tables fit in cache


class Spectrum(NamedTuple):
    """P(sum = r) is the real part of the total of a cell's `terms`.

    Multiplying them first by an item's `ratios` for a category gives the joint probability with
    that response, and likewise for two items.
    """

    terms: np.ndarray
    ratios: np.ndarray

    @classmethod
    def of(
        cls,
        probabilities: np.ndarray,
        credits: np.ndarray,
        seen: np.ndarray,
        booklet: np.ndarray,
        score: np.ndarray,
        half: int,
        dtype: type = complex,
    ) -> "Spectrum":
        """Cells have a `score` on the items `seen` in a `booklet`. `half` is from `reach`."""
        # Conjugate frequencies add the same real part, so half are enough.
        circle, odd = np.exp(0.5j * np.pi * np.arange(4 * half) / half), np.arange(1, 2 * half, 2)
        turns = circle[np.arange(credits.max() + 1)[:, None] * odd % len(circle)]
        parts = probabilities.T[..., None] * turns[credits.T]
        items = parts.sum(axis=0)
        items[~probabilities.any(axis=1)] = 1
        scores = np.arange(score.min(), score.max() + 1)[:, None]
        back = (circle[-scores * odd % len(circle)] / half).astype(dtype)
        terms = _products(items.astype(dtype), seen).take(booklet, axis=0)
        terms *= back.take(score - scores[0], axis=0)
        return cls(terms, (parts * (1 / items)).swapaxes(0, 1).astype(dtype, copy=False))


def _products(factors: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Over each booklet's items."""
    if len(seen) < 32:
        return np.array([factors[each].prod(axis=0) for each in seen])
    runs = (slice(first, first + _RUN) for first in range(0, len(factors), _RUN))
    return reduce(imul, (_looked_up(factors[at], seen[:, at]) for at in runs))


def _looked_up(factors: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The same from a table of the products over every choice among eight items."""
    n_bytes, width = -(-len(factors) // 8), factors.shape[1]
    bits = np.zeros((len(seen), 8 * n_bytes), bool)
    bits[:, : len(factors)] = seen
    keys = np.packbits(bits, bitorder="little").reshape(-1, n_bytes).T
    by_bit = np.resize(factors, (n_bytes, 8, width)).swapaxes(0, 1).copy()
    table = np.ones((256, n_bytes, width), factors.dtype)
    for bit, each in enumerate(by_bit):
        np.multiply(table[: 1 << bit], each, out=table[1 << bit : 2 << bit])
    rows = keys * np.intp(n_bytes) + np.arange(n_bytes)[:, None]
    return reduce(imul, (table.reshape(-1, width).take(each, axis=0) for each in rows))


def reach(
    probabilities: np.ndarray, credits: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By ability and booklet: the mean of the sum, its spread, and the frequencies that it needs.

    `probabilities` is `[ability, item, category]`. No mass lies beyond `REACH` spreads.
    """
    means, answered = (probabilities * credits).sum(axis=-1), 1.0 * seen.T
    variances = (probabilities * (credits - means[..., None]) ** 2).sum(axis=-1)
    spreads, tops = np.sqrt(variances @ answered) + credits.max(), credits.max(axis=1) @ answered
    return means @ answered, spreads, np.minimum(tops // 2, REACH * spreads).astype(int) + 1


def real_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The real part of `left @ right.T`, as one product of real matrices."""
    left, right = (np.ascontiguousarray(x).view(left.real.dtype) for x in (left, right.conj()))
    return left @ right.T
