"""Each item's status: `"ok"`, or what is the matter with it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from irtjax.data.responses import Responses
from irtjax.errors import listing
from irtjax.estimators.covariance import Covariance
from irtjax.estimators.driver import Solution
from irtjax.families.base import Family, by_item
from irtjax.model.grids import NODE_COUNTS
from irtjax.model.likelihood import Table, tabulate
from irtjax.model.persons import Persons
from irtjax.model.population import STANDARD, Population
from irtjax.model.stores import fingerprints
from irtjax.numerics.quadrature import Grid, Stretch
from irtjax.workflow.specification.categories import category_labels, centred_scores
from irtjax.workflow.specification.setup import Setup, lopsided, undetermined

Findings = Iterator[tuple[Any, str]]
_RESPONSES_PER_PARAMETER = 30  # with fewer, priors outweigh the data


def statuses(
    data: Responses, setup: Setup, solution: Solution, covariance: Covariance | None
) -> tuple[str, ...]:
    """For each of the problem's items, copies included."""
    families, sources = solution.items.families(), setup.sources
    found: dict[Any, list[str]] = {}
    for findings, by_column in (
        (_left_out(setup, families), True),
        (_falling(data, setup, solution, families), False),
        (() if setup.hierarchical else _duplicates(data, setup), True),
        (_undetermined(setup, solution, covariance), False),
        (_unused_categories(data, setup, families) if setup.design is None else (), True),
    ):
        for item, finding in findings:
            for at in np.flatnonzero(sources == item) if by_column else [item]:
                found.setdefault(at, []).append(finding)
    return tuple("; ".join(found[at]) if at in found else "ok" for at in range(len(families)))


def along_one_line(solution: Solution) -> tuple[Population, Table]:
    """The pooled population and the table; in several dimensions, along their diagonal."""
    population, grid = solution.population.pooled(), Grid(*solution.grid[:2])
    if population.n_dimensions > 1:
        population, grid = STANDARD, Stretch(0, 2.5, -1.75, 1.75).grid(NODE_COUNTS[0])
    return population, jax.tree.map(np.asarray, tabulate(solution.items, population, grid))


def _left_out(setup: Setup, families: list[Family]) -> Findings:
    for item in np.flatnonzero(~setup.mask.any(axis=1)):
        totals = setup.totals[item]
        if not totals.any():
            yield item, "no responses"
        elif families[item].responses == "binary":
            yield item, "all right" if totals[1] else "all wrong"
        else:
            yield item, "all in one category"


def _falling(data: Responses, setup: Setup, solution: Solution, families: list[Family]) -> Findings:
    """Items whose score falls with ability, by their curves or, as under Rasch, by the data."""
    items, (sample, weights) = solution.items, setup.data.sample
    if setup.extension is not None and setup.extension.rotates:
        return
    (population, table), sources = along_one_line(solution), setup.sources
    own = centred_scores(items.scores()[: len(sample)], sample)
    totals = own.sum(axis=0)
    if solution.problem.n_dimensions > 1:
        members = np.eye(solution.problem.n_dimensions, dtype=own.dtype)[
            items.dimensions()[: len(own), 0]
        ]
        totals = members @ (members.T @ own)
    products, weights = own * (totals - own), weights.astype(np.float32)
    by_data = (np.vecdot(products, weights) < -3 * np.sqrt(np.vecdot(products**2, weights)))[
        sources
    ]

    mass, theta = np.exp(table.log_weights), np.asarray(table.theta)
    chances = np.exp(table.log_prob.clip(-80), dtype=np.float32)
    expected = np.einsum("ikq,ik->iq", chances, items.credits().astype(np.float32))
    by_model = np.vecdot(expected, mass * (theta - mass @ theta)) < -1e-9

    # Where many are reversed, the sum of the others says nothing, and a free slope shows it.
    by_data &= solution.problem.n_dimensions == 1 or items.sets_unit
    abilities = None
    for item in np.flatnonzero(by_model | by_data):
        codes = data.codebook.items[sources[item]]
        if families[item].responses == "options" and not codes.key:
            continue
        finding = "negative slope" if by_model[item] else "falls as the other items rise"
        if not codes.key:
            yield item, f"{finding}, so it may be reversed"
            continue
        if abilities is None:
            originals = items.take(np.arange(len(sample)))
            abilities = Persons.of(originals, population, setup.data.codes).moments()[0][:, 0]
        best = _most_able_option(data.stored[sources[item]], abilities, data.counts)
        yield (
            item,
            finding if best in codes.key else f"{finding}; the key may be {codes.labels[best]}",
        )


