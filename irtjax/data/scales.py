"""Finding the scale of codes that a test uses, and the stray codes that lie off it."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any, Literal

from irtjax.data.labels import Label, is_letter

Kind = Literal["number", "letter", "word"]


def kind_of(seen: Mapping[Label, int]) -> Kind:
    """What an item's codes are. One word among numbers or letters is a stray, however common."""
    if not any(isinstance(code, str) for code in seen):
        return "number"
    counts: Counter[Kind] = Counter()
    n_words = 0
    for code, count in seen.items():
        if not isinstance(code, str):
            counts["number"] += count
        elif is_letter(code):
            counts["letter"] += count
        else:
            counts["word"] += count
            n_words += any(character.isalpha() for character in code)
    if n_words < 2 and len(counts) > 1:
        del counts["word"]
    return counts.most_common(1)[0][0]


def scale_of(kind: Kind, seen: Mapping[Label, int], keys: Collection[Label]) -> list[Label]:
    """The codes that belong together, in order: one evenly spaced run, and any run with a key."""
    if kind == "word":
        return sorted(seen, key=lambda code: str(code).casefold())
    places: dict[float, Any]
    if kind == "letter":
        places = {ord(str(code)): code for code in seen if is_letter(code)}
    else:
        places = {code: code for code in seen if not isinstance(code, str)}
        negative = [code for code in places if code < 0]
        if len(negative) == 1 and len(places) > 1 and negative[0] not in keys:
            del places[negative[0]]
    ordered = sorted(places)
    if len(ordered) > 2 and not _evenly_spaced(ordered):

        def support(pair: tuple[float, float]) -> float:
            return min(seen[places[place]] for place in pair) / (pair[1] - pair[0])

        low, high = max(pairwise(ordered), key=support)
        anchors = [low, *(place for place in ordered if places[place] in keys)]
        ordered = sorted(
            {place for anchor in anchors for place in _run(ordered, anchor, high - low)}
        )
    return [places[place] for place in ordered]


def _evenly_spaced(places: list[float]) -> bool:
    """Loosely, since thirds are written 0.33 and 0.67."""
    steps = [high - low for low, high in pairwise(places)]
    return max(steps) < 1.05 * min(steps)


def _run(places: list[float], anchor: float, step: float) -> list[float]:
    """The places that whole steps from `anchor` reach without crossing a gap."""
    by_steps = {round(n): p for p in places if abs((n := (p - anchor) / step) - round(n)) < 0.05}
    first = last = 0
    while first - 1 in by_steps:
        first -= 1
    while last + 1 in by_steps:
        last += 1
    return [by_steps[n] for n in range(first, last + 1)]
