"""Populations with groups, covariates, a smooth shape or several dimensions, and their slots."""

from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model import shapes
from irtjax.model.population import Further, Population
from irtjax.numerics.programs import einsum, matmul
from irtjax.numerics.pytrees import pytree


class Slots(NamedTuple):
    """The population's part of a flat vector, by group but for the `slopes`, which all share.

    `mean` is at covariates of 0. `correlation` fills the lower triangle of the shared dimensions'
    Cholesky factor; with two, it is Fisher's z.
    """

    mean: Float[Any, "group dimension"]
    log_sd: Float[Any, "group dimension"]
    correlation: Float[Any, "group pair"]
    shape: Float[Any, "group shared*bump"]
    slopes: Float[Any, "covariate shared"]


@pytree
class Latent:
    """The form of the populations, with each group's size and the moments of its covariates.

    `shears` lists the pairs of dimensions that correlate, or where all items on the first are on
    the second.
    """

    sizes: Float[Any, " group"]
    centres: Float[Any, "group covariate"]
    scatter: Float[Any, "group covariate covariate"]
    n_shared: int = eqx.field(static=True, default=1)
    n_specific: int = eqx.field(static=True, default=0)
    smooth: bool = eqx.field(static=True, default=False)
    shears: tuple[tuple[int, int], ...] = eqx.field(static=True, default=())

    @property
    def n_dimensions(self) -> int:
        return self.n_shared + self.n_specific

    @property
    def n_covariates(self) -> int:
        return self.centres.shape[1]

    @property
    def size(self) -> int:
        return len(self.sizes) * sum(self._widths) + self.n_covariates * self.n_shared

    @property
    def _widths(self) -> tuple[int, ...]:
        n, bumps = self.n_shared, shapes.N_SLOTS * self.smooth
        return self.n_dimensions, self.n_dimensions, n * (n - 1) // 2, n * bumps

    def split(self, vector: Any) -> Slots:
        """Views of the last `size` entries."""
        vector, ends = vector[len(vector) - self.size :], np.cumsum((0, *self._widths))
        n_own = len(self.sizes) * ends[-1]
        by_group = vector[:n_own].reshape(-1, ends[-1])
        parts = (by_group[:, first:last] for first, last in zip(ends, ends[1:], strict=False))
        return Slots(*parts, slopes=vector[n_own:].reshape(-1, self.n_shared))  # type: ignore[misc]

    def slots_of(self, group: int) -> np.ndarray:
        """Where the vector of `alone(group)` lies in that of all."""
        slots = self.split(np.arange(self.size))
        return np.concatenate([*(each[group] for each in slots[:-1]), slots.slopes.ravel()])

    def take(self, group: int) -> "Latent":
        at = slice(group, group + 1)
        return replace(
            self, sizes=self.sizes[at], centres=self.centres[at], scatter=self.scatter[at]
        )

    def alone(self, group: int) -> "Latent | None":
        """The same, or None where that leaves one normal ability."""
        plain = self.n_dimensions == 1 and not (self.smooth or self.n_covariates)
        return None if plain else self.take(group)

    def at(self, vector: Array) -> "Mixture":
        means, log_sds, correlations, bumps, slopes = self.split(vector)

        def of_group(mean: Array, log_sd: Array, z: Array, heights: Array, centre: Array) -> Any:
            variance = jnp.exp(log_sd[:, None] + log_sd) * self._correlations(z)
            mean += jnp.pad(matmul(centre, slopes), (0, self.n_specific))
            if self.n_dimensions == 1:
                mean, variance = mean[0], variance[0, 0]
            shape = shapes.heights_of(heights.reshape(self.n_shared, -1)) if self.smooth else None
            own, middle = (slopes, centre) if self.n_covariates else (None, None)
            return Population(mean, variance, shape, own, middle, self.n_specific)

        return Mixture(jax.vmap(of_group)(means, log_sds, correlations, bumps, self.centres), self)

    def _correlations(self, z: Array) -> Array:
        factor = jnp.eye(self.n_dimensions, dtype=z.dtype)
        if not z.size:
            return factor
        factor = factor.at[np.tril_indices(self.n_shared, -1)].set(jnp.sinh(z))
        factor /= jnp.linalg.norm(factor, axis=1, keepdims=True)
        return matmul(factor, factor.T)


def spread_slots(variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On the host, the `log_sd` and `correlation` that give a covariance matrix."""
    factor = np.linalg.cholesky(variance)
    below = (factor / np.diag(factor)[:, None])[np.tril_indices(len(factor), -1)]
    return np.log(np.diag(variance)) / 2, np.arcsinh(below)


class Mixture(NamedTuple):
    """Every group's population, stacked on a leading axis."""

    groups: Population
    latent: Latent

    def of_group(self, group: int) -> Population:
        return jax.tree.map(lambda leaf: leaf[group], self.groups)

    def weights(self, grid: Any) -> tuple[Array, Further]:
        return jax.vmap(lambda population: population.weights(grid))(self.groups)

    def pooled(self) -> Population:
        """The normal one with the mean and variance of all persons, unless there is only one."""
        groups, latent = self
        if len(latent.sizes) == 1 and not latent.n_covariates:
            return self.of_group(0)
        shares, n = latent.sizes / latent.sizes.sum(), latent.n_dimensions
        means = groups.mean.reshape(-1, n)
        mean = (shares[:, None] * means).sum(axis=0)
        spreads = self.total_variances() + (means - mean)[:, None] * (means - mean)[..., None]
        variance = (shares[:, None, None] * spreads).sum(axis=0)
        if n == 1:
            return Population(mean[0], variance[0, 0])
        return Population(mean, variance, n_specific=latent.n_specific)

    def total_variances(self) -> Float[Any, "group dimension dimension"]:
        """Each group's, with what its covariates explain."""
        groups, latent = self
        variances = groups.variance.reshape(-1, latent.n_dimensions, latent.n_dimensions)
        if not latent.n_covariates:
            return variances
        xp, product = (np, np.einsum) if isinstance(variances, np.ndarray) else (jnp, einsum)
        slopes = xp.pad(groups.slopes[0], ((0, 0), (0, latent.n_specific)))
        return variances + product(
            "cd,gce->gde", slopes, product("gcb,be->gce", latent.scatter, slopes)
        )


Populations = Population | Mixture
