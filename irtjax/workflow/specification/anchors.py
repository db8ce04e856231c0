"""The sources of `fixed=` and `start=`, and banks among them in particular."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.codebook import ItemCodes
from irtjax.data.labels import Label, Name
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing
from irtjax.families.base import Family
from irtjax.families.multidimensional import base_of
from irtjax.model.model import UNKNOWN
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.loading import is_bank_file, load
from irtjax.workflow.exchange.parameters import Parameters, by_way_of_a_bank, foreign
from irtjax.workflow.specification.categories import FIRST_CODE
from irtjax.workflow.specification.components import Components
from irtjax.workflow.specification.dimensions import Dimensions
from irtjax.workflow.specification.values import Values, other_family


class Anchors:
    """A bank's items bring their family and their categories along with their parameters."""

    def __init__(self, sources: Any, data: Responses, option: str) -> None:
        listed = (
            [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]
        )
        self._sources = list(map(_opened, listed))
        self._data, self._option = data, option
        self._banks = [
            (each, self._match(each)) for each in self._sources if isinstance(each, Bank)
        ]

    def families(self) -> dict[int, Family]:
        found: dict[int, Family] = {}
        places = self._data.codebook.positions()
        for source in (each for each in self._sources if isinstance(each, Parameters)):
            named = source.evident_families().items()
            found |= {places[name]: family for name, family in named if name in places}
        for bank, pairs in self._banks:
            families, components = list(map(base_of, bank.record.families)), bank.record.components
            if components is not None:
                rows = bank.structure
                rows = rows[rows["item"].astype(str).isin(list(map(str, self._data.items)))]
                whole = replace(components.family, structure=rows)
                families = [whole if each == components.family else each for each in families]
            found |= {ours: families[theirs] for ours, theirs in pairs}
        return found

    def align(self, table: np.ndarray, families: list[Family]) -> np.ndarray:
        """Give the codes of a bank's polytomous items the categories that they have there."""
        for bank, ours, theirs in self._pairs():
            item, banked = self._data.codebook.items[ours], bank.record.codebook.items[theirs]
            responses = families[ours].responses
            if responses == "binary" or (responses == "ordered" and banked.key):
                continue
            row, known = table[ours, FIRST_CODE:], bank.record.categories[theirs, FIRST_CODE:]
            for place, code in enumerate(item.labels):
                row[place] = known[banked.labels.index(code)] if code in banked.labels else UNKNOWN
                if row[place] < 0 and self._data.tally[ours, FIRST_CODE + place]:
                    raise InputError(
                        f"{self._option}: item {self._data.items[ours]} has the code {code}, for "
                        "which the bank has no parameters."
                    )
        return table

    def widen(self, mask: np.ndarray) -> np.ndarray:
        """A bank's items keep its categories, whichever of them occur here."""
        masks = {id(bank): bank.record.items.mask() for bank, _ in self._banks}
        for bank, ours, theirs in self._pairs():
            mask[ours] = np.append(masks[id(bank)][theirs], np.zeros(mask.shape[1], bool))[
                : mask.shape[1]
            ]
        return mask

    def values(
        self,
        families: list[Family],
        by_place: np.ndarray,
        components: Components | None,
        dimensions: Dimensions | None,
    ) -> Values:
        def options(position: int) -> dict[Label, int]:
            return dict(
                zip(
                    self._data.codebook.items[position].labels,
                    by_place[position].tolist(),
                    strict=False,
                )
            )

        values = Values(self._data.items, families, self._option, options, components, dimensions)
        for source in self._sources:
            if isinstance(source, Bank):
                self._add_bank(values, source, families)
            elif isinstance(source, Parameters):
                values.add(self._converted(source, families))
            else:
                values.add(source)
        return values

    def _converted(self, source: Parameters, families: list[Family]) -> pd.DataFrame:
        """Another program's table, read under the models of this fit."""
        models = dict(zip(map(str, self._data.items), families, strict=True))
        rows = source.sheet.table[[str(name) in models for name in source.sheet.names]]
        if rows.empty:
            raise self._no_match(source.sheet.names)
        with by_way_of_a_bank():
            found = Parameters(rows, {name: models[str(name)] for name in rows.index}, True)
            return found.table() if found.is_exchangeable else rows

    def _add_bank(self, values: Values, bank: Bank, families: list[Family]) -> None:
        record, matched = bank.record, {theirs: ours for ours, theirs in self._match(bank)}
        if record.groups and record.groups.variants and self._option == "fixed=":
            raise InputError(
                "fixed=: the bank's items differ between groups. Pass those of one: "
                "bank.group(name)."
            )
        if record.components is not None:
            self._check_form("its operations", record.components.family, values.effects.family)
            values.effects.add_fitted(record.components)
        for block in record.items.blocks:
            rows = [row for row, column in enumerate(block.columns) if column in matched]
            ours = [matched[block.columns[row]] for row in rows]
            for position, theirs in zip(ours, block.columns[rows], strict=True):
                self._check_form(self._data.items[position], block.family, families[position])
                self._check_key(position, record.codebook.items[theirs], block.family)
            for parameter in (p for p in base_of(block.family).parameters if p.per != "operation"):
                given = block.params[parameter.name].reshape(len(block.columns), -1)
                given = np.where(parameter.active(block.constants), given, np.nan)[rows]
                for k, column in enumerate(given.T, 1):
                    values.put(f"{parameter.name}{k if parameter.per else ''}", ours, column)
        if record.dimensions is not None and matched:
            slopes = bank.slopes().iloc[list(matched)].add_prefix("a_")
            values.add(slopes.set_axis([self._data.items[ours] for ours in matched.values()]))

    def _check_form(self, what: Name, theirs: Family, ours: Family | None) -> None:
        """Another form of the same family will do as a start."""
        if ours is None:
            raise InputError(
                f"{self._option} is componential, and the model here has no structure=."
            )
        if theirs.name != ours.name or (theirs.title != ours.title and self._option == "fixed="):
            raise other_family(self._option, what, theirs.title, ours)

    def _check_key(self, position: int, theirs: ItemCodes, family: Family) -> None:
        keys = [{c.labels[k] for k in c.key} for c in (self._data.codebook.items[position], theirs)]
        if family.needs_key and keys[0] and keys[0] != keys[1]:
            raise InputError(
                f"{self._option}: the key of {self._data.items[position]} is {listing(keys[1])} in "
                f"the bank and {listing(keys[0])} here, so its parameters do not carry over."
            )

    def _match(self, bank: Bank) -> list[tuple[int, int]]:
        theirs, calibrated = bank.record.codebook.positions(), bank.record.items.mask().sum(axis=1)
        found = [(ours, theirs.get(str(name), -1)) for ours, name in enumerate(self._data.items)]
        found = [(ours, at) for ours, at in found if at >= 0 and calibrated[at]]
        if not found and bank.record.components is None:
            raise self._no_match(theirs)
        return found

    def _no_match(self, names: Iterable[Name]) -> InputError:
        return InputError(
            f"{self._option}: the bank's items ({listing(names, 3)}) match none in the data "
            f"({listing(self._data.items, 3)}). Items are matched by name."
        )

    def _pairs(self) -> Iterator[tuple[Bank, int, int]]:
        return ((bank, *pair) for bank, pairs in self._banks for pair in pairs)


def _opened(source: Any) -> Any:
    if is_bank_file(source):
        return load(source)
    is_table = isinstance(source, str | PathLike | pd.DataFrame)
    return (is_table and foreign(source)) or source
