"""Finding the sets of items that persons were given. This runs on the host."""

from typing import NamedTuple

import numpy as np

from irtjax.model.chunks import MISSING
from irtjax.model.collapse import gap_bits
from irtjax.model.stores import Codes, by_blocks
from irtjax.numerics.selection import spread_rows

_FEWEST_CELLS = 2**19  # below which another compilation costs more than the gaps
_SAMPLE, _MOST_BOOKLETS = 2048, 64
_ALIKE, _WORTHWHILE = 0.7, 0.6  # the overlap within a booklet, and the share of cells left


class Booklets(NamedTuple):
    """Every response of a person is to the `[booklet, item]` set that they are a `member` of."""

    sets: np.ndarray
    member: np.ndarray

    @classmethod
    def of(cls, codes: Codes) -> "Booklets | None":
        """None unless they leave out much. Persons who fit none get one with all the items."""
        n_items, n_persons = codes.shape
        if codes.size < _FEWEST_CELLS or n_persons < 2 * _SAMPLE:
            return None
        seen = codes[:, spread_rows(_SAMPLE, n_persons)].T != MISSING
        if seen.mean() > _WORTHWHILE:
            return None
        sets = np.array([*sorted(_clusters(seen), key=np.sum), np.ones(n_items, bool)])
        member = by_blocks(lambda block: _members(block, sets), codes)
        cells = np.bincount(member, minlength=len(sets)) @ sets.sum(axis=1)
        return cls(sets, member) if cells < _WORTHWHILE * codes.size else None

    def picks(self, number: int) -> np.ndarray:
        """A booklet's items, padded with -1 so that those of like lengths have one."""
        lengths = self.sets.sum(axis=1)
        spare = lengths[lengths <= 1.5 * lengths[number]].max() - lengths[number]
        return np.append(np.flatnonzero(self.sets[number]), np.full(spare, -1))


def _members(codes: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """The first set that holds all of each person's responses."""
    answered, member = ~gap_bits(codes), np.empty(codes.shape[1], np.int8)
    for number in reversed(range(len(sets))):
        outside = np.packbits(~sets[number], bitorder="little")
        at = np.flatnonzero(outside)
        member[~(answered[at] & outside[at, None]).any(axis=0)] = number
    return member


def _clusters(seen: np.ndarray) -> list[np.ndarray]:
    """Around the persons with the most responses. Omissions make some others' sets smaller."""
    sizes, sets, numbers = seen.sum(axis=1), list[np.ndarray](), seen.astype(np.float32)
    left = sizes > 0
    for _ in range(2 * _MOST_BOOKLETS):
        if not left.any() or len(sets) == _MOST_BOOKLETS:
            break
        seed = (sizes * left).argmax()
        alike = left & (numbers @ numbers[seed] >= _ALIKE * sizes[seed])
        items = seen[alike].any(axis=0)
        sets += [items] * int(alike.sum() > 2)
        left &= ~alike
    return sets
