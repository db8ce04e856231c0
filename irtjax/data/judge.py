"""From the codes that occur and the user's options to a codebook's items."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from irtjax.data.cells import MOST_CODES, Cells, Column
from irtjax.data.codebook import ItemCodes, Order
from irtjax.data.keys import split_answer
from irtjax.data.labels import Label, Name, Word, as_list, by_position, label, labels, positions
from irtjax.data.scales import kind_of, scale_of
from irtjax.errors import InputError, listing
from irtjax.model.chunks import MISSING
from irtjax.numerics.selection import alike

_YES_OR_NO = {frozenset(map(Word, letters)) for letters in ("TF", "YN")}


@dataclass
class _Draft:
    """Like items whose scale is not yet settled. `seen` counts their codes after recoding."""

    names: list[Name]
    seen: dict[Label, int]
    recode: dict[Label, Label | None]
    key: list[Label]
    scale: tuple[Label, ...] | None
    rated: bool
    order: Order = "declared"


def judge(
    cells: Cells,
    ignored: Sequence[Label],
    keys: dict[int, list[Label]],
    categories: Any,
    reverse: Any,
    recode: Mapping[Any, Any] | None,
) -> tuple[ItemCodes, ...]:
    """The origin, spacing and gaps of codes are judged over the whole test, not item by item."""
    names = [column.name for column in cells.columns]
    declared, recodes = _declared(categories, names), _recodes(recode, names)
    reversed_at = set(positions(as_list(reverse), names, "reverse="))
    groups, drafts = _alike(cells, {*keys, *declared, *recodes, *reversed_at}), []
    for members in groups:
        column = cells.columns[at := members[0]]
        if column.values is None:
            raise InputError(
                f"Column {column.name} has more than {MOST_CODES} different values, so it is not "
                "an item. Name the items with items=, or this column with id=. For a row for "
                "each response, pass layout='long'."
            )
        mapping, seen = recodes.get(at, {}), dict[Label, int]()
        for code, times in cells.seen(*members).items():
            if code not in ignored and (score := mapping.get(code, code)) is not None:
                seen[score] = seen.get(score, 0) + times
        key = [mapping.get(answer, answer) for answer in keys.get(at, [])]
        own = [value for value in column.values if value not in ignored] if column.ordered else []
        scale = declared.get(at) or (None if mapping else tuple(labels(own)))
        shown = [names[member] for member in members]
        drafts.append(_Draft(shown, seen, mapping, labels(key), scale or None, column.rated))
    _share_scales([draft for draft in drafts if draft.scale is None])
    settled: dict[int, ItemCodes] = {}
    for members, draft in zip(groups, drafts, strict=True):
        settled |= dict.fromkeys(
            members, _settle(draft, members[0] in reversed_at, bool(reversed_at))
        )
    return tuple(settled[at] for at in range(len(names)))


def _alike(cells: Cells, apart: set[int]) -> list[list[int]]:
    """Columns in which the same numbers occur, and of which the options say nothing."""

    def likeness(at: int, column: Column, occurs: list[bool]) -> Hashable:
        values = column.values or [None]
        is_plain = at not in apart and set(map(type, values)) == {int}
        return (*values, *occurs, column.ordered, column.rated) if is_plain else at

    return alike(map(likeness, count(), cells.columns, (cells.counts > 0).tolist(), strict=False))


def _declared(categories: Any, names: list[Name]) -> dict[int, tuple[Label, ...]]:
    def checked(codes: Any) -> tuple[Label, ...]:
        scale = tuple(labels(codes))
        if not 2 <= len(set(scale)) == len(scale) <= MOST_CODES:
            raise InputError(f"categories= takes from 2 to {MOST_CODES} different codes, in order.")
        return scale

    if isinstance(categories, Mapping):
        return {at: checked(c) for at, c in by_position(categories, names, "categories=").items()}
    return {} if categories is None else dict.fromkeys(range(len(names)), checked(categories))


def _recodes(recode: Mapping[Any, Any] | None, names: list[Name]) -> dict[int, dict]:
    def normal(mapping: Mapping[Any, Any]) -> dict:
        return {label(code): label(score) for code, score in mapping.items()}

    if not isinstance(recode, Mapping | None):
        raise InputError("recode= takes a mapping from code to score, or one for each item.")
    if recode and all(isinstance(each, Mapping) for each in recode.values()):
        return {at: normal(each) for at, each in by_position(recode, names, "recode=").items()}
    return dict.fromkeys(range(len(names)), normal(recode)) if recode else {}


def _share_scales(drafts: list[_Draft]) -> None:
    """Options and scores are different scales, and so are numbers and letters. Words go by item."""
    groups: dict[tuple, list[_Draft]] = {}
    for draft in drafts:
        kind = kind_of(draft.seen or dict.fromkeys(draft.key, 1))
        apart = tuple(draft.names) if kind == "word" else frozenset(draft.seen) in _YES_OR_NO
        groups.setdefault((kind, bool(draft.key), apart), []).append(draft)
    for (kind, *_), members in groups.items():
        seen = Counter[Label]()
        for draft in members:
            seen.update(draft.seen)
        keys = {answer for draft in members for answer in draft.key}
        scale = tuple(scale_of(kind, seen, keys))
        strays = [code for code in seen if code not in scale]
        if strays or len(scale) > MOST_CODES:
            raise _stray_error(strays, scale, members)
        for draft in members:
            numeric: Order = "scored" if draft.recode or draft.rated else "numeric"
            draft.scale, draft.order = scale, numeric if kind == "number" else "none"


def _stray_error(strays: list[Label], scale: Sequence[Label], drafts: list[_Draft]) -> InputError:
    if not strays:
        return InputError(
            f"The items have more than {MOST_CODES} codes. Name the items with items=."
        )
    culprits = [
        name
        for draft in drafts
        if any(code in draft.seen for code in strays)
        for name in draft.names
    ]
    strays = sorted(strays, key=lambda code: (isinstance(code, str), code))
    return InputError(
        f"The code {listing(strays)} in {listing(culprits)} does not belong with the codes "
        f"{listing(scale, 10)}. If it means no answer, name it in missing= (left out) or omitted= "
        "(scored wrong). If it is an answer, list all codes in categories=. If the column is not "
        "an item, name the items with items=."
    )


def _settle(draft: _Draft, reverse: bool, any_reversed: bool) -> ItemCodes:
    scale, name = draft.scale or (), draft.names[0]
    if reverse and (draft.key or draft.order == "none"):
        raise InputError(f"reverse= needs ordered codes with no key, which {name} has not.")
    scale = scale[::-1] if reverse else scale
    places = {code: place for place, code in enumerate(scale)}
    if strays := [code for code in draft.seen if code not in places]:
        raise InputError(
            f"Item {name} has the code {listing(strays)}, which is not among its categories "
            f"{listing(scale, 10)}. Add it to categories=, or name it in missing= or omitted=."
        )
    key = [each for answer in draft.key for each in split_answer(answer, places)]
    if draft.seen and (unused := [answer for answer in key if answer not in places]):
        raise InputError(
            f"The key of {name} is {listing(unused)}, but the options in the data are "
            f"{listing(scale, 10)}. Correct the key, or list the options in categories=."
        )
    order: Order = "scored" if any_reversed and draft.order == "numeric" else draft.order
    right = tuple(sorted({places[answer] for answer in key if answer in places}))
    item = ItemCodes(scale, places, order, right)
    if not draft.recode:
        return item
    lookup = {code: place for code, place in places.items() if code not in draft.recode}
    for code, score in draft.recode.items():
        if score is None or score in places:
            lookup[code] = MISSING if score is None else places[score]
    return replace(item, lookup=lookup)
