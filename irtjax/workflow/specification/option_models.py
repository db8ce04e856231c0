"""What option models need of the data: a key, and structure rows that match the options."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irtjax.data.codebook import Codebook
from irtjax.data.labels import Label, Name, positions
from irtjax.data.structure import Structure, read_structure
from irtjax.errors import InputError, listing
from irtjax.families.base import Family, by_item
from irtjax.families.operations import OperationFamily
from irtjax.workflow.specification.components import Components


class Componential(NamedTuple):
    """A family without its table, the table, and the positions of the items that use them."""

    family: OperationFamily
    structure: Structure
    members: list[int]


def take_structure(
    families: list[Family], unused: Sequence[Name] = ()
) -> tuple[list[Family], Componential | None]:
    """Families are static, so their table leaves them here and returns as traced constants."""
    distinct = {id(family): family for family in families}
    wanted = {at for at, f in distinct.items() if isinstance(f, OperationFamily) and f.componential}
    members = [i for i, family in enumerate(families) if id(family) in wanted]
    if not members:
        return families, None
    given = families[members[0]]
    assert isinstance(given, OperationFamily)
    if any(families[member] is not given for member in members):
        raise InputError("A test has one structure=. Give its items the same family object.")
    if given.structure is True:
        raise InputError("This family came from a fit. Give it its table: structure=fit.structure.")
    family = replace(given, structure=True)
    operations, rows = read_structure(given.structure)
    for name in unused:
        rows.pop(str(name), None)
    found = Componential(family, Structure(operations, rows), members)
    return [family if each is given else each for each in families], found


def with_keys(
    codebook: Codebook, families: Sequence[Family], part: Componential | None
) -> Codebook:
    """Check that each item that needs a key has one. A row of zeros in a structure can give it."""
    items, names = list(codebook.items), codebook.names
    if part is not None:
        listed = positions(part.structure.rows, names, "structure=")
        if lacking := sorted(set(part.members) - set(listed)):
            raise InputError(f"structure= has no rows for {listing(names[i] for i in lacking)}.")
        for position in (i for i in part.members if not items[i].key):
            zeros = part.structure.without_operations(str(names[position]))
            if len(zeros) > 1:
                raise InputError(
                    f"structure=: options {listing(zeros)} of {names[position]} have no operation. "
                    "Only the key may have none."
                )
            key = tuple(_place(codebook, position, option) for option in zeros)
            items[position] = replace(items[position], key=key)
    keyed = [i for i in np.flatnonzero(by_item(families, "needs_key")).tolist() if items[i].labels]
    if lacking := [i for i in keyed if not items[i].key]:
        raise InputError(
            f"The model {families[lacking[0]].name} takes the options that people chose, and a "
            f"key, which {listing(names[i] for i in lacking)} lack. Pass key=."
        )
    if several := [i for i in keyed if len(items[i].key) > 1]:
        raise InputError(
            f"The model {families[several[0]].name} takes one right answer, but the key has "
            f"several for {listing(names[i] for i in several)}. Merge them with recode=, or give "
            "those items another model=, such as 'nominal'."
        )
    return codebook if part is None else replace(codebook, items=tuple(items))


def components_of(
    part: Componential, codebook: Codebook, categories: np.ndarray, chosen: np.ndarray
) -> Components:
    """Lay the rows out by category. `categories` and `chosen` are `[item, place]`."""
    operations, rows = part.structure
    counts = np.zeros((len(categories), max(2, categories.max() + 1), len(operations)), np.int8)
    for position in part.members:
        name, item = codebook.names[position], codebook.items[position]
        places = {_place(codebook, position, code): row for code, row in rows[str(name)].items()}
        for place, row in places.items():
            where = f"structure=: option {item.labels[place]} of {name}"
            if place in item.key and row.any():
                raise InputError(
                    f"{where} is the key, so no failure leads to it. Its row must be 0."
                )
            if place not in item.key and not row.any():
                raise InputError(
                    f"{where} is a distractor with no operation. Give it at least one."
                )
            if categories[position, place] < 0:
                raise InputError(f"{where} is not among the options that the bank has for it.")
            counts[position, categories[position, place]] = row
        if absent := set(np.flatnonzero(chosen[position]).tolist()) - {*places, *item.key}:
            options = listing(item.labels[place] for place in sorted(absent))
            raise InputError(
                f"structure= has no row for option {options} of {name}, which people chose. Every "
                "distractor needs an operation."
            )
        if not counts[position].any():
            raise InputError(f"structure= has no distractor for {name}.")
    return Components.of(part.family, operations, counts)


def _place(codebook: Codebook, position: int, option: Label) -> int:
    item = codebook.items[position]
    if item.lookup.get(option, -1) < 0:
        raise InputError(
            f"structure=: {codebook.names[position]} has no option {option}; the options in the "
            f"data are {listing(item.lookup, 10)}. If nobody chose it, list all in categories=."
        )
    return item.lookup[option]
