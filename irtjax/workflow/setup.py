"""Everything that is decided before the first pass: the problem, its start and its data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing
from irtjax.estimators.run import Observations
from irtjax.estimators.start import sample_of
from irtjax.families.base import Family
from irtjax.families.constants import Constants
from irtjax.model.chunks import MISSING
from irtjax.model.items import Items
from irtjax.model.model import UNKNOWN
from irtjax.model.problem import Priors, Problem
from irtjax.workflow.anchors import Anchors
from irtjax.workflow.components import Components
from irtjax.workflow.constraints import constrain
from irtjax.workflow.design import Design
from irtjax.workflow.option_models import components_of, take_structure, with_keys
from irtjax.workflow.record import LinearEffects
from irtjax.workflow.specify import (
    FIRST_CODE,
    categorise,
    category_scores,
    category_table,
    category_totals,
    choose_families,
)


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
        each.values(families, by_place, components) for each in (held, begun)
    )
    wanted = fixed_values.whole_categories()
    width = int(max(2, labelled.max() + 1, wanted.shape[1]))
    totals = category_totals(data, labelled, width)

    mask = held.widen((totals > 0) | np.pad(wanted, ((0, 0), (0, width - wanted.shape[1]))))
    for position in (i for i, family in enumerate(families) if family.needs_key):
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

    codes = categorise(data, table)
    sample = sample_of(codes, data.counts)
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
    problem = Problem(items, parameter_map, Priors.of(items, parameter_map, priors))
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
    if undetermined(problem) and not problem.has_priors():
        names = listing(name for name, row in zip(data.items, mask, strict=True) if row.any())
        raise InputError(
            f"The model is not identified: it has {parameter_map.free.sum()} parameters, more than "
            f"the response patterns of {names} can determine. Use more items, a simpler model=, "
            "fixed= or priors=."
        )
    observations = Observations(
        codes, data.counts, (totals * mask)[:, : items.n_categories], sample
    )
    return Setup(
        data,
        problem,
        given,
        table,
        labelled,
        observations,
        totals,
        anchored,
        components,
        shown,
        notes,
    )


def undetermined(problem: Problem) -> bool:
    """Whether there are more parameters than free cells in the table of response patterns."""
    log_cells = np.log(problem.items.mask().sum(axis=1).clip(1)).sum()
    return bool(np.log(problem.map.free.sum() + 1) > log_cells + 1e-9)


def _share_categories(mask: np.ndarray, families: list[Family]) -> None:
    """Items that share thresholds share one list of categories."""
    for family in {id(family): family for family in families}.values():
        if any(parameter.shared and parameter.per == "step" for parameter in family.parameters):
            members = np.array([each == family for each in families]) & mask.any(axis=1)
            mask[members] = mask[members].any(axis=0)
