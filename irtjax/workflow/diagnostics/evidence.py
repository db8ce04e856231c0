"""A bank with the responses that it is judged on."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
import pandas as pd

from irtjax.errors import InputError, unknown
from irtjax.model.extent import Extent
from irtjax.model.grids import need_for_integrals
from irtjax.model.likelihood import Table, tabulate
from irtjax.model.parameter_map import ParameterMap
from irtjax.model.priors import Priors
from irtjax.model.problem import Problem
from irtjax.model.stores import Sparse, dense
from irtjax.numerics.quadrature import Grid
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.loading import as_loaded
from irtjax.workflow.calibration.result import Fit
from irtjax.workflow.persons import scoring
from irtjax.workflow.specification.categories import stored_categories


class Evidence:
    """`estimated` says whether the bank seems to have been calibrated on these responses."""

    def __init__(self, source: Any, data: Any, reading: dict[str, Any], plain: bool = True) -> None:
        self.bank: Bank = as_loaded(source).plain() if plain else as_loaded(source)
        self.bank.require_variance("This statistic")
        self.record, self.data = self.bank.record, self.bank.responses(data, **reading)
        self.items, self.names = (
            self.record.items,
            pd.Index(self.record.codebook.names, name="item"),
        )
        self.stored = stored_categories(self.data, self.record.categories)
        self.weights = np.ones(len(self.data)) if self.data.counts is None else self.data.counts
        n = (self.data.tally * (self.record.categories >= 0)).sum(axis=1)
        self.answered = n > 0
        same = np.allclose(n[self.answered], self.record.n_responses[self.answered])
        self.estimated = isinstance(self.bank, Fit) and same

    @cached_property
    def codes(self) -> np.ndarray:
        return dense(self.stored)

    @cached_property
    def grid(self) -> Grid:
        groups, pooled = self.record.groups, self.record.population
        parts = [Extent.of(each) for each in (groups.marginals if groups else [pooled])]
        means, variances = (np.concatenate(each) for each in list(zip(*parts, strict=True))[1:])
        most = int(self.stored.lengths.max()) if isinstance(self.stored, Sparse) else None
        return need_for_integrals(self.items, Extent(pooled, means, variances), most=most).grid()

    @cached_property
    def table(self) -> Table:
        """Under the mixture of the groups, if there are any."""
        groups = self.record.groups
        populations, sizes = (
            (groups.marginals, groups.latent.sizes) if groups else ([self.record.population], [1])
        )
        tables = jax.device_get([tabulate(self.items, each, self.grid) for each in populations])
        shares = np.log(np.divide(sizes, np.sum(sizes)))[:, None]
        return replace(
            tables[0], log_weights=np.logaddexp.reduce(shares + [x.log_weights for x in tables])
        )

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.exp(self.table.log_prob) * self.items.mask()[..., None]

    @cached_property
    def posed(self) -> tuple[Problem, np.ndarray]:
        """The problem that was solved, or a saved bank's usual one; and the solution."""
        if isinstance(self.bank, Fit) and self.bank.origin is not None:
            return self.bank.origin.with_one_population(self.record)
        items, population, components = self.items, self.record.population, self.record.components
        effects = components.effects(items) if components else None
        usual = ParameterMap.of(
            items, (self.record.method != "mml", items.sets_unit), effects=effects
        )
        vector = np.zeros(usual.free.size)
        usual.split(vector).own[:] = items.host_values()
        vector[-2:] = population.mean, np.log(population.variance) / 2
        return Problem(items, usual, Priors.of(items, usual, None)), vector

    def abilities(self, ability: Any) -> np.ndarray:
        """From a scoring method, None for the bank's default, or a value for each person."""
        if ability is None or isinstance(ability, str):
            if ability is not None and ability.lower() not in scoring.METHODS:
                raise unknown("value of ability=", ability, scoring.METHODS)
            return self.bank.score(self.data, ability, unseen="missing")["theta"].to_numpy()
        values = np.asarray(ability)
        if values.shape != (len(self.data),) or values.dtype.kind not in "fiu":
            raise InputError(
                f"ability= takes a scoring method, or {len(self.data):,} numbers, one a person."
            )
        return values.astype(float)
