"""A bank from tables of parameters."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.keys import read_key
from irtjax.data.labels import Label, by_position, labels
from irtjax.errors import InputError, listing
from irtjax.families.catalog import FAMILIES, as_family
from irtjax.families.operations import OperationFamily
from irtjax.model.population import Population
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.blank import Blank
from irtjax.workflow.banks.known_dimensions import in_dimensions, take_slopes
from irtjax.workflow.banks.record import Record
from irtjax.workflow.exchange.coding import Coding
from irtjax.workflow.exchange.imported import ImportedBank
from irtjax.workflow.exchange.parameters import Parameters
from irtjax.workflow.exchange.populations import moments_in
from irtjax.workflow.exchange.sheet import Sheet, given, named_rows
from irtjax.workflow.specification.values import Values


class Told(NamedTuple):
    """The arguments of `irtjax.bank`: what a table may not say."""

    model: Any = None
    key: Any = None
    mean: Any = None
    variance: Any = None
    D: Any = None
    deviations: str | None = None
    categories: Any = None
    reverse: Any = None


def bank_of(items: Any, told: Told, strict: bool = False) -> Bank:
    """Unless it is `strict`, a table in irtjax's own columns has irtjax's defaults."""
    sources = list(items) if isinstance(items, list | tuple) else [items]
    if isinstance(told.model, OperationFamily) and told.model.componential:
        _refuse_conversion(told)
        return Bank(_filled(Blank.of_structure(told.model, told.key), sources, told))
    sources = [named_rows(each) for each in sources]
    if len(sources) == 1 and (parameters := Parameters(sources[0], told.model)).is_exchangeable:
        return _imported(parameters, told, strict or parameters.is_foreign)
    _refuse_conversion(told)
    slopes, sources[0] = take_slopes(sources[0])
    blank = _blank_of_tables(sources, told.model, told.key)
    return Bank(in_dimensions(_filled(blank, sources, told, slopes), slopes, *_moments(told)))


def _imported(parameters: Parameters, told: Told, strict: bool) -> Bank:
    sheet, statuses = parameters.sheet, parameters.statuses
    slopes, table = take_slopes(parameters.table(told.D, told.deviations))
    families, own = [FAMILIES[name] for name in table["model"]], Sheet(table)
    sizes = [
        0 if status != "ok" else max(2, len(given(steps)) + (family.responses != "options"))
        for family, status, steps in zip(families, statuses, _by_step(own), strict=True)
    ]
    coding = Coding(sheet, told.key, told.categories, told.reverse)
    codebook, counts_as = coding.codebook(families, sizes)
    mean, variance = moments_in(sheet, [name[2:] for name in slopes])
    told = told._replace(
        mean=mean if told.mean is None else told.mean,
        variance=variance if told.variance is None else told.variance,
    )
    record = _filled(Blank.coded(codebook, families, counts_as), [table], told, slopes, statuses)
    # mirt frees the variance for any Rasch item, and TAM for its model with guessing.
    is_free = record.items.sets_unit or not slopes.empty or "estguess" in sheet
    is_free |= "a1" in sheet and bool((sheet.numbers("a1") == 1).any())
    lacks_variance = told.variance is None and (strict and is_free or "variance" in sheet)
    record = in_dimensions(record, slopes, *_moments(told))
    return ImportedBank(record, coding.is_assumed, lacks_variance, strict)


def _by_step(sheet: Sheet) -> list[np.ndarray]:
    pairs = zip(sheet.vectors("tau"), sheet.vectors("intercept"), strict=True)
    return [max(map(given, pair), key=len) for pair in pairs]


def _refuse_conversion(told: Told) -> None:
    for name in ("D", "deviations", "categories", "reverse"):
        if getattr(told, name) is not None and (name != "D" or told.D != 1):
            raise InputError(
                f"{name}= is for one table with a row for each item, under a right/wrong, ordered "
                "or nominal model. Leave it out."
            )


def _filled(
    blank: Blank,
    sources: list[Any],
    told: Told,
    slopes: pd.DataFrame | None = None,
    statuses: Any = (),
) -> Record:
    """In one dimension. With `slopes` on several, the items are as along their first."""
    names, codes = blank.codebook.names, blank.codebook.items
    values = Values(
        names, blank.items.families(), "items=", lambda i: codes[i].lookup, blank.components
    )
    for source in sources:
        values.add(source)
    mean, variance = 0.0, 1.0
    if slopes is None or slopes.empty:
        mean, variance = _moments(told)
        values.add({"mean": mean, "variance": variance})
    if blank.components is not None and np.isnan(values.effects.vector).any():
        pairs = zip(blank.components.labels, values.effects.vector, strict=True)
        lacking = (f"{p.reported_name} of {level}" for (p, level), x in pairs if np.isnan(x))
        raise InputError(f"items= lacks the {listing(lacking)}.")
    population = Population(np.asarray(mean, float), np.asarray(variance, float))
    return blank.filled(values.by_slot(blank.items)[0], population, values.effects.vector, statuses)


def _moments(told: Told) -> tuple[Any, Any]:
    return 0.0 if told.mean is None else told.mean, 1.0 if told.variance is None else told.variance


def _blank_of_tables(tables: list[pd.DataFrame], model: Any, key: Any) -> Blank:
    first = tables[0].index
    listed = first if first.nlevels == 1 else first.unique(0)
    names = tuple(name if isinstance(name, int) else str(name) for name in listed)
    if model is None and "model" not in tables[0]:
        raise InputError("Name the items' model with model=, or in a column called model.")
    model = tables[0]["model"].groupby(level=0).first().to_dict() if model is None else model
    chosen = by_position(model, names, "model=") if isinstance(model, Mapping) else {}
    everyone = None if chosen else as_family(model)
    families = [everyone or as_family(chosen.get(position)) for position in range(len(names))]

    named: dict[str, list[Label]] = {}
    by_item = Values(names, families, "items=", lambda _: {})
    for table in tables:
        if table.index.names == ["item", "option"]:
            for item, option in table.index:
                named.setdefault(str(item), []).extend(labels(option))
        else:
            by_item.add(table)
    options = [
        named.get(str(name)) or np.flatnonzero(row).tolist()
        for name, row in zip(names, by_item.whole_categories(), strict=True)
    ]
    keys = {} if key is None else read_key(key, names, ())
    if scored := [names[at] for at in keys if families[at].responses != "options"]:
        raise InputError(f"key= is for option models, and {listing(scored)} are scored already.")
    return Blank.of(names, families, options, keys)
