"""`irtjax.link`."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtjax.analysis.linking import METHODS, Linking, Side, true_scores
from irtjax.data.labels import as_list, positions
from irtjax.errors import InputError, listing, unknown
from irtjax.numerics.programs import on_host
from irtjax.workflow.arguments import abilities
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.display import Displayed, Notes, Part, Table, Text
from irtjax.workflow.readings.rescaling import rescale


class Link(Displayed):
    """θ_old = A θ_new + B.

    Attributes:
        A: The stretch, by the chosen `method`. It is 1 between Rasch models.
        B: The shift.
        error: The linking error of the new population's mean on the old scale, from the choice of
            anchors, by the jackknife.
    """

    def __init__(
        self, old: Bank, new: Bank, method: str, linking: Linking, places: np.ndarray, purify: bool
    ) -> None:
        self._old, self._new, self.method = old, new, method
        self._linking, self._places = linking, places
        self._used = ~self._drift["flag"] if purify else np.ones(len(places), bool)
        if not self._used.any():
            raise InputError("Every anchor has drifted, so purify= leaves none to link by.")
        self.A, self.B, _, _, self.error = self._constants_by(method)

    @cached_property
    def constants(self) -> pd.DataFrame:
        """`A`, `B` and their errors by every method."""
        columns = ["A", "B", "A_se", "B_se", "error"]
        return pd.DataFrame(
            map(self._constants_by, METHODS), pd.Index(METHODS, name="method"), columns
        )

    @cached_property
    def anchors(self) -> pd.DataFrame:
        """By item: its `shift` on the old scale, positive if it has become harder; the `rmsd` of
        its curves; the `p` of its drift; a `flag`; and whether it was `used`.
        """
        return pd.DataFrame(self._drift | {"used": self._used}, self._old.items.index[self._places])

    @cached_property
    def bank(self) -> Bank:
        """The new items and population on the old scale."""
        return rescale(self._new, A=self.A, B=self.B)

    @cached_property
    @on_host
    def equating(self) -> pd.DataFrame:
        """By score on the new items: its `theta` on the old scale, and the `equated` true score.

        Past the reach of the new items' curves, as below chance, scores are joined by a line.
        """
        old, new = self._old.record, self._new.record
        theta = old.population.mean + np.sqrt(old.population.variance) * np.sinh(
            np.linspace(-4.5, 4.5, 2048)
        )
        to, of = true_scores(old.items, theta), true_scores(new.items, (theta - self.B) / self.A)
        rising = np.append(True, np.diff(np.maximum.accumulate(of)) > 1e-10)
        tops = [each.items.credits().max(axis=1).sum() for each in (new, old)]
        scores = np.arange(tops[0] + 1)
        columns = {
            "theta": np.interp(scores, of[rising], theta[rising], -np.inf, np.inf),
            "equated": np.interp(scores, [0, *of[rising], tops[0]], [0, *to[rising], tops[1]]),
        }
        return pd.DataFrame(columns, pd.Index(scores, name="score"))

    @cached_property
    @on_host
    def _drift(self) -> dict[str, np.ndarray]:
        return self._linking.drift()

    @on_host
    def _constants_by(self, method: str) -> list[float]:
        found, others = self._linking.constants(method, self._used)
        others = np.column_stack([others, others @ [self._new.record.population.mean, 1]])
        errors = others.std(axis=0) * np.sqrt(self._used.sum() - 1 or np.nan)
        return np.append(found, errors).tolist()

    def _parts(self) -> list[Part]:
        anchors = self.anchors
        line = (
            f"old theta = {self.A:.4f} new theta {self.B:+.4f}, by {self.method} on "
            f"{anchors['used'].sum():,} anchors; linking error {self.error:.3f}"
        )
        notes = [
            f"{listing(anchors.index[which], 12)} drifted, and {text}."
            for which, text in (
                (anchors["flag"] & anchors["used"], "can be left out with purify=True"),
                (anchors["flag"] & ~anchors["used"], "had no part in the link"),
            )
            if which.any()
        ]
        return [Text([line]), Table(self.constants, "{:.4f}"), Notes(notes)]


@on_host
def link(
    old: Any,
    new: Any,
    method: str = "stocking-lord",
    *,
    anchors: Any = None,
    purify: bool = False,
    theta: Any = None,
    model: Any = None,
) -> Link:
    """Put a new calibration on the scale of an old one, through the items that they share.

    Args:
        old: A fit, a bank, the path of one, or a table that `irtjax.bank` takes.
        new: The same, to be moved.
        method: `mean-mean`, `mean-sigma`, `haebara` or `stocking-lord`.
        anchors: The items to link by; by default all that have the same name in both.
        purify: Leave out the anchors that have drifted.
        theta: Where curves are compared on the old scale, with equal weights. By default they are
            weighted by the old population.
        model: The model of a table of parameters.
    """
    if (method := str(method).lower().replace("_", "-").replace("\N{EN DASH}", "-")) not in METHODS:
        raise unknown("linking method", method, METHODS)
    old, new = as_bank(old, model), as_bank(new, model)
    places = _anchors(old, new, anchors)
    population, z = old.record.population, np.linspace(-5, 5, 64)
    nodes = (
        population.mean + np.sqrt(population.variance) * z if theta is None else abilities(theta)
    )
    weights = np.exp(-(z**2) / 2) if theta is None else np.ones(len(nodes))
    unit = old.record.items.sets_unit and new.record.items.sets_unit
    linking = Linking(_side(old, places[0]), _side(new, places[1]), nodes, weights, unit)
    found = Link(old, new, method, linking, places[0], purify)
    if not found.A > 0:
        raise InputError(
            f"{method} needs anchors with positive slopes and different difficulties. Pass "
            "method='haebara', or other anchors=."
        )
    return found


def _anchors(old: Bank, new: Bank, wanted: Any) -> np.ndarray:
    """Their positions in both banks."""
    records = old.record, new.record
    names = [record.codebook.positions() for record in records]
    shared = (
        [name for name in names[0] if name in names[1]]
        if wanted is None
        else dict.fromkeys(as_list(wanted))
    )
    places = np.array([positions(shared, each, "anchors=") for each in names], int)
    width = max(record.items.n_categories for record in records)
    scores = np.array(
        [
            np.pad(
                (r.items.mask() * (1 + r.items.scores()))[at],
                ((0, 0), (0, width - r.items.n_categories)),
            )
            for r, at in zip(records, places, strict=True)
        ]
    )
    calibrated = scores.any(axis=2).all(axis=0)
    if not calibrated.any():
        raise InputError(
            f"The old items ({listing(names[0], 3)}) and the new ({listing(names[1], 3)}) have no "
            "calibrated item in common. Anchors are matched by name."
        )
    if (differ := calibrated & (scores[0] != scores[1]).any(axis=1)).any():
        raise InputError(
            f"{listing(old.items.index[places[0, differ]])} have other categories or keys in the "
            "two banks. Name the other items in anchors=."
        )
    return places[:, calibrated]


def _side(bank: Bank, at: np.ndarray) -> Side:
    """An item's `b` are its steps if it has them."""
    items = bank.items
    names = ["a", "b", *(name for name in items.columns.tolist() if re.fullmatch(r"b\d+", name))]
    table = np.column_stack(
        [items[x].to_numpy(float)[at] if x in items else at * np.nan for x in names]
    )
    table[np.isfinite(table[:, 2:]).any(axis=1), 1] = np.nan
    record, steps = bank.record, np.sort(table[:, 1:], axis=1)
    return Side(record.items, record.covariances, at, table[:, 0], steps, record.population)
