"""`irtjax.dif`."""

from typing import Any

import numpy as np
import pandas as pd

from irtjax.analysis import invariance
from irtjax.analysis.mantel_haenszel import compare_groups
from irtjax.data.labels import as_list, label, positions
from irtjax.data.read import read
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing, unknown
from irtjax.model.chunks import MISSING
from irtjax.model.score_cells import ScoreCells
from irtjax.numerics.counting import cross_tabulate
from irtjax.numerics.significance import normal_p, ratio, significant
from irtjax.workflow.result import Fit
from irtjax.workflow.specify import categorise, category_totals, credit_table

_MOST_GROUPS, _MOST_ROUNDS = 100, 10


def dif(
    data: Any,
    group: Any = None,
    *,
    reference: Any = None,
    purify: bool = False,
    anchors: Any = None,
    **reading: Any,
) -> pd.DataFrame:
    """Differential item functioning: a row for each item, and for each of several focal groups.

    Persons are matched on their summed score, with the studied item in it. The columns are the
    Mantel–Haenszel `mh_chi2`, `mh_p`, `mh_odds_ratio` and `mh_delta`; the standardised mean
    difference `smd`; the `ets_class`; the Rasch difficulty `contrast` with its error and p; and a
    `flag` that allows for the number of tests. An odds ratio over 1 and a positive contrast mean
    that the item is harder for the focal group. Persons with no group are left out.

    Args:
        data: Responses, anything that `irtjax.read` takes, or a fit.
        group: The column of groups or their values, unless the responses have them.
        reference: The group that the others are compared with; by default the first in order.
        purify: Take flagged items out of the matching score, until the flags stay the same.
        anchors: The items to match on; by default all.
        reading: Options of `irtjax.read`, such as `key=`.
    """
    data = data.responses() if isinstance(data, Fit) else data
    if isinstance(data, Responses):
        data = read(data, **reading) if group is None else read(data, **reading).with_groups(group)
    else:
        data = read(data, group=group, **reading)
    levels, first, member = _groups(data, reference)
    table = credit_table(data)
    codes, totals = categorise(data, table), category_totals(data, table, max(table.max() + 1, 2))
    mask = (totals > 0) & ((totals > 0).sum(axis=1) > 1)[:, None]
    if not mask.any(axis=1).all():
        codes = np.where(mask.any(axis=1)[:, None], codes, np.int8(MISSING))
    chosen = np.ones(len(codes), bool)
    if anchors is not None:
        chosen = np.isin(np.arange(len(codes)), positions(as_list(anchors), data.items, "anchors="))
    if not (chosen & mask.any(axis=1)).any() or mask.any(axis=1).sum() < 2:
        raise InputError(
            "dif needs two items with different responses, and one among the anchors=."
        )

    weights = (member >= 0) * (1.0 if data.counts is None else data.counts)
    study = _Study(codes, weights, mask, member.clip(0), first)
    found, tried = study.compare(chosen), [chosen]
    while purify and len(tried) < _MOST_ROUNDS:
        clean = chosen & ~found["flag"].any(axis=0)
        if any((clean == each).all() for each in tried) or (clean & mask.any(axis=1)).sum() < 2:
            break
        found, tried = study.compare(clean), [*tried, clean]
    found["anchor"] = np.broadcast_to(tried[-1], found["flag"].shape)

    focal, index = levels.delete(first), pd.Index(data.items, name="item")
    if len(focal) > 1:
        index = pd.MultiIndex.from_product([index, focal], names=["item", "focal"])
    result = pd.DataFrame({name: each.T.ravel() for name, each in found.items()}, index)
    result.attrs.update(reference=levels.tolist()[first], focal=focal.tolist())
    return result


class _Study:
    def __init__(
        self,
        codes: np.ndarray,
        weights: np.ndarray,
        mask: np.ndarray,
        group: np.ndarray,
        reference: int,
    ) -> None:
        self._codes, self._weights, self._mask, self._group = codes, weights, mask, group
        self._credits = np.indices(mask.shape)[1]
        self._cells = ScoreCells.of(codes, self._credits)
        self._groups = invariance.by_group(codes, weights, mask, self._cells, group)
        self._reference, self._focal = reference, np.delete(np.arange(len(self._groups)), reference)
        self._contrasts = [
            invariance.Contrasts.of(self._groups[reference], self._groups[at]) for at in self._focal
        ]

    def compare(self, anchors: np.ndarray) -> dict[str, np.ndarray]:
        """`[focal group, item]` columns."""
        matching = (
            self._cells
            if anchors.all()
            else ScoreCells.of(self._codes[anchors], self._credits[anchors])
        )
        block, score = matching.strata(matching.counts(self._weights), self._curves[anchors])
        width, n_groups = self._mask.shape[1], len(self._groups)
        # An item outside the anchors adds its own score, so each stratum has those above it too.
        keys = block * (score.max() + width) + score
        strata = np.unique(keys[:, None] + np.arange(1 if anchors.all() else width))
        person = np.searchsorted(strata, keys)[matching.member] * n_groups + self._group
        counts = cross_tabulate(self._codes, width, [self._weights], person)[0]
        counts = np.pad(counts, ((0, 0), (0, 0), (0, len(strata) * n_groups - counts.shape[2])))
        counts = counts.reshape(*self._mask.shape, len(strata), n_groups)
        for k in range(1, width):
            counts[~anchors, k] = np.roll(counts[~anchors, k], k, axis=1)
        binary = self._mask[:, :2].all(axis=1) & (self._mask.sum(axis=1) == 2)
        rows = []
        for at, contrasts in zip(self._focal, self._contrasts, strict=True):
            contrast, se = contrasts.centred(anchors)
            rows.append(compare_groups(counts[..., self._reference], counts[..., at], binary))
            rows[-1] |= {
                "contrast": contrast,
                "contrast_se": se,
                "contrast_p": normal_p(ratio(contrast, se)),
            }
        found = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        return found | {"flag": significant(found["mh_p"]) & (found["ets_class"] > "A")}

    @property
    def _curves(self) -> np.ndarray:
        """Expected scores under the Rasch model, to equate small booklets by."""
        if len(self._cells.seen) == 1:
            return np.zeros((len(self._mask), 2))
        likelihood, eta = self._groups[self._reference], self._contrasts[0].eta
        probabilities, _ = likelihood.curves(eta, likelihood.span(eta.clip(-8, 8), 128))
        return np.einsum("tik,ik->it", probabilities, self._credits * self._mask)


def _groups(data: Responses, reference: Any) -> tuple[pd.Index, int, np.ndarray]:
    """The groups that have responses, the place of the reference, and each person's."""
    if data.groups is None:
        raise InputError("dif needs group=, the column that holds each person's group.")
    groups = (
        data.groups
        if data.counts is None
        else pd.Categorical(
            pd.Series(data.groups).where(data.counts > 0)
        ).remove_unused_categories()
    )
    levels = groups.categories
    if not 2 <= len(levels) <= _MOST_GROUPS:
        raise InputError(
            f"dif takes from 2 to {_MOST_GROUPS} groups, and group= has {len(levels):,}: "
            f"{listing(levels)}."
        )
    known = [label(level) for level in levels]
    if reference is not None and label(reference) not in known:
        raise unknown("reference group", reference, levels)
    return levels, 0 if reference is None else known.index(label(reference)), groups.codes
