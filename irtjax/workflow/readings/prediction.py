"""`irtjax.predict`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.structure import read_structure
from irtjax.errors import InputError, listing, unknown
from irtjax.families.averaged import AveragedDistractor
from irtjax.families.distractor import LOG_DELTA, Distractor
from irtjax.families.operations import GAMMA
from irtjax.numerics.priors import Normal
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.blank import Blank
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.banks.record import Record


def predict(fit: Any, structure: Any, *, key: Any = None) -> Bank:
    """A bank of new items from their structure alone, which scores people with no calibration.

    Its standard errors carry the uncertainty of the operations, and the spread of δ if that is
    free. They take the componential model to be true.

    Args:
        fit: A componential fit, its bank, or the path of one.
        structure: The rows of the new items, with the fit's operations as columns.
        key: Their right answers, unless each has a row of zeros for its key.
    """
    record = as_bank(fit).record
    if (fitted := record.components) is None or fitted.estimates is None:
        raise InputError("Prediction needs a componential model. Fit one with structure=.")
    family = replace(fitted.family, structure=_with_columns(structure, fitted.operations))
    if isinstance(family, Distractor) and family.asymptotes:
        family = AveragedDistractor(**vars(family))
    blank = Blank.of_structure(family, key)
    components, items = blank.components, blank.items
    assert components is not None and isinstance(GAMMA.prior, Normal)

    # An interaction that the calibration never met has its prior.
    at = fitted.positions(components.labels)
    effects, design = (
        np.where(at < 0, GAMMA.prior.mean, fitted.estimates[at]),
        components.effects(items).design,
    )
    mean, sd, error = (
        _spread_of_delta(record) if isinstance(family, AveragedDistractor) else (0, 0, 0)
    )
    values = items.by_slot(lambda _, p: {LOG_DELTA.name: mean, "delta_sd": sd}.get(p.name, 0.0))
    found = blank.filled(values, record.population, effects)
    if fitted.covariance is not None:
        covariance = fitted.covariance[np.ix_(at, at)] * np.outer(at >= 0, at >= 0)
        covariance += np.diag((at < 0) * GAMMA.prior.sd**2)
        is_delta = items.by_slot(lambda _, p: p.name == LOG_DELTA.name) & items.active
        of_delta = (is_delta[:, None] & is_delta[..., None]) * (
            error**2 + sd**2 * np.eye(items.n_slots)
        )
        found = replace(
            found,
            covariances=design @ covariance @ design.swapaxes(1, 2) + of_delta,
            population_errors=record.population_errors,
            components=replace(components, estimates=effects, covariance=covariance),
        )
    unmet = [
        [components.labels[k][1] for k in np.flatnonzero(row & (at < 0))]
        for row in design.any(axis=1)
    ]
    statuses = tuple(f"{listing(each)} not in the calibration" if each else "ok" for each in unmet)
    reading = replace(record.codebook, names=found.codebook.names, items=found.codebook.items)
    return Bank(replace(found, statuses=statuses, codebook=reading))


def _with_columns(source: Any, operations: tuple[str, ...]) -> pd.DataFrame:
    """The table with the fit's columns. Those that it lacks are 0."""
    given, rows = read_structure(source)
    table = pd.DataFrame.from_records(
        [row for options in rows.values() for row in options.values()],
        pd.MultiIndex.from_tuples(
            [(item, each) for item in rows for each in rows[item]], names=["item", "option"]
        ),
        columns=given,
    )
    for name in table.columns[table.any()].difference(operations):
        raise InputError(f"structure=: {unknown('calibrated operation', name, operations)}")
    return table.reindex(columns=list(operations), fill_value=0)


def _spread_of_delta(record: Record) -> tuple[float, float, float]:
    """The mean of log δ over the calibrated distractors, its SD, and the error of that mean."""
    if averaged := [b for b in record.items.blocks if isinstance(b.family, AveragedDistractor)]:
        raise InputError(
            f"This bank is itself a prediction ({averaged[0].family.name}). Use the fit."
        )
    if record.covariances is None and record.statistics is not None:
        raise InputError("The spread of free δ needs their standard errors. Fit with se=True.")
    own = record.items.by_slot(
        lambda b, p: p.name == LOG_DELTA.name and b.constants.structure is not None
    )
    own &= record.items.active
    values = record.items.host_values()[own]
    variances = 0 if record.covariances is None else np.einsum("ipp->ip", record.covariances)[own]
    # Under a prior the estimates vary less than the true values do, by their posterior variance.
    sd = np.sqrt(values.var() + np.mean(variances))
    return values.mean(), sd, sd / np.sqrt(values.size)
