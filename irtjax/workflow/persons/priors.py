"""Which items and which population apply to each person who is scored."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing
from irtjax.model.items import Items
from irtjax.model.population import Population
from irtjax.model.stores import n_answered
from irtjax.workflow.banks.record import Record
from irtjax.workflow.specification.predictors import places_among


class Part(NamedTuple):
    items: Items
    population: Population
    codes: np.ndarray
    covariates: np.ndarray | None = None


def by_prior(
    record: Record,
    data: Responses,
    codes: np.ndarray,
    conditional: bool,
    function: Callable[[Part], Any],
) -> Any:
    """Arrays by person, from a `function` of those who share their items and their prior.

    A person with no responses needs no group or covariates, and without them gets NaN.
    """
    results = None
    for rows, part in _parts(record, data, codes, conditional):
        found = function(part)
        if rows is None:
            return found
        if results is None:
            results = jax.tree.map(lambda x: np.full((len(data), *x.shape[1:]), np.nan), found)
        for whole, some in zip(*map(jax.tree.leaves, (results, found)), strict=True):
            whole[rows] = some
    if results is None:
        raise InputError(
            "No person has a response, or the group and covariates that a score needs."
        )
    return results


def _parts(
    record: Record, data: Responses, codes: np.ndarray, conditional: bool
) -> Iterator[tuple[Any, Part]]:
    groups = record.groups
    if groups is None or not (conditional or groups.variants):
        yield None, Part(record.items, record.population, codes)
        return
    answered, covariates = n_answered(codes) > 0, None
    member = _members(record, data, answered)
    if conditional and groups.predictors is not None:
        member[~answered & ~groups.predictors.known(data)] = -1
        covariates = groups.predictors.matrix(data, member >= 0)
    for group in np.unique(member[member >= 0]).tolist():
        rows = np.flatnonzero(member == group)
        population = groups.mixture.of_group(group) if conditional else record.population
        about = None if covariates is None else covariates[:, rows]
        yield rows, Part(record.items_of(group), population, codes.take(rows, axis=1), about)


def _members(record: Record, data: Responses, answered: np.ndarray) -> np.ndarray:
    assert record.groups is not None
    names = record.groups.names
    if len(names) == 1:
        return np.zeros(len(data), int)
    reason = "Some items differ between" if record.groups.variants else "These scores depend on"
    if data.groups is None or (answered & (data.groups.codes < 0)).any():
        whose = "the data have none" if data.groups is None else "some persons have none"
        raise InputError(
            f"{reason} the groups {listing(names)}, and {whose}. Give each person's in group=."
        )
    codes, levels = data.groups.codes, data.groups.categories
    wanted = np.isin(np.arange(len(levels)), codes[answered]) | levels.astype(str).isin(
        list(map(str, names))
    )
    places = np.full(len(levels) + 1, -1)
    places[:-1][wanted] = places_among(names, levels[wanted], "group")
    return places[codes]
