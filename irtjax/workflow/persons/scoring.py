"""Scores for persons, as a table."""

from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.labels import as_list, numbers
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing, unknown, whole_number
from irtjax.model import scores, shapes
from irtjax.model.chunks import MISSING
from irtjax.model.layout import Layout
from irtjax.model.model import UNKNOWN
from irtjax.model.persons import Persons, reported_pairs
from irtjax.model.population import Population
from irtjax.model.stores import dense, n_answered
from irtjax.model.summed_scores import summed_score_eap
from irtjax.numerics.programs import on_host
from irtjax.workflow.banks.record import Record
from irtjax.workflow.persons.priors import Part, by_prior
from irtjax.workflow.specification.categories import stored_categories

_BY_ROOT = {
    "map": scores.posterior_mode,
    "ml": scores.maximum_likelihood,
    "wle": scores.weighted_likelihood,
}
METHODS = ("eap", *_BY_ROOT, "eap-sum")
_STATUSES = pd.CategoricalDtype(["ok", "no responses", "no finite estimate"])
_MOST_VALUES = 1000


@on_host
def score(
    record: Record, data: Responses, method: str, unseen: str, conditional: bool
) -> pd.DataFrame:
    codes, name = known_codes(data, record.categories, unseen), method_name(method)
    conditional &= name not in ("ml", "wle")
    if record.dimensions is None:
        theta, se = by_prior(record, data, codes, conditional, lambda part: estimate(part, name))
        return by_person(data, codes, {"theta": theta, "se": se})
    theta, spread = by_prior(record, data, codes, conditional, lambda part: _jointly(part, name))
    names = record.dimensions.names
    columns = {f"theta_{each}": column for each, column in zip(names, theta.T, strict=True)}
    for first, second, column in zip(*reported_pairs(record.population), spread.T, strict=True):
        own = f"se_{names[first]}", np.sqrt(abs(column))
        columns.update(
            [own if first == second else (f"cov_{names[first]}_{names[second]}", column)]
        )
    return by_person(data, codes, columns)


def uses_population(method: str | None, scale: Any) -> bool:
    return str(method).lower() not in ("ml", "wle") or scale is not None


def estimate(part: Part, method: str) -> scores.Scores:
    """Of one ability."""
    (items, population, codes, covariates), name = part, method_name(method)
    if name == "eap":
        mean, variance = Persons.of(*part).moments()
        return mean[:, 0], np.sqrt(variance[:, 0])
    if name == "eap-sum" and covariates is not None:
        raise InputError("method='eap-sum' takes no covariates. Leave out conditional=True.")
    if name == "eap-sum":
        return summed_score_eap(items, population, dense(codes))
    return _BY_ROOT[name](items, population, Layout.of(codes).by_person(items.mask(), covariates))


@on_host
def plausible_values(
    record: Record, data: Responses, count: int, random: np.random.Generator, unseen: str
) -> pd.DataFrame:
    if whole_number(count, "n=") > _MOST_VALUES:
        raise InputError(f"n= can be at most {_MOST_VALUES:,} plausible values for each person.")
    codes = known_codes(data, record.categories, unseen)
    draws = by_prior(
        record, data, codes, True, lambda part: Persons.of(*part, fineness=2).draws(count, random)
    )
    suffixes = [f"_{name}" for name in record.dimensions.names] if record.dimensions else [""]
    names = [f"pv{number + 1}{suffix}" for suffix in suffixes for number in range(count)]
    return pd.DataFrame(draws.swapaxes(1, 2).reshape(len(data), -1), data.ids, names)


def _jointly(part: Part, method: str) -> tuple[np.ndarray, np.ndarray]:
    """Of several abilities: the estimates, and the `reported_pairs` of their covariance."""
    if method in ("eap", "map"):
        persons = Persons.of(*part)
        return persons.moments() if method == "eap" else persons.modes()
    items, population, places = part.items, part.population, part.items.dimensions()
    if method == "eap-sum" or places.shape[1] > 1:
        which = "one dimension" if method == "eap-sum" else "each item on one dimension"
        raise InputError(f"method='{method}' needs {which}. Use 'eap' or 'map'.")
    found = []
    for at in range(population.n_dimensions):
        codes = np.where(places == at, dense(part.codes), np.int8(MISSING))
        alone = Population(population.mean[at], population.variance[at, at])
        found.append(
            np.where(
                (codes != MISSING).any(axis=0), estimate(Part(items, alone, codes), method), np.nan
            )
        )
    theta, se = np.stack(found, axis=-1)
    return theta, np.pad(se**2, ((0, 0), (0, len(reported_pairs(population)[0]) - len(found))))


def method_name(given: str) -> str:
    if (name := str(given).lower().replace("_", "-")) not in METHODS:
        raise unknown("scoring method", given, METHODS)
    return name


@on_host
def on_scale(table: pd.DataFrame, population: Population, scale: Any) -> pd.DataFrame:
    if scale is None:
        return table
    given = numbers(as_list(scale), "scale=")
    if len(given) != 2 or not (np.isfinite(given[0]) and given[1] > 0):
        raise InputError(
            f"scale= takes a mean and a positive SD, such as (500, 100), not {scale!r}."
        )
    n, added = population.n_dimensions, dict[str, Any]()
    means, sds = (
        np.ravel(population.mean),
        np.sqrt(np.diag(np.reshape(population.variance, (n, n)))),
    )
    for at, name in enumerate(table.columns[:n]):
        z, suffix = (table[name] - means[at]) / sds[at], name.removeprefix("theta")
        shape = population.shape if n == 1 else None
        added |= {
            f"scaled{suffix}": given[0] + given[1] * z,
            f"scaled_se{suffix}": given[1] * table[f"se{suffix}"] / sds[at],
            f"percentile{suffix}": 100 * shapes.share_below(z.to_numpy(), shape),
        }
    return table.assign(**added)


def known_codes(data: Responses, table: np.ndarray, unseen: str) -> Any:
    """`[item, person]` categories, with those that the bank lacks treated as `unseen` says."""
    if unseen not in ("refuse", "missing"):
        raise unknown("value of unseen=", unseen, ("refuse", "missing"))
    if unseen == "refuse":
        _refuse_unseen(data, table)
    return stored_categories(data, table)


def by_person(data: Responses, codes: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    n = n_answered(codes).astype(int)
    if not n.all():
        columns = {name: np.where(n > 0, column, np.nan) for name, column in columns.items()}
    finite = np.all([np.isfinite(x) for name, x in columns.items() if name[:5] == "theta"], axis=0)
    status = pd.Categorical.from_codes(
        ((n == 0) + 2 * (~finite & (n > 0))).astype(np.int8), dtype=_STATUSES
    )
    return pd.DataFrame(columns | {"n": n, "status": status}, data.ids, copy=False)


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
