"""Opening a saved bank."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np

from irtjax.errors import InputError, listing
from irtjax.model.grids import NODE_COUNTS
from irtjax.model.likelihood import tabulate
from irtjax.model.population import STANDARD
from irtjax.numerics.programs import on_host
from irtjax.numerics.quadrature import Stretch
from irtjax.workflow import bank_reader
from irtjax.workflow.bank import Bank
from irtjax.workflow.record import Record
from irtjax.workflow.result import Fit


def load(path: str | PathLike[str], *, families: Iterable[Any] = ()) -> Bank:
    """Open a saved bank. One that a fit saved comes back as a `Fit`, without its data.

    Args:
        path: A JSON file written by `save`. Loading runs no code.
        families: Families of your own that the bank uses.
    """
    record = bank_reader.read(path, families)
    refuse_improper(record)
    return Bank(record) if record.statistics is None else Fit(record)


def as_loaded(source: Any) -> Bank:
    """From a fit, a bank or the path of one."""
    bank = load(source) if is_bank_file(source) else source
    if not isinstance(bank, Bank):
        raise InputError(
            f"This needs a result of irtjax.fit or a bank, not {type(source).__name__}."
        )
    return bank


def is_bank_file(source: Any) -> bool:
    return isinstance(source, str | PathLike) and str(source).lower().endswith(".json")


@on_host
def refuse_improper(record: Record) -> None:
    grid = Stretch(0, 1, -2, 2).grid(NODE_COUNTS[0])
    table = np.asarray(tabulate(record.items, STANDARD, grid).log_prob)
    if len(improper := np.flatnonzero(~np.isfinite(table).all(axis=(1, 2)))):
        raise InputError(
            f"The parameters of {listing(record.codebook.names[i] for i in improper)} give no "
            "valid probabilities. Are the thresholds in order?"
        )
