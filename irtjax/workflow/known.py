"""Banks from known parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.codebook import Codebook, ItemCodes
from irtjax.data.keys import read_key
from irtjax.data.labels import Label, Name, by_position, labels, numbers
from irtjax.data.side_tables import as_table
from irtjax.data.structure import read_structure
from irtjax.errors import InputError, listing
from irtjax.families.base import Family
from irtjax.families.catalog import as_family
from irtjax.families.constants import Constants
from irtjax.families.operations import OperationFamily
from irtjax.model.chunks import MISSING
from irtjax.model.items import Items
from irtjax.model.model import UNKNOWN
from irtjax.model.population import Population
from irtjax.workflow.bank import Bank
from irtjax.workflow.components import Components
from irtjax.workflow.dimensions import Dimensions
from irtjax.workflow.groups import Groups
from irtjax.workflow.loading import as_loaded, is_bank_file, refuse_improper
from irtjax.workflow.option_models import components_of, take_structure, with_keys
from irtjax.workflow.record import Record
from irtjax.workflow.values import Values


class Blank(NamedTuple):
    """Items that have their codes and families, and no parameters yet."""

    codebook: Codebook
    items: Items
    components: Components | None

    @classmethod
    def of(
        cls,
        names: Sequence[Name],
        families: list[Family],
        options: Sequence[Sequence[Label]],
        keys: Mapping[int, list[Label]],
    ) -> "Blank":
        codes = [_codes(each, keys.get(at, [])) for at, each in enumerate(options)]
        families, part = take_structure(families)
        codebook = with_keys(Codebook(tuple(names), tuple(codes)), families, part)
        index = np.arange(max(2, codebook.width))
        mask = np.array([index < len(each.labels) for each in codes])
        scores = np.array([np.isin(index, c.key) if c.key else index for c in codebook.items])
        components = part and components_of(part, codebook, mask * index, mask)
        constants = Constants.of(mask, scores, components.structure if components else None)
        return cls(codebook, Items.of(families, constants), components)

    @classmethod
    def of_structure(cls, family: OperationFamily, key: Any) -> "Blank":
        rows = read_structure(family.structure).rows
        names = list(rows)
        keys = {} if key is None else read_key(key, names, ())
        return cls.of(names, [family] * len(names), [list(each) for each in rows.values()], keys)

    def filled(self, values: np.ndarray, population: Population, effects: Any = None) -> Record:
        """A record with these `[item, slot]` values, or those that `effects` add up to."""
        items, components = self.items, self.components
        if components is not None:
            components, design = (
                replace(components, estimates=effects),
                components.effects(items).design,
            )
            values = np.where(design.any(axis=2), design @ effects, values)
        mask, families = items.mask(), items.families()
        if len(
            lacking := np.flatnonzero(
                (np.isnan(values) & items.active).any(axis=1) | (mask.sum(axis=1) < 2)
            )
        ):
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
        omitted = [[MISSING if each.responses == "options" else 0, MISSING] for each in families]
        record = Record(
            self.codebook,
            items.with_values(np.where(items.active, values, items.host_values())),
            population,
            np.hstack([omitted, np.where(mask, np.arange(mask.shape[1]), UNKNOWN)]).astype(np.int8),
            np.zeros(len(mask), int),
            ("ok",) * len(mask),
            components=components,
        )
        refuse_improper(record)
        return record


def bank(
    items: Any, model: Any = None, *, key: Any = None, mean: Any = 0.0, variance: Any = 1.0
) -> Bank:
    """A bank from known parameters, for scoring or simulating.

    Args:
        items: A table such as `fit.items`, `fit.options` or `fit.shared`, its path, a mapping of
            columns, or a list of these. The codes are 0, 1, 2... unless a table names the options.
            A componential model takes its items from its structure, and a mapping by operation.
            Columns `a_<dimension>` and `intercept1`... give several dimensions.
        model: As in `irtjax.fit`; by default the table's `model` column.
        key: The right answers, for option models.
        mean: Of ability in the population.
        variance: Of ability in the population; in several dimensions, it may be a matrix.
    """
    sources = list(items) if isinstance(items, list | tuple) else [items]
    if isinstance(model, OperationFamily) and model.componential:
        blank = Blank.of_structure(model, key)
    else:
        sources = [_named(each) for each in sources]
        if (
            "a" not in sources[0]
            and len(slopes := sources[0].filter(regex="^a_(?!(.*_)?se$)").T) > 1
        ):
            return _in_dimensions(sources, slopes.T, model, key, (mean, variance))
        blank = _blank_of_tables(sources, model, key)
    names, codes = blank.codebook.names, blank.codebook.items
    values = Values(
        names, blank.items.families(), "items=", lambda i: codes[i].lookup, blank.components
    )
    for source in (*sources, {"mean": mean, "variance": variance}):
        values.add(source)
    if blank.components is not None and np.isnan(values.effects.vector).any():
        pairs = zip(blank.components.labels, values.effects.vector, strict=True)
        lacking = (f"{p.reported_name} of {level}" for (p, level), x in pairs if np.isnan(x))
        raise InputError(f"items= lacks the {listing(lacking)}.")
    population = Population(np.asarray(mean, float), np.asarray(variance, float))
    return Bank(blank.filled(values.by_slot(blank.items)[0], population, values.effects.vector))


def _in_dimensions(
    tables: list[pd.DataFrame], slopes: pd.DataFrame, model: Any, key: Any, moments: tuple
) -> Bank:
    """The items as they are along their first dimension, and then with the others."""
    given = np.nan_to_num(
        np.column_stack([numbers(x, f"items=: {name}") for name, x in slopes.items()])
    )
    names, n = [name[2:] for name in slopes], given.shape[1]
    try:
        mean, variance = (
            np.broadcast_to(np.array(moments[0], float), n),
            np.array(moments[1], float),
        )
        variance = variance.reshape(n, n) if variance.ndim == 2 else variance * np.eye(n)
        np.linalg.cholesky(variance)
    except (ValueError, TypeError):
        raise InputError(
            f"mean= and variance= must describe {listing(names)}, with a positive definite matrix."
        ) from None
    related = [name for name, row in zip(names, variance, strict=True) if np.count_nonzero(row) > 1]
    members = {name: slopes.index[column != 0] for name, column in zip(names, given.T, strict=True)}
    dimensions = Dimensions.of(members, related, None, list(slopes.index))
    assert dimensions is not None
    order = [names.index(name) for name in dimensions.names]
    by_place = np.take_along_axis(given[:, order], dimensions.places(), axis=1)
    first = tables[0].drop(columns=slopes.columns).filter(regex="^(?!a_)").assign(a=by_place[:, 0])
    record = bank(
        [first.assign(intercept=first.get("intercept1", np.nan)), *tables[1:]], model, key=key
    ).record
    items = dimensions.applied(record.items)
    for block in items.blocks:
        if "loadings" in block.params:
            block.params["loadings"][:] = by_place[block.columns, 1:]
    groups = Groups.known(mean[order], variance[np.ix_(order, order)], dimensions.n_specific)
    found = Bank(
        replace(
            record,
            items=items,
            population=groups.mixture.pooled(),
            groups=groups,
            dimensions=dimensions,
        )
    )
    if (odd := (found.slopes().to_numpy() != given[:, order]).any(axis=1)).any():
        raise InputError(
            f"The model of {listing(slopes.index[odd])} cannot have those slopes. Its first is 1."
        )
    return found


def as_bank(source: Any, model: Any = None, key: Any = None, several: bool = False) -> Bank:
    """From a bank, the path of a saved one, or what `bank` takes. See `Bank.plain`."""
    if isinstance(source, Bank) or is_bank_file(source):
        return as_loaded(source).plain(several)
    return bank(source, model, key=key).plain(several)


def _named(source: Any) -> pd.DataFrame:
    table = as_table(pd.DataFrame(source) if isinstance(source, Mapping) else source)
    if isinstance(table.index, pd.RangeIndex):
        return table.set_axis([f"item{number + 1}" for number in range(len(table))])
    return table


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


def _codes(options: Sequence[Label], key: list[Label]) -> ItemCodes:
    codes = tuple(sorted({*options, *key}, key=lambda code: (isinstance(code, str), code)))
    places = {code: place for place, code in enumerate(codes)}
    is_text = any(isinstance(code, str) for code in codes)
    return ItemCodes(
        codes, places, "none" if is_text else "declared", tuple(map(places.__getitem__, key))
    )
