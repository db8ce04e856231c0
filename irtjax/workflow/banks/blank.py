"""Items that wait for their parameters, and the check of those that they get."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from irtjax.data.codebook import Codebook, ItemCodes
from irtjax.data.keys import read_key
from irtjax.data.labels import Label, Name
from irtjax.data.structure import read_structure
from irtjax.errors import InputError, listing
from irtjax.families.base import Family
from irtjax.families.constants import Constants
from irtjax.families.operations import OperationFamily
from irtjax.model.chunks import MISSING
from irtjax.model.grids import NODE_COUNTS
from irtjax.model.items import Items
from irtjax.model.likelihood import tabulate
from irtjax.model.model import UNKNOWN
from irtjax.model.population import STANDARD, Population
from irtjax.numerics.programs import on_host
from irtjax.numerics.quadrature import Stretch
from irtjax.workflow.banks.record import Record
from irtjax.workflow.specification.categories import FIRST_CODE
from irtjax.workflow.specification.components import Components
from irtjax.workflow.specification.option_models import components_of, take_structure, with_keys


class Blank(NamedTuple):
    """Items that have their codes and families, and no parameters yet.

    `categories` is as in `Model`.
    """

    codebook: Codebook
    items: Items
    components: Components | None
    categories: np.ndarray

    @classmethod
    def of(
        cls,
        names: Sequence[Name],
        families: list[Family],
        options: Sequence[Sequence[Label]],
        keys: Mapping[int, list[Label]],
    ) -> "Blank":
        codes = [_codes(each, keys.get(at, [])) for at, each in enumerate(options)]
        counts_as = [range(len(each.labels)) for each in codes]
        return cls.coded(Codebook(tuple(names), tuple(codes)), families, counts_as)

    @classmethod
    def coded(
        cls, codebook: Codebook, families: list[Family], counts_as: Sequence[Sequence[int]]
    ) -> "Blank":
        """`counts_as` has the category of each of an item's codes."""
        families, part = take_structure(families)
        codebook = with_keys(codebook, families, part)
        table = np.full((len(families), FIRST_CODE + max(2, codebook.width)), UNKNOWN, np.int8)
        index = np.arange(max(2, 1 + max(max(each, default=0) for each in counts_as)))
        mask = np.array([np.isin(index, each) for each in counts_as])
        scores = np.tile(index, (len(mask), 1))
        for at, (item, family, own) in enumerate(
            zip(codebook.items, families, counts_as, strict=True)
        ):
            is_scored = family.responses != "options" and mask[at].any()
            omitted = (0 if mask[at, 0] else UNKNOWN) if is_scored else MISSING
            table[at, : FIRST_CODE + len(own)] = [omitted, MISSING, *own]
            if item.key and family.responses == "options":
                scores[at] = np.isin(index, [own[place] for place in item.key])
        components = part and components_of(part, codebook, mask * index, mask)
        constants = Constants.of(mask, scores, components.structure if components else None)
        return cls(codebook, Items.of(families, constants), components, table)

    @classmethod
    def of_structure(cls, family: OperationFamily, key: Any) -> "Blank":
        rows = read_structure(family.structure).rows
        names = list(rows)
        keys = {} if key is None else read_key(key, names, ())
        return cls.of(names, [family] * len(names), [list(each) for each in rows.values()], keys)

    def filled(
        self,
        values: np.ndarray,
        population: Population,
        effects: Any = None,
        statuses: Sequence[str] = (),
    ) -> Record:
        """A record with these `[item, slot]` values, or those that `effects` add up to."""
        items, components = self.items, self.components
        if components is not None:
            components, design = (
                replace(components, estimates=effects),
                components.effects(items).design,
            )
            values = np.where(design.any(axis=2), design @ effects, values)
        mask, families = items.mask(), items.families()
        statuses = tuple(statuses) or ("ok",) * len(mask)
        too_few = (mask.sum(axis=1) < 2) & (np.array(statuses) == "ok")
        if len(lacking := np.flatnonzero((np.isnan(values) & items.active).any(axis=1) | too_few)):
            family, names = families[lacking[0]], listing(self.codebook.names[i] for i in lacking)
            needed = (
                p.reported_name + "1..." * bool(p.per)
                for p in family.parameters
                if p.per != "operation"
            )
            raise InputError(
                f"The table lacks parameters of {names}. The model {family.title} needs "
                f"the columns {listing(needed)}."
            )
        record = Record(
            self.codebook,
            items.with_values(np.where(items.active, values, items.host_values())),
            population,
            self.categories,
            np.zeros(len(mask), int),
            statuses,
            components=components,
        )
        refuse_improper(record)
        return record


@on_host
def refuse_improper(record: Record) -> None:
    grid = Stretch(0, 1, -2, 2).grid(NODE_COUNTS[0])
    table = np.asarray(tabulate(record.items, STANDARD, grid).log_prob)
    if len(improper := np.flatnonzero(~np.isfinite(table).all(axis=(1, 2)))):
        raise InputError(
            f"The parameters of {listing(record.codebook.names[i] for i in improper)} give no "
            "valid probabilities. Are the thresholds in order?"
        )


def _codes(options: Sequence[Label], key: list[Label]) -> ItemCodes:
    codes = tuple(sorted({*options, *key}, key=lambda code: (isinstance(code, str), code)))
    places = {code: place for place, code in enumerate(codes)}
    is_text = any(isinstance(code, str) for code in codes)
    return ItemCodes(
        codes, places, "none" if is_text else "declared", tuple(map(places.__getitem__, key))
    )
