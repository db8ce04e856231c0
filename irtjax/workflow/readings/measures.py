"""Readings of a calibration: thresholds, sums of items, the score table, and connectedness."""

from typing import Any

import numpy as np
import pandas as pd

from irtjax.analysis.readings import marks, steps_of_sum
from irtjax.data.labels import marked, numbers
from irtjax.data.read import read
from irtjax.errors import InputError, listing
from irtjax.model.chunks import MISSING
from irtjax.model.collapse import share_one_slope
from irtjax.model.persons import table_for_scoring
from irtjax.model.score_cells import linked_sets
from irtjax.numerics.programs import on_host
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.banks.tables import nested_index
from irtjax.workflow.persons import scoring
from irtjax.workflow.persons.priors import Part


@on_host
def thresholds(fit: Any, model: Any = None) -> pd.DataFrame:
    """Every reading of the items' categories, by item and score k from 1.

    `step` is where k becomes likelier than the score below, `delta_dot` the mean of an item's
    steps, and `tau` their difference. At `thurstonian`, P(X >= k) = 0.5, and at `expected_score`,
    E[X] = k - 0.5. A step is `disordered` if it comes before the one below it.

    Args:
        fit: A fit, a bank, the path of one, or a table that `irtjax.bank` takes.
        model: The model of a table of parameters.
    """
    bank = as_bank(fit, model)
    items = bank.record.items
    found, scores = np.asarray(marks(items)), np.where(items.mask(), items.scores(), -1)
    occurs = (scores[..., None] == np.arange(items.n_categories)).any(axis=1)
    item, k = np.nonzero(occurs & (occurs.cumsum(axis=1) > 1))
    index = nested_index(
        list(zip(bank.items.index[item], k.tolist(), strict=True)), ["item", "score"]
    )
    step, thurstonian, expected = found[item, k - 1].T
    same = np.append(False, np.diff(item) == 0)
    climbed = k - np.where(same, np.roll(k, 1), occurs.argmax(axis=1)[item])
    delta_dot = np.bincount(item, climbed * step)[item] / np.bincount(item, climbed)[item]
    disordered = same & ((step - np.roll(step, 1)) * (thurstonian - np.roll(thurstonian, 1)) < 0)
    columns = {
        "step": step,
        "delta_dot": delta_dot,
        "tau": step - delta_dot,
        "thurstonian": thurstonian,
    }
    return pd.DataFrame(columns | {"expected_score": expected, "disordered": disordered}, index)


def sum_as_pcm(fit: Any, items: Any = None) -> pd.Series:
    """The steps, by score, of the one partial credit item that is the sum of several Rasch items.

    Args:
        fit: A fit or bank under a Rasch model, or the difficulties of right/wrong items.
        items: Which of its items to add up; by default all.
    """
    if isinstance(fit, list | tuple | np.ndarray | pd.Series):
        slope, steps = 1.0, list(numbers(fit, "A difficulty")[:, None])
    else:
        bank = as_bank(fit)
        chosen, mask = _chosen(bank, items), bank.record.items.mask()
        if not _score_suffices(bank, chosen):
            raise InputError(
                "Only items with equal slopes add up to a PCM item. Fit 'rasch' or 'pcm'."
            )
        if len(gaps := bank.items.index[chosen & (mask[:, 1:] > mask[:, :-1]).any(axis=1)]):
            raise InputError(
                f"A category of {listing(gaps)} is unused, so a step is infinite. Pass items=."
            )
        by_item = thresholds(bank)["step"]
        slope, steps = (
            bank.items["a"][chosen].iloc[0],
            [by_item.loc[name].to_numpy() for name in bank.items.index[chosen]],
        )
    found = steps_of_sum([slope * each for each in steps]) / slope
    return pd.Series(found, pd.RangeIndex(1, len(found) + 1, name="score"), name="step")


@on_host
def score_table(
    fit: Any, method: str | None = None, *, items: Any = None, scale: Any = None
) -> pd.DataFrame:
    """`theta` and `se` for each summed score.

    Args:
        fit: A fit, a bank or the path of one.
        method: As in `Fit.score`; by default `wle`. Unless the slopes are equal, a score does not
            settle the estimate, and the only method is `eap-sum`.
        items: The items of a booklet; by default all.
        scale: As in `Fit.score`.
    """
    bank = as_bank(fit)
    record, chosen = bank.record, _chosen(bank, items)
    suffices = _score_suffices(bank, chosen)
    method = method or ("wle" if suffices else "eap-sum")
    if not suffices and scoring.method_name(method) != "eap-sum":
        raise InputError(
            f"Under this model a score does not settle the {method}. Pass method='eap-sum'."
        )
    if scoring.uses_population(method, scale):
        bank.require_variance("This table")
    scores, codes = _pattern_for_each_score(
        record.items.scores(), record.items.mask() & chosen[:, None]
    )
    theta, se = scoring.estimate(Part(record.items, record.population, codes), method)
    table = pd.DataFrame({"theta": theta, "se": se}, pd.Index(scores, name="score"))
    return scoring.on_scale(table, record.population, scale)


def connectedness(data: Any, **reading: Any) -> pd.DataFrame:
    """By item: its `n`, and the number of its `set`. No person links one set to another.

    The design is connected if every item is in set 1. An item with no responses is in set 0.
    """
    data = read(data, **reading)
    n = data.tally.sum(axis=1) - data.tally[:, 1]
    codes, number = (
        data.by_item if data.counts is None else data.by_item[:, data.counts > 0],
        np.zeros(len(n), int),
    )
    for at, members in enumerate(linked_sets(codes, n > 0, len(n)), 1):
        number[members] = at
    return pd.DataFrame(
        {"n": n.round().astype(int), "set": number}, pd.Index(data.items, name="item")
    )


def _chosen(bank: Bank, items: Any) -> np.ndarray:
    calibrated = bank.record.items.mask().sum(axis=1) > 0
    if items is None:
        return calibrated
    chosen = marked(items, bank.items.index, "items=")
    if not chosen.any() or (chosen & ~calibrated).any():
        raise InputError(
            f"items= must name items that have parameters, unlike "
            f"{listing(bank.items.index[chosen & ~calibrated]) or 'none'}."
        )
    return chosen


@on_host
def _score_suffices(bank: Bank, chosen: np.ndarray) -> bool:
    items = bank.record.items
    if not items.linear or any(block.family.responses == "options" for block in items.blocks):
        return False
    return share_one_slope(
        table_for_scoring(items, bank.record.population), items.mask() & chosen[:, None]
    )


def _pattern_for_each_score(credits: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores that are possible, and `[item, score]` categories that give them."""
    scores, ways = np.zeros(1, int), {}
    for item in np.flatnonzero(mask.any(axis=1)):
        categories = np.flatnonzero(mask[item])
        scores, first = np.unique(scores[:, None] + credits[item, categories], return_index=True)
        ways[item] = first // len(categories), categories[first % len(categories)]
    codes, at = np.full((len(mask), len(scores)), MISSING, np.int8), np.arange(len(scores))
    for item, (before, category) in reversed(ways.items()):
        codes[item], at = category[at], before[at]
    return scores, codes
