"""Rank-normalised R-hat and effective sample sizes (Vehtari et al., 2021), in NumPy.

blackjax has them too, but compiling those takes longer than a whole run on a small test.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from irtjax.numerics.cores import in_order

_CELLS = 2**17  # draws x quantities at a time


class Mixing(NamedTuple):
    """One value for each quantity."""

    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray

    @property
    def least_ess(self) -> float:
        return np.minimum(self.ess_bulk, self.ess_tail).min()


def mixing(draws: np.ndarray) -> Mixing:
    """From `[chain, draw, quantity]`. Each chain is split in two, so one chain will do."""
    parts = np.array_split(draws, min(-(-draws.size // _CELLS), draws.shape[-1]), axis=-1)
    return Mixing(*np.concatenate(list(in_order(_of_some, parts)), axis=1))


def _of_some(draws: np.ndarray) -> np.ndarray:
    draws, half = np.ascontiguousarray(np.moveaxis(draws, -1, 0)), draws.shape[1] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    scores = _normal_scores(split)
    folded = _normal_scores(abs(split - np.median(split, axis=(1, 2), keepdims=True)))
    tails = np.quantile(draws, [0.05, 0.95], axis=(1, 2), keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        in_tails = [_effective_size(1.0 * (split <= edge)) for edge in tails]
        rhat = np.fmax(_rhat(scores), _rhat(folded))
        return np.stack([rhat, _effective_size(scores), np.minimum(*in_tails)])


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Ties, as from a refused proposal, share their average rank."""
    flat = values.reshape(len(values), -1)
    order, size = np.argsort(flat), flat.shape[1]
    rises = np.diff(np.take_along_axis(flat, order, 1), prepend=-np.inf, append=np.inf) != 0
    places = np.arange(size)
    first = np.maximum.accumulate(rises[:, :-1] * places, axis=1)
    last = np.minimum.accumulate(np.where(rises[:, 1:], places, size)[:, ::-1], axis=1)[:, ::-1]
    by_rank = special.ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, by_rank[first + last], 1)
    return scores.reshape(values.shape)


def _variances(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within chains, and of the whole."""
    within, n = values.var(axis=2, ddof=1).mean(axis=1), values.shape[2]
    return within, within * (n - 1) / n + values.mean(axis=2).var(axis=1, ddof=1)


def _rhat(values: np.ndarray) -> np.ndarray:
    within, whole = _variances(values)
    return np.sqrt(whole / within)


def _effective_size(values: np.ndarray) -> np.ndarray:
    """Autocorrelations are summed in pairs while those stay positive and fall (Geyer, 1992)."""
    (count, n_chains, n), (within, whole) = values.shape, _variances(values)
    padded = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(values - values.mean(axis=2, keepdims=True), padded)
    covariances = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded)[:, :n] / n
    rho = 1 - (within[:, None] - covariances) / whole[:, None]
    rho[:, 0] = 1
    pairs = rho[:, : 2 * max((n - 1) // 2, 1)].reshape(count, -1, 2).sum(axis=2)
    summed = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    rows, end = np.arange(count), summed.sum(axis=1)
    rest = np.where(pairs[rows, end] >= 0, rho[rows, 2 * end], rho[rows, 2 * end].clip(0))
    time = 2 * (np.minimum.accumulate(pairs[:, :-1], axis=1) * summed).sum(axis=1) + rest - 1
    size = n_chains * n
    return np.where(whole > 0, size / np.maximum(time, 1 / np.log10(size)), size)
