"""`irtjax.fit`."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np

from irtjax.data.read import read
from irtjax.data.responses import Responses
from irtjax.errors import ConvergenceWarning, InputError, listing, unknown, whole_number
from irtjax.estimators.covariance import covariance, dense_limit, fits_densely
from irtjax.estimators.driver import maximise
from irtjax.estimators.em import EM
from irtjax.estimators.lbfgs import LBFGS
from irtjax.estimators.newton import Newton
from irtjax.model.spaces import MOST_NODES
from irtjax.numerics.programs import on_host
from irtjax.workflow.banks.record import METHODS
from irtjax.workflow.calibration.checkpoints import Checkpoint
from irtjax.workflow.calibration.notes import refuse_unlinked_groups, shortfall
from irtjax.workflow.calibration.rasch_fitting import fit_by_scores
from irtjax.workflow.calibration.recording import record_of
from irtjax.workflow.calibration.result import Fit, Origin
from irtjax.workflow.calibration.rotation import rotated, rotation_name
from irtjax.workflow.progress import ProgressBar
from irtjax.workflow.specification.dimensions import Dimensions
from irtjax.workflow.specification.extension import Wanted
from irtjax.workflow.specification.setup import set_up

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
    reference: Any = None,
    invariant: Any = None,
    pooled: bool = False,
    formula: str | None = None,
    distribution: str = "normal",
    dimensions: Any = None,
    correlated: Any = True,
    testlets: Any = None,
    rotation: str = "auto",
    correct_bias: bool = True,
    starts: int | str = "auto",
    optimizer: str = "em",
    quadrature: int | str = "auto",
    max_iter: int = 1000,
    checkpoint: Any = None,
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
            defaults. `auto` gives priors to families with asymptotes and to items that diverge,
            and learns them from the items where persons are few for those.
        se: Whether to compute standard errors.
        fixed: Values to hold: a bank, a table by item, a mapping such as `{"c": 0.25}`, or a list
            of these. Items that are fixed whole set the scale, and the population is estimated.
        equal: Parameters that all items share, or a mapping from parameter to sets of items.
        start: Starting values, in the same forms as `fixed`.
        design: A table by item whose effects add up to the difficulties. Columns of numbers give
            the LLTM, and columns of labels give facets.
        steps: The facet whose levels have thresholds of their own.
        reference: The group that sets the scale; by default the first in order.
        invariant: The items that are equal across the groups; by default all.
        pooled: Fit one population, although the data have groups or covariates.
        formula: Of the latent regression, such as `"~ age * sex"`; by default every covariate.
        distribution: That of ability: `normal`, or a `smooth` shape that is estimated.
        dimensions: A mapping from dimension to items, or a count for an exploratory fit.
        correlated: Whether the dimensions are, or a list of those that are. False gives a bifactor
            model, where one dimension has all the items.
        testlets: A mapping from testlet to items. Each adds an effect that its items share.
        rotation: Of an exploratory fit: `oblimin`, `varimax`, `quartimax` or `none`. `auto` is the
            first if the factors are `correlated`, and else the second.
        correct_bias: Whether JML's estimates are multiplied by 1 - 1/(items a person answered).
        starts: The search for a higher mode ends once this many starts in a row have found none.
            1 is no search. `auto` searches under families that have several modes, unless `start`
            is given.
        optimizer: `em`, `newton` or `lbfgs`. All reach the same optimum.
        quadrature: `auto` follows the test. A number asks for that many Gauss–Hermite nodes, or
            for that many nodes for each of several dimensions.
        max_iter: The most passes over the data.
        checkpoint: A file in which a marginal fit keeps its place. The same call goes on from
            there, and removes the file once it has converged.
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
    if (
        formula is not None
        and not isinstance(data, Responses)
        and reading.get("covariates") is None
    ):
        reading["covariates"] = formula if "~" in formula else f"~ {formula}"
    data = read(data, **reading)
    axes = Dimensions.of(dimensions, correlated, testlets, data.items)
    wanted = _usable(
        Wanted(reference, invariant, formula, distribution, axes), data, method, pooled
    )
    if data.elsewhere is not None and (
        wanted is None or wanted.extends(wanted.view(data)) or data.persons.is_sample
    ):
        raise InputError(
            "distributed=True fits one normal ability by method='mml', with no groups, covariates, "
            "weights or clusters."
        )
    if axes is not None and hermite is not None:
        _require_few_nodes(hermite, axes)
    turn = rotation_name(rotation, correlated is not False)
    setup = set_up(data, model, priors, fixed, equal, start, method, design, steps, wanted)
    refuse_unlinked_groups(setup)
    if starts == "auto":
        usual = max(block.family.starts for block in setup.problem.items.blocks)
        starts = usual if start is None or isinstance(start, list) and not start else 1
    limit = dense_limit(setup.problem)
    if optimizer.lower() == "newton" and not fits_densely(setup.problem):
        raise InputError(f"optimizer='newton' takes at most {limit:,} parameters. Use 'em'.")
    if se and not fits_densely(setup.problem) and len(setup.sources) > len(data.items):
        raise InputError(
            f"Where items differ between groups, standard errors take at most {limit:,} "
            "parameters. Name more items in invariant=, or pass se=False."
        )

    by_scores, place = None, None if checkpoint is None else Checkpoint(checkpoint, setup)
    if method != "mml":
        with ProgressBar(progress, "Fitting"):
            by_scores = fit_by_scores(setup, method, se, correct_bias, max_iter)
        solution, spread = by_scores[:2]
    else:
        with ProgressBar(progress, "Fitting") as bar:
            solution = maximise(
                setup.problem,
                setup.given,
                setup.data,
                optimizer=_OPTIMIZERS[optimizer.lower()],
                n_nodes=hermite,
                max_iter=max_iter,
                starts=whole_number(starts, "starts="),
                hierarchical=setup.hierarchical,
                resume=place.vector if place else None,
                keep=place.keep if place else None,
                report=bar.report,
            )
            spread = covariance(solution, setup.units()) if se else None

    failure = warning = shortfall(solution, max_iter, hermite)
    if failure is None and not solution.integrated:
        kind = "Gauss–Hermite nodes" if axes is None else "nodes for each dimension"
        warning = (
            f"{hermite} {kind} leave an error of {solution.integration_error:.2g} in the "
            "log-likelihood. Leave quadrature= at 'auto' for the exact one."
        )
    if warning:
        warnings.warn(warning, ConvergenceWarning, stacklevel=4)
    rotates, held = setup.extension is not None and setup.extension.rotates, solution
    if rotates:
        solution, spread = rotated(solution, spread, turn, len(data.items))
    record = record_of(setup, solution, spread, failure is None, warning, turn if rotates else None)
    record = by_scores.amend(record, method) if by_scores else record
    origin = Origin(
        *(setup.problem, setup.given, held.problem, held.reached, spread and spread.joint),
        *(solution.items, setup.data._replace(codes=np.empty((0, 0), np.int8))),
    )
    if place is not None and solution.stationary:
        place.remove()
    return Fit(record, setup.responses.own_share(), origin)


def _usable(wanted: Wanted, data: Responses, method: str, pooled: bool) -> Wanted | None:
    """None for one normal population, which is all that CML and JML fit after their items."""
    given = [
        name
        for name, usual in Wanted._field_defaults.items()
        if getattr(wanted, name) is not usual and name != "distribution"
    ]
    given += ["distribution"] * (wanted.distribution != "normal")
    about = {
        "covariates": data.persons.covariates,
        "weights": data.persons.weights,
        "cluster": data.persons.clusters,
    }
    if method != "mml":
        given += [
            name
            for name, value in about.items()
            if value is not None and not (pooled and name == "covariates")
        ]
        if given:
            raise InputError(
                f"method='{method}' takes no {listing(f'{x}=' for x in given)}. Use method='mml'."
            )
        return None
    if pooled and (clash := {"reference", "invariant", "formula"} & set(given)):
        raise InputError(f"pooled=True fits one population, so it takes no {min(clash)}=.")
    return wanted._replace(pooled=pooled)


def _require_few_nodes(count: int, dimensions: Dimensions) -> None:
    power = dimensions.n_shared + (dimensions.n_specific > 0)
    if count**power > 4 * MOST_NODES:
        raise InputError(
            f"quadrature={count} for each of {power} dimensions is over the limit of "
            f"{4 * MOST_NODES:,} nodes. Leave it at 'auto'."
        )


def _hermite_nodes(quadrature: Any) -> int | None:
    if isinstance(quadrature, Integral) and 2 <= int(quadrature) <= _MOST_HERMITE_NODES:
        return int(quadrature)
    if quadrature is None or quadrature == "auto":
        return None
    raise InputError(
        f"quadrature= takes 'auto' or a number of Gauss–Hermite nodes from 2 to "
        f"{_MOST_HERMITE_NODES}, not {quadrature!r}."
    )
