"""`irtjax.rescale`."""

from dataclasses import replace
from numbers import Real
from typing import Any

import jax
import numpy as np

from irtjax.analysis.rescaling import rescaled
from irtjax.errors import InputError, listing, unknown
from irtjax.numerics.programs import on_host
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.loading import as_loaded
from irtjax.workflow.calibration.result import Fit


@on_host
def rescale(fit: Any, origin: str | None = None, *, A: float = 1.0, B: float = 0.0) -> Bank:
    """The same items and population on the scale A θ + B. Errors take A and B as known.

    Args:
        fit: A fit, which keeps its data, or a bank.
        origin: In place of `B`: `persons` puts 0 at the population's mean, and `items` at the mean
            of the items' `b`.
        A: The stretch. Models whose slope is fixed take only 1.
        B: The shift.
    """
    bank = as_loaded(fit).plain()
    record, population = bank.record, bank.record.population
    if not (isinstance(A, Real) and isinstance(B, Real) and 0 < A < np.inf and np.isfinite(B)):
        raise InputError(f"A= must be positive and B= finite, not {A!r} and {B!r}.")
    if origin not in (None, "persons", "items"):
        raise unknown("origin", origin, ["persons", "items"])
    if record.components is not None:
        raise InputError("A componential model cannot be rescaled. Use scale= in scoring.")
    if origin == "items" and "b" not in bank.items and "b1" not in bank.items:
        raise InputError("origin='items' needs items that have a difficulty b.")
    if origin is not None:
        table = bank.items.reindex(columns=["b"])["b"].fillna(
            bank.items.filter(regex=r"^b\d+$").mean(axis=1)
        )
        B = -A * float(population.mean if origin == "persons" else table.mean())
    theta = population.mean + np.sqrt(population.variance) * np.linspace(-4, 4, 33)
    values, jacobians, gaps = jax.device_get(
        rescaled(record.items, theta, np.float64(A), np.float64(B))
    )
    if (lost := ~(gaps < 1e-6)).any():
        raise InputError(
            f"The model of {listing(bank.items.index[lost])} has no form with A = {A:.4g} and "
            f"B = {B:.4g}. A fixed slope allows only A = 1; for reporting, use scale= in scoring."
        )
    covariances, errors, statistics = (
        record.covariances,
        record.population_errors,
        record.statistics,
    )
    note = f"Rescaled by A = {A:.4g} and B = {B:.4g}."
    record = replace(
        record,
        items=record.items.with_values(values),
        population=replace(
            population,
            mean=np.asarray(A * population.mean + B),
            variance=np.asarray(A**2 * population.variance),
        ),
        groups=record.groups and record.groups.rescaled(float(A), float(B)),
        covariances=None
        if covariances is None
        else jacobians @ covariances @ jacobians.swapaxes(1, 2),
        population_errors=errors and (A * errors[0], A**2 * errors[1]),
        statistics=statistics and replace(statistics, notes=(*statistics.notes, note)),
        design=None,
    )
    return Fit(record, bank.data) if isinstance(bank, Fit) else bank.moved(record)
