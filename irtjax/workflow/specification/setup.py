"""Everything that is decided before the first pass: the problem, its start and its data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.cells import tally
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing
from irtjax.estimators.hierarchy import suits
from irtjax.estimators.run import Observations
from irtjax.estimators.sandwich import Units
from irtjax.estimators.start import sample_of, sample_of_processes
from irtjax.families.base import Family, by_item
from irtjax.families.constants import Constants
from irtjax.model.chunks import MISSING
from irtjax.model.items import Items
from irtjax.model.model import OMITTED, UNKNOWN
from irtjax.model.priors import Priors, prior_weights
from irtjax.model.problem import Problem
from irtjax.model.stores import n_answered
from irtjax.workflow.banks.record import LinearEffects
from irtjax.workflow.specification.anchors import Anchors
from irtjax.workflow.specification.categories import (
    FIRST_CODE,
    category_scores,
    category_table,
    category_totals,
    choose_families,
    stored_categories,
)
from irtjax.workflow.specification.components import Components
from irtjax.workflow.specification.constraints import constrain
from irtjax.workflow.specification.design import Design
from irtjax.workflow.specification.extension import Extension, Posed, Wanted, extend
from irtjax.workflow.specification.option_models import components_of, take_structure, with_keys


class Setup(NamedTuple):
    """`table` gives the category of each code in the fit.

    `labelled` is the same before unused categories and items with no variation are left out, and
    `totals` counts the responses by it.
    """

    responses: Responses
    problem: Problem
    given: np.ndarray
    table: np.ndarray
    labelled: np.ndarray
    data: Observations
    totals: np.ndarray
    anchored: bool
    components: Components | None
    design: LinearEffects | None
    notes: list[str]
    extension: Extension | None
    hierarchical: bool

    @property
    def sources(self) -> np.ndarray:
        """The column of each of the problem's items, which may have copies."""
        background = self.data.background
        return np.arange(len(self.table)) if background is None else background.sources

    @property
    def mask(self) -> np.ndarray:
        """`[column, category]`: those in use."""
        return self.problem.items.mask()[: len(self.table)]

    def units(self) -> Units | None:
        """Those of a sample with weights or clusters."""
        data = self.responses
        return (
            Units(self.data, data.counts, data.persons.clusters) if data.persons.is_sample else None
        )


