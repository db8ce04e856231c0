"""`irtjax.profile`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.analysis.profile import Profile
from irtjax.data.labels import label, positions
from irtjax.errors import InputError, listing, unknown
from irtjax.estimators.covariance import DENSE_LIMIT, fits_densely
from irtjax.families.parameter import Form, Parameter
from irtjax.model.problem import Problem
from irtjax.numerics.programs import on_host
from irtjax.workflow.arguments import abilities
from irtjax.workflow.calibration.result import Fit, Origin
from irtjax.workflow.specification.components import level_key

_POINTS = 25


class _Target(NamedTuple):
    """A flat slot, with the form that takes its values to those that the user sees, if any."""

    problem: Problem
    vector: np.ndarray
    slot: int
    form: Form | None


@on_host
def profile(
    fit: Fit,
    parameter: str,
    item: Any = None,
    option: Any = None,
    *,
    level: Any = None,
    values: Any = None,
    refit: bool = True,
) -> pd.DataFrame:
    """The log-likelihood and log-posterior along one parameter, to see if its estimate is unique.

    There is a row for each value, with `loglik`, `log_posterior`, their derivatives `d_loglik` and
    `d_log_posterior`, and whether the other parameters `converged`.

    Args:
        fit: A fit, with its data.
        parameter: Its name, such as `beta`, `a` or `b2`.
        item: Its item, unless all items share it.
        option: Its option, if it has one for each.
        level: Its operation or interaction, in a componential model.
        values: Where to evaluate; by default at 25 points within five standard errors.
        refit: Let the other parameters follow at their posterior mode. Otherwise they stay put.
    """
    if not isinstance(fit, Fit):
        raise InputError("A profile needs a result of irtjax.fit.")
    origin, _ = fit.evidence("A profile")
    if refit and origin.held.has_priors() and not fits_densely(origin.held):
        raise InputError(f"With priors and over {DENSE_LIMIT:,} parameters, pass refit=False.")
    effects = fit.record.components.labels if fit.record.components else []
    if any(parameter in (p.name, p.reported_name) for p, _ in effects):
        problem, vector, slot, form = _of_effect(origin, effects, parameter, level)
    else:
        problem, vector, slot, form = _of_item(fit, origin, parameter, item, option)
    if not problem.map.free[slot]:
        raise InputError(f"{parameter} was not estimated there, so it has no profile.")

    def inward(reported: np.ndarray) -> np.ndarray:
        return reported if form is None else form.invert(reported, {})

    if values is None:
        inner = vector[slot] + _reach(origin, slot) * np.linspace(-1, 1, _POINTS)
        values = inner if form is None else form.report(inner, {})
    values = abilities(values, "values=")
    step = 1e-6 * np.where(values == 0, 1, abs(values))
    stretch = (inward(values + step) - inward(values - step)) / (2 * step)
    if not np.isfinite(stretch).all():
        raise InputError(f"{parameter} cannot be {listing(values[~np.isfinite(stretch)])}.")
    heights = Profile(problem, vector, slot, fit.observations(), refit).heights(inward(values))
    table = pd.DataFrame(heights, pd.Index(values, name=parameter))
    table[["d_loglik", "d_log_posterior"]] *= stretch[:, None]
    return table


def _reach(origin: Origin, slot: int) -> float:
    if origin.joint is None:
        return 2.0
    at = np.searchsorted(origin.joint.map.places(), slot)
    return float(min(5 * abs(origin.joint.matrix[at, at]) ** 0.5, 10))


def _form_of(parameter: Parameter, name: str) -> Form | None:
    return None if name == parameter.name else parameter.form


def _of_effect(
    origin: Origin, effects: list[tuple[Parameter, str]], name: str, level: Any
) -> _Target:
    kind = {
        level_key(each): at
        for at, (p, each) in enumerate(effects)
        if name in (p.name, p.reported_name)
    }
    at = (
        next(iter(kind.values()))
        if level is None and len(kind) == 1
        else kind.get(level_key(level))
    )
    if at is None:
        raise InputError(
            f"level=: {unknown(f'{name} of', level, (effects[k][1] for k in kind.values()))}"
        )
    slot = origin.held.map.effects(np.arange(origin.vector.size))[at]
    return _Target(origin.held, origin.vector, slot, _form_of(effects[at][0], name))


def _of_item(fit: Fit, origin: Origin, name: str, item: Any, option: Any) -> _Target:
    problem, record = origin.held, fit.record
    (position,) = positions([item], record.codebook.names, "item=") if item is not None else (0,)
    block = next(each for each in record.items.blocks if position in each.columns)
    known = {
        f"{stem}{k + 1 if p.per == 'step' else ''}": (p, stem, at.start + k)
        for p, at in block.slots()
        for stem in (p.name, p.reported_name)
        for k in range(at.stop - at.start if p.per == "step" else 1)
    }
    if name not in known:
        raise unknown("estimated parameter", name, known)
    p, stem, own = known[name]
    if p.centred:
        raise InputError(f"The entries of {stem} sum to a constant, so one cannot move alone.")
    if item is None and not p.shared:
        raise InputError(f"Name the item whose {name} it is with item=.")
    if p.by_option:
        options = {label(code): k for k, code in fit.labels[position].items()}
        if label(option) not in options:
            raise InputError(f"option=: {unknown('option', option, options)}")
        own += options[label(option)]
    slots = problem.map.split(np.arange(origin.vector.size))
    tied = problem.map.design[position, own] != 0
    if tied[problem.map.n_ties :].any():
        raise InputError(f"{name} is a sum of the design's effects, so it cannot move alone.")
    slot = slots.shared[tied][0] if tied.any() else slots.own[position, own]
    form, flags = _form_of(p, stem), problem.map.as_reported
    held_as_reported = flags is not None and flags[position, own]
    if held_as_reported != bool(form and form.needs):
        if tied.any():
            raise InputError(f"{name} is tied in another form, so it cannot move alone.")
        # A difficulty stays put while its slope follows only if the slot holds it as reported.
        flags = np.zeros(slots.own.shape, bool) if flags is None else flags.copy()
        flags[position, own] = not held_as_reported
        vector, row = origin.vector.copy(), list(block.columns).index(position)
        params = {key: value[row] for key, value in block.params.items()}
        vector[slot] = record.items.host_values()[position, own]
        vector[slot] = form.report(vector[slot], params) if form else vector[slot]
        return _Target(
            replace(problem, map=replace(problem.map, as_reported=flags)), vector, slot, None
        )
    return _Target(problem, origin.vector, slot, None if held_as_reported else form)
