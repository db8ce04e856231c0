"""Other readings of an item's curves."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import expit

from irtjax.analysis.inversion import log_prob_errors, theta_at_log_odds, theta_at_log_ratio
from irtjax.data.labels import positions
from irtjax.errors import InputError
from irtjax.estimators.projection import project
from irtjax.estimators.traced import pose
from irtjax.families.constants import Constants
from irtjax.families.operations import OperationFamily
from irtjax.families.three_pl import ThreePL
from irtjax.model.items import Items
from irtjax.model.likelihood import tabulate
from irtjax.numerics.intervals import half_width
from irtjax.numerics.programs import on_host
from irtjax.numerics.quadrature import Stretch
from irtjax.workflow.arguments import abilities
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.banks.tables import nested_index


@on_host
def inverse_probability(bank: Bank, p: Any) -> pd.DataFrame:
    """The θ at which a right answer has probability `p`: a row for each p, a column for each item.

    It is NaN where the curve does not rise through p, as at or below its lower asymptote.
    """
    record, p = as_bank(bank).record, abilities(p, "p")
    if not ((p > 0) & (p < 1)).all():
        raise InputError("p must lie between 0 and 1.")
    keyed = _keyed(record.items)
    found = np.asarray(theta_at_log_odds(record.items, np.log(p) - np.log1p(-p)))
    names = pd.Index(record.codebook.names, name="item")
    return pd.DataFrame(found[keyed].T, pd.Index(p, name="p"), names[keyed])


@on_host
def inverse_odds(bank: Bank, ratio: Any) -> pd.DataFrame:
    """The θ at which P(distractor) / P(key) falls to `ratio`, by ratio and by item and option.

    It is NaN where the odds never do, as for a ratio of δ or more in the distractor model.
    """
    bank, ratio = as_bank(bank), abilities(ratio, "ratio")
    if not (ratio > 0).all():
        raise InputError("ratio must be positive.")
    items = bank.record.items
    cells = np.nonzero(items.mask() & (items.scores() == 0) & _keyed(items)[:, None])
    found = np.asarray(theta_at_log_ratio(items, np.log(ratio)))[cells]
    return pd.DataFrame(
        found.T, pd.Index(ratio, name="ratio"), bank.cell_index(cells[0], cells[1], "option")
    )


@on_host
def closest_3pl(bank: Bank) -> pd.DataFrame:
    """By item, the `a`, `b` and `c` of the 3PL that is closest to the curve of its key.

    It has the least Kullback–Leibler divergence over the population, so it is what a very large
    sample of known abilities would give. `gap` is the largest difference within 4 SDs of the mean.
    """
    record = as_bank(bank).record
    keyed, population = _keyed(record.items), record.population
    mean, sd = float(population.mean), float(population.variance) ** 0.5
    grid = Stretch(mean, 3 * sd, -1.5, 1.5).grid(96)
    table = jax.device_get(tabulate(record.items, population, grid))
    right = record.items.scores() > 0
    sides = np.stack([~right, right], axis=1) & record.items.mask()[:, None]
    curves = np.einsum("isk,ikq->isq", sides[keyed], np.exp(table.log_prob[keyed])).clip(1e-300)
    items = Items.of([ThreePL()] * len(curves), Constants.of(np.ones((len(curves), 2), bool)))
    problem, start = pose(items, None, None, population, False)

    floor = 0.8 * curves[:, 1].min(axis=1, keepdims=True).clip(0.02, 0.5)
    above = ((curves[:, 1] - floor) / (1 - floor)).clip(0.01, 0.99)
    weights = np.sqrt(np.exp(table.log_weights))
    lines = np.polyfit(table.theta, np.log(above / (1 - above)).T, 1, w=weights)
    problem.map.split(start).own[:] = np.hstack([lines.T, np.log(floor / (1 - floor))])
    vector, _ = project(problem, start, grid, replace(table, log_prob=np.log(curves)))
    a, intercept, logit_c = (values := problem.map.values(vector)).T
    fitted = np.exp(tabulate(items.with_values(values), population, grid).log_prob)
    gap = abs(fitted - curves)[:, 1, abs(table.theta - mean) <= 4 * sd].max(axis=1)
    columns = {"a": a, "b": -intercept / a, "c": expit(logit_c), "gap": gap}
    return pd.DataFrame(columns, pd.Index(record.codebook.names, name="item")[keyed])


@on_host
def option_curves(bank: Bank, theta: Any, level: float = 0.95) -> pd.DataFrame:
    """By item, option and θ: the `probability`, its `se`, and an interval `lower` to `upper`.

    The interval is symmetric in the log-odds. A bank without errors gives the probability alone.
    """
    bank, z = as_bank(bank), half_width(level)
    record, wide = bank.record, bank.probabilities(theta)
    theta, cells = wide.index.to_numpy(), np.nonzero(record.items.mask())
    rows = [(*cell, each) for cell in wide.columns for each in theta]
    p, index = wide.to_numpy().T.ravel(), nested_index(rows, ["item", "option", "theta"])
    if record.covariances is None:
        return pd.DataFrame({"probability": p}, index)
    errors = np.asarray(log_prob_errors(record.items, record.covariances, theta))[cells].ravel()
    with np.errstate(divide="ignore", over="ignore"):
        log_odds, reach = np.log(p) - np.log1p(-p), z * errors / np.maximum(1 - p, 1e-12)
    columns = {"probability": p, "se": p * errors}
    columns |= {"lower": expit(log_odds - reach), "upper": expit(log_odds + reach)}
    return pd.DataFrame(columns, index)


def operation_curves(bank: Bank, theta: Any, item: Any = None) -> pd.DataFrame:
    """The chance that each operation succeeds: a row for each θ, a column for each operation.

    With `item`, they are that item's operations, interactions included. Without a structure, each
    distractor stands for an operation, and the columns are by item and option.
    """
    bank, theta = as_bank(bank), abilities(theta)
    record, components = bank.record, bank.record.components
    if not any(isinstance(family, OperationFamily) for family in record.families):
        raise InputError("Only the distractor and open-response models have operations.")
    position = None if item is None else positions([item], record.codebook.names, "item=")[0]
    if components is None:
        table = bank.options[["alpha", "beta"]].dropna()
        table = table if position is None else table.loc[record.codebook.names[position]]
        alpha, beta = table["alpha"].to_numpy(), table["beta"]
    else:
        estimates = bank.shared["estimate"].iloc[-len(components.labels) :]
        beta = estimates["beta"].rename_axis("operation").copy()
        alpha = estimates["alpha"].to_numpy() if "alpha" in estimates else np.ones(1)
        if position is not None:
            uses = components.counts[position].any(axis=0)
            for members, gamma in zip(
                components.interactions, estimates.get("gamma", ()), strict=True
            ):
                beta.iloc[list(members)] += gamma * uses[list(members)].all()
            alpha, beta = np.broadcast_to(alpha, len(beta))[uses], beta[uses]
    curves = expit(alpha * (theta[:, None] - beta.to_numpy()))
    return pd.DataFrame(curves, pd.Index(theta, name="theta"), beta.index)


def _keyed(items: Items) -> np.ndarray:
    """The items that are scored right or wrong."""
    scores = items.credits()
    if not (keyed := scores.max(axis=1) == 1).any():
        raise InputError("This needs items that are right or wrong, or options with a key.")
    return keyed
