"""Priors learnt from the items themselves, for few persons and many items. This runs on the host.

Each kind of parameter gets a normal prior, by empirical Bayes. Thousands of priors would outweigh
a few persons in setting the scale, so their means are put where they do not pull on it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Array

from irtjax.estimators.m_step import linearise
from irtjax.estimators.run import Run
from irtjax.families.multidimensional import has_slope
from irtjax.model.likelihood import Expected
from irtjax.model.priors import prior_weights
from irtjax.model.problem import Problem
from irtjax.numerics.arrow import invert
from irtjax.numerics.priors import Normal
from irtjax.numerics.programs import program
from irtjax.numerics.quadrature import Grid, finest

_FEWEST_ITEMS, _RESPONSES_PER_PARAMETER = 60, 100
_MOST_ROUNDS, _PASSES, _SETTLED = 20, 3, 0.005
_LEAST_SD, _LEAST_ASYMPTOTE_SD = 0.05, 0.3
_FIRST = {"a": Normal(1.2, 0.7), "intercept": Normal(0.0, 2.0)}


def suits(problem: Problem, totals: np.ndarray, n_persons: float) -> bool:
    """Whether the items of a test in one population are many, and poorly determined one by one."""
    items, moving = problem.items, problem.map.moving()
    families, used = [block.family for block in items.blocks], totals.any(axis=1)
    usual = all(
        "intercept" in (p.name for p in f.parameters)
        and f.responses != "options"
        and (has_slope(f) or f.sets_unit)
        for f in families
    )
    unconstrained = not problem.map.design.size and (moving == items.active).all()
    if not (usual and unconstrained and problem.latent is None and used.sum() >= _FEWEST_ITEMS):
        return False
    if any(family.needs_priors for family in families) and 2 * used.sum() >= n_persons:
        return True
    few = np.median(totals.sum(axis=1)[used] / moving.sum(axis=1)[used]) < _RESPONSES_PER_PARAMETER
    return bool(few and used.sum() >= 2 * n_persons)


def with_first_priors(problem: Problem) -> Problem:
    declared = {p.name: p.prior for block in problem.items.blocks for p in block.family.parameters}
    first: Any = declared | {name: _FIRST[name] for name in declared if name in _FIRST}
    densities = {name: _normal(x.mean, x.sd) for name, x in first.items() if isinstance(x, Normal)}
    weights = prior_weights(problem.items, problem.map)
    return replace(problem, priors=replace(problem.priors, densities=densities, weights=weights))


def learn_priors(run: Run) -> None:
    """Leave `run` near its maximum, under the priors that it has learnt."""
    items = run.problem.items

    def slots_of(name: str) -> np.ndarray:
        return items.by_slot(lambda _, p: p.name == name) & items.active

    is_slope, is_intercept = slots_of("a"), slots_of("intercept")
    for _ in range(_MOST_ROUNDS):
        vector = run.scout(run.state.trial, _PASSES, 1.0).copy()
        problem, grid, expected = run.problem, run.nodes.grid, run.expected
        old: Any = problem.priors.densities
        values = problem.map.split(vector).own
        variances = np.asarray(_variances(problem, vector, grid, expected))
        theta, mass = finest(grid).nodes[:, 0], np.asarray(expected.node_counts)
        mean = np.average(theta, weights=mass)
        sd = 1.0 if items.sets_unit else np.average((theta - mean) ** 2, weights=mass) ** 0.5
        # The same items, on the scale where these persons have mean 0 and SD 1.
        slopes = np.where(is_slope.any(axis=1), (values * is_slope).sum(axis=1), 1.0)[:, None]
        values += is_intercept * slopes * mean + is_slope * values * (sd - 1)
        pulls, new = np.where(is_slope | is_intercept, slopes, 1.0), {}
        for name, prior in old.items():
            own, pull = values[slots := slots_of(name)], pulls[slots]
            # MacKay's update: the spread, over the share of it that the data determine.
            determined = max(1 - variances[slots].mean() / prior.sd**2, 0.01)
            centre = own @ pull / max(pull.sum(), 0.3 * abs(pull).sum())
            least = _LEAST_SD if name in _FIRST else _LEAST_ASYMPTOTE_SD
            new[name] = _normal(centre, max(np.sqrt(own.var() / determined), least))
        run.pose(replace(problem, priors=replace(problem.priors, densities=new)), vector)
        run.nodes.follow(run.state.items, run.state.population)
        changes = [abs(new[x].sd / old[x].sd - 1) + abs(new[x].mean - old[x].mean) for x in old]
        if max(*changes, abs(mean), abs(sd - 1)) < _SETTLED:
            break


def _normal(mean: float, sd: float) -> Any:
    return Normal(np.float64(round(mean, 4)), np.float64(round(sd, 4)))


@program
def _variances(problem: Problem, vector: Array, grid: Grid, expected: Expected) -> Array:
    blocks = linearise(problem, vector, grid, expected).information.blocks
    return invert(blocks).diagonal(axis1=1, axis2=2)
