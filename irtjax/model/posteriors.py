"""Moments of persons' posteriors and draws from them, in any number of dimensions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from irtjax.model.chunks import Chunks
from irtjax.model.likelihood import Integrand, Table, normalise
from irtjax.numerics.programs import einsum, matmul, matvec


def moments(posterior: Array, theta: Array) -> tuple[Array, Array]:
    """The mean and SD of each column of `posterior`."""
    mean = matvec(theta, posterior)
    return mean, jnp.sqrt(jnp.maximum(matvec(theta**2, posterior) - mean**2, 0))


class Posteriors(NamedTuple):
    """Those of a chunk: on the `shared` nodes, and `within` each block given a shared node."""

    nodes: Float[Array, "inner node dimension"]
    shared: Float[Array, "node person"]
    within: Float[Array, "block inner node person"] | None

    @classmethod
    def of(
        cls,
        table: Table,
        integrand: Integrand,
        data: Chunks,
        codes: Array,
        covariates: Array | None,
    ) -> "Posteriors":
        log_joint, within = integrand.at_nodes(table, data, codes, covariates)
        return cls(cls.arrange(table), normalise(log_joint)[0], within)

    @staticmethod
    def arrange(table: Table) -> Array:
        n_nodes, theta = len(table.log_weights), (table.fine or table).theta
        return theta.reshape(len(theta) // n_nodes, n_nodes, -1)

    @property
    def n_shared(self) -> int:
        return self.nodes.shape[-1] - (0 if self.within is None else len(self.within))

    def moments(self) -> tuple[Float[Array, "person d"], Float[Array, "person d d"]]:
        """The means and the covariance matrices."""
        n, theta = self.n_shared, self.nodes[0, :, : self.n_shared]
        if self.nodes.shape[-1] == 1:
            mean, sd = moments(self.shared, theta[:, 0])
            return mean[:, None], sd[:, None, None] ** 2
        mean = matmul(self.shared.T, theta)
        products = matmul(self.shared.T, (theta[:, None] * theta[..., None]).reshape(-1, n * n))
        products = products.reshape(-1, n, n)
        if self.within is not None:
            own = self.nodes[:, 0, n:].T[..., None, None]
            given, squares = ((self.within * own**power).sum(axis=1) for power in (1, 2))
            weighted = given * self.shared
            crossed = einsum("bqn,qd->nbd", weighted, theta)
            between = einsum("bqn,cqn->nbc", weighted, given)
            diagonal = (squares * self.shared).sum(axis=1).T[..., None]
            between = jnp.where(jnp.eye(len(given), dtype=bool), diagonal, between)
            mean = jnp.hstack([mean, weighted.sum(axis=1).T])
            products = jnp.block([[products, crossed.swapaxes(1, 2)], [crossed, between]])
        return mean, products - mean[:, None] * mean[..., None]

    def ladders(self) -> "Posteriors":
        """Cumulative probabilities, for `draw`."""
        within = self.within if self.within is None else self.within.cumsum(axis=1)
        return Posteriors(self.nodes, jax.lax.associative_scan(jnp.add, self.shared), within)

    def draw(
        self, uniform: Float[Array, "block+1 draw person"]
    ) -> tuple[Int[Array, "block draw person"], Float[Array, "draw person dimension"]]:
        """From `ladders`: the column of the table that each block is at, and the abilities."""
        n_nodes, n = self.nodes.shape[1], self.n_shared
        find = jax.vmap(jnp.searchsorted, 1, 1)
        node = find(self.shared, uniform[0] * self.shared[-1]).clip(max=n_nodes - 1)
        theta = self.nodes[0, :, :n][node]
        if self.within is None:
            return node[None], theta
        rungs = jnp.take_along_axis(self.within, node[None, None], axis=2)
        inner = (rungs[:, :-1] < uniform[1:, None]).sum(axis=1)
        own = jax.vmap(lambda values, at: values[at], (1, 0), -1)(self.nodes[:, 0, n:], inner)
        return inner * n_nodes + node, jnp.concatenate([theta, own], axis=-1)
