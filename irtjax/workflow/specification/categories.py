"""From responses and `model=` to families, and to the category that each code counts as."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from irtjax.data.cells import remap
from irtjax.data.codebook import ItemCodes
from irtjax.data.labels import Name, by_position
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing
from irtjax.families.base import Family, by_item
from irtjax.families.catalog import FAMILIES, as_family
from irtjax.model.chunks import MISSING
from irtjax.model.model import OMITTED, UNKNOWN
from irtjax.model.stores import dense
from irtjax.numerics.selection import alike

FIRST_CODE = -OMITTED  # the column of code 0 in a table by code


def choose_families(
    data: Responses, model: Any, held: Mapping[int, Family], usual: tuple[str, str]
) -> list[Family]:
    """`"auto"` keeps the `held` families of a bank's items, and is otherwise the `usual` for
    right/wrong or for ordered items.
    """
    names, items = data.items, data.codebook.items
    if isinstance(model, Mapping):
        given = by_position(model, names, "model=")
        wanted = [given.get(position, "auto") for position in range(len(names))]
    elif _is_auto(model):
        wanted = ["auto"] * len(names)
    else:
        return [as_family(model)] * len(names)
    families, unclear = [], []
    for position, (choice, item) in enumerate(zip(wanted, items, strict=True)):
        if not _is_auto(choice):
            families.append(as_family(choice))
        elif position in held:
            families.append(held[position])
        elif item.key or len(item.labels) <= 2:
            families.append(FAMILIES[usual[0]])
        elif item.order in ("declared", "scored"):
            families.append(FAMILIES[usual[1]])
        else:
            unclear.append(position)
    if unclear:
        ordered = "'gpcm' or 'grm'" if usual[1] == "gpcm" else "'pcm' or 'rsm'"
        raise InputError(
            f"The codes of {_beyond_two(data, unclear)} could be options, partial credit or "
            "ratings. For options pass key=. For credit or ratings pass model=, such as "
            f"{ordered}. If a column is not an item, name the items with items=."
        )
    return families


def category_table(data: Responses, families: list[Family]) -> np.ndarray:
    """`[item, code + 2]`: the category of each code under each item's family."""
    items, occurs = data.codebook.items, data.tally[:, FIRST_CODE:] > 0
    table = np.full(data.tally.shape, UNKNOWN, np.int8)
    table[:, :FIRST_CODE] = 0, MISSING
    scales: dict[tuple, list[int]] = {}
    unordered = []
    for rows in alike(map(id, items), map(id, families)):
        item, family = items[rows[0]], families[rows[0]]
        places, own = np.arange(len(item.labels)), slice(FIRST_CODE, FIRST_CODE + len(item.labels))
        if family.responses == "options":
            table[rows, 0], table[rows, own] = MISSING, places
        elif item.key:
            table[rows, own] = [place in item.key for place in places]
        elif item.order == "none":
            unordered += rows
        else:
            either_way = frozenset((item.labels, item.labels[::-1]))
            scales.setdefault((family.responses, either_way, item.order == "declared"), []).extend(
                rows
            )
    if unordered:
        raise InputError(
            f"The codes of {listing(data.items[i] for i in unordered)} "
            f"({listing(items[unordered[0]].labels)}) have no order. If they are options, pass "
            "key= or an option model ('nominal'). If they are ordered, list them from low to "
            "high in categories=. If a column is not an item, pass items=."
        )
    for (responses, *_), members in scales.items():
        members.sort()
        # A model's own items set its range, so that 0/1 items can sit beside ratings from 1.
        first = items[members[0]]
        forward = np.array([items[member].labels == first.labels for member in members])
        seen = occurs[members, : len(first.labels)]
        used = np.flatnonzero(seen[forward].any(axis=0) | seen[~forward].any(axis=0)[::-1])
        if responses == "binary" and len(used) > 2:
            raise InputError(
                f"The codes of {_beyond_two(data, members)} are not just wrong and right, as "
                f"{families[members[0]].name} needs. If they are options, pass key= or an option "
                "model ('nominal'); if they are ordered, a model such as 'pcm' or 'grm'. If a code "
                "means no answer, pass missing=. If a column is not an item, pass items=."
            )
        places = np.arange(len(first.labels))
        if responses == "binary":
            places = used if len(used) == 2 else places[:2]
        elif first.order != "declared" and len(used):
            places = places[used[0] : used[-1] + 1]
        for chosen, at in ((forward, places), (~forward, len(first.labels) - 1 - places[::-1])):
            table[np.ix_(np.array(members)[chosen], FIRST_CODE + at)] = np.arange(len(at))
    return table


