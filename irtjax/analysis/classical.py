"""Classical item statistics, and the check of a key. This runs on the host."""

from typing import NamedTuple

import numpy as np

from irtjax.numerics.significance import normal_p, ratio, significant

_KEY_ALARMS = 0.02  # two-sided, over all distractors


class Sums(NamedTuple):
    """By `[item, code]`: the count, and the sums of a person-level value and its square."""

    n: np.ndarray
    first: np.ndarray
    second: np.ndarray

    def less(self, own: np.ndarray) -> "Sums":
        """Of the value minus something that the code settles."""
        return Sums(
            self.n, self.first - own * self.n, self.second - own * (2 * self.first - own * self.n)
        )

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and SD by code."""
        mean = ratio(self.first, self.n)
        return mean, np.sqrt(ratio(self.second - mean * self.first, self.n - 1).clip(0))

    def correlation(self, credits: np.ndarray) -> np.ndarray:
        """Of the value with `[..., item, code]` credits, among those who answered each item."""
        n, first = self.n.sum(axis=1), self.first.sum(axis=1)
        centred = credits - ratio((credits * self.n).sum(axis=-1), n, 0)[..., None]
        squares = (centred**2 * self.n).sum(axis=-1) * (
            self.second.sum(axis=1) - ratio(first**2, n, 0)
        )
        return ratio((centred * self.first).sum(axis=-1), np.sqrt(squares * (squares > 1e-9)))

    def point_biserials(self) -> np.ndarray:
        return self.correlation(np.eye(self.n.shape[1])[:, None]).T


def alphas(
    total: Sums, centred: np.ndarray, lengths: np.ndarray, overall: tuple[float, float]
) -> tuple[float, np.ndarray]:
    """Cronbach's alpha, and the same without each item, from the mean variance and covariance.

    `total` is of each person's sum of `centred` credits, and `lengths` sums, by item, how many
    items its persons answered. `overall` is the number of persons and their sum of squares.
    """
    n_persons, squares = overall
    own, n = (total.n * centred**2).sum(axis=1), total.n.sum(axis=1)
    shared, pairs = (total.first * centred).sum(axis=1) - own, lengths - n

    def alpha(own: np.ndarray, n: np.ndarray, shared: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        length, covariance = n / n_persons, ratio(shared, pairs)
        return ratio(length * covariance, ratio(own, n) + (length - 1) * covariance)

    whole = own.sum(), n.sum(), squares - own.sum(), pairs.sum()
    without = (
        all_ - part for all_, part in zip(whole, (own, n, 2 * shared, 2 * pairs), strict=True)
    )
    return float(alpha(*whole)), alpha(*without)


def likelier_keys(rest: Sums, is_key: np.ndarray, is_distractor: np.ndarray) -> np.ndarray:
    """By item, a distractor that clearly goes with the rest, and more than the key; or -1."""
    r, n, means = rest.point_biserials(), rest.n.sum(axis=1, keepdims=True), rest.moments()[0]
    z = np.where(is_distractor, r * np.sqrt((n - 1).clip(0)), np.nan)
    key_mean = ratio((rest.first * is_key).sum(axis=1), (rest.n * is_key).sum(axis=1), -np.inf)
    key_r = np.nan_to_num(rest.correlation(1.0 * is_key))
    clear = significant(normal_p(z), _KEY_ALARMS) & (z > 0) & (rest.n >= 5)
    clear &= (r > key_r[:, None]) & (means > key_mean[:, None])
    return np.where(clear.any(axis=1), np.where(clear, r, -1).argmax(axis=1), -1)
