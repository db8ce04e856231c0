"""Refusing groups and covariates whose effects have no estimate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from irtjax.errors import InputError, listing
from irtjax.model.items import Items
from irtjax.model.latent import Latent
from irtjax.model.stores import block_slices
from irtjax.model.strata import Background
from irtjax.workflow.specification.grouping import Grouping
from irtjax.workflow.specification.predictors import Predictors


def require_finite_means(
    items: Items,
    codes: np.ndarray,
    background: Background,
    grouping: Grouping,
    predictors: Predictors | None,
) -> None:
    """Of each group, and of each side of a covariate that has two values."""
    credits = np.where(items.mask(), items.scores(), np.nan)
    # A missing response indexes the last column, and fits either end.
    ends = [
        np.pad(credits == end.reduce(credits, 1)[:, None], ((0, 0), (0, 1)), constant_values=True)
        for end in (np.fmin, np.fmax)
    ]

    def all_at(end: np.ndarray, rows: Any) -> bool:
        parts = (codes[:, rows[at]] for at in block_slices(len(codes), len(rows)))
        return all(np.take_along_axis(end, part.astype(np.intp), axis=1).all() for part in parts)

    for name, rows in _sets_of_persons(background, grouping, predictors):
        if any(all_at(end, rows[:20]) and all_at(end, rows) for end in ends):
            raise InputError(
                f"The persons of {name} all have the lowest score, or all the highest, so their "
                "mean ability is infinite. Merge them with others, or leave them out."
            )


def _sets_of_persons(
    background: Background, grouping: Grouping, predictors: Predictors | None
) -> Iterator[tuple[str, Any]]:
    if len(grouping.names) > 1:
        yield from zip((f"group {name}" for name in grouping.names), background.rows, strict=True)
    if predictors is None or background.covariates is None:
        return
    counted = np.flatnonzero(grouping.member >= 0)
    for name, column in zip(predictors.names, background.covariates, strict=True):
        if (
            len(np.unique(column[counted[:50]])) < 3
            and len(np.unique(values := column[counted])) == 2
        ):
            yield f"the lower value of {name}", counted[values == values.min()]
            yield f"the higher value of {name}", counted[values == values.max()]


def require_independent(latent: Latent, predictors: Predictors) -> None:
    values, vectors = np.linalg.eigh(
        np.tensordot(latent.sizes / latent.sizes.sum(), latent.scatter, 1)
    )
    if (involved := np.square(vectors[:, values < 1e-9]).sum(axis=1) > 1e-6).any():
        others = ", a constant or the groups" if len(latent.sizes) > 1 else " or a constant"
        raise InputError(
            f"The covariates {listing(np.array(predictors.names)[involved], 12)} are collinear: "
            f"one follows from the rest{others}, so their effects cannot be told apart. Leave one "
            "out."
        )
