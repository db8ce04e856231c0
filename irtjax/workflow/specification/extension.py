"""From a problem of one normal ability to one with dimensions, groups, covariates and a shape."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from irtjax.data.responses import Responses
from irtjax.errors import InputError, unknown
from irtjax.estimators.run import Observations
from irtjax.model.items import Items
from irtjax.model.latent import Latent
from irtjax.model.parameter_map import ParameterMap
from irtjax.model.stores import dense
from irtjax.model.strata import Background
from irtjax.workflow.specification.dimensions import Dimensions
from irtjax.workflow.specification.echelon import echelon_start, slope_slots
from irtjax.workflow.specification.grouping import Grouping
from irtjax.workflow.specification.population_checks import (
    require_finite_means,
    require_independent,
)
from irtjax.workflow.specification.predictors import Predictors
from irtjax.workflow.specification.values import Values

DISTRIBUTIONS = ("normal", "smooth")


class Wanted(NamedTuple):
    """The options of `fit` on the population. Unless `linked`, groups may share no item."""

    reference: Any = None
    invariant: Any = None
    formula: str | None = None
    distribution: str = "normal"
    dimensions: Dimensions | None = None
    pooled: bool = False
    linked: bool = True

    def view(self, data: Responses) -> Responses:
        """The data, less what is not to be used."""
        if not self.pooled:
            return data
        return replace(
            data, groups=None, persons=replace(data.persons, covariates=None, formula=None)
        )

    def extends(self, data: Responses) -> bool:
        if self.distribution not in DISTRIBUTIONS:
            raise unknown("distribution", self.distribution, DISTRIBUTIONS)
        if data.groups is None and (self.reference is not None or self.invariant is not None):
            raise InputError(
                "reference= and invariant= need group=, the column of each person's group."
            )
        about = data.groups, data.persons.covariates, self.formula, self.dimensions
        return self.distribution != "normal" or any(each is not None for each in about)


class Posed(NamedTuple):
    """Items, their map, and its flat vector with NaN where the data give the start."""

    items: Items
    map: ParameterMap
    given: np.ndarray

    def rebuilt(
        self, items: Items, rows: Any, population: tuple[np.ndarray, np.ndarray]
    ) -> "Posed":
        """For `items` that are these `rows`, perhaps with more slots, and another population."""

        def laid(array: np.ndarray) -> np.ndarray:
            more = [(0, 0), (0, items.n_slots - array.shape[1]), (0, 0)]
            return np.pad(array[rows], more[: array.ndim])

        free, given = (
            np.concatenate([laid(own).ravel(), shared, new])
            for (own, shared, _), new in zip(
                map(self.map.split, (self.map.free, self.given)), population, strict=True
            )
        )
        flags = None if self.map.as_reported is None else laid(self.map.as_reported)
        return Posed(
            items,
            replace(self.map, free=free, design=laid(self.map.design), as_reported=flags),
            given,
        )

    def fixed_whole(self) -> np.ndarray:
        return self.items.active.any(axis=1) & ~self.map.moving().any(axis=1)


class Extension(NamedTuple):
    """What a fit needs to name its results. `rotates` is set where only the rotation is open."""

    grouping: Grouping
    predictors: Predictors | None
    dimensions: Dimensions | None
    rotates: bool


def extend(
    posed: Posed, data: Responses, seen: Observations, wanted: Wanted, fixed: Values, start: Values
) -> tuple[Posed, Latent, Observations, Extension]:
    dimensions, families, mask = wanted.dimensions, posed.items.families(), posed.items.mask()
    grouping = Grouping.of(data, seen.codes, seen.weights, mask, wanted.reference, wanted.invariant)
    if grouping.varying.any() and posed.map.kinds:
        raise InputError(
            "With design= or a structure, items have no parameters of their own for invariant= to "
            "free."
        )
    pattern, rotates = np.ones((len(mask), 1), bool), False
    units = np.array([posed.items.sets_unit])
    if dimensions is not None:
        posed = _with_loadings(posed, dimensions, fixed, start)
        pattern, units = dimensions.pattern, dimensions.free_variances(families)
    whole = posed.fixed_whole()
    anchored: Any = pattern[whole].any(axis=0)
    if dimensions is not None:
        dimensions.require_identified(families, np.asarray(mask.any(axis=1)), anchored)
        if rotates := dimensions.exploratory and not whole.any():
            if wanted.distribution != "normal" or posed.map.n_ties or fixed.fixes_slopes:
                raise InputError(
                    "An exploratory fit takes no distribution=, equal= or fixed slopes, as it is "
                    "rotated."
                )
            _with_echelon(posed, seen, mask.any(axis=1) & ~grouping.varying)
    for at, among in enumerate(pattern.T if wanted.linked else ()):
        grouping.require_links(among, whole, f" of {dimensions.names[at]}" if dimensions else "")

    predictors, covariates, formula = None, None, wanted.formula or data.persons.formula
    if formula or data.persons.covariates is not None:
        predictors, covariates = Predictors.of(data, formula, grouping.member >= 0)
    background = Background(grouping.rows(), grouping.columns(), covariates)
    require_finite_means(posed.items, seen.codes, background, grouping, predictors)
    latent = _latent(background, seen, wanted, predictors, rotates)
    free, given = np.zeros(latent.size, bool), np.zeros(latent.size)
    moves, values, first = latent.split(free), latent.split(given), grouping.reference
    moves.mean[:, : latent.n_shared] = moves.log_sd[:] = moves.shape[:] = moves.slopes[:] = True
    moves.mean[first] &= anchored & ("mean" not in fixed.population)
    held = np.arange(len(units)) < latent.n_shared * ("variance" in fixed.population)
    moves.log_sd[first] = (anchored | units) & ~held
    if dimensions is not None:
        among = dimensions.correlated[: latent.n_shared] | rotates
        moves.correlation[:] = np.outer(among, among)[np.tril_indices(len(among), -1)]
        moves.correlation[first] &= not rotates
    values.mean[:, : latent.n_shared] = fixed.population.get("mean", 0.0)
    values.log_sd[:, : latent.n_shared] = np.log(fixed.population.get("variance", 1.0)) / 2
    values.log_sd[moves.log_sd & units] = np.nan

    sources = background.sources
    posed = posed.rebuilt(posed.items.take(sources), sources, (free, given))
    totals = seen.totals[sources]
    if grouping.totals is not None:
        own = grouping.answered & grouping.varying
        totals[background.columns[own]] = grouping.totals[0][own][:, : totals.shape[1]]
    seen = seen._replace(totals=totals, background=background)
    return posed, latent, seen, Extension(grouping, predictors, dimensions, rotates)


def _with_loadings(posed: Posed, dimensions: Dimensions, fixed: Values, start: Values) -> Posed:
    if posed.map.as_reported is not None:
        raise InputError(
            "With dimensions=, items have intercepts and no b. Fix or tie the intercept."
        )
    items = dimensions.applied(posed.items)
    posed = posed.rebuilt(items, slice(None), (posed.map.free[-2:], posed.given[-2:]))
    further = items.by_slot(lambda _, p: p.per == "dimension") & items.active
    held, begun = (items.by_slot(each.further_loadings) for each in (fixed, start))
    posed.map.split(posed.map.free).own[further] = np.isnan(held[further])
    posed.map.split(posed.given).own[further] = np.where(np.isnan(held), begun, held)[further]
    return posed


def _with_echelon(posed: Posed, seen: Observations, candidates: np.ndarray) -> None:
    """Start from a factor analysis, and hold the zeros that settle the rotation for now."""
    slopes, (loadings, zeros) = (
        slope_slots(posed.items),
        echelon_start(posed.items, dense(seen.codes), candidates),
    )
    posed.map.split(posed.given).own[slopes] = loadings.ravel()
    posed.map.split(posed.map.free).own[slopes] &= ~zeros.ravel()


def _latent(
    background: Background,
    seen: Observations,
    wanted: Wanted,
    predictors: Predictors | None,
    rotates: bool,
) -> Latent:
    weights = np.ones(seen.codes.shape[1]) if seen.weights is None else seen.weights
    sizes, centres, scatter = [], [], []
    for group, rows in enumerate(background.rows):
        mass, about = weights[rows], background.covariates_of(group)
        about = np.zeros((0, len(mass))) if about is None else about
        sizes.append(mass.sum())
        centres.append(about @ mass / sizes[-1])
        weighted = about if seen.weights is None else about * mass
        scatter.append(weighted @ about.T / sizes[-1] - np.outer(centres[-1], centres[-1]))
    latent = Latent(
        np.array(sizes),
        np.array(centres),
        np.array(scatter),
        smooth=wanted.distribution == "smooth",
    )
    if predictors is not None:
        require_independent(latent, predictors)
    if (dimensions := wanted.dimensions) is None:
        return latent
    within = dimensions.within() & ~dimensions.testlet[:, None]
    related = np.outer(dimensions.correlated, dimensions.correlated) & ~np.eye(
        len(within), dtype=bool
    )
    shears = np.argwhere(
        np.tril(within) if dimensions.exploratory else within & ~within.T | related
    )
    shape = {"n_shared": dimensions.n_shared, "n_specific": dimensions.n_specific}
    return replace(latent, shears=tuple(map(tuple, shears.tolist())), **shape)  # type: ignore[arg-type]
