"""The distribution of a sum of independent items, by Fourier inversion. This runs on the host.

Up to a known factor, P(sum = r) under a Rasch model is an elementary symmetric function. Taken at
an ability that makes r likely, it neither overflows nor cancels on a test of any length.
"""

from typing import NamedTuple

import numpy as np

_REACH = 7  # in SDs of the sum plus one item's range; beyond it lies under 1e-12 of the mass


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
    ) -> "Spectrum":
        """Cells have a `score`, within `reach` of its mean, on the items `seen` in a `booklet`."""
        widths, top = reach(probabilities, credits, seen)[1], (seen @ credits.max(axis=1)).max()
        half = int(min(top // 2, widths.max())) + 1
        # Conjugate frequencies add the same real part, so half are enough.
        circle, odd = np.exp(0.5j * np.pi * np.arange(4 * half) / half), np.arange(1, 2 * half, 2)
        turns = circle[np.arange(credits.max() + 1)[:, None] * odd % len(circle)]
        parts = probabilities.T[..., None] * turns[credits.T]
        items = parts.sum(axis=0)
        items[~probabilities.any(axis=1)] = 1
        if len(seen) == 1:
            sums = items[seen[0]].prod(axis=0, keepdims=True)
        else:
            sums = np.exp((seen @ np.log(items).view(float)).view(complex))
        terms = (sums / half)[booklet] * circle[-score[:, None] * odd % len(circle)]
        return cls(terms, (parts * (1 / items)).swapaxes(0, 1))


def reach(
    probabilities: np.ndarray, credits: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each booklet's sum, and how far from it any mass lies."""
    means = (probabilities * credits).sum(axis=1)
    variances = (probabilities * (credits - means[:, None]) ** 2).sum(axis=1)
    return seen @ means, _REACH * (np.sqrt(seen @ variances) + credits.max())


def real_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The real part of `left @ right.T`, as one product of real matrices."""
    return np.ascontiguousarray(left).view(float) @ np.ascontiguousarray(right.conj()).view(float).T
