"""Merging persons whom the likelihood cannot tell apart. This runs on the host."""

from collections.abc import Callable

import numpy as np

from irtjax.model.chunks import MISSING
from irtjax.model.likelihood import Table
from irtjax.model.stores import Codes, by_blocks

_WORTHWHILE = 2048  # fewer persons than this are a few chunks anyway


def collapse(
    codes: np.ndarray, weights: np.ndarray | None, score_suffices: Callable[[], bool]
) -> tuple[np.ndarray, np.ndarray | None]:
    """One person for each distinct pattern, weighted by its count, if that leaves far fewer.

    If the score suffices, a pattern is a total on a set of items. The persons kept then give the
    right posteriors, and the category totals of the whole data give the rest.
    """
    n_persons = codes.shape[1]
    if n_persons <= _WORTHWHILE:
        return codes, weights
    by_score = score_suffices()
    sample = _keys(codes[:, :: n_persons // _WORTHWHILE], by_score)
    if len(np.unique(sample)) > 0.9 * len(sample):
        return codes, weights
    keys = _keys(codes, by_score)
    counts = np.bincount(keys, weights)
    member = np.empty(len(counts), np.intp)
    member[keys] = np.arange(n_persons)
    return codes[:, member[counts > 0]], counts[counts > 0].astype(float)


def share_one_slope(table: Table, mask: np.ndarray) -> bool:
    """Whether category k of every item has k times one slope, so that the total is sufficient."""
    log_prob = np.asarray(table.log_prob)
    rise = log_prob[..., -1] - log_prob[..., 0]
    first = mask.argmax(axis=1)[:, None]
    steps = np.arange(mask.shape[1]) - first
    above = mask & (steps > 0)
    slopes = (rise - np.take_along_axis(rise, first, axis=1))[above] / steps[above]
    return bool(np.ptp(slopes) < 1e-9 * abs(slopes).max())


def pattern_numbers(digits: np.ndarray, base: int) -> np.ndarray:
    """Small numbers that are equal where the columns of `digits`, each below `base`, are."""
    keys, bound = np.zeros(digits.shape[1], np.int64), 1
    for row in digits:
        if bound * base >= 2**62:
            keys, bound = _compact(keys)
        keys *= base
        keys += row
        bound *= base
    return keys if bound <= 2**20 else _compact(keys)[0]


def booklets(codes: Codes) -> np.ndarray:
    """Numbers that are equal for persons who answered the same items."""
    return pattern_numbers(by_blocks(gap_bits, codes), 256)


def gap_bits(codes: np.ndarray) -> np.ndarray:
    """`[byte, person]`: a bit for each missing response, from the lowest up."""
    eights = np.zeros((-(-len(codes) // 8), codes.shape[1]), np.uint8)
    for item, row in enumerate(codes):
        eights[item // 8] += (row == MISSING).view(np.uint8) * np.uint8(1 << item % 8)
    return eights


def _keys(codes: np.ndarray, by_score: bool) -> np.ndarray:
    top = int(codes.max())
    if not by_score:
        return pattern_numbers(codes - MISSING, top + 2)
    # Each missing response takes 1 off the sum, which is the same for all within a booklet.
    sums = codes.sum(axis=0, dtype=np.int16 if len(codes) * top < 2**14 else np.int32) + len(codes)
    if codes.min() > MISSING:
        return sums
    return _compact(booklets(codes) * (int(sums.max()) + 1) + sums)[0]


def _compact(keys: np.ndarray) -> tuple[np.ndarray, int]:
    distinct, numbers = np.unique(keys, return_inverse=True)
    return numbers, len(distinct)
