"""`irtjax.dif`."""

from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.labels import marked
from irtjax.data.read import read
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing, unknown
from irtjax.families.multidimensional import base_of
from irtjax.workflow.calibration.result import Fit
from irtjax.workflow.diagnostics.model_dif import ModelStudy
from irtjax.workflow.diagnostics.score_dif import ScoreStudy
from irtjax.workflow.specification.predictors import places_among

_METHODS = ("mh", "lr", "wald")
_MOST_GROUPS, _MOST_ROUNDS = 100, 10


def dif(
    data: Any,
    group: Any = None,
    *,
    method: str = "mh",
    reference: Any = None,
    purify: bool = False,
    anchors: Any = None,
    invariant: Any = None,
    model: Any = None,
    priors: Any = "auto",
    progress: bool | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Differential item functioning, by item. Persons with no group are left out.

    `mh` matches persons on their summed score, with the studied item in it, and has a row for each
    of several focal groups. The columns are the Mantel–Haenszel `mh_chi2`, `mh_p`, `mh_odds_ratio`
    and `mh_delta`; the standardised mean difference `smd`; the `ets_class`; and the Rasch
    difficulty `contrast` with its error and p. An odds ratio over 1 and a positive contrast mean
    that the item is harder for the focal group.

    `lr` and `wald` test whether an item's parameters are equal in all groups, in a model where the
    other anchors are. The columns are `chi2`, `df` and `p`; and the mean `gap` and the `rmsd` of
    the focal group's expected score from the reference's.

    `flag` allows for the number of tests and the size of the effect.

    Args:
        data: Responses, anything that `irtjax.read` takes, or a fit.
        group: The column of groups or their values, unless the responses have them.
        method: `mh`, `lr` or `wald`.
        reference: The group that the others are compared with; by default the first in order.
        purify: Take flagged items out of the anchors, until the flags stay the same.
        anchors: The items that are taken to have no DIF; by default all but the one studied.
        invariant: The same, under the name that it has in `irtjax.fit`.
        model: For `lr` and `wald`, as in `irtjax.fit`; by default a fit's own.
        priors: Likewise.
        progress: Whether to show a progress bar; by default, for long work on a terminal.
        reading: Options of `irtjax.read`, such as `key=`.
    """
    if (method := str(method).lower()) not in _METHODS:
        raise unknown("method", method, _METHODS)
    if method == "mh" and model is not None:
        raise InputError("model= is for method='lr' or 'wald'.")
    if anchors is not None and invariant is not None:
        raise InputError("anchors= and invariant= are the same option. Give one.")
    anchors, dimensions = invariant if anchors is None else anchors, None
    if isinstance(data, Fit):
        record, dimensions = data.record, data.record.dimensions
        model = model or dict(
            zip(record.codebook.names, map(base_of, record.families), strict=True)
        )
        if group is None and reference is None and record.groups and len(record.groups.names) > 1:
            reference = record.groups.names[record.groups.reference]
    data = data.responses() if isinstance(data, Fit) else data
    if isinstance(data, Responses):
        data = read(data, **reading) if group is None else read(data, **reading).with_groups(group)
    else:
        data = read(data, group=group, **reading)
    levels, first, member = _groups(data, reference)
    study: Any
    if method == "mh":
        study = ScoreStudy(data, member, first)
    else:
        known = data if member.min() >= 0 else data.take(np.flatnonzero(member >= 0))
        study = ModelStudy(
            known, method == "wald", model or "auto", priors, levels[first], dimensions, progress
        )
    chosen = np.ones(len(data.items), bool)
    if anchors is not None:
        chosen = marked(anchors, data.items, "anchors=")
    if not (chosen & study.usable).any() or study.usable.sum() < 2:
        raise InputError(
            "dif needs two items with different responses, and one among the anchors=."
        )
    found, tried = study.compare(chosen), [chosen]
    while purify and len(tried) < _MOST_ROUNDS:
        clean = chosen & ~found["flag"].any(axis=0)
        if any((clean == each).all() for each in tried) or (clean & study.usable).sum() < 2:
            break
        found, tried = study.compare(clean), [*tried, clean]
    found["anchor"] = np.broadcast_to(tried[-1], found["flag"].shape)

    focal, index = levels.delete(first), pd.Index(data.items, name="item")
    if len(found["flag"]) > 1:
        index = pd.MultiIndex.from_product([index, focal], names=["item", "focal"])
    result = pd.DataFrame({name: each.T.ravel() for name, each in found.items()}, index)
    result.attrs.update(reference=levels.tolist()[first], focal=focal.tolist())
    return result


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
    first = 0 if reference is None else int(places_among(levels, [reference], "reference group")[0])
    return levels, first, groups.codes
