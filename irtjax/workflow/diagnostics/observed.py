"""How often each response was given at each level of ability, beside the model's curves.

Persons are grouped by draws from their posteriors. Those have the same joint distribution with the
responses as the true abilities, if the model holds. Point estimates would make items too steep.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from irtjax.data.responses import Responses
from irtjax.model.model import OMITTED
from irtjax.model.stores import blocks
from irtjax.numerics.counting import cross_tabulate
from irtjax.numerics.significance import ratio
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.specification.categories import FIRST_CODE

_MOST_PERSONS, _DRAWS, _MOST_CELLS = 100_000, 30_000, 2**24  # the last two for all persons together
_GROUP_SIZE, _FEWEST = 50, 5  # responses to an item in a usual group, and in any that is shown


class Curve(NamedTuple):
    """`model` is along `Curves.theta`, and `observed` at the item's `Observed.theta`."""

    label: str
    model: np.ndarray | None
    observed: np.ndarray | None
    is_key: bool = False


class Observed:
    """`counts` is `[item, code + 2, group]`. `theta` is the mean ability, by item and group."""

    def __init__(self, bank: Bank, data: Responses) -> None:
        data = sample_of(data, _MOST_PERSONS)
        n_items, width = data.tally.shape
        persons = np.ones(len(data)) if data.counts is None else data.counts
        weights = persons * (1 if data.persons.weights is None else data.persons.weights)
        used = bank.record.categories >= 0
        answers = (data.tally * used).sum(axis=1)
        n_groups = int(np.clip(np.median(answers) // _GROUP_SIZE, 4, 12))
        n_draws = int(np.clip(min(_DRAWS, _MOST_CELLS // n_items) // len(data), 1, 1000))
        draws = bank.plausible_values(data, n_draws, seed=0, unseen="missing").to_numpy()
        draws = np.nan_to_num(draws).reshape(len(data), -1, n_draws)
        weights = weights * persons.sum() / weights.sum() / n_draws
        sums = np.zeros((2, n_items, width, n_groups))
        self.dimension = np.zeros(n_items, int)
        if bank.record.dimensions is not None:
            shared = bank.slopes().fillna(0).to_numpy()[:, : bank.record.dimensions.n_shared]
            self.dimension = abs(shared).argmax(axis=1)
        for at in np.unique(self.dimension):
            theta, items = draws[:, at].T, np.flatnonzero(self.dimension == at)
            mass, shares = np.broadcast_to(weights, theta.shape), np.arange(1, n_groups) / n_groups
            cuts = np.quantile(theta, shares, method="inverted_cdf", weights=mass)
            for rows, block in blocks(data.stored):
                own, codes = (
                    theta[:, rows].ravel(),
                    np.tile(block[items] - np.int8(OMITTED), n_draws),
                )
                each = mass[:, rows].ravel()
                found = cross_tabulate(codes, width, [each, each * own], np.searchsorted(cuts, own))
                sums[:, items, :, : found.shape[-1]] += found
        self.counts, weighted = sums * used[..., None]
        self.sizes = self.counts.sum(axis=1)
        self.theta = ratio(weighted.sum(axis=1), self.sizes)
        self.shares = ratio(self.counts, (self.sizes * (self.sizes >= _FEWEST))[:, None])


class Curves:
    """A bank's curves within `reach` SDs of the mean, with any data's observed proportions.

    A model of several dimensions has only the proportions, along each item's main dimension.
    """

    def __init__(
        self, bank: Bank, data: Any = None, observed: bool = True, reach: float = 3.5
    ) -> None:
        self.bank, self.record = bank, bank.record
        population, n = bank.record.population, len(bank.record.dimension_names)
        sd = np.sqrt(np.reshape(population.variance, (n, n)).diagonal().max())
        self.theta = np.mean(population.mean) + sd * np.linspace(-reach, reach, 61)
        self.observed = None
        if observed and (data is not None or bank.data is not None):
            self.observed = Observed(bank, bank.responses(data))
        self.credits = self.record.items.credits()

    @cached_property
    def probabilities(self) -> np.ndarray:
        """`[item, category, θ]`; NaN with several dimensions."""
        mask = self.record.items.mask()
        found = np.zeros((*mask.shape, len(self.theta)))
        several = self.record.dimensions is not None
        found[mask] = np.nan if several else self.bank.probabilities(self.theta).to_numpy().T
        return found

    def expected(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Each item's mean score: `[item, θ]` in the model, and `[item, group]` as observed."""
        model = np.einsum("ik,ikq->iq", self.credits, self.probabilities)
        if self.observed is None:
            return model, None
        by_code = np.take_along_axis(
            self.credits, self.record.categories.clip(0).astype(int), axis=1
        )
        return model, np.einsum("ic,icg->ig", by_code, self.observed.shares)

    def of_options(self, item: int) -> Iterator[Curve]:
        """One for each category. Where a key scores the item, the wrong ones come apart."""
        codes, categories = self.record.codebook.items[item], self.record.categories[item]
        scored = bool(codes.key) and self.record.families[item].responses != "options"
        skips = self.record.codebook.omitted
        omitted = str(skips[0]) if len(skips) == 1 else "omitted"
        names = [omitted, "", *map(str, codes.labels)]
        groups: dict[Any, list[int]] = {}
        for at in (*range(FIRST_CODE, len(names)), 0):
            apart = scored and categories[at] == 0
            chosen = self.observed is not None and self.observed.counts[item, at].any()
            if categories[at] >= 0 and (chosen or not apart):
                groups.setdefault((categories[at], at if apart else None), []).append(at)
        for (category, apart), members in groups.items():
            model = self.probabilities[item, category]
            yield Curve(
                "|".join(names[at] for at in members if at) or names[0],
                model if apart is None and np.isfinite(model).all() and model.any() else None,
                None if self.observed is None else self.observed.shares[item, members].sum(axis=0),
                members[0] - FIRST_CODE in codes.key,
            )


def sample_of(data: Responses, most: int) -> Responses:
    """The same rows every time."""
    if len(data) <= most:
        return data
    return data.take(np.sort(np.random.default_rng(0).choice(len(data), most, replace=False)))
