"""The columns that say how responses are written: `key`, `categories`, `missing` and `omitted`.

A cell lists codes with `|` between them. In `categories` they run from lowest to highest, `&` joins
codes that count as one, and parentheses mark a category that has no parameters.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from irtjax.data.codebook import Codebook, ItemCodes
from irtjax.data.keys import read_key, split_answer
from irtjax.data.labels import Label, Name, as_list, by_position, is_letter, labels, positions
from irtjax.errors import InputError, listing
from irtjax.families.base import Family
from irtjax.model.chunks import MISSING
from irtjax.model.model import UNKNOWN
from irtjax.workflow.banks.record import Record
from irtjax.workflow.exchange.sheet import Sheet
from irtjax.workflow.specification.categories import FIRST_CODE


class Category(NamedTuple):
    codes: list[Label]
    is_used: bool = True


class Coding:
    """What the table and the arguments say of the codes. The arguments come first.

    Attributes:
        is_assumed: Nothing lists the codes, so they are 0, 1, 2... or follow from the key.
    """

    def __init__(self, sheet: Sheet, key: Any, categories: Any, reverse: Any) -> None:
        self._sheet, names = sheet, sheet.names
        if key is None and any(sheet.texts("key")):
            key = dict(zip(names, sheet.texts("key"), strict=True))
        self._keys = {} if key is None else read_key(key, names, ())
        self._listed = {
            at: [_category(each) for each in text.split("|")]
            for at, text in enumerate(sheet.texts("categories"))
            if text
        }
        self._common: list[Category] = []
        if isinstance(categories, Mapping):
            for at, codes in by_position(categories, names, "categories=").items():
                self._listed[at] = [Category([code]) for code in labels(codes)]
        elif categories is not None:
            self._listed, self._common = {}, [Category([code]) for code in labels(categories)]
        self._reversed = set(positions(as_list(reverse), names, "reverse="))
        self.is_assumed = not (self._listed or self._common)

    def codebook(
        self, families: Sequence[Family], sizes: Sequence[int]
    ) -> tuple[Codebook, list[list[int]]]:
        """Also the category that each code counts as. An item of size 0 takes no part in scores."""
        sheet, items, counts_as = self._sheet, [], []
        options = self._options_of_key()
        for at, (name, family, size) in enumerate(zip(sheet.names, families, sizes, strict=True)):
            is_scored = at in self._keys and family.responses != "options"
            if is_scored and size > 2:
                raise InputError(f"key= has an answer for {name}, which has {size} categories.")
            listed = self._listed.get(at) or self._common
            if is_scored:
                listed = listed or options
            elif not listed or (size == 2 < len(listed) and at not in self._listed):
                by_key = at in self._keys and not set(self._keys[at]) <= set(range(size))
                plain = [Category([k]) for k in range(size or max(2, *sizes))]
                listed = options if by_key and len(options) == size else plain
            listed = listed[::-1] if at in self._reversed else listed
            item = _item(name, listed, self._keys.get(at, []), self.is_assumed)
            items.append(item)
            if not size:
                counts_as.append([MISSING] * len(listed))
            elif is_scored:
                counts_as.append([int(place in item.key) for place in range(len(listed))])
            else:
                counts_as.append(_categories(name, listed, size, family.responses == "binary"))
        missing, omitted = (
            tuple(dict.fromkeys(labels("|".join(set(sheet.texts(name))).split("|"))))
            for name in ("missing", "omitted")
        )
        not_reached = labels(sheet.texts("notreached")[0]) == [1]
        return Codebook(tuple(sheet.names), tuple(items), missing, omitted, not_reached), counts_as

    def _options_of_key(self) -> list[Category]:
        """From A or 1 up to the last answer in the key."""
        answers: Any = {x for key in self._keys.values() for a in key for x in split_answer(a, {})}
        if answers and all(is_letter(each) and each.isascii() for each in answers):
            answers = labels(map(chr, range(ord("A"), max(ord("B"), ord(max(answers))) + 1)))
        elif answers and all(isinstance(each, int) and 0 <= each < 30 for each in answers):
            answers = range(min(1, *answers), max(2 - (0 in answers), *answers) + 1)
        else:
            answers = sorted(answers, key=str)
        return [Category([each]) for each in answers]


def coding_columns(record: Record) -> dict[str, Any]:
    """Those that a table needs for this bank: none if its codes are 0, 1, 2..."""
    codebook, tops = record.codebook, record.items.mask().sum(axis=1)
    listed = [
        "|".join(
            ("({})" if category == UNKNOWN else "{}").format("&".join(map(str, codes)))
            for codes, category in zip(item.written(), row[FIRST_CODE:], strict=False)
        )
        for item, row in zip(codebook.items, record.categories, strict=True)
    ]
    keys = ["|".join(str(item.written()[k][0]) for k in item.key) for item in codebook.items]
    plain = listed == ["|".join(map(str, range(top))) for top in tops]
    columns = {
        "key": keys if any(keys) else "",
        "categories": "" if plain and tops.max() == 2 and not any(keys) else listed,
        "missing": "|".join(map(str, codebook.missing)),
        "omitted": "|".join(map(str, codebook.omitted)),
        "not_reached": "true" * codebook.not_reached,
    }
    return {name: cells for name, cells in columns.items() if cells}


def _category(text: str) -> Category:
    is_unused = text.startswith("(") and text.endswith(")")
    return Category(labels((text[1:-1] if is_unused else text).split("&")), not is_unused)


def _item(name: Name, listed: list[Category], key: list[Label], is_assumed: bool) -> ItemCodes:
    lookup = {code: place for place, each in enumerate(listed) for code in each.codes}
    if len(lookup) < sum(max(1, len(each.codes)) for each in listed):
        raise InputError(f"categories= must list each code of {name} once.")
    answers = [code for answer in key for code in split_answer(answer, lookup)]
    if strays := [code for code in answers if code not in lookup]:
        raise InputError(
            f"The key of {name} is {listing(strays)}, but its codes are {listing(lookup, 10)}. "
            "List its options in categories=."
        )
    codes = tuple(each.codes[0] for each in listed)
    is_text = any(isinstance(code, str) for code in codes) and (is_assumed or bool(key))
    places = tuple(dict.fromkeys(lookup[code] for code in answers))
    return ItemCodes(codes, lookup, "none" if is_text else "declared", places)


def _categories(name: Name, listed: list[Category], size: int, is_binary: bool) -> list[int]:
    """The highest code in use is the highest category."""
    used = np.array([each.is_used for each in listed])
    places = used.cumsum() - 1 if is_binary else np.arange(len(used))
    places += size - 1 - places[used].max(initial=0)
    if (places[used] < 0).any() or (used.all() and len(used) != size):
        raise InputError(
            f"{name} has parameters for {size} categories, but categories= lists "
            f"{listing((each.codes[0] for each in listed), 10)}. If it lacks one, list each "
            "item's own codes in a column called categories, such as 1|2|4|5."
        )
    return np.where(used, places, UNKNOWN).tolist()
