"""All that a bank knows, as plain values. This is what is saved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irtjax.data.codebook import Codebook
from irtjax.families.base import Family
from irtjax.model.items import Items
from irtjax.model.population import Population
from irtjax.workflow.components import Components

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
    """`categories` is as in `Model`; `covariances` is that of each item's parameters."""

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

    @property
    def method(self) -> str:
        return self.statistics.method if self.statistics else "mml"

    @cached_property
    def families(self) -> list[Family]:
        return self.items.families()
