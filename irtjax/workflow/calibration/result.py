"""What a fit returns."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.estimators.covariance import DENSE_LIMIT, Joint
from irtjax.estimators.run import Observations
from irtjax.model.items import Items
from irtjax.model.problem import Problem
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.record import Record
from irtjax.workflow.calibration.covariance_table import joint_table
from irtjax.workflow.calibration.summary import summary_parts
from irtjax.workflow.display import Part
from irtjax.workflow.specification.categories import categorise


class Origin(NamedTuple):
    """What a fit maximised: the problem as it was `posed`, and as `held` by any added priors.

    `items` has a copy of an item for each group that it differs in. `seen` lacks the responses.
    """

    posed: Problem
    given: np.ndarray
    held: Problem
    vector: np.ndarray
    joint: Joint | None
    items: Items
    seen: Observations

    @property
    def columns(self) -> np.ndarray:
        """`[group, item]`: the copy that each takes."""
        background = self.seen.background
        return np.arange(self.items.n_items)[None] if background is None else background.columns

    def with_one_population(self, record: Record) -> tuple[Problem, np.ndarray]:
        """The same items under the pooled population, which is as free as the reference group's."""
        problem, population = self.held, record.population
        if problem.latent is None or record.groups is None:
            return problem, self.vector
        own, slots = slice(-problem.latent.size), problem.latent.split(problem.map.free)
        free = [each[record.groups.reference, 0] for each in (slots.mean, slots.log_sd)]
        priors = replace(problem.priors, spread_weights=np.zeros(1))
        problem = Problem(
            problem.items, replace(problem.map, free=np.append(problem.map.free[own], free)), priors
        )
        return problem, np.append(
            self.vector[own], [population.mean, np.log(population.variance) / 2]
        )


class Fit(Bank):
    """A bank, with the evidence from the data that calibrated it.

    Attributes:
        loglik: Marginal, conditional or joint, as the method implies. It never includes a prior.
        log_posterior: The same plus the log priors: what was maximised.
        converged: Whether the gradient is negligible and the integration exact.
        n_parameters: How many were estimated.
        n_persons: How many persons gave a response.
        notes: What was assumed or flagged.
        data: The responses, or None if the fit was loaded from a file.
    """

    def __init__(
        self,
        record: Record,
        data: Responses | None = None,
        origin: Origin | None = None,
    ) -> None:
        super().__init__(record, data)
        assert record.statistics is not None
        self.statistics = statistics = record.statistics
        self.loglik, self.log_posterior = statistics.loglik, statistics.log_posterior
        self.n_parameters, self.n_persons = statistics.n_parameters, statistics.n_persons
        self.converged, self.notes = statistics.converged, list(statistics.notes)
        self.origin = origin

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return math.log(self.n_persons) * self.n_parameters - 2 * self.loglik

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """Of the estimated parameters in their reported form, by item and parameter."""
        if self.origin is None or self.origin.joint is None:
            raise InputError(
                "The joint covariance exists only in the fit that computed it: with se=True and at "
                f"most {DENSE_LIMIT:,} parameters, or three times as many with groups."
            )
        return joint_table(self.record, self.origin.items, self.origin.columns, self.origin.joint)

    def _parts(self) -> list[Part]:
        return summary_parts(self, self.statistics, self.aic, self.bic)

    def evidence(self, purpose: str) -> tuple[Origin, Responses]:
        """What a fit has only in the process that made it."""
        if self.origin is None or self.data is None:
            raise InputError(f"{purpose} needs the fit itself, not a saved bank. Fit it again.")
        if self.origin.seen.elsewhere is not None:
            raise InputError(f"{purpose} needs all the responses in one process.")
        if self.record.method != "mml":
            raise InputError(f"{purpose} needs a fit with method='mml'.")
        if self.record.groups or self.data.persons.is_sample:
            raise InputError(
                f"{purpose} needs a fit of one normal ability, with no sampling weights or "
                "clusters. If the data have groups or covariates, fit them with pooled=True."
            )
        return self.origin, self.data

    def observations(self) -> Observations:
        """Its data as the estimators see them."""
        assert self.origin is not None
        if self.origin.seen.elsewhere is not None:
            raise InputError("This needs all the responses of the fit in one process.")
        return self.origin.seen._replace(codes=categorise(self._own_data(), self.record.categories))
