"""DIF among persons of equal summed score."""

import numpy as np

from irtjax.analysis import invariance
from irtjax.analysis.mantel_haenszel import compare_groups
from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.model.chunks import MISSING
from irtjax.model.score_cells import ScoreCells, plain_credits
from irtjax.numerics.counting import cross_tabulate
from irtjax.numerics.significance import normal_p, ratio, significant
from irtjax.workflow.specification.categories import categorise, category_totals, credit_table


class ScoreStudy:
    """`member` is each person's group, or -1."""

    def __init__(self, data: Responses, member: np.ndarray, reference: int) -> None:
        table = credit_table(data)
        codes, totals = (
            categorise(data, table),
            category_totals(data, table, max(table.max() + 1, 2)),
        )
        mask = (totals > 0) & ((totals > 0).sum(axis=1) > 1)[:, None]
        self.usable = mask.any(axis=1)
        if self.usable.sum() < 2:
            raise InputError("dif needs two items with different responses.")
        if not self.usable.all():
            codes = np.where(self.usable[:, None], codes, np.int8(MISSING))
        weights, group = (
            (member >= 0) * (1.0 if data.counts is None else data.counts),
            member.clip(0),
        )
        self._codes, self._weights, self._mask, self._group = codes, weights, mask, group
        self._credits = plain_credits(mask)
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
