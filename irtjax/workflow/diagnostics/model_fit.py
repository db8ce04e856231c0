"""`irtjax.model_fit`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtjax.analysis import invariance, mean_squares
from irtjax.analysis.margins import MOST_MARGINS, margin_fit
from irtjax.errors import InputError, listing
from irtjax.estimators.rasch import LogOdds
from irtjax.model.chunks import MISSING
from irtjax.model.score_cells import ScoreCells, plain_credits
from irtjax.numerics.programs import on_host
from irtjax.numerics.significance import FALSE_ALARMS, chi_square_p, normal_p, ratio, significant
from irtjax.workflow.diagnostics.evidence import Evidence
from irtjax.workflow.display import Displayed, Notes, Part, Table, Text

_MOST_ITEMS = 2000
_FEWEST_PERSONS = 100  # for a pair's flag; with fewer, its correlation is far from normal
_LARGE_Q3, _LARGE_RMSEA, _COMPONENTS = 0.2, 0.03, 5


@dataclass(frozen=True, eq=False, repr=False)
class ModelFit(Displayed):
    """Evidence on the model as a whole.

    Attributes:
        tests: `statistic`, `df`, `p`, `rmsea` and `flag` of `M2`, or `C2` with over two
            categories; and under Rasch models of `Andersen by score` and `Andersen by group`.
        rmsea: That of M2 or C2, with the 90% `rmsea_interval`.
        srmsr: The root mean square of the residual correlations.
        q3: The correlations of the items' residuals at the EAP.
        pairs: The same by pair, highest first: `n`, `q3`, `adjusted` by their mean, and a `flag`.
        components: The `eigenvalue` and `share` of the standardised residuals' first components.
        loadings: Of the items on them.
    """

    tests: pd.DataFrame
    rmsea: float
    rmsea_interval: tuple[float, float]
    srmsr: float
    q3: pd.DataFrame
    pairs: pd.DataFrame
    components: pd.DataFrame
    loadings: pd.DataFrame
    notes: list[str]

    def _parts(self) -> list[Part]:
        low, high = self.rmsea_interval
        flagged = ["/".join(map(str, pair)) for pair in self.pairs.index[self.pairs["flag"]]]
        lines = [
            f"RMSEA {self.rmsea:.3f} (90% from {low:.3f} to {high:.3f}), SRMSR {self.srmsr:.3f}",
            f"Residual eigenvalues: {', '.join(f'{x:.2f}' for x in self.components['eigenvalue'])}",
            f"Dependent pairs: {listing(flagged) or 'none'}",
        ]
        return [Table(self.tests), Text(lines), Notes(self.notes)]


@on_host
def model_fit(fit: Any, data: Any = None, **reading: Any) -> ModelFit:
    """M2 or C2 with RMSEA and SRMSR, Q3, the residuals' principal components, and Andersen's test.

    Args:
        fit: A fit; or a bank or its path, with `data`.
        data: The responses to judge it on; by default its own. Andersen's test uses their groups.
        reading: As in `Fit.score`. `group=` may give each person's group for a fit's own data.
    """
    group = reading.pop("group", None) if data is None else None
    given = Evidence(fit, data, reading)
    if group is not None:
        given.data = given.data.with_groups(group)
    if not 2 <= given.answered.sum() <= _MOST_ITEMS:
        raise InputError(f"model_fit takes from 2 to {_MOST_ITEMS:,} items with responses.")
    if given.weights @ (given.codes != MISSING).any(axis=0) < 3:
        raise InputError("The fit of a model needs responses from three persons or more.")
    margins = margin_fit(
        *given.posed, given.grid, np.exp(given.table.log_weights), given.codes, given.weights
    )
    name = "M2" if given.items.mask().sum(axis=1).max() == 2 else "C2"
    rows, notes = {name: (margins.statistic, margins.df), **dict(_andersen(given))}, []
    if np.isnan(margins.statistic):
        many = margins.df > MOST_MARGINS
        reason = (
            f"takes up to {MOST_MARGINS:,} margins, or about 150 items"
            if many
            else "needs more items"
        )
        rows[name], notes = (np.nan, 0), [f"{name} {reason}."]
    if given.record.design is not None and given.record.design.loadings is None:
        notes.append(
            "A saved bank does not hold its design, so the tests are of the model without it."
        )
    tests = pd.DataFrame(rows.values(), pd.Index(rows, name="test"), ["statistic", "df"])
    statistic, df = tests["statistic"].to_numpy(), tests["df"].to_numpy()
    tests["p"] = p = chi_square_p(statistic, df)
    tests["rmsea"] = np.sqrt(ratio((statistic - df).clip(0), df * (margins.n_persons - 1)))
    tests["flag"] = significant(p, FALSE_ALARMS / 2) & (tests["rmsea"] > _LARGE_RMSEA)

    theta, names = given.abilities("eap"), given.names
    (q3, standardised), n = mean_squares.correlations(
        given.items, given.codes, theta, given.weights
    )
    rmsea, *interval = margins.rmsea().tolist()
    residuals = (
        pd.DataFrame(q3, names, names),
        _pairs(q3, n, names),
        *_components(standardised, names),
    )
    return ModelFit(tests, rmsea, (interval[0], interval[1]), margins.srmsr, *residuals, notes)


def _andersen(given: Evidence) -> Iterator[tuple[str, tuple[float, int]]]:
    problem, vector = given.posed
    if not problem.map.free[:-2].any() or (log_odds := LogOdds.of(problem, vector)) is None:
        return
    mask, credits = given.items.mask(), plain_credits(given.items.mask())
    cells = ScoreCells.of(given.codes, credits)
    lowest, highest = cells.ends(credits, mask)
    shares = ratio(cells.score - lowest, highest - lowest, 0)
    median = np.quantile(
        shares, 0.5, method="inverted_cdf", weights=cells.counts(given.weights) * (highest > 0)
    )
    # If the median is the highest score that is not perfect, nobody would be above it.
    above = shares > median if ((shares > median) & (shares < 1)).any() else shares >= median
    splits = {"score": 1 * above[cells.member]}
    if given.data.groups is not None:
        splits["group"] = given.data.groups.codes
    for name, group in splits.items():
        likelihoods = invariance.by_group(
            given.codes, given.weights * (group >= 0), mask, cells, group.clip(0)
        )
        yield f"Andersen by {name}", invariance.andersen(log_odds, likelihoods)


def _pairs(q3: np.ndarray, n: np.ndarray, names: pd.Index) -> pd.DataFrame:
    at = np.nonzero(np.triu(np.isfinite(q3), 1))
    adjusted = q3[at] - ratio(q3[at] @ n[at], n[at].sum())
    p = normal_p(np.arctanh(adjusted.clip(-0.999, 0.999)) * np.sqrt(n[at] - 3))
    columns = {"n": n[at].round().astype(int), "q3": q3[at], "adjusted": adjusted}
    columns["flag"] = (
        significant(p, FALSE_ALARMS / 10) & (adjusted > _LARGE_Q3) & (n[at] >= _FEWEST_PERSONS)
    )
    index = pd.MultiIndex.from_arrays([names[each] for each in at], names=["item", "other"])
    return pd.DataFrame(columns, index).sort_values("q3", ascending=False)


def _components(correlations: np.ndarray, names: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Items that nobody answered together count as uncorrelated."""
    values, vectors = (
        x[..., ::-1][..., :_COMPONENTS] for x in np.linalg.eigh(np.nan_to_num(correlations))
    )
    signs = np.sign(vectors[abs(vectors).argmax(axis=0), np.arange(len(values))])
    index = pd.RangeIndex(1, len(values) + 1, name="component")
    table = pd.DataFrame(
        {"eigenvalue": values, "share": values / np.nansum(np.diag(correlations))}, index
    )
    return table, pd.DataFrame(vectors * signs * np.sqrt(values.clip(0)), names, index)
