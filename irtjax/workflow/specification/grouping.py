"""From `group=`, `reference=` and `invariant=` to the persons and the items of each group."""

from typing import Any, NamedTuple

import numpy as np

from irtjax.data.labels import Name, as_list, positions
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing
from irtjax.model.score_cells import count_by_stratum
from irtjax.model.stores import Codes, n_answered
from irtjax.workflow.specification.predictors import places_among

MOST_GROUPS = 200


class Grouping(NamedTuple):
    """`member` is each person's group, or -1 if they have no effect on the fit.

    Where items are `varying`, `totals` has the `[group, item, category]` counts, first with any
    sampling weights and then without.
    """

    names: tuple[Name, ...]
    reference: int
    member: np.ndarray
    varying: np.ndarray
    answered: np.ndarray
    totals: np.ndarray | None

    @classmethod
    def of(
        cls,
        data: Responses,
        codes: Codes,
        weights: np.ndarray | None,
        mask: np.ndarray,
        reference: Any,
        invariant: Any,
    ) -> "Grouping":
        lengths = n_answered(codes)
        has_gaps, counted = lengths.min() < len(codes), lengths > 0
        counted &= True if weights is None else weights > 0
        names, member = _members(data, counted)
        first = (
            0 if reference is None else int(places_among(names, [reference], "reference group")[0])
        )
        varying: Any = np.zeros(len(codes), bool)
        if invariant is not None and not (isinstance(invariant, str) and invariant == "all"):
            varying = mask.any(axis=1) & (len(names) > 1)
            varying[positions(as_list(invariant), data.items, "invariant=")] = False
        answered, totals = np.tile(mask.any(axis=1), (len(names), 1)), None
        if varying.any() or (has_gaps and len(names) > 1):
            both = [counted * (1.0 if x is None else x) for x in (weights, data.counts)]
            totals = np.moveaxis(
                count_by_stratum(codes, mask.shape[1], both, member.clip(0)), -1, 1
            )
            answered = totals[0].any(axis=-1)
        return cls(names, first, member, varying, answered, totals)

    def rows(self) -> list[np.ndarray | slice]:
        if not self.member.any():
            return [slice(None)]
        order = np.argsort(self.member, kind="stable")
        return list(np.split(order, np.bincount(self.member + 1).cumsum()[:-1])[1:])

    def columns(self) -> np.ndarray:
        """`[group, item]`. The first group to answer an item keeps the original."""
        columns = np.tile(np.arange(len(self.varying)), (len(self.names), 1))
        order = np.roll(np.arange(len(self.names)), -self.reference)
        copied = np.zeros(columns.shape, bool)
        copied[order] = self.answered[order] & (self.answered[order].cumsum(axis=0) > 1)
        copied &= self.varying
        columns[copied] = len(self.varying) + np.arange(copied.sum())
        return columns

    def unlinked(self, equal: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """The groups that no chain of `equal` items ties to the reference or to `fixed` items."""
        shares = self.answered & (equal | fixed)
        reached = (
            (shares & fixed).any(axis=1)
            if fixed.any()
            else np.arange(len(shares)) == self.reference
        )
        while ((more := (shares & shares[reached].any(axis=0)).any(axis=1)) & ~reached).any():
            reached |= more
        return ~reached

    def require_links(self, among: np.ndarray, fixed: np.ndarray, where: str) -> None:
        if (lost := self.unlinked(among & ~self.varying, among & fixed)).any():
            other = (
                "the fixed items"
                if (among & fixed).any()
                else f"group {self.names[self.reference]}"
            )
            raise InputError(
                f"Group {listing(np.array(self.names, object)[lost])} shares no invariant "
                f"item{where} with {other}, so their abilities cannot be put on one scale. Name "
                "items that both answered in invariant=, or fit each group alone."
            )


def _members(data: Responses, counted: np.ndarray) -> tuple[tuple[Name, ...], np.ndarray]:
    if data.groups is None:
        return ("all",), counted.astype(np.int16) - 1
    codes = data.groups.codes
    if (lacking := counted & (codes < 0)).any():
        raise InputError(
            f"group= is missing for {lacking.sum():,} of the persons, such as "
            f"{data.ids[lacking.argmax()]}. Give them a group of their own or leave out their "
            "rows. pooled=True fits everyone as one population."
        )
    counts = None if data.counts is None else data.counts[counted]
    sizes = np.bincount(codes[counted], counts, len(data.groups.categories))
    names = data.groups.categories[sizes > 0]
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"A fit takes up to {MOST_GROUPS} groups, and group= has {len(names):,}. For schools "
            "or classes, use cluster=."
        )
    if len(alone := data.groups.categories[sizes == 1]):
        raise InputError(
            f"Group {listing(alone)} has only one person with responses, which gives no variance. "
            "Merge it with another, or leave it out. pooled=True fits everyone as one population."
        )
    places = (sizes > 0).cumsum() - 1
    return tuple(names.tolist()), np.where(counted, places[codes], -1).astype(np.int16)