def _most_able_option(codes: np.ndarray, theta: np.ndarray, counts: np.ndarray | None) -> int:
    """The option whose choosers stand highest above the rest, in standard errors."""
    seen = codes >= 0
    weights = np.ones(seen.sum()) if counts is None else counts[seen]
    centred = theta[seen] - np.average(theta[seen], weights=weights)
    sums, sizes = np.bincount(codes[seen], weights * centred), np.bincount(codes[seen], weights)
    return int((sums / np.sqrt(sizes + 1)).argmax())


def _duplicates(data: Responses, setup: Setup) -> Findings:
    totals = [row.tobytes() for row in setup.totals]
    repeated, first = Counter(totals), dict[Any, Any]()
    suspects = [i for i in np.flatnonzero(setup.mask.any(axis=1)) if repeated[totals[i]] > 1]
    for item, mark in zip(suspects, fingerprints(setup.data.codes, suspects), strict=True):
        if (original := first.setdefault((totals[item], mark), item)) != item:
            yield original, f"same responses as {data.items[item]}"
            yield item, f"same responses as {data.items[original]}"


def _undetermined(setup: Setup, solution: Solution, covariance: Covariance | None) -> Findings:
    items, problem = solution.items, setup.problem
    moving, diverged = problem.map.moving(), solution.divergence.items
    held = "held by priors" if problem.priors.densities is None else "not a maximum"
    n = setup.totals.sum(axis=1)[setup.sources] / np.bincount(setup.sources)[setup.sources]
    few = n < _RESPONSES_PER_PARAMETER * (moving * problem.map.shares()).sum(axis=1)
    on_priors = problem.with_priors().any(axis=1) & (
        few & (not setup.hierarchical) | undetermined(problem)
    )
    lost: Any = np.zeros(len(moving), bool)
    vague = lost
    if covariance is not None:
        lost, limits = covariance.unidentified.any(axis=1), items.by_slot(lambda _, p: p.limit)
        vague = (np.diagonal(covariance.by_item, axis1=1, axis2=2) > (limits / 3) ** 2).any(axis=1)
    diverged = diverged | (unused := lopsided(items, setup.data, setup.extension))
    findings = {
        f"lacks a category in this group, {held}": unused,
        f"diverges, {held}": diverged,
        "not identified": lost,
        "rests on its priors": on_priors,
        "poorly determined": vague,
    }
    for item in np.flatnonzero(moving.any(axis=1) & (diverged | lost | on_priors | vague)):
        yield item, next(finding for finding, holds in findings.items() if holds[item])
    values = items.host_values()
    for block in items.blocks:
        for parameter, at in block.slots():
            if parameter.form:
                bound = (
                    parameter.form.at_bound(values[block.columns, at]) & moving[block.columns, at]
                )
                for item in block.columns[bound.any(axis=1)]:
                    yield item, f"{parameter.form.name} at its bound"


def _unused_categories(data: Responses, setup: Setup, families: list[Family]) -> Findings:
    """An item may simply be shorter than others, so its top counts only if most items reach it."""
    used, mask = setup.totals > 0, setup.mask
    tops = used.shape[1] - 1 - used[:, ::-1].argmax(axis=1)
    chosen = used[by_item(families[: len(used)], "responses") == "options"].any(axis=0)
    usual = np.sort(tops)[len(tops) // 2]
    estimated = setup.problem.map.moving().any(axis=1)[: len(mask)]
    for item in np.flatnonzero(estimated & ~used.all(axis=1)):
        codes, family = data.codebook.items[item], families[item]
        labels = category_labels(codes, family, setup.labelled[item])
        top = np.flatnonzero(mask[item])[-1]
        if top + 1 == usual > 2:
            top = usual
        offered = chosen if family.responses == "options" else np.ones_like(chosen)
        lacking = offered & ~used[item] & (np.arange(used.shape[1]) <= top)
        if unused := [code for k, code in labels.items() if lacking[k]]:
            kind = "option" if family.responses == "options" else "category"
            yield item, f"{kind} {listing(unused)} unused"
