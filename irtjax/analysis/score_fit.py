"""S-X² (Orlando and Thissen, 2000; Kang and Chen, 2008), for any booklets. On the host."""

import numpy as np

from irtjax.model.score_cells import ScoreCells
from irtjax.numerics.convolution import Spectrum, reach, real_product
from irtjax.numerics.counting import cross_tabulate

_VALUES = 2**21  # cells x items x categories at a time


def s_x2(
    codes: np.ndarray,
    weights: np.ndarray | None,
    probabilities: np.ndarray,
    node_weights: np.ndarray,
    credits: np.ndarray,
    least: float,
) -> np.ndarray:
    """By item: the statistic, its independent cells, and its persons.

    `probabilities` is `[item, category, node]`. Cells are merged until each expects `least`.
    """
    mask, cells = probabilities.max(axis=2) > 0, ScoreCells.of(codes, credits)
    counts, (lowest, highest) = cells.counts(weights), cells.ends(credits, mask)
    credits = credits * mask
    block, score = cells.strata(counts, np.einsum("ikq,ik->iq", probabilities, credits))
    # Extreme scores settle every response, so they get a last row that is not used.
    size, inner = score.max() + 1, (cells.score > lowest) & (cells.score < highest) & (counts > 0)
    rows, row = np.unique(np.where(inner, block * size + score, 2**62), return_inverse=True)
    observed = cross_tabulate(codes, mask.shape[1], [weights], row[cells.member])[0]
    expected = np.zeros((len(rows), *mask.shape))
    for part in np.array_split(np.flatnonzero(inner), inner.sum() * mask.size // _VALUES + 1):
        if len(part):
            shares = _given_score(cells, part, probabilities, node_weights, credits)
            np.add.at(expected, row[part], shares * counts[part, None, None])

    found, (blocks, scores) = np.zeros((len(mask), 3)), np.divmod(rows, size)
    for number in np.unique(block[inner]):
        own, here = np.flatnonzero(blocks == number), inner & (block == number)
        ends = lowest[here].min(), highest[here].max()
        both = np.stack([observed[..., own].swapaxes(1, 2), expected[own].swapaxes(0, 1)], axis=2)
        for item in np.flatnonzero(both.any(axis=(1, 2, 3))):
            span = np.ptp(credits[item, mask[item]])
            pooled = scores[own].clip(ends[0] + span, ends[1] - span)
            table = np.add.reduceat(both[item][..., mask[item]], np.unique(pooled, True)[1])
            found[item] += _pearson(table, least)
    return found.T


def _given_score(
    cells: ScoreCells,
    part: np.ndarray,
    probabilities: np.ndarray,
    node_weights: np.ndarray,
    credits: np.ndarray,
) -> np.ndarray:
    """`[cell, item, category]` probabilities of a response, given the cell's summed score."""
    booklets, booklet = np.unique(cells.booklet[part], return_inverse=True)
    seen, score = cells.seen[booklets], cells.score[part]
    joint = np.zeros((len(part), credits.size))
    for at_node, weight in zip(np.moveaxis(probabilities, 2, 0), node_weights, strict=True):
        means, widths = reach(at_node, credits, seen)
        if len(near := np.flatnonzero(abs(score - means[booklet]) <= widths[booklet])):
            used, own = np.unique(booklet[near], return_inverse=True)
            terms, ratios = Spectrum.of(at_node, credits, seen[used], own, score[near])
            joint[near] += real_product(weight * terms, ratios.reshape(credits.size, -1))
    joint = joint.reshape(len(part), *credits.shape).clip(1e-300) * probabilities.any(axis=2)
    return joint / joint.sum(axis=2, keepdims=True).clip(1e-300) * seen[booklet, :, None]


def _pearson(table: np.ndarray, least: float) -> tuple[float, float, float]:
    """Of `[row, observed or expected, category]`. Rows are merged, then categories within them."""
    table = table[table[:, 0].any(axis=1)]
    if least > 0:
        sizes = table[:, 0].sum(axis=1)
        starts, waiting = [0], 0.0
        for at, size in enumerate(sizes[:-1].tolist()):
            if (waiting := waiting + size) > 1:
                starts, waiting = [*starts, at + 1], 0.0
        table = np.add.reduceat(table, starts[: len(starts) - (sizes[-1] + waiting <= 1)] or [0])
        table = _merged_rows(table, least)
    sparse = (table[:, 1] < least).any(axis=1) & (table.shape[2] > 2)
    rows = [
        table[~sparse].swapaxes(0, 1).reshape(2, -1),
        *(_merged_cells(row, least) for row in table[sparse]),
    ]
    observed, expected = np.hstack(rows)
    possible = expected > 1e-12
    statistic = (np.square(observed - expected)[possible] / expected[possible]).sum()
    return statistic, possible.sum() - len(table), observed.sum()


def _merged_rows(table: np.ndarray, least: float) -> np.ndarray:
    """A row that cannot be parted in two such cells joins its smaller neighbour."""
    rows, at, starts = table[:, 1].tolist(), 0, list(range(len(table)))
    while at < len(rows) > 1:
        if min(max(rows[at]), sum(rows[at]) - max(rows[at])) >= least:
            at += 1
            continue
        at = _smaller_pair([sum(row) for row in rows[max(at - 1, 0) : at + 2]], at, len(rows))
        rows[at] = [x + y for x, y in zip(rows[at], rows.pop(at + 1), strict=True)]
        del starts[at + 1]
    return np.add.reduceat(table, starts)


def _merged_cells(row: np.ndarray, least: float) -> np.ndarray:
    expected, starts = row[1].tolist(), list(range(row.shape[1]))
    while len(expected) > 2 and min(expected) < least:
        at = expected.index(min(expected))
        at = _smaller_pair(expected[max(at - 1, 0) : at + 2], at, len(expected))
        expected[at : at + 2] = [sum(expected[at : at + 2])]
        del starts[at + 1]
    return np.add.reduceat(row, starts, axis=1)


def _smaller_pair(around: list[float], at: int, count: int) -> int:
    """The first of the two that merge, given the sizes `around` entry `at` of `count`."""
    return at if at == 0 or (at < count - 1 and around[2] < around[0] - 1e-9) else at - 1
