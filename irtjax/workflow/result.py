"""What a fit returns."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.estimators.covariance import DENSE_LIMIT, transform_joint
from irtjax.model.parameter_map import ParameterMap
from irtjax.workflow.bank import Bank
from irtjax.workflow.record import Record
from irtjax.workflow.summary import summary_text


class Fit(Bank):
    """A bank, with the evidence from the data that calibrated it.

    Attributes:
        loglik: The marginal log-likelihood. It never includes a prior.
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
        joint: tuple[ParameterMap, np.ndarray] | None = None,
    ) -> None:
        super().__init__(record)
        assert record.statistics is not None
        self.statistics = statistics = record.statistics
        self.loglik, self.log_posterior = statistics.loglik, statistics.log_posterior
        self.n_parameters, self.n_persons = statistics.n_parameters, statistics.n_persons
        self.converged, self.notes = statistics.converged, list(statistics.notes)
        self.data, self._joint = data, joint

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
        if self._joint is None:
            raise InputError(
                "The joint covariance exists only in the fit that computed it: with se=True and at "
                f"most {DENSE_LIMIT:,} parameters."
            )
        (parameter_map, joint), record = self._joint, self.record
        own, shared, population = parameter_map.split(parameter_map.free)
        factors = np.array([1, 2 * record.population.variance])
        reported = transform_joint(joint, self._reported.jacobians, factors)
        labels = np.empty((own.size + 2, 2), object)
        for block in record.items.blocks:
            for parameter, at in block.slots():
                for k, slot in enumerate(range(at.start, at.stop), 1):
                    rows = block.columns * own.shape[1] + slot
                    labels[rows, 0] = [record.codebook.names[column] for column in block.columns]
                    labels[rows, 1] = f"{parameter.reported_name}{k if parameter.per else ''}"
        labels[-2:] = [["population", "mean"], ["population", "variance"]]
        first_use = (parameter_map.design != 0).reshape(own.size, -1).argmax(axis=0)[shared]
        labels[first_use, 0] = "shared"
        kept = [*np.flatnonzero(own), *first_use, *(own.size + np.flatnonzero(population))]
        index = pd.MultiIndex.from_arrays(labels[kept].T, names=["item", "parameter"])
        return pd.DataFrame(reported[np.ix_(kept, kept)], index, index)

    def __repr__(self) -> str:
        return summary_text(self, self.statistics, self.aic, self.bic)

    def _own_data(self) -> Responses:
        return super()._own_data() if self.data is None else self.data
