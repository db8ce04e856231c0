"""S-X² (Orlando and Thissen, 2000; Kang and Chen, 2008), for any booklets. On the host."""

from operator import add

import numpy as np

from irtjax.model.score_cells import ScoreCells, count_by_stratum
from irtjax.model.stores import Codes
from irtjax.numerics.convolution import REACH, Spectrum, reach, real_product

_VALUES, _FEWEST_CELLS = 2**18, 256  # at a time; values are cells x items x categories
_MANY_BOOKLETS = 256  # from which each is so small a part of the sum that float32 will do
_NEGLIGIBLE = 14  # the fall in a node's log weight, if the score were normal and at its widest


def s_x2(
    codes: Codes,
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
    observed = count_by_stratum(codes, mask.shape[1], [weights], row[cells.member])[0]
    expected, order = np.zeros((len(rows), *mask.shape)), np.argsort(row)[: inner.sum()]
    for part in np.array_split(order, len(order) // max(_VALUES // mask.size, _FEWEST_CELLS) + 1):
        if len(part):
            shares = _given_score(cells, part, probabilities, node_weights, credits)
            own, firsts = np.unique(row[part], return_index=True)
            sums = np.add.reduceat(shares * counts[part], firsts, axis=2)
            expected[own] += np.moveaxis(sums, 2, 0)

    found, (blocks, scores) = np.zeros((len(mask), 3)), np.divmod(rows, size)
    for number in np.unique(block[inner]):
        own, here = np.flatnonzero(blocks == number), inner & (block == number)
        both = np.stack([observed[..., own].swapaxes(1, 2), expected[own].swapaxes(0, 1)], axis=2)
        items = np.flatnonzero(both.any(axis=(1, 2, 3)))
        # Scores within an item's range of an end rule out some of its categories.
        spans = credits[items].max(axis=1) - np.where(mask, credits, 127)[items].min(axis=1)
        for span in np.unique(spans):
            pooled = scores[own].clip(lowest[here].min() + span, highest[here].max() - span)
            alike = items[spans == span]
            tables = np.add.reduceat(both[alike], np.unique(pooled, True)[1], axis=1)
            for item, table in zip(alike, tables, strict=True):
                found[item] += _pearson(table.compress(mask[item], axis=2), least)
    return found.T


def _given_score(
    cells: ScoreCells,
    part: np.ndarray,
    probabilities: np.ndarray,
    node_weights: np.ndarray,
    credits: np.ndarray,
) -> np.ndarray:
    """`[item, category, cell]` probabilities of a response, given the cell's summed score."""
    dtype = np.complex64 if len(cells.seen) >= _MANY_BOOKLETS else complex
    booklets, booklet = np.unique(cells.booklet[part], return_inverse=True)
    seen, score, by_node = cells.seen[booklets], cells.score[part], np.moveaxis(probabilities, 2, 0)
    means, spreads, halves = (each[:, booklet] for each in reach(by_node, credits, seen))
    distances = abs(score - means) / spreads
    heights = np.log(node_weights.clip(1e-300))[:, None] - distances**2 / 2
    near = (distances <= REACH) & (heights > heights.max(axis=0) - _NEGLIGIBLE)
    joint = np.zeros((len(part), credits.size), np.finfo(dtype).dtype)
    for node in np.flatnonzero(near.any(axis=1)):
        # The cells come in order of ability, so those that are near lie together.
        at = slice(near[node].argmax(), len(part) - near[node, ::-1].argmax())
        (used, own), half = np.unique(booklet[at], return_inverse=True), halves[node, at].max()
        terms, ratios = Spectrum.of(by_node[node], credits, seen[used], own, score[at], half, dtype)
        terms *= (node_weights[node] * near[node, at, None]).astype(joint.dtype)
        joint[at] += real_product(terms, ratios.reshape(credits.size, -1))
    shares = joint.T.astype(float, order="C").reshape(*credits.shape, -1).clip(1e-300)
    shares *= probabilities.any(axis=2)[..., None]
    return shares * (seen[booklet].T / shares.sum(axis=1).clip(1e-300))[:, None]


def _pearson(table: np.ndarray, least: float) -> tuple[float, float, float]:
    """Of `[row, observed or expected, category]`. Rows are merged, then categories within them."""
    sizes = table[:, 0].sum(axis=1)
    if sizes.min() < 1 + (least > 0):
        table = np.add.reduceat(table[sizes > 0], _past_single_persons(sizes[sizes > 0], least > 0))
    if table[:, 1].min() < least:
        table = _merged_rows(table, least)
    observed, expected = table[:, 0], table[:, 1]
    if table.shape[2] > 2 and (sparse := (expected < least).any(axis=1)).any():
        rows = [_merged_cells(row, least) for row in table[sparse]]
        observed, expected = np.hstack([table[~sparse].swapaxes(0, 1).reshape(2, -1), *rows])
    possible = expected > 1e-12
    statistic = (np.square(observed - expected)[possible] / expected[possible]).sum()
    return statistic, int(possible.sum()) - len(table), observed.sum()


def _past_single_persons(sizes: np.ndarray, merge: bool) -> list[int]:
    """Where the rows start if one of a single person joins the next, or else the last."""
    starts, waiting = [0], 0.0
    for end, size in enumerate(sizes.tolist(), 1):
        if (waiting := waiting + size) > merge:
            starts.append(end)
            waiting = 0.0
    return starts[:-1] or [0]


def _merged_rows(table: np.ndarray, least: float) -> np.ndarray:
    """A row that cannot be parted in two such cells joins its smaller neighbour."""
    rows, starts = table[:, 1].tolist(), list(range(len(table)))
    sizes, largest = table[:, 1].sum(axis=1), table[:, 1].max(axis=1)
    sparse, sizes = (np.minimum(largest, sizes - largest) < least).tolist(), sizes.tolist()
    while len(rows) > 1 and True in sparse:
        at = sparse.index(True)
        at = _smaller_pair(sizes[max(at - 1, 0) : at + 2], at, len(rows))
        rows[at] = row = list(map(add, rows[at], rows.pop(at + 1), strict=True))
        sizes[at] += sizes.pop(at + 1)
        sparse[at : at + 2] = [min(max(row), sizes[at] - max(row)) < least]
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
