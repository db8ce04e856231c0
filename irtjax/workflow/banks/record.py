"""All that a bank knows, as plain values. This is what is saved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from irtjax.data.codebook import Codebook
from irtjax.families.base import Family
from irtjax.model.items import Items
from irtjax.model.population import Population
from irtjax.workflow.banks.groups import Groups, Variants
from irtjax.workflow.specification.components import Components
from irtjax.workflow.specification.dimensions import Dimensions

METHODS = {"mml": "marginal", "cml": "conditional", "jml": "joint"}


@dataclass(frozen=True)
class Statistics:
    """How the fit that made a bank went."""

    loglik: float
    log_posterior: float
    converged: bool
    n_parameters: int
    n_persons: int
    n_missing: int
    n_passes: int
    n_nodes: int
    integration_error: float
    notes: tuple[str, ...]
    method: str = "mml"
    device: str = ""


@dataclass(frozen=True, eq=False)
class LinearEffects:
    """What a design's effects are called, by parameter and level, and their values.

    They are `loadings` times the effects of the parameter map, which a saved bank does not have.
    """

    labels: list[tuple[str, str]]
    loadings: np.ndarray | None
    estimates: np.ndarray | None = None
    errors: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Record:
    """`categories` is as in `Model`; `covariances` is that of each item's parameters.

    With `groups`, the items are the reference group's and the population is the pooled one.
    """

    codebook: Codebook
    items: Items
    population: Population
    categories: np.ndarray
    n_responses: np.ndarray
    statuses: tuple[str, ...]
    covariances: np.ndarray | None = None
    population_errors: tuple[float, float] | None = None
    statistics: Statistics | None = None
    components: Components | None = None
    design: LinearEffects | None = None
    groups: Groups | None = None
    dimensions: Dimensions | None = None

    @property
    def dimension_names(self) -> tuple[str, ...]:
        return ("theta",) if self.dimensions is None else self.dimensions.names

    @property
    def variants(self) -> Variants | None:
        return None if self.groups is None else self.groups.variants

    def items_of(self, group: int) -> Items:
        return (
            self.items
            if self.variants is None
            else self.items.with_values(self.variants.values[group])
        )

    def of_group(self, group: int) -> "Record":
        """With that group's items and population alone."""
        assert self.groups is not None
        own = self.groups.alone(group)
        record = replace(self, population=self.groups.marginals[group], statistics=None, groups=own)
        if (variants := self.variants) is None:
            return record
        return replace(
            record,
            items=self.items_of(group),
            n_responses=variants.n_responses[group],
            statuses=tuple(variants.statuses[group]),
            covariances=None if variants.covariances is None else variants.covariances[group],
        )

    @property
    def method(self) -> str:
        return self.statistics.method if self.statistics else "mml"

    @cached_property
    def families(self) -> list[Family]:
        return self.items.families()
