"""Each item's status: `"ok"`, or what is the matter with it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from irtjax.data.responses import Responses
from irtjax.errors import listing
from irtjax.estimators.covariance import Covariance
from irtjax.estimators.driver import Solution
from irtjax.families.base import Family
from irtjax.model import scores
from irtjax.model.likelihood import tabulate
from irtjax.model.shards import Shards
from irtjax.workflow.setup import Setup, undetermined
from irtjax.workflow.specify import category_labels, centred_scores

Findings = Iterator[tuple[Any, str]]
_RESPONSES_PER_PARAMETER = 30  # with fewer, priors outweigh the data


def statuses(
    data: Responses, setup: Setup, solution: Solution, covariance: Covariance | None
) -> tuple[str, ...]:
    families = solution.items.families()
    found: list[list[str]] = [[] for _ in families]
    for findings in (
        _left_out(setup, families),
        _falling(data, setup, solution, families),
        _duplicates(data, setup),
        _undetermined(setup, solution, covariance),
        _unused_categories(data, setup, families) if setup.design is None else (),
    ):
        for item, finding in findings:
            found[item].append(finding)
    return tuple("; ".join(findings) or "ok" for findings in found)


def _left_out(setup: Setup, families: list[Family]) -> Findings:
    for item in np.flatnonzero(~setup.problem.items.mask().any(axis=1)):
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
    table = tabulate(items, solution.population, solution.grid)
    own = centred_scores(items.scores(), sample)
    products, weights = own * (own.sum(axis=0) - own), weights.astype(np.float32)
    by_data = products @ weights < -3 * np.sqrt(products**2 @ weights)

    mass, theta = np.exp(table.log_weights), np.asarray(table.theta)
    expected = (np.exp(table.log_prob) * (items.scores() * items.mask())[..., None]).sum(axis=1)
    by_model = expected @ (mass * (theta - mass @ theta)) < -1e-9

    abilities = None
    for item in np.flatnonzero(by_model | by_data):
        codes = data.codebook.items[item]
        if families[item].responses == "options" and not codes.key:
            continue
        finding = "negative slope" if by_model[item] else "falls as the other items rise"
        if not codes.key:
            yield item, f"{finding}, so it may be reversed"
            continue
        if abilities is None:
            shards = Shards.of(setup.data.codes, None, setup.data.totals)
            abilities = scores.eap(items, solution.population, shards)[0]
        best = _most_able_option(data.by_item[item], abilities, data.counts)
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
    repeated, first = Counter(totals), dict[bytes, Any]()
    for item in np.flatnonzero(setup.problem.items.mask().any(axis=1)):
        if repeated[totals[item]] > 1:
            original = first.setdefault(setup.data.codes[item].tobytes(), item)
            if original != item:
                yield original, f"same responses as {data.items[item]}"
                yield item, f"same responses as {data.items[original]}"


def _undetermined(setup: Setup, solution: Solution, covariance: Covariance | None) -> Findings:
    items, problem = solution.items, setup.problem
    moving, diverged = problem.map.moving(), solution.divergence.items
    held = "held by priors" if problem.priors.densities is None else "not a maximum"
    few = setup.totals.sum(axis=1) < _RESPONSES_PER_PARAMETER * (moving * problem.map.shares()).sum(
        axis=1
    )
    on_priors = problem.with_priors().any(axis=1) & (few | undetermined(problem))
    lost: Any = np.zeros(len(moving), bool)
    vague = lost
    if covariance is not None:
        lost, limits = covariance.unidentified.any(axis=1), items.by_slot(lambda _, p: p.limit)
        vague = (np.diagonal(covariance.by_item, axis1=1, axis2=2) > (limits / 3) ** 2).any(axis=1)
    findings = {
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
    used, mask = setup.totals > 0, setup.problem.items.mask()
    tops = used.shape[1] - 1 - used[:, ::-1].argmax(axis=1)
    chosen = used[[family.responses == "options" for family in families]].any(axis=0)
    usual = np.sort(tops)[len(tops) // 2]
    estimated = setup.problem.map.moving().any(axis=1)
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
