"""`irtjax.item_analysis`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtjax.analysis.classical import Sums, alphas, likelier_keys
from irtjax.data.cells import remap
from irtjax.data.read import read
from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.model.chunks import MISSING
from irtjax.model.model import OMITTED
from irtjax.numerics.counting import cross_tabulate
from irtjax.numerics.significance import ratio
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.tables import nested_index
from irtjax.workflow.calibration.result import Fit
from irtjax.workflow.display import Displayed, Notes, Part, Table, Text
from irtjax.workflow.specification.categories import FIRST_CODE, credit_table


@dataclass(frozen=True, eq=False, repr=False)
class ItemAnalysis(Displayed):
    """Classical statistics. An omitted response counts as wrong, and a missing one is left out.

    Attributes:
        items: `n`, `mean`, `facility` (the mean over the highest score), the correlations
            `item_total` and `item_rest`, `alpha_without` the item, `key`, and `suggested_key`.
        alpha: Cronbach's.
    """

    items: pd.DataFrame
    alpha: float
    _data: Responses
    _by_code: dict[str, np.ndarray]
    _listed: np.ndarray

    @cached_property
    def options(self) -> pd.DataFrame:
        """By item and option: `count`, `percent`, `score`, the `point_biserial` with the total, and
        the `mean_ability` and `sd_ability` of those who chose it.
        """
        codebook, order = (
            self._data.codebook,
            np.roll(np.arange(self._listed.shape[1]), -FIRST_CODE),
        )
        item, code = np.nonzero(self._listed[:, order])
        omitted = codebook.omitted[0] if len(codebook.omitted) == 1 else "omitted"
        rows = [
            (
                codebook.names[i],
                _shown(labels[k] if k < len(labels := codebook.items[i].labels) else omitted),
            )
            for i, k in zip(item.tolist(), code.tolist(), strict=True)
        ]
        columns = {name: each[item, order[code]] for name, each in self._by_code.items()}
        return pd.DataFrame(columns, nested_index(rows, ["item", "option"]))

    @cached_property
    def persons(self) -> pd.DataFrame:
        """`n` responses, the summed `score`, and `formula_score`, right - wrong/(options - 1)."""
        data, credits = self._data, credit_table(self._data).clip(0)
        sums = np.zeros((3, len(data)))
        for row, own, item in zip(data.by_item, credits, data.codebook.items, strict=True):
            wrong = (own == 0) & (np.arange(len(own)) >= FIRST_CODE) & bool(item.key)
            penalty = len(item.key) / max(len(item.labels) - len(item.key), 1)
            sums += np.stack(
                [np.arange(len(own)) != MISSING - OMITTED, own, own - wrong * penalty]
            ).take(row - OMITTED, axis=1)
        n, score = sums[:2].astype(int)
        return pd.DataFrame({"n": n, "score": score, "formula_score": sums[2]}, data.ids)

    def _parts(self) -> list[Part]:
        table = self.items.drop(columns=["mean", "item_total"]).dropna(axis=1, how="all")
        doubtful = table.dropna(subset="suggested_key") if "suggested_key" in table else table[:0]
        notes = [
            f"The key of {name} is {row.key}, but may be {row.suggested_key}."
            for name, row in doubtful.iterrows()
        ]
        return [Text([f"Alpha {self.alpha:.3f}"]), Table(table, "{:.2f}", 60), Notes(notes)]


def item_analysis(data: Any, fit: Bank | None = None, **reading: Any) -> ItemAnalysis:
    """Facility, discrimination, alpha and the options of each item, with a check of the key.

    Args:
        data: Responses, anything that `irtjax.read` takes, or a fit.
        fit: Its WLE scores are the abilities. Without one, they are the standardised total.
        reading: Options of `irtjax.read`, such as `key=`.
    """
    if isinstance(data, Fit) and data.data is not None:
        data, fit = data.data, None if data.record.dimensions else data
    elif isinstance(data, Bank):
        raise InputError("A bank holds no responses. Pass the data first, and the bank as fit=.")
    data = read(data, **reading)
    table, codes, counts = credit_table(data), data.by_item, data.counts
    n = data.tally * (table >= 0)
    credits = table.clip(0)
    mean = ratio((n * credits).sum(axis=1), n.sum(axis=1))
    centres = np.nan_to_num(mean)
    centred = credits - centres[:, None]

    # A person's total is of deviations from the items' means, so booklets can be mixed.
    total = remap(codes, credits, data.tally > 0 if counts is None else table > -9, OMITTED).sum(
        axis=0, dtype=np.int32
    ) - np.nansum(mean)
    length = np.full(len(total), float(len(codes)))
    for at in np.flatnonzero(data.tally[:, MISSING - OMITTED]):
        absent = codes[at] == MISSING
        total, length = total + absent * centres[at], length - absent
    weights = (length > 0) * (1.0 if counts is None else counts)
    columns = [total, total**2, length] if data.n_missing else [total, total**2]
    if fit is not None:
        fit = fit.plain() if fit.record.dimensions else fit
        ability = np.nan_to_num(fit.score(data, "wle", unseen="missing")["theta"].to_numpy())
        columns += [ability, ability**2]
    low = int(min(codes.min(), 0)) - OMITTED
    sums = np.zeros((len(columns), *n.shape))
    shifted = codes if low == FIRST_CODE else codes - np.int8(low + OMITTED)
    sums[..., low:] = cross_tabulate(
        shifted, n.shape[1] - low, [weights * each for each in columns]
    )[..., 0]
    sums *= table >= 0

    totals, overall = Sums(n, *sums[:2]), (weights.sum(), weights @ total**2)
    lengths = sums[2].sum(axis=1) if data.n_missing else len(codes) * n.sum(axis=1)
    alpha, without = alphas(totals, centred, lengths, overall)
    rest, coded = totals.less(centred), data.codebook.items
    is_option = np.array([bool(item.key) for item in coded])[:, None] & (
        np.arange(n.shape[1]) >= FIRST_CODE
    )
    likelier = likelier_keys(rest, is_option & (table > 0), is_option & (table == 0))
    names = pd.Index(data.items, name="item")
    keys = [[_shown(item.labels[k]) for k in item.key] for item in coded]
    suggested = [
        _shown(item.labels[k - FIRST_CODE]) if k >= 0 else None
        for item, k in zip(coded, likelier, strict=True)
    ]
    by_item = {
        "n": n.sum(axis=1).round().astype(int),
        "mean": mean,
        "facility": ratio(mean, (credits * ((n > 0) | (credits == 1))).max(axis=1)),
        "item_total": totals.correlation(centred),
        "item_rest": rest.correlation(centred),
        "alpha_without": without,
        "key": np.array(
            [each[0] if len(each) == 1 else "|".join(map(str, each)) or None for each in keys],
            object,
        ),
        "suggested_key": pd.Series(suggested, names, object),
    }

    unit = 1 if fit is not None else np.sqrt(ratio(overall[1], overall[0] - 1))
    means, sds = (
        ratio(each, unit) for each in (totals if fit is None else Sums(n, *sums[-2:])).moments()
    )
    by_option = {
        "count": n.round().astype(int),
        "percent": 100 * ratio(n, n.sum(axis=1, keepdims=True)),
        "score": credits.astype(int),
        "point_biserial": totals.point_biserials(),
        "mean_ability": means,
        "sd_ability": sds,
    }
    listed = (n > 0) | (is_option & (table > 0))
    return ItemAnalysis(pd.DataFrame(by_item, names), alpha, data, by_option, listed)


def _shown(code: Any) -> Any:
    return str(code) if isinstance(code, str) else code