def credit_table(data: Responses) -> np.ndarray:
    """`[item, code + 2]`: each code's score with no model, by the key or by its order."""
    return category_table(data, [FAMILIES["pcm"]] * len(data.items))


def categorise(data: Responses, table: np.ndarray) -> np.ndarray:
    """`[item, person]` categories. A code that has none counts as missing."""
    return dense(stored_categories(data, table))


def stored_categories(data: Responses, table: np.ndarray) -> Any:
    """The same, held as the responses are."""
    occurs = data.tally > 0 if data.counts is None else np.ones(table.shape, bool)
    return remap(data.stored, np.maximum(table, MISSING), occurs, OMITTED)


def category_totals(data: Responses, table: np.ndarray, width: int) -> np.ndarray:
    return np.stack([(data.tally * (table == k)).sum(axis=1) for k in range(width)], 1, dtype=float)


def category_scores(
    data: Responses,
    families: list[Family],
    totals: np.ndarray,
    sample: np.ndarray,
    by_place: np.ndarray,
) -> np.ndarray:
    """The credit for each category. It sets the direction of the scale and the summed score.

    Options with no key are scored by their order or by the most popular one, whichever makes the
    more consistent test.
    """
    scores = np.tile(np.arange(totals.shape[1]), (len(totals), 1))
    unkeyed = []
    for position in np.flatnonzero(by_item(families, "responses") == "options"):
        if (item := data.codebook.items[position]).key:
            scores[position] = np.isin(scores[position], by_place[position, list(item.key)])
        elif item.order in ("numeric", "none"):
            unkeyed.append(position)
    if not unkeyed:
        return scores
    popular = scores.copy()
    popular[unkeyed] = scores[unkeyed] == totals[unkeyed].argmax(axis=1, keepdims=True)

    def consistency(scores: np.ndarray) -> float:
        centred = centred_scores(scores, sample)
        return np.square(centred.sum(axis=0)).sum() / (np.square(centred).sum() + 1e-9)

    return max(scores, popular, key=consistency)


def centred_scores(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each response's credit less its item's mean, and 0 where it is missing."""
    seen = codes != MISSING
    credit = remap(codes, scores, np.ones(scores.shape, bool)) * seen
    means = credit.sum(axis=1, dtype=np.float32) / seen.sum(axis=1, dtype=np.float32).clip(1)
    return credit - seen * means[:, None]


def category_labels(item: ItemCodes, family: Family, row: np.ndarray) -> dict[int, Name | float]:
    """What to call each category of an item: its code, or 0 and 1 where a key scores it."""
    if item.key and family.responses != "options":
        return {0: 0, 1: 1}
    pairs = zip(row[FIRST_CODE:].tolist(), item.labels, strict=False)
    return {k: str(code) if isinstance(code, str) else code for k, code in pairs if k >= 0}


def _is_auto(model: Any) -> bool:
    return isinstance(model, str) and model.strip().lower() == "auto"


def _beyond_two(data: Responses, members: list[int]) -> str:
    """The items with a code other than the two most common, and all their codes."""
    counts = data.tally[members, FIRST_CODE:]
    others = np.argsort(-counts.sum(axis=0), kind="stable")[2:]
    culprits = [members[i] for i in np.flatnonzero(counts[:, others].any(axis=1))] or members
    labels = data.codebook.items[culprits[0]].labels
    occurs: Any = data.tally[culprits, FIRST_CODE:].any(axis=0)
    codes = [code for code, used in zip(labels, occurs, strict=False) if used]
    return f"{listing(data.items[i] for i in culprits)} ({listing(codes, 10)})"
