"""Posterior predictive checks, as tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd

from irtjax.analysis.discrepancies import Comparison, Residuals, residuals
from irtjax.analysis.predictive import NEW_PERSONS, SAME_PERSONS, Replicates
from irtjax.data.labels import positions
from irtjax.errors import InputError, listing, unknown, whole_number
from irtjax.model.chunks import MISSING, expanded
from irtjax.model.model import OMITTED, UNKNOWN
from irtjax.model.score_cells import summed_scores
from irtjax.numerics.programs import on_host
from irtjax.sampling.driver import Draws
from irtjax.workflow.calibration.result import Fit
from irtjax.workflow.display import Displayed, Facts, Notes, Part
from irtjax.workflow.progress import ProgressBar

_SOURCES = {"population": NEW_PERSONS, "posterior": SAME_PERSONS}
_MOST_PAIRED = 300
_MOST_KEPT = 250_000_000  # replicates x items x categories x groups
_TITLES = {
    "unconditional": "Options",
    "conditional": "Options by score group",
    "squared": "Items",
    "paired": "Pairs of items",
    "scores": "Summed scores",
}


@dataclass(frozen=True, eq=False, repr=False)
class Check(Displayed):
    """Each table has `observed`, `expected`, `p`, `z` and `flag`.

    `p` is the share of replicates whose statistic reaches the data's, so it is near 0 where the
    data have more than the model expects, and near 1 where they have less. `flag` allows for the
    number of rows.

    Attributes:
        unconditional: Counts by item and option.
        conditional: Counts by item, option and score group.
        squared: By item, the sum of (O - E)²/E over its options and the groups.
        paired: By pair of items, the count of both right, or the sum of products of their scores.
        scores: Counts by summed score.
        test: The squared residuals of the whole test, and those of its summed scores.
        own: The entries of your own statistic, or None.
        groups: Each group's size, and its range as a share of the possible score.
    """

    unconditional: pd.DataFrame
    conditional: pd.DataFrame
    squared: pd.DataFrame
    paired: pd.DataFrame
    scores: pd.DataFrame
    test: pd.DataFrame
    own: pd.DataFrame | None
    groups: pd.DataFrame
    replicates: int
    notes: list[str]

    def _parts(self) -> list[Part]:
        pairs = [
            (name.capitalize(), f"p = {row.p:.3f}{', flagged' * row.flag}")
            for name, row in self.test.iterrows()
        ]
        for name, title in (_TITLES | {"own": "Your statistic"}).items():
            if (table := getattr(self, name)) is not None and len(table):
                worst = table.loc[table["flag"], "z"].abs().sort_values(ascending=False).index
                labels = ("/".join(map(str, each)) if worst.nlevels > 1 else each for each in worst)
                found = f": {listing(labels, 3)}" * (len(worst) > 0)
                pairs.append((title, f"{len(worst):,} of {len(table):,} flagged{found}"))
        title = f"Predictive checks on {self.replicates:,} replicates"
        return [Facts(pairs, title), Notes(self.notes)]


def check(
    fit: Fit,
    draws: Draws,
    statistic: Callable[..., Any] | None,
    count: int,
    groups: int | None,
    pairs: Any,
    abilities: str,
    random: np.random.Generator,
    progress: bool | None,
) -> Check:
    if abilities not in _SOURCES:
        raise unknown("value of abilities=", abilities, _SOURCES)
    if statistic is not None and not callable(statistic):
        raise InputError("statistic= must be a function of the codes and the model.")
    data, items, names = fit.observations(), fit.record.items, pd.Index(fit.record.codebook.names)
    codes, paired = expanded(data.codes, data.weights), _paired(names, pairs)
    cuts, ranges = _score_groups(codes, items.credits(), groups)
    most = _MOST_KEPT // (data.totals.size * len(ranges))
    if whole_number(count, "replicates=", 20) > most:
        raise InputError(f"replicates= can be at most {most:,} for this test and these groups=.")
    replicates = on_host(Replicates)(draws, codes, cuts, paired, _SOURCES[abilities], count, random)
    with ProgressBar(progress) as bar:
        own = (
            None
            if statistic is None
            else _own(statistic, fit, codes, bar.over(replicates.whole(), count, "Your statistic"))
        )
        found = residuals(
            replicates.observed, bar.over(replicates.tallies(), count, "Replicates"), items.mask()
        )

    def index(name: str, *at: np.ndarray) -> pd.Index:
        if name == "paired":
            return pd.MultiIndex.from_arrays(
                [names[paired[each]] for each in at], names=["item", "other"]
            )
        if len(at) == 1:
            labels: dict[str, pd.Index] = {
                "squared": names.rename("item"),
                "test": pd.Index(["squared residuals", "score distribution"], name="statistic"),
            }
            return labels[name][at[0]] if name in labels else pd.Index(at[0], name="score")
        cells = fit.cell_index(at[0], at[1], "option")
        return (
            cells
            if len(at) == 2
            else pd.MultiIndex.from_frame(cells.to_frame().assign(group=at[2] + 1))
        )

    tables = {
        name: _table(each, index(name, *np.nonzero(each.used))) for name, each in found.items()
    }
    notes = [f"With over {_MOST_PAIRED} items, pairs are checked only among those named in pairs=."]
    unpaired = pairs is None and len(names) > _MOST_PAIRED
    return Check(
        **tables,
        own=own,
        groups=ranges,
        replicates=count,
        notes=notes * unpaired,
    )


def _table(found: Residuals, index: pd.Index) -> pd.DataFrame:
    columns = {name: getattr(found, name) for name in ("observed", "expected", "p", "z", "flag")}
    return pd.DataFrame({name: column[found.used] for name, column in columns.items()}, index)


def _paired(names: pd.Index, pairs: Any) -> np.ndarray:
    if pairs is None:
        return np.arange(len(names) if len(names) <= _MOST_PAIRED else 1)
    chosen = np.unique(positions(pairs, list(names), "pairs="))
    if not 2 <= len(chosen) <= 1000:
        raise InputError(f"pairs= takes from 2 to 1,000 items, not {len(chosen):,}.")
    return chosen


def _score_groups(
    codes: np.ndarray, scores: np.ndarray, count: int | None
) -> tuple[np.ndarray, pd.DataFrame]:
    """Cuts between scores that make the groups as even as they can be."""
    total, most = (
        summed_scores(codes, each) for each in (scores, 0 * scores + scores.max(axis=1)[:, None])
    )
    shares = total[most > 0] / most[most > 0]
    count = (
        min(max(len(shares) // 150, 3), 8) if count is None else whole_number(count, "groups=", 2)
    )
    values, sizes = np.unique(shares, return_counts=True)
    wanted = np.linspace(0, 1, min(count, len(values)) + 1)[1:-1, None]
    after = np.unique(
        [abs(sizes.cumsum()[:-1] / len(shares) - each).argmin() for each in wanted]
    ).astype(int)
    cuts = (values[after] + values[after + 1]) / 2
    groups = pd.Series(shares).groupby(pd.Index(np.searchsorted(cuts, shares) + 1, name="group"))
    return cuts, groups.agg(n="size", lowest="min", highest="max")


def _own(
    statistic: Callable[..., Any], fit: Fit, codes: np.ndarray, replicates: Iterator
) -> pd.DataFrame:
    """The user's function runs outside `on_host`, at their own precision."""
    mask, observed, pairs = fit.record.items.mask(), jnp.asarray(codes.T), []
    as_they_are = np.where(mask, np.arange(mask.shape[1]), UNKNOWN)
    categories = np.pad(as_they_are, ((0, 0), (-OMITTED, 0)), constant_values=MISSING).astype(
        np.int8
    )
    for replicate, (items, population) in replicates:
        model = replace(fit.model, items=items, population=population, categories=categories)
        pairs.append(
            [np.ravel(np.asarray(statistic(each, model), float)) for each in (observed, replicate)]
        )
    if (
        len({each.shape for pair in pairs for each in pair}) > 1
        or not np.isfinite(np.array(pairs)).all()
    ):
        raise InputError("statistic= must return finite numbers, as many for every data set.")
    of_data, of_replicates = np.stack(pairs, axis=1)
    comparison = Comparison((of_data - of_replicates) / abs(of_replicates).max(axis=0).clip(1e-300))
    found = Residuals(
        of_data.mean(axis=0),
        of_replicates.mean(axis=0),
        comparison.p,
        comparison.z(0),
        np.ones(of_data.shape[1], bool),
    )
    return _table(found, pd.RangeIndex(of_data.shape[1], name="entry"))