def set_up(
    data: Responses,
    model: Any,
    priors: Any,
    fixed: Any,
    equal: Any,
    start: Any,
    method: str = "mml",
    design: Any = None,
    steps: Any = None,
    wanted: Wanted | None = None,
) -> Setup:
    held, begun = Anchors(fixed, data, "fixed="), Anchors(start, data, "start=")
    designed = design is not None or data.facets is not None
    usual = (
        ("rasch", "rsm") if designed else ("2pl", "gpcm") if method == "mml" else ("rasch", "pcm")
    )
    families, part = take_structure(
        choose_families(data, model, held.families(), usual), data.unused
    )
    if linear := Design.of(design, steps, data, families):
        if any(isinstance(each, pd.DataFrame) or each for each in (fixed, equal, start)):
            raise InputError("With design= or facets=, the items take no fixed=, equal= or start=.")
        families = [linear.family] * len(families)
    data = replace(data, codebook=with_keys(data.codebook, families, part))
    labelled = held.align(category_table(data, families), families)
    by_place = labelled[:, FIRST_CODE:]
    components = part and components_of(part, data.codebook, by_place, data.tally[:, FIRST_CODE:])
    fixed_values, start_values = (
        each.values(families, by_place, components, wanted and wanted.dimensions)
        for each in (held, begun)
    )
    whole = fixed_values.whole_categories()
    width = int(max(2, labelled.max() + 1, whole.shape[1]))
    totals = weighted = category_totals(data, labelled, width)
    weights = data.counts
    if data.persons.weights is not None:
        weights = (
            data.persons.weights / data.persons.weights.max() * (1 if weights is None else weights)
        )
        by_code = tally(data.stored, data.tally.shape[1], weights, OMITTED)
        weighted = category_totals(replace(data, tally=by_code), labelled, width)

    mask = held.widen((weighted > 0) | np.pad(whole, ((0, 0), (0, width - whole.shape[1]))))
    for position in np.flatnonzero(by_item(families, "needs_key")):
        mask[position, by_place[position, list(data.codebook.items[position].key)]] = True
    if components is not None:
        components.require_independent(np.isnan(fixed_values.effects.of_kind("beta")))
        mask[:, : components.counts.shape[1]] |= components.counts.any(axis=2)
    mask = linear.share(mask) if linear else mask
    # An item with one category says nothing about ability, and its parameters are infinite.
    mask &= (mask.sum(axis=1) > 1)[:, None]
    _share_categories(mask, families)
    if not mask.any():
        raise InputError("No item has two different responses, so there is nothing to estimate.")
    in_use = np.take_along_axis(mask, labelled.clip(0).astype(np.intp), axis=1)
    table = np.where((labelled < 0) | in_use, labelled, UNKNOWN).astype(np.int8)
    table[~mask.any(axis=1)] = MISSING

    codes = stored_categories(data, table)
    if weights is not None and data.persons.weights is not None:
        answered = n_answered(codes) > 0
        factor = (answered if data.counts is None else data.counts * answered).sum() / (
            weights @ answered
        )
        weights, weighted = weights * factor * answered, weighted * factor
    _require_clusters(data)
    sample = sample_of(codes, weights)
    if data.elsewhere is not None:
        sample = sample_of_processes(*sample)
    scores = category_scores(data, families, totals, sample[0], by_place)
    items = Items.of(
        families, Constants.of(mask, scores, components.structure if components else None)
    )
    effects, shown, notes = components.effects(items) if components else None, None, list[str]()
    if linear:
        effects, shown, notes = linear.effects(items, (totals * mask).any(axis=1), method == "mml")
        start_values.effects.vector = np.zeros(effects.design.shape[-1])
        fixed_values.effects.vector = start_values.effects.vector * np.nan
    parameter_map, given, anchored = constrain(
        items, data.items, fixed_values, equal, start_values, effects
    )
    seen = Observations(
        codes, weights, (weighted * mask)[:, : items.n_categories], sample, None, data.elsewhere
    )
    latent = extension = None
    if wanted is not None and wanted.extends(wanted.view(data)):
        (items, parameter_map, given), latent, seen, extension = extend(
            Posed(items, parameter_map, given),
            wanted.view(data),
            seen,
            wanted,
            fixed_values,
            start_values,
        )
    problem = Problem(items, parameter_map, Priors.of(items, parameter_map, priors, latent), latent)
    if (
        linear
        and problem.priors.densities is None
        and method == "mml"
        and (extreme := linear.extreme_levels(totals, mask))
    ):
        problem = replace(
            problem,
            priors=replace(problem.priors, effect_weights=1 + problem.priors.effect_weights),
        )
        notes.append(
            f"All responses under {listing(extreme)} are extreme, so priors hold the effects."
        )
    if extension is not None and problem.priors.densities is None:
        weights = prior_weights(items, parameter_map) * lopsided(items, seen, extension)[:, None]
        problem = replace(
            problem,
            priors=replace(problem.priors, weights=np.maximum(problem.priors.weights, weights)),
        )
    if undetermined(problem) and not problem.has_priors():
        names = listing(name for name, row in zip(data.items, mask, strict=True) if row.any())
        raise InputError(
            f"The model is not identified: it has {parameter_map.free.sum()} parameters, more than "
            f"the response patterns of {names} can determine. Use more items, a simpler model=, "
            "fixed= or priors=."
        )
    return Setup(
        data,
        problem,
        given,
        table,
        labelled,
        seen,
        totals,
        anchored,
        components,
        shown,
        notes,
        extension,
        method == "mml"
        and problem.priors.densities is None
        and suits(problem, seen.totals, data.n_persons),
    )


def lopsided(items: Items, seen: Observations, extension: Extension | None) -> np.ndarray:
    """The copies of an item that have a category which nobody in their group used."""
    if extension is None or seen.background is None:
        return np.zeros(items.n_items, bool)
    unused = (items.mask() & (seen.totals == 0)).any(axis=1)
    return unused & extension.grouping.varying[seen.background.sources]


def undetermined(problem: Problem) -> bool:
    """Whether there are more parameters than free cells in the table of response patterns."""
    latent, n_free = problem.latent, problem.map.free.sum()
    log_cells = np.log(problem.items.mask().sum(axis=1).clip(1)).sum()
    if latent is not None and (latent.n_covariates or len(latent.sizes) > 1):
        # Each group has a table of its own, and so does each value of a covariate.
        n_free /= len(latent.sizes) + latent.n_covariates
    return bool(np.log(n_free + 1) > log_cells + 1e-9)


def _require_clusters(data: Responses) -> None:
    if data.persons.clusters is not None and np.ptp(data.persons.clusters) == 0:
        raise InputError("cluster= puts everyone in one cluster, which gives no standard errors.")


def _share_categories(mask: np.ndarray, families: list[Family]) -> None:
    """Items that share thresholds share one list of categories."""
    for family in {id(family): family for family in families}.values():
        if any(parameter.shared and parameter.per == "step" for parameter in family.parameters):
            members = np.array([each == family for each in families]) & mask.any(axis=1)
            mask[members] = mask[members].any(axis=0)
