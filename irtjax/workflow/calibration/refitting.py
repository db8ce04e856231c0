"""Making a fit again from a saved bank and the data that calibrated it."""

from dataclasses import replace
from typing import Any

from irtjax.errors import InputError
from irtjax.workflow.banks.loading import as_loaded
from irtjax.workflow.calibration.fitting import fit
from irtjax.workflow.calibration.result import Fit


def with_data(source: Any, data: Any, purpose: str) -> Fit:
    """A bank does not record priors or constraints, so only a fit at the defaults can be redone."""
    bank = as_loaded(source)
    if isinstance(bank, Fit) and bank.origin is not None:
        if data is not None and data is not bank.data:
            raise InputError("A fit keeps its own data. For other data=, fit those.")
        return bank
    if data is None:
        raise InputError(f"{purpose} needs responses, and a bank holds none. Pass them as data=.")
    record = bank.record
    if record.groups is not None:
        raise InputError(
            f"{purpose} needs a fit of one normal ability, with no groups or covariates."
        )
    families = dict(zip(record.codebook.names, record.families, strict=True))
    if record.components is not None:
        part = record.components.family
        whole = replace(part, structure=bank.structure)
        families = {name: whole if each == part else each for name, each in families.items()}
    again = fit(
        bank.responses(data), families, method=record.method, start=bank, se=False, pooled=True
    )
    if isinstance(bank, Fit) and abs(again.log_posterior - bank.log_posterior) > 0.1:
        raise InputError(
            "The bank was calibrated on other data, or with priors=, fixed=, equal= or design=, "
            "which it does not record. Fit these data with your options, and pass that fit."
        )
    return again
