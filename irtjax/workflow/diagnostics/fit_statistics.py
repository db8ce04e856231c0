"""`irtjax.item_fit`, `irtjax.person_fit` and `irtjax.reliability`."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from irtjax.analysis import mean_squares
from irtjax.analysis.score_fit import s_x2
from irtjax.errors import InputError
from irtjax.model.layout import Layout
from irtjax.model.stores import Sparse
from irtjax.model.strata import Background
from irtjax.numerics.cores import in_background
from irtjax.numerics.programs import on_host
from irtjax.numerics.significance import FALSE_ALARMS, chi_square_p, normal_p, ratio, significant
from irtjax.workflow.diagnostics.evidence import Evidence

_INFIT_GAP, _S_X2_EFFECT = 0.1, 0.1  # the least misfit that is flagged
_MOST_SPARSE_CELLS = 2**24  # S-X² takes a convolution for each set of items that anyone answered


@on_host
def item_fit(
    fit: Any,
    data: Any = None,
    *,
    ability: Any = "posterior",
    min_expected: float = 1.0,
    **reading: Any,
) -> pd.DataFrame:
    """By item: `infit` and `outfit` with their t, `s_x2` with its df and p, `rmsd`, and a `flag`.

    A flag needs misfit that is both significant, among so many items, and large enough to matter.

    Args:
        fit: A fit; or a bank or its path, with `data`.
        data: The responses to judge it on; by default its own.
        ability: The mean squares average over each person's `posterior`. A scoring method such as
            `wle`, or the abilities themselves, give the forms of other programs.
        min_expected: The cells of S-X² are merged until each expects so many. 0 merges none.
        reading: As in `Fit.score`.
    """
    if not (isinstance(min_expected, Real) and min_expected >= 0):
        raise InputError(f"min_expected= must be a number from 0 up, not {min_expected!r}.")
    given = Evidence(fit, data, reading)
    items, codes, chances = given.items, given.stored, given.probabilities
    mass, repeats = np.exp(given.table.log_weights), given.data.counts
    by_score = None
    if not (isinstance(codes, Sparse) and codes.size > _MOST_SPARSE_CELLS):
        by_score = in_background(s_x2, codes, repeats, chances, mass, items.scores(), min_expected)
    laid = Layout.of(codes).strata(repeats, 1.0 * items.mask(), Background.none(len(codes)))
    counts = mean_squares.posterior_counts(given.table, laid)
    by_node = mean_squares.Squares.of(chances, items.scores()[..., None], counts)
    squares = averaged = mean_squares.Squares(*(each.sum(axis=1) for each in by_node)).statistics()
    if not (isinstance(ability, str) and ability == "posterior"):
        squares = mean_squares.by_item(
            items, codes, given.abilities(ability), given.weights
        ).statistics()

    statistic, cells, n = by_score.result() if by_score else np.zeros((3, len(codes)))
    problem = given.posed[0]
    df = (cells - given.estimated * problem.map.split(problem.map.free).own.sum(axis=1)).clip(0)
    p = chi_square_p(statistic, df)
    by_infit = significant(normal_p(averaged["infit_t"]), FALSE_ALARMS / 2) & (
        abs(averaged["infit"] - 1) > _INFIT_GAP
    )
    by_s_x2 = significant(p, FALSE_ALARMS / 5) & (ratio(statistic - df, n) > _S_X2_EFFECT**2)
    columns = {"n": counts.sum(axis=(1, 2)).round().astype(int), **squares}
    columns |= {
        "s_x2": np.where(cells > 0, statistic, np.nan),
        "s_x2_df": df.astype(int),
        "s_x2_p": p,
    }
    columns |= {"rmsd": mean_squares.rmsd(counts, chances), "flag": by_infit | by_s_x2}
    return pd.DataFrame(columns, given.names)


@on_host
def person_fit(fit: Any, data: Any = None, *, ability: Any = None, **reading: Any) -> pd.DataFrame:
    """By person: `theta`, `infit` and `outfit` with their t, `zh`, its `p`, and a `flag`.

    `zh` is the standardised log-likelihood (Drasgow, Levine and Williams, 1985), which is low for
    an odd pattern. `p` allows for its skewness, and `flag` for the number of persons.

    Args:
        fit: A fit; or a bank or its path, with `data`.
        data: The responses to judge; by default its own.
        ability: A scoring method, or the abilities; by default as in `Fit.score`.
        reading: As in `Fit.score`.
    """
    given = Evidence(fit, data, reading)
    theta = given.abilities(ability)
    squares, (excess, variance, third) = mean_squares.by_person(given.items, given.stored, theta)
    zh = ratio(excess, np.sqrt(variance))
    # The tail of a gamma variable with the same three moments.
    shape = 4 / ratio(-third, variance**1.5).clip(0.01) ** 2
    p = special.gammaincc(shape, (shape - zh * np.sqrt(shape)).clip(0))
    columns = {"n": squares.n.astype(int), "theta": theta, **squares.statistics(), "zh": zh, "p": p}
    flag = significant(p, FALSE_ALARMS * len(p) / given.weights.sum())
    return pd.DataFrame(columns | {"flag": flag}, given.data.ids)


@on_host
def reliability(
    fit: Any, data: Any = None, *, eap_only: bool = False, **reading: Any
) -> pd.DataFrame:
    """`reliability`, and `separation`, the true SD over the error's, for each kind of estimate.

    With v the variance of the estimates and e their mean squared error, the row `eap` has
    v/(v + e). `wle`, `ml` (where finite) and `items` (their difficulties) have 1 - e/v. Several
    dimensions have rows such as `eap_<dimension>`. `eap_only` saves the time of the other scores.
    """
    given, rows = Evidence(fit, data, reading, plain=False), {}
    dimensions = given.record.dimensions
    suffixes = [f"_{name}" for name in dimensions.names] if dimensions else [""]
    for method in ("eap", "wle", "ml")[
        : 1 if eap_only or dimensions and dimensions.places().shape[1] > 1 else 3
    ]:
        scores = given.bank.score(given.data, method, unseen="missing")
        for each in suffixes:
            rows[method + each] = _spread_and_error(
                scores[f"theta{each}"], scores[f"se{each}"], given.weights
            )
    if {"b", "b_se"} <= set(items := given.bank.items):
        rows["items"] = _spread_and_error(items["b"], items["b_se"], np.ones(len(items)))
    spread, error = np.array(list(rows.values())).T
    spread[: len(suffixes)] += error[: len(suffixes)]
    columns = {
        "reliability": 1 - ratio(error, spread),
        "separation": np.sqrt(ratio(spread - error, error).clip(0)),
    }
    return pd.DataFrame(columns, pd.Index(rows, name="estimate"))


def _spread_and_error(estimates: pd.Series, errors: pd.Series, weights: np.ndarray) -> tuple:
    kept = np.isfinite(estimates + errors).to_numpy()
    x, weights = estimates.to_numpy()[kept], weights[kept]
    n = weights.sum()
    return ratio(weights @ (x - ratio(weights @ x, n)) ** 2, n - 1), ratio(
        weights @ errors[kept] ** 2, n
    )
