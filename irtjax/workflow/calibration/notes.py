"""What a fit assumed, and what a reader of its results should know."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing
from irtjax.estimators.covariance import Covariance
from irtjax.estimators.driver import Solution
from irtjax.model.chunks import MISSING
from irtjax.model.score_cells import linked_sets
from irtjax.workflow.calibration.statuses import along_one_line
from irtjax.workflow.specification.categories import FIRST_CODE
from irtjax.workflow.specification.components import dependent_columns
from irtjax.workflow.specification.setup import Setup, lopsided


def data_notes(data: Responses, setup: Setup, n_persons: int) -> Iterator[str]:
    yield from data.notes
    if n_omitted := round(data.tally[:, 0].sum()):
        ways = {"missing" if category == MISSING else "wrong" for category in setup.labelled[:, 0]}
        yield f"{n_omitted:,} omitted responses count as {' or '.join(sorted(ways))}."
    if silent := data.n_persons - n_persons:
        yield f"{silent:,} of the persons gave no usable response and have no effect on the fit."
    unkeyed = [
        name for name, item in zip(data.items, data.codebook.items, strict=True) if not item.key
    ]
    if 0 < len(unkeyed) < len(data.items):
        yield f"The key has no answer for {listing(unkeyed)}, so those codes are taken as they are."
    yield from _odd_columns(data)
    yield from setup.notes
    if data.groups is not None and not (
        setup.extension and setup.extension.grouping.names != ("all",)
    ):
        yield "All groups are fitted as one population."
    if len(sets := unlinked_sets(setup)) > 1:
        yield (
            f"No person links these sets of items: {sets_in_words(sets, data)}. They are on one "
            "scale only if those who took each are samples of the same population."
        )


def model_notes(setup: Setup, solution: Solution, covariance: Covariance | None) -> Iterator[str]:
    problem, priors = solution.problem, solution.problem.priors
    applied = [p for p, at in problem.map.runs() if priors.effect_weights[at].any()]
    for block in solution.items.blocks:
        applied += [p for p, at in block.slots() if priors.weights[block.columns, at].any()]
    named = {
        f"{p.reported_name if reported else p.name} ~ {prior!r}": None
        for p in applied
        for prior, reported in priors.on(p)
    }
    if setup.hierarchical:
        yield f"With so few persons, priors were learnt from the items: {', '.join(named)}."
    elif named:
        everywhere = (
            setup.problem.with_priors().any(axis=1).sum()
            > lopsided(solution.items, setup.data, setup.extension).sum()
        )
        yield f"Priors{'' if everywhere else ' on the items that diverge'}: {', '.join(named)}."
    if setup.components is not None and setup.components.interactions:
        effects = problem.map.design[..., problem.map.n_ties :] * problem.map.effects(
            problem.map.free
        )
        effects = effects.reshape(-1, effects.shape[-1])
        if (aliased := dependent_columns(effects) & effects.any(axis=0)).any():
            levels = (setup.components.labels[at][1] for at in np.flatnonzero(aliased))
            yield f"The items cannot tell apart the effects of {listing(levels)}; only priors do."
    if any(block.family.starts > 1 for block in solution.items.blocks):
        yield from _folded(solution)
    if setup.anchored:
        yield "The fixed items set the scale, so the population is estimated."
    if covariance is not None and covariance.population_unidentified:
        yield "The population's parameters are not identified."
    if covariance is not None and covariance.joint is None:
        yield (
            f"With {problem.map.free.sum():,} parameters, standard errors come from each "
            "item's own information and the uncertainty of the scale."
        )


def shortfall(solution: Solution, max_iter: int, hermite: int | None) -> str | None:
    """Why the result is not the exact maximum, and what to do, or None if it is."""
    divergence = solution.divergence
    if solution.problem.priors.densities is not None and (
        divergence.items.any() or divergence.variance
    ):
        return "Some estimates diverge, so no maximum is finite. Pass priors='auto' to hold them."
    if not solution.stationary and solution.n_passes >= max_iter:
        return f"The fit had not converged at max_iter={max_iter}. Raise max_iter=, or add priors=."
    if not solution.stationary:
        return "The fit stalled short of a maximum. Try optimizer='newton', priors= or start=."
    if not solution.integrated and hermite is None:
        fewer = ", or use fewer dimensions" * (solution.problem.n_dimensions > 1)
        return (
            f"The finest grid leaves an error of about {solution.integration_error:.2g} in the "
            f"log-likelihood. Hold the steepest items with priors={fewer}."
        )
    return None


def _folded(solution: Solution) -> Iterator[str]:
    """Curves that may fall can model a second ability, by giving some able people a low θ."""
    items = solution.items
    population, table = along_one_line(solution)
    credit = items.credits()
    z = (table.theta - population.mean) / np.sqrt(population.variance)
    expected = np.einsum("ik,ikq->q", credit, np.exp(table.log_prob))[abs(z) < 2.5]
    if (np.maximum.accumulate(expected) - expected).max() > 0.1 * np.ptp(expected):
        yield (
            "The expected test score falls over part of the range of ability, so a low θ may not "
            "mean a low score. The test may measure two abilities. Try model='distractor'."
        )


def _odd_columns(data: Responses) -> Iterator[str]:
    """Columns with a code that most lack, as a background variable among the items would have."""
    occurs = data.tally[:, FIRST_CODE:] > 0
    (scale, n_alike), *_ = Counter(item.labels for item in data.codebook.items).most_common(1)
    if 2 * n_alike <= len(occurs):
        return
    alike = np.array([item.labels == scale for item in data.codebook.items])
    rare = 2 * occurs[alike].sum(axis=0) < n_alike
    odd = np.flatnonzero(~alike | occurs[:, rare].any(axis=1))
    if 0 < 2 * len(odd) <= len(occurs):
        yield f"The codes of {listing(data.items[i] for i in odd)} differ from the other items'."


def unlinked_sets(setup: Setup) -> list[np.ndarray]:
    """The sets of items that persons connect. A sample usually shows that there is only one."""
    wanted = setup.data.totals[: len(setup.table)].sum(axis=1) > 0
    if setup.data.elsewhere is not None:
        return []  # a process may hold only some of the booklets
    sets = linked_sets(setup.data.sample[0], wanted, 2)
    return sets if len(sets) < 2 else linked_sets(setup.data.codes, wanted, 20)


def unanchored_sets(setup: Setup) -> list[np.ndarray]:
    """The unlinked sets, if there are several and one of them has no fixed item."""
    sets, moving = unlinked_sets(setup), setup.problem.map.moving().any(axis=1)
    return sets if len(sets) > 1 and any(moving[each].all() for each in sets) else []


def refuse_unlinked_groups(setup: Setup) -> None:
    if setup.extension is None or len(setup.extension.grouping.names) < 2:
        return
    if sets := unanchored_sets(setup):
        raise InputError(
            f"No person links these sets of items: {sets_in_words(sets, setup.responses)}, so the "
            "groups cannot be put on one scale. Fit each set with items=, anchor each with fixed=, "
            "or pass pooled=True if those who took them are one population."
        )


def sets_in_words(sets: list[np.ndarray], data: Responses) -> str:
    return listing((f"[{listing((data.items[i] for i in each), 2)}]" for each in sets), 4)
