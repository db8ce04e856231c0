"""`irtjax.combine`."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from irtjax.data.labels import as_list, numbers
from irtjax.data.side_tables import as_table
from irtjax.errors import InputError
from irtjax.numerics.intervals import half_width
from irtjax.numerics.significance import ratio


def combine(
    estimates: Any, errors: Any = None, *, df: float = np.inf, level: float = 0.95
) -> pd.DataFrame:
    """One result from the same analysis of each plausible value, by Rubin's (1987) rules.

    By quantity, the columns are `estimate`, `se`, `df`, the interval's `low` and `high`, `p`
    against 0, and the `missing_share` of the variance that is due to measurement error.

    Args:
        estimates: A row for each plausible value, with a column for each quantity. Without
            `errors`: results that have `params` and `bse`, as those of statsmodels do; or a table
            or CSV file with the columns `parameter`, `estimate` and `se`, and a row for each
            quantity and plausible value.
        errors: Their standard errors, in the same shape.
        df: The degrees of freedom of one analysis, for Barnard and Rubin's (1999) correction.
        level: Of the interval.
    """
    half_width(level)
    if not df > 0:
        raise InputError(f"df= must be positive, not {df}.")
    values, spreads = _pairs(estimates) if errors is None else map(_by_value, (estimates, errors))
    if values.shape != spreads.shape or len(values) < 2:
        raise InputError(
            "combine needs an estimate and an error from each of two or more plausible values."
        )
    if set(spreads.columns) == set(values.columns):
        spreads = spreads[values.columns]
    q, u, m = values.to_numpy(), spreads.to_numpy(), len(values)
    if not (np.isfinite(q + u).all() and (u >= 0).all()):
        raise InputError(
            "Each quantity needs a finite estimate and an error from every plausible value."
        )
    between = (1 + 1 / m) * q.var(axis=0, ddof=1)
    total = np.square(u).mean(axis=0) + between
    share, mean, se = ratio(between, total, 0), q.mean(axis=0), np.sqrt(total)
    observed = np.inf if np.isinf(df) else (df + 1) / (df + 3) * df * (1 - share).clip(1e-9)
    freedom = ratio(1, share**2 / (m - 1) + 1 / observed, np.inf)
    reach = special.stdtrit(freedom, (1 + level) / 2) * se
    columns = {"estimate": mean, "se": se, "df": freedom, "low": mean - reach, "high": mean + reach}
    columns |= {"p": 2 * special.stdtr(freedom, -ratio(abs(mean), se)), "missing_share": share}
    return pd.DataFrame(
        columns,
        values.columns.rename("parameter") if values.columns.nlevels == 1 else values.columns,
    )


def _by_value(given: Any) -> pd.DataFrame:
    try:
        rows = given if isinstance(given, pd.DataFrame | pd.Series | dict) else list(given)
        return pd.DataFrame(rows).astype(float)
    except TypeError, ValueError:
        raise InputError("combine takes numbers, with a row for each plausible value.") from None


def _pairs(source: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    if isinstance(source, str | PathLike | pd.DataFrame):
        table = as_table(source, "The estimates").rename(columns=lambda name: str(name).lower())
        if {"parameter", "estimate", "se"} <= set(table):
            turn = table.groupby("parameter").cumcount()
            wide = (
                table.assign(turn=turn, x=numbers(table[name], name)).pivot(
                    index="turn", columns="parameter", values="x"
                )
                for name in ("estimate", "se")
            )
            first, second = (each[table["parameter"].unique()] for each in wide)
            return first, second
    elif (results := as_list(source)) and all(hasattr(each, "bse") for each in results):
        return _by_value([each.params for each in results]), _by_value(
            [each.bse for each in results]
        )
    raise InputError(
        "combine needs standard errors: a second table in errors=, results with params and bse, or "
        "the columns parameter, estimate and se."
    )
