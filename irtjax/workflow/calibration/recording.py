"""From a solution to the record of a fit."""

from dataclasses import replace

import numpy as np

from irtjax.estimators.covariance import Covariance
from irtjax.estimators.driver import Solution
from irtjax.model.stores import n_answered
from irtjax.numerics import processes
from irtjax.numerics.cores import device_name
from irtjax.numerics.quadrature import finest
from irtjax.workflow.banks.groups import Groups, Variants
from irtjax.workflow.banks.record import LinearEffects, Record, Statistics
from irtjax.workflow.calibration.notes import data_notes, model_notes
from irtjax.workflow.calibration.population_notes import population_notes
from irtjax.workflow.calibration.statuses import statuses
from irtjax.workflow.specification.components import Components
from irtjax.workflow.specification.setup import Setup


def record_of(
    setup: Setup,
    solution: Solution,
    spread: Covariance | None,
    converged: bool,
    warning: str | None,
    rotation: str | None,
) -> Record:
    data = setup.responses
    n_persons = data.n_persons
    if setup.totals.sum(axis=1).max() < n_persons:
        answered = n_answered(setup.data.codes) > 0
        own = answered.sum() if data.counts is None else data.counts @ answered
        n_persons = round(float(own if data.elsewhere is None else processes.total(own)))
    notes = [
        *filter(None, [warning]),
        *data_notes(data, setup, n_persons),
        *model_notes(setup, solution, spread),
        *population_notes(setup, solution, rotation),
    ]
    statistics = Statistics(
        loglik=solution.loglik,
        log_posterior=solution.log_posterior,
        converged=converged,
        n_parameters=int(setup.problem.map.free.sum()),
        n_persons=n_persons,
        n_missing=data.n_missing,
        n_passes=solution.n_passes,
        n_nodes=len(finest(solution.grid).nodes),
        integration_error=float(solution.integration_error),
        notes=tuple(notes),
        device=device_name(),
    )
    errors = None
    if spread is not None and setup.extension is None:
        mean, log_sd = np.sqrt(abs(np.diag(spread.border)[-2:]))
        errors = float(mean), float(2 * solution.population.variance * log_sd)
    record = Record(
        *(data.codebook, solution.items, solution.population.pooled(), setup.table),
        setup.totals.sum(axis=1).round().astype(int),
        statuses(data, setup, solution, spread),
        None if spread is None else spread.by_item,
        *(errors, statistics, _components(setup, solution, spread)),
        _design(setup, solution, spread),
    )
    return _with_groups(record, setup, solution, spread)


def _with_groups(
    record: Record, setup: Setup, solution: Solution, spread: Covariance | None
) -> Record:
    """`record` has every copy of an item so far. It keeps those of the reference group."""
    latent, background = solution.problem.latent, setup.data.background
    if setup.extension is None or latent is None or background is None:
        return record
    (grouping, predictors, dimensions, _), at = setup.extension, slice(-latent.size, None)
    covariance = None if spread is None else spread.border[at, at]
    groups = Groups(
        grouping.names, grouping.reference, latent, solution.reached[at], covariance, predictors
    )
    record = replace(record, groups=groups, dimensions=dimensions)
    if grouping.totals is None or not grouping.varying.any():
        return record
    columns, counts = background.columns, grouping.totals[1].sum(axis=-1).round().astype(int)
    by_group = np.array(record.statuses, object)[columns]
    by_group[grouping.varying & ~grouping.answered] = "no responses"
    covariances = None if record.covariances is None else record.covariances[columns]
    variants = Variants(
        grouping.varying, record.items.host_values()[columns], covariances, counts, by_group
    )
    own = columns[grouping.reference]
    return replace(
        record,
        items=record.items.take(own),
        statuses=tuple(by_group[grouping.reference]),
        covariances=None if record.covariances is None else record.covariances[own],
        groups=replace(groups, variants=variants),
    )


def _design(setup: Setup, solution: Solution, spread: Covariance | None) -> LinearEffects | None:
    if setup.design is None or (loadings := setup.design.loadings) is None:
        return None
    effects, errors = solution.problem.map.effects, None
    if spread is not None:
        errors = np.sqrt(abs((loadings @ effects(effects(spread.border).T) * loadings).sum(axis=1)))
    return replace(setup.design, estimates=loadings @ effects(solution.reached), errors=errors)


def _components(setup: Setup, solution: Solution, spread: Covariance | None) -> Components | None:
    if setup.components is None:
        return None
    effects = solution.problem.map.effects
    covariance = None if spread is None else effects(effects(spread.border).T)
    return replace(setup.components, estimates=effects(solution.reached), covariance=covariance)
