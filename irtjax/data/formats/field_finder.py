"""Where the IDs and the answers stand in lines of fixed width, if the lines show it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from irtjax.data.answer_strings import SPACE, common_characters
from irtjax.errors import InputError, listing

_SAMPLE, _FEW_ROWS, _NARROWEST_BLOCK = 1000, 5, 4


def find_fields(
    characters: np.ndarray,
    origin: object,
    answers: list[int],
    taken: list[int],
    n_items: int | None,
) -> tuple[list[int], list[int]]:
    """The positions of the IDs, and of the `answers` unless they are known."""
    used = (characters != SPACE).any(axis=0)
    used[taken] = False
    lines = _Lines(characters[:: 1 + len(characters) // _SAMPLE], origin)
    if not answers and not used.any():
        raise InputError(f"No positions of {origin} are left for answers. Give them in items=.")
    answers = answers or _counted(_runs(used), n_items) or lines.answers(_runs(used))
    used[min(answers) :] = False
    return lines.ids(_runs(used), min(answers)), answers


def in_words(positions: Sequence[int]) -> str:
    """Such as `1-5, 7`, counted from 1."""
    marked = np.zeros(max(positions) + 1, bool)
    marked[list(positions)] = True
    return listing(f"{x.start + 1}-{x.stop}" if len(x) > 1 else x.stop for x in _runs(marked))


def _runs(marked: np.ndarray) -> list[range]:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2], strict=True))


def _counted(fields: list[range], n_items: int | None) -> list[int]:
    """The fields that span just the items of a bank, as those of a few persons may with gaps."""
    for field in fields[:0:-1] or fields:
        if n_items in (len(field), fields[-1].stop - field.start):
            return list(range(field.start, field.start + n_items))
    return []


class _Lines:
    """A sample of them. A field is a run of positions that some line uses."""

    def __init__(self, characters: np.ndarray, origin: object) -> None:
        self._characters, self._origin = characters, origin
        self._varies = (characters != characters[0]).any(axis=0) | (len(characters) < _FEW_ROWS)

    def answers(self, fields: list[range]) -> list[int]:
        main = max(fields[::-1], key=lambda x: self._varies[x].sum() / (1 + len(self._codes(x))))
        codes = self._codes(main)
        every, are_letters = fields, any(map(str.isalpha, codes))
        foreign = self._foreign(codes | set("ABCDE" if are_letters else "01"))
        if foreign[main].any():
            start = main.start + int(np.flatnonzero(foreign[main])[-1]) + 1
            if start == main.stop or not self._ends_in_id(range(start), are_letters):
                raise self._unclear(fields, range(min(start, main.stop - 1), main.stop))
            rest = range(start, main.stop)
            fields, main = [rest, *fields[fields.index(main) + 1 :]], rest
        elif fields[0] != main and self._ascends(fields[0]):
            fields = fields[1:]
        blocks = [field for field in fields if not foreign[field].any()]
        span = range(blocks[0].start, blocks[-1].stop)
        if len(blocks) == 1:
            return list(span)
        size, is_unbroken = len(blocks[0]), not foreign[span].any()
        are_even = all(len(x) == size for x in blocks[:-1]) and len(blocks[-1]) <= size
        if is_unbroken and are_even and (len(blocks) > 2 or size % 5 == 0):
            return [at for block in blocks for at in block]
        are_wide = all(len(x) >= _NARROWEST_BLOCK and self._varies[x].mean() > 0.7 for x in blocks)
        if is_unbroken and are_wide and all(b.start == a.stop + 1 for a, b in pairwise(blocks)):
            return list(span)  # nobody answered the items between them
        raise self._unclear(every, main)

    def ids(self, fields: list[range], end: int) -> list[int]:
        """The first numbered field that tells the lines apart, or all before the answers."""
        for field, stop in zip(fields, [*(x.start for x in fields[1:]), end], strict=False):
            if self._are_distinct(field) and any(map(str.isdigit, self._texts(field)[-1])):
                return list(range(field.start, min(field.stop, stop)))
        return list(range(fields[0].start, fields[-1].stop)) if fields else []

    def _texts(self, field: range) -> list[str]:
        part = np.ascontiguousarray(self._characters[:, field.start : field.stop])
        return part.view(f"U{len(field)}")[:, 0].tolist()

    def _codes(self, field: range) -> set[str]:
        """Those of its last third, since an ID may run into its start."""
        return common_characters(self._texts(field[2 * len(field) // 3 :][:50]))

    def _foreign(self, codes: set[str]) -> np.ndarray:
        """The positions at which letters and digits other than the codes are common."""
        found = np.unique(self._characters).tolist()
        others = [x for x in found if chr(x).isalnum() and chr(x).upper() not in codes]
        n_filled = (self._characters != SPACE).sum(axis=0)
        return np.isin(self._characters, others).sum(axis=0) > 0.3 * n_filled

    def _are_distinct(self, field: range) -> bool:
        return len(set(texts := self._texts(field))) >= 0.9 * len(texts)

    def _ascends(self, field: range) -> bool:
        return all(a < b for a, b in pairwise(self._texts(field)))

    def _ends_in_id(self, field: range, before_letters: bool) -> bool:
        texts = self._texts(field)
        if not all(text[-1].isdigit() for text in texts):
            return False
        # Scores, unlike IDs, use few of the digits.
        is_varied = len(texts) < 20 or set("".join(texts)) >= set("0123456789")
        return self._ascends(field) or (before_letters and is_varied and self._are_distinct(field))

    def _unclear(self, fields: list[range], likely: range) -> InputError:
        return InputError(
            f"The lines of {self._origin} do not show where the answers are. They use the "
            f"positions {in_words([at for field in fields for at in field])}. Pass layout='fixed' "
            f"and give the answers' positions in items=, such as {in_words(likely)}, and those of "
            "the IDs in id=."
        )
