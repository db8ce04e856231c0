"""The columns that give the population: `mean` and `variance`, or `mean_F1` and `cov_F1_F2`."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from irtjax.workflow.banks.record import Record
from irtjax.workflow.exchange.sheet import Sheet


def moments_in(sheet: Sheet, dimensions: Sequence[str]) -> tuple[Any, Any]:
    """The mean and the variance that a table gives, each None if it gives none."""
    n, headings = max(1, len(dimensions)), list(sheet.table.columns)
    if "means" in sheet and len(headings) - headings.index(sheet.headings["means"]) == n + 1:
        # R repeats mirt's means and covariance matrix down the last columns.
        values = np.array([sheet.numbers_under(each)[:n] for each in headings[-n - 1 :]])
        return (values[0], values[1:]) if n > 1 else tuple(values.ravel())
    if n == 1:
        pair = [None if np.isnan(x) else x for x in map(sheet.constant, ("mean", "variance"))]
        return pair[0], pair[1]
    mean = np.nan_to_num([sheet.constant(f"mean_{name}") for name in dimensions])
    upper = np.array([[sheet.constant(f"cov_{x}_{y}") for y in dimensions] for x in dimensions])
    variance = np.nan_to_num(np.fmax(upper, upper.T))
    return mean, variance if variance.any() else None


def population_columns(record: Record, dimensions: Sequence[str]) -> dict[str, float]:
    """None for a standard normal that the model fixes. A shape that is not normal has no values."""
    population = record.population
    if population.shape is not None:
        return {"mean": np.nan, "variance": np.nan}
    if len(dimensions) < 2:
        mean, variance = float(population.mean), float(population.variance)
        is_usual = (mean, variance) == (0, 1) and not record.items.sets_unit
        return {} if is_usual else {"mean": mean, "variance": variance}
    columns = {
        f"mean_{x}": float(mean) for x, mean in zip(dimensions, population.mean, strict=True)
    }
    for i, j in combinations_with_replacement(range(len(dimensions)), 2):
        columns[f"cov_{dimensions[i]}_{dimensions[j]}"] = float(population.variance[i, j])
    return {name: value for name, value in columns.items() if value}
