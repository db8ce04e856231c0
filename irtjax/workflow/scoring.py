"""Scores for persons, as a table."""

from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.labels import as_list, numbers
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing, unknown
from irtjax.model import scores
from irtjax.model.chunks import MISSING
from irtjax.model.items import Items
from irtjax.model.model import UNKNOWN
from irtjax.model.population import Population
from irtjax.model.shards import Shards
from irtjax.model.summed_scores import summed_score_eap
from irtjax.numerics.programs import on_host
from irtjax.workflow.specify import categorise

_BY_PATTERN = {
    "eap": scores.eap,
    "map": scores.posterior_mode,
    "ml": scores.maximum_likelihood,
    "wle": scores.weighted_likelihood,
}
METHODS = (*_BY_PATTERN, "eap-sum")
_STATUSES = ["ok", "no responses", "no finite estimate"]


@on_host
def score(
    items: Items,
    population: Population,
    table: np.ndarray,
    data: Responses,
    method: str,
    unseen: str,
) -> pd.DataFrame:
    codes = known_codes(data, table, unseen)
    return by_person(data, codes, *estimate(items, population, codes, method))


def estimate(items: Items, population: Population, codes: np.ndarray, method: str) -> scores.Scores:
    name = str(method).lower().replace("_", "-")
    if name not in METHODS:
        raise unknown("scoring method", method, METHODS)
    if name not in _BY_PATTERN:
        return summed_score_eap(items, population, codes)
    # The totals only set the layout here, and the bank's own keep it the same for all data.
    return _BY_PATTERN[name](items, population, Shards.of(codes, None, items.mask().astype(float)))


def on_scale(table: pd.DataFrame, population: Population, scale: Any) -> pd.DataFrame:
    if scale is None:
        return table
    from scipy.special import ndtr

    given = numbers(as_list(scale), "scale=")
    if len(given) != 2 or not (np.isfinite(given[0]) and given[1] > 0):
        raise InputError(
            f"scale= takes a mean and a positive SD, such as (500, 100), not {scale!r}."
        )
    sd = np.sqrt(population.variance)
    z = (table["theta"] - population.mean) / sd
    return table.assign(
        scaled=given[0] + given[1] * z,
        scaled_se=given[1] * table["se"] / sd,
        percentile=100 * ndtr(z),
    )


def known_codes(data: Responses, table: np.ndarray, unseen: str) -> np.ndarray:
    """`[item, person]` categories, with those that the bank lacks treated as `unseen` says."""
    if unseen not in ("refuse", "missing"):
        raise unknown("value of unseen=", unseen, ("refuse", "missing"))
    if unseen == "refuse":
        _refuse_unseen(data, table)
    return categorise(data, table)


def by_person(
    data: Responses, codes: np.ndarray, theta: np.ndarray, se: np.ndarray
) -> pd.DataFrame:
    n = np.full(len(data), len(codes))
    if codes.min() == MISSING:
        n = (codes != MISSING).sum(axis=0, dtype=np.int32).astype(int)
        theta, se = np.where(n > 0, theta, np.nan), np.where(n > 0, se, np.nan)
    status = pd.Categorical.from_codes(((n == 0) + 2 * np.isinf(theta)).astype(np.int8), _STATUSES)
    return pd.DataFrame({"theta": theta, "se": se, "n": n, "status": status}, data.ids, copy=False)


def _refuse_unseen(data: Responses, table: np.ndarray) -> None:
    found = []
    for item, column in zip(*np.nonzero((table == UNKNOWN) & (data.tally > 0)), strict=True):
        codes = [listing(data.codebook.omitted), None, *data.codebook.items[item].labels]
        found.append(f"code {codes[column]} of {data.items[item]}")
    if found:
        raise InputError(
            f"Nobody in the calibration gave {listing(found)}, so the bank has no parameters for "
            "it. Pass unseen='missing' to score without those responses."
        )
