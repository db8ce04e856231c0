"""`irtjax.fit`."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from irtjax.data.read import read
from irtjax.errors import ConvergenceWarning, InputError, unknown, whole_number
from irtjax.estimators.covariance import DENSE_LIMIT, Covariance, covariance, fits_densely
from irtjax.estimators.driver import Solution, maximise
from irtjax.estimators.em import EM
from irtjax.estimators.lbfgs import LBFGS
from irtjax.estimators.newton import Newton
from irtjax.model.chunks import MISSING
from irtjax.model.parameter_map import POPULATION_SLOTS
from irtjax.numerics.programs import on_host
from irtjax.workflow.components import Components
from irtjax.workflow.diagnose import statuses
from irtjax.workflow.notes import data_notes, model_notes, shortfall
from irtjax.workflow.progress import ProgressBar
from irtjax.workflow.rasch_fitting import fit_by_scores
from irtjax.workflow.record import METHODS, LinearEffects, Record, Statistics
from irtjax.workflow.result import Fit, Origin
from irtjax.workflow.setup import Setup, set_up

_OPTIMIZERS = {"em": EM(), "newton": Newton(), "lbfgs": LBFGS()}
_MOST_HERMITE_NODES = 301


@on_host
def fit(
    data: Any,
    model: Any = "auto",
    *,
    method: str = "mml",
    priors: Any = "auto",
    se: bool = True,
    fixed: Any = None,
    equal: Any = None,
    start: Any = None,
    design: Any = None,
    steps: Any = None,
    correct_bias: bool = True,
    starts: int | str = "auto",
    optimizer: str = "em",
    quadrature: int | str = "auto",
    max_iter: int = 1000,
    progress: bool | None = None,
    **reading: Any,
) -> Fit:
    """Calibrate items by maximum likelihood, or by the posterior mode under priors.

    Args:
        data: Responses, or anything that `irtjax.read` takes.
        model: A name, a family, or a mapping from item to either. The names are `rasch`, `1pl`,
            `2pl`, `3pl`, `4pl`, `ogive`, `pcm`, `rsm`, `gpcm`, `grm`, `nominal`, `nested-logit`,
            `nested-logit-3pl`, `samejima`, `thissen-steinberg`, `thissen-steinberg-shared`,
            `nedelsky`, `distractor`, `distractor-1` to `distractor-4`, and `open-response`. `auto`
            is the 2PL for right/wrong items and the GPCM for items that are declared ordered.
        method: `mml` is marginal. `cml` (conditional) and `jml` (joint) take the Rasch model, the
            PCM and the RSM, which `auto` then stands for.
        priors: None for plain maximum likelihood, or densities by parameter, which replace all
            defaults. `auto` gives priors to families with asymptotes and to items that diverge.
        se: Whether to compute standard errors.
        fixed: Values to hold: a bank, a table by item, a mapping such as `{"c": 0.25}`, or a list
            of these. Items that are fixed whole set the scale, and the population is estimated.
        equal: Parameters that all items share, or a mapping from parameter to sets of items.
        start: Starting values, in the same forms as `fixed`.
        design: A table by item whose effects add up to the difficulties. Columns of numbers give
            the LLTM, and columns of labels give facets.
        steps: The facet whose levels have thresholds of their own.
        correct_bias: Whether JML's estimates are multiplied by 1 - 1/(items a person answered).
        starts: The search for a higher mode ends once this many starts in a row have found none.
            1 is no search. `auto` searches under families that have several modes, unless `start`
            is given.
        optimizer: `em`, `newton` or `lbfgs`. All reach the same optimum.
        quadrature: `auto` follows the test. A number asks for that many Gauss–Hermite nodes.
        max_iter: The most passes over the data.
        progress: Whether to show a progress bar; by default, for long fits on a terminal.
        reading: Options of `irtjax.read`, such as `key=`.

    Raises:
        InputError: With the cause and the remedy, for data or options that cannot be used.

    Warns:
        ConvergenceWarning: If the result is not the exact maximum.
    """
    hermite = _hermite_nodes(quadrature)
    if (method := str(method).lower()) not in METHODS:
        raise unknown("method", method, METHODS)
    if str(optimizer).lower() not in _OPTIMIZERS:
        raise unknown("optimizer", optimizer, _OPTIMIZERS)
    whole_number(max_iter, "max_iter=")
    setup = set_up(read(data, **reading), model, priors, fixed, equal, start, method, design, steps)
    if starts == "auto":
        usual = max(block.family.starts for block in setup.problem.items.blocks)
        starts = usual if start is None or isinstance(start, list) and not start else 1
    if optimizer.lower() == "newton" and not fits_densely(setup.problem):
        raise InputError(f"optimizer='newton' takes at most {DENSE_LIMIT:,} parameters. Use 'em'.")

    by_scores = None
    if method != "mml":
        by_scores = fit_by_scores(setup, method, se, correct_bias, max_iter)
        solution, spread = by_scores[:2]
    else:
        with ProgressBar(progress) as bar:
            solution = maximise(
                setup.problem,
                setup.given,
                setup.data,
                optimizer=_OPTIMIZERS[optimizer.lower()],
                hermite=hermite,
                max_iter=max_iter,
                starts=whole_number(starts, "starts="),
                report=bar.report,
            )
            spread = covariance(solution) if se else None

    failure = warning = shortfall(solution, max_iter, hermite)
    if failure is None and not solution.integrated:
        warning = (
            f"{hermite} Gauss–Hermite nodes leave an error of {solution.integration_error:.2g} "
            "in the log-likelihood. Leave quadrature= at 'auto' for the exact one."
        )
    if warning:
        warnings.warn(warning, ConvergenceWarning, stacklevel=4)
    record = _record(setup, solution, spread, failure is None, warning)
    record = by_scores.amend(record, method) if by_scores else record
    origin = Origin(
        setup.problem, setup.given, solution.problem, solution.reached, spread and spread.joint
    )
    return Fit(record, setup.responses, origin)


def _hermite_nodes(quadrature: Any) -> int | None:
    if isinstance(quadrature, Integral) and 2 <= int(quadrature) <= _MOST_HERMITE_NODES:
        return int(quadrature)
    if quadrature is None or quadrature == "auto":
        return None
    raise InputError(
        f"quadrature= takes 'auto' or a number of Gauss–Hermite nodes from 2 to "
        f"{_MOST_HERMITE_NODES}, not {quadrature!r}."
    )


def _record(
    setup: Setup,
    solution: Solution,
    spread: Covariance | None,
    converged: bool,
    warning: str | None,
) -> Record:
    data = setup.responses
    n_persons = data.n_persons
    if setup.totals.sum(axis=1).max() < n_persons:
        answered = (setup.data.codes != MISSING).any(axis=0)
        n_persons = round(answered.sum() if data.counts is None else data.counts @ answered)
    notes = [
        *filter(None, [warning]),
        *data_notes(data, setup, n_persons),
        *model_notes(setup, solution, spread),
    ]
    statistics = Statistics(
        loglik=solution.loglik,
        log_posterior=solution.log_posterior,
        converged=converged,
        n_parameters=int(setup.problem.map.free.sum()),
        n_persons=n_persons,
        n_missing=data.n_missing,
        n_passes=solution.n_passes,
        n_nodes=len(solution.grid.nodes),
        integration_error=float(solution.integration_error),
        notes=tuple(notes),
    )
    errors = None
    if spread is not None:
        mean, log_sd = np.sqrt(abs(np.diag(spread.border)[-POPULATION_SLOTS:]))
        errors = float(mean), float(2 * solution.population.variance * log_sd)
    return Record(
        *(data.codebook, solution.items, solution.population, setup.table),
        setup.totals.sum(axis=1).round().astype(int),
        statuses(data, setup, solution, spread),
        None if spread is None else spread.by_item,
        *(errors, statistics, _components(setup, solution, spread)),
        _design(setup, solution, spread),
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
