"""Opening a saved bank."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from irtjax.errors import InputError, unknown
from irtjax.workflow.banks import reader
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.blank import refuse_improper
from irtjax.workflow.banks.table_bank import Told, bank_of
from irtjax.workflow.calibration.result import Fit
from irtjax.workflow.exchange.parameters import by_way_of_a_bank


def load(path: str | PathLike[str], *, families: Iterable[Any] = (), **told: Any) -> Bank:
    """Open a saved bank, or a table of parameters. A saved fit comes back without its data.

    Args:
        path: A JSON file written by `save`, or a table that `irtjax.bank` takes. Loading runs no
            code.
        families: Families of your own that the bank uses.
        told: For a table, the options of `irtjax.bank`, such as `model=` and `D=`.
    """
    told = {name: value for name, value in told.items() if value is not None}
    if strangers := [name for name in told if name not in Told._fields]:
        raise unknown("option", strangers[0], Told._fields)
    if not is_bank_file(path):
        return bank_of(path, Told(**told), strict=True)
    if told:
        raise InputError(
            f"{next(iter(told))}= is for a table of parameters, and {path} is a saved bank, which "
            "has its own. Leave it out."
        )
    record = reader.read(path, families)
    refuse_improper(record)
    return Bank(record) if record.statistics is None else Fit(record)


def as_loaded(source: Any) -> Bank:
    """From a fit, a bank, or the path of a bank or of a table of parameters."""
    with by_way_of_a_bank():
        bank = load(source) if isinstance(source, str | PathLike) else source
    if not isinstance(bank, Bank):
        raise InputError(
            f"This needs a result of irtjax.fit or a bank, not {type(source).__name__}."
        )
    return bank


def is_bank_file(source: Any) -> bool:
    """By its name, or else by its first character."""
    if not isinstance(source, str | PathLike):
        return False
    if str(source).lower().endswith(".json") or not Path(source).is_file():
        return str(source).lower().endswith(".json")
    try:
        with Path(source).open("rb") as file:
            return file.read(1) == b"{"
    except OSError:
        return False
