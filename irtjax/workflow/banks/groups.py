"""What a bank knows of its groups and its regression, and the tables that show it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from irtjax.data.labels import Name
from irtjax.model.latent import Latent, Mixture, spread_slots
from irtjax.model.population import Population
from irtjax.numerics.programs import on_host, program
from irtjax.workflow.specification.predictors import Predictors


class Quantities(NamedTuple):
    """As users see them: at covariates of 0, and by group but for the coefficients."""

    mean: Any
    variance: Any
    correlation: Any
    coefficient: Any


class Variants(NamedTuple):
    """By group and item, where some items are `varying` between the groups."""

    varying: np.ndarray
    values: np.ndarray
    covariances: np.ndarray | None
    n_responses: np.ndarray
    statuses: np.ndarray


@dataclass(frozen=True, eq=False)
class Groups:
    """`slots` are those of `latent`, and `covariance` is theirs."""

    names: tuple[Name, ...]
    reference: int
    latent: Latent
    slots: np.ndarray
    covariance: np.ndarray | None
    predictors: Predictors | None = None
    variants: Variants | None = None

    @classmethod
    def known(cls, mean: np.ndarray, variance: np.ndarray, n_specific: int) -> "Groups":
        """One normal population in several dimensions."""
        n = len(mean) - n_specific
        latent = Latent(np.ones(1), np.zeros((1, 0)), np.zeros((1, 0, 0)), n, n_specific)
        slots = np.concatenate([mean, spread_slots(variance)[0], spread_slots(variance[:n, :n])[1]])
        return cls(("all",), 0, latent, slots, None)

    @cached_property
    def mixture(self) -> Mixture:
        return self._evaluated[0]

    @cached_property
    def quantities(self) -> tuple[Quantities, Quantities]:
        """The values, and their derivatives in the slots."""
        scales = np.ones(0) if self.predictors is None else self.predictors.scales
        values, jacobians = self._evaluated[1:]
        return (
            values._replace(coefficient=values.coefficient / scales[:, None]),
            jacobians._replace(coefficient=jacobians.coefficient / scales[:, None, None]),
        )

    def labels(self, dimensions: Sequence[str]) -> Quantities:
        """A parameter and a level for each of the quantities."""
        several, names = len(dimensions) > 1, np.array(dimensions, object)
        pairs = [
            f"{names[j]}:{names[i]}"
            for i, j in zip(*np.tril_indices(self.latent.n_shared, -1), strict=True)
        ]
        groups = [f" [{name}]" if len(self.names) > 1 else "" for name in self.names]
        by_dimension = [f"{name * several}{group}".strip() for group in groups for name in names]
        return Quantities(
            [("mean", level) for level in by_dimension],
            [("variance", level) for level in by_dimension],
            [("correlation", pair + group) for group in groups for pair in pairs],
            [
                ("coefficient" + f"_{name}" * several, predictor)
                for predictor in (self.predictors.names if self.predictors else ())
                for name in names[: self.latent.n_shared]
            ],
        )

    def errors(self) -> Quantities:
        if self.covariance is None:
            return Quantities(*(np.nan * each for each in self.quantities[0]))
        return Quantities(
            *(
                np.sqrt(abs((each @ self.covariance * each).sum(axis=-1)))
                for each in self.quantities[1]
            )
        )

    def table(self, dimensions: Sequence[str]) -> pd.DataFrame:
        values, errors = self.quantities[0], self.errors()
        columns = {"mean": values.mean.ravel(), "variance": values.variance.ravel()}
        if self.covariance is not None:
            columns |= {"mean_se": errors.mean.ravel(), "variance_se": errors.variance.ravel()}
        index = pd.Index(self.names, name="group")
        if len(dimensions) > 1:
            index = pd.MultiIndex.from_product([index, dimensions], names=["group", "dimension"])
        return pd.DataFrame(columns, index)

    def shared_rows(self, dimensions: Sequence[str]) -> list[tuple]:
        """The correlations that are not held at 0, and the coefficients."""
        found = zip(
            self.labels(dimensions)[2:], self.quantities[0][2:], self.errors()[2:], strict=True
        )
        rows = [
            (*label, value, error)
            for labels, values, errors in found
            for label, value, error in zip(labels, values.ravel(), errors.ravel(), strict=True)
            if label[0] != "correlation" or value
        ]
        order = list(dict.fromkeys(row[0] for row in rows))
        return sorted(rows, key=lambda row: order.index(row[0]))

    def alone(self, group: int) -> "Groups":
        at, latent = self.latent.slots_of(group), self.latent.take(group)
        covariance = None if self.covariance is None else self.covariance[np.ix_(at, at)]
        return Groups((self.names[group],), 0, latent, self.slots[at], covariance, self.predictors)

    def rescaled(self, stretch: float, shift: float) -> "Groups":
        slots, factors = self.slots.copy(), np.ones(self.slots.size)
        moved, scaled = self.latent.split(slots), self.latent.split(factors)
        scaled.mean[:] = scaled.slopes[:] = stretch
        slots *= factors
        moved.mean[:] += shift
        moved.log_sd[:] += np.log(stretch)
        covariance = (
            None if self.covariance is None else self.covariance * np.outer(factors, factors)
        )
        return replace(self, slots=slots, covariance=covariance)

    @cached_property
    def marginals(self) -> list[Population]:
        """Each group's distribution over all its persons: normal, if there are covariates."""
        groups = [self.mixture.of_group(at) for at in range(len(self.names))]
        if self.predictors is None:
            return groups
        return [
            Population(
                group.mean, variance.reshape(group.variance.shape), n_specific=group.n_specific
            )
            for group, variance in zip(groups, self.mixture.total_variances(), strict=True)
        ]

    @cached_property
    @on_host
    def _evaluated(self) -> Any:
        return jax.tree.map(np.asarray, _evaluate(self.latent, self.slots))


@program
def _evaluate(latent: Latent, slots: jax.Array) -> tuple[Mixture, Quantities, Quantities]:
    def quantities(slots: jax.Array) -> Quantities:
        parts, n = latent.split(slots), latent.n_dimensions
        sds, covariances = jnp.exp(parts.log_sd), latent.at(slots).groups.variance.reshape(-1, n, n)
        rows, columns = np.tril_indices(latent.n_shared, -1)
        correlations = covariances[:, rows, columns] / (sds[:, rows] * sds[:, columns])
        return Quantities(parts.mean, sds**2, correlations, parts.slopes)

    return latent.at(slots), quantities(slots), jax.jacfwd(quantities)(slots)
