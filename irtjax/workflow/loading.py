"""Banks from a saved file or from a table of parameters."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.codebook import Codebook, ItemCodes
from irtjax.data.labels import by_position
from irtjax.errors import InputError, listing
from irtjax.families.catalog import as_family
from irtjax.families.constants import Constants
from irtjax.model.chunks import MISSING
from irtjax.model.grids import NODE_COUNTS
from irtjax.model.items import Items
from irtjax.model.likelihood import tabulate
from irtjax.model.model import UNKNOWN
from irtjax.model.population import Population
from irtjax.numerics.programs import on_host
from irtjax.numerics.quadrature import Stretch
from irtjax.workflow import bank_file
from irtjax.workflow.bank import Bank
from irtjax.workflow.record import Record
from irtjax.workflow.result import Fit
from irtjax.workflow.values import Values, as_table


def load(path: str | PathLike[str], *, families: Iterable[Any] = ()) -> Bank:
    """Open a saved bank. One that a fit saved comes back as a `Fit`, without its data.

    Args:
        path: A JSON file written by `save`. Loading runs no code.
        families: Families of your own that the bank uses.
    """
    record = bank_file.read(path, families)
    _refuse_improper(record)
    return Bank(record) if record.statistics is None else Fit(record)


def is_bank_file(source: Any) -> bool:
    return isinstance(source, str | PathLike) and str(source).lower().endswith(".json")


def bank(items: Any, model: Any = None, *, mean: float = 0.0, variance: float = 1.0) -> Bank:
    """A bank from known parameters, for scoring or simulating. Its codes are 0, 1, 2...

    Args:
        items: A table by item, its path, or a mapping of columns, such as `a`, `b`, `c` or `b1`.
        model: As in `irtjax.fit`; by default the table's `model` column.
        mean: Of ability in the population.
        variance: Of ability in the population.
    """
    table = as_table(pd.DataFrame(items) if isinstance(items, Mapping) else items)
    if isinstance(table.index, pd.RangeIndex):
        table = table.set_axis([f"item{number + 1}" for number in range(len(table))])
    names = tuple(name if isinstance(name, int) else str(name) for name in table.index)
    if model is None and "model" not in table:
        raise InputError("Name the items' model with model=, or in a column called model.")
    model = table["model"].to_dict() if model is None else model
    chosen = by_position(model, names, "model=") if isinstance(model, Mapping) else {}
    everyone = None if chosen else as_family(model)
    families = [everyone or as_family(chosen.get(position)) for position in range(len(names))]
    values = Values(names, families, "items=")
    values.add(table)
    values.add({"mean": mean, "variance": variance})

    tops = values.top_categories()
    index = np.arange(max(tops.max(), 1) + 1)
    template = Items.of(families, Constants.of(index <= tops[:, None]))
    given, active = values.by_slot(template)[0], template.active
    if len(lacking := np.flatnonzero((tops == 0) | (np.isnan(given) & active).any(axis=1))):
        family = families[lacking[0]]
        needed = (p.reported_name + ("1..." if p.per else "") for p in family.parameters)
        raise InputError(
            f"The table lacks parameters of {listing(names[i] for i in lacking)}. The model "
            f"{family.name} needs the columns {listing(needed)}."
        )
    codes = [ItemCodes(tuple(range(n + 1)), {k: k for k in range(n + 1)}, "declared") for n in tops]
    omitted = [[MISSING if family.responses == "options" else 0, MISSING] for family in families]
    record = Record(
        Codebook(names, tuple(codes)),
        template.with_values(np.where(active, given, template.host_values())),
        Population(np.asarray(mean, float), np.asarray(variance, float)),
        np.hstack([omitted, np.where(index <= tops[:, None], index, UNKNOWN)]).astype(np.int8),
        np.zeros(len(names), int),
        ("ok",) * len(names),
    )
    _refuse_improper(record)
    return Bank(record)


@on_host
def _refuse_improper(record: Record) -> None:
    grid = Stretch(0, 1, -2, 2).grid(NODE_COUNTS[0])
    table = np.asarray(tabulate(record.items, record.population, grid).log_prob)
    if len(improper := np.flatnonzero(~np.isfinite(table).all(axis=(1, 2)))):
        raise InputError(
            f"The parameters of {listing(record.codebook.names[i] for i in improper)} give no "
            "valid probabilities. Are the thresholds in order?"
        )
