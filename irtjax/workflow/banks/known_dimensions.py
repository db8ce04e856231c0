"""Several dimensions in a table of parameters, by its columns `a_<dimension>`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.labels import numbers
from irtjax.errors import InputError, listing
from irtjax.families.multidimensional import has_slope
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.groups import Groups
from irtjax.workflow.banks.record import Record
from irtjax.workflow.exchange.parameters import UNIT_TOLERANCE
from irtjax.workflow.specification.dimensions import Dimensions


def take_slopes(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The slopes by dimension, if there are several, and the table as one of a single dimension."""
    slopes = table.filter(regex="^a_(?!(.*_)?se$)")
    if "a" in table or slopes.shape[1] < 2:
        return pd.DataFrame(), table
    slopes = slopes.apply(lambda column: numbers(column, f"items=: {column.name}"))
    rest = table.filter(regex="^(?!a_)").assign(a=1.0)
    if "intercept" not in rest:
        rest["intercept"] = rest.get("intercept1", np.nan)
    return slopes, rest


def in_dimensions(record: Record, slopes: pd.DataFrame, mean: Any, variance: Any) -> Record:
    """The items of `record` with these slopes."""
    if slopes.empty:
        return record
    given, names, n = slopes.fillna(0).to_numpy(copy=True), [x[2:] for x in slopes], slopes.shape[1]
    is_used = record.items.mask().any(axis=1)
    given[~is_used, 0] = 1
    try:
        mean, variance = np.broadcast_to(np.array(mean, float), n), np.array(variance, float)
        variance = (
            variance.reshape(n, n)
            if variance.ndim == 2 or variance.size == n * n
            else variance * np.eye(n)
        )
        np.linalg.cholesky(variance)
    except ValueError, TypeError:
        raise InputError(
            f"mean= and variance= must describe {listing(names)}, with a positive definite matrix."
        ) from None
    related = [name for name, row in zip(names, variance, strict=True) if np.count_nonzero(row) > 1]
    members = {name: slopes.index[column != 0] for name, column in zip(names, given.T, strict=True)}
    dimensions = Dimensions.of(members, related, None, list(slopes.index))
    assert dimensions is not None
    order = [names.index(name) for name in dimensions.names]
    by_place = np.take_along_axis(given[:, order], dimensions.places(), axis=1)
    items = dimensions.applied(record.items)
    for block in items.blocks:
        if has_slope(block.family):
            block.params["a"] = by_place[block.columns, 0]
        if "loadings" in block.params:
            block.params["loadings"][:] = by_place[block.columns, 1:]
    groups = Groups.known(mean[order], variance[np.ix_(order, order)], dimensions.n_specific)
    record = replace(
        record,
        items=items,
        population=groups.mixture.pooled(),
        groups=groups,
        dimensions=dimensions,
    )
    gaps = abs(Bank(record).slopes().to_numpy() - given[:, order]).max(axis=1)
    if (odd := is_used & (gaps > UNIT_TOLERANCE)).any():
        raise InputError(
            f"The model of {listing(slopes.index[odd])} cannot have those slopes. Its first is 1."
        )
    return record
