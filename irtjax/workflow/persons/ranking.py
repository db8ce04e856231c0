"""`irtjax.rank`."""

from typing import Any

import numpy as np
import pandas as pd

from irtjax.errors import InputError
from irtjax.numerics.intervals import half_width
from irtjax.workflow.arguments import generator
from irtjax.workflow.banks.loading import as_loaded

_DRAWS, _MOST_PERSONS = 2000, 20_000


def rank(
    fit: Any, data: Any = None, *, level: float = 0.95, seed: int | None = 0, **scoring: Any
) -> pd.DataFrame:
    """By person: `theta`, `se`, their `rank` from 1 at the top, and `rank_low` and `rank_high`.

    The interval is of each person's rank over draws of everyone's ability from a normal
    distribution with their estimate and its error. Persons with no finite score get no rank.

    Args:
        fit: A fit; or a bank or its path, with `data`.
        data: The responses; by default the fit's own.
        level: Of the intervals.
        seed: Of the draws.
        scoring: Options of `Fit.score`, such as `method=`.
    """
    half_width(level)
    bank = as_loaded(fit)
    table = (bank.plain() if bank.record.dimensions else bank).score(data, **scoring)
    ranked = np.isfinite(table["theta"] + table["se"]).to_numpy()
    if ranked.sum() > _MOST_PERSONS:
        raise InputError(
            f"Rank intervals take up to {_MOST_PERSONS:,} persons. For more, use percentiles, with "
            "scale=."
        )
    (theta, se), random = table.loc[ranked, ["theta", "se"]].to_numpy().T, generator(seed)
    draws = np.empty((_DRAWS, len(theta)), np.int16)
    for row in draws:
        row[np.argsort(-random.normal(theta, se))] = np.arange(1, len(theta) + 1)
    ends = np.full((2, len(table)), np.nan)
    ends[:, ranked] = np.quantile(
        draws, [(1 - level) / 2, (1 + level) / 2], axis=0, method="inverted_cdf"
    )
    place = table["theta"].where(ranked).round(9).rank(method="min", ascending=False).to_numpy()
    columns = {
        "rank": place,
        "rank_low": np.fmin(ends[0], place),
        "rank_high": np.fmax(ends[1], place),
    }
    return table.assign(**{name: pd.array(each, "Int64") for name, each in columns.items()})
