"""Symmetric systems with a block for each item and a small border that all items share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from irtjax.numerics.programs import einsum, matmul


def invert(matrices: Float[Array, "*batch n n"]) -> Float[Array, "*batch n n"]:
    """Invert small positive definite matrices by the sweep operator.

    LAPACK would be called once for each matrix, and costs an import of SciPy at start-up.
    """
    n = matrices.shape[-1]

    def sweep(k: Array, a: Array) -> Array:
        unit = jnp.arange(n) == k
        row = a[..., k, :]
        edge = jnp.where(unit, -1, row)
        update = edge[..., :, None] * edge[..., None, :] / row[..., k, None, None]
        return jnp.where(unit[:, None] | unit, 0, a) - update

    return -jax.lax.fori_loop(0, n, sweep, matrices)


def factorise(matrix: Float[Array, "n n"]) -> tuple[Array, Array]:
    """The lower Cholesky factor of a small matrix and its inverse, likewise without LAPACK."""
    n = len(matrix)
    if n == 1:
        return jnp.sqrt(matrix), 1 / jnp.sqrt(matrix)

    def eliminate(k: Array, a: Array) -> Array:
        row, index = a[k] / jnp.sqrt(a[k, k]), jnp.arange(n)[:, None]
        return jnp.where(index == k, row, a - (index > k) * row[:n, None] * row)

    both = jax.lax.fori_loop(0, n, eliminate, jnp.hstack([matrix, jnp.eye(n, dtype=matrix.dtype)]))
    return jnp.tril(both[:, :n].T), both[:, n:]


def restrict(matrices: Float[Array, "*batch n n"], free: Bool[Array, "*batch n"]) -> Array:
    """Replace the rows and columns that are not `free` by those of the identity."""
    both = free[..., :, None] & free[..., None, :]
    return jnp.where(both, matrices, jnp.eye(free.shape[-1], dtype=matrices.dtype))


class Arrow(NamedTuple):
    """The matrix [[diag(blocks), links], [links', corner]]."""

    blocks: Float[Array, "item own own"]
    links: Float[Array, "item own border"]
    corner: Float[Array, "border border"]

    def inverse(self) -> "ArrowInverse":
        """Eliminate the item blocks, at a cost that is linear in their number."""
        blocks = invert(self.blocks)
        loadings = matmul(blocks, self.links)
        corner = invert(self.corner - einsum("ipa,ipb->ab", self.links, loadings))
        return ArrowInverse(blocks, loadings, corner)


class ArrowInverse(NamedTuple):
    """The matrix diag(blocks, 0) + V corner V', where V = [-loadings; identity]."""

    blocks: Float[Array, "item own own"]
    loadings: Float[Array, "item own border"]
    corner: Float[Array, "border border"]

    def apply(self, vector: Float[Array, " slot"]) -> Float[Array, " slot"]:
        """Multiply a vector. Border entries past its end count as zero and are not returned."""
        n_items, n_own, n_border = self.loadings.shape
        own, border = vector[: n_items * n_own], vector[n_items * n_own :]
        loadings = self.loadings.reshape(-1, n_border)
        padded = jnp.pad(border, (0, n_border - border.size))
        solved = matmul(self.corner, padded - matmul(own, loadings))
        within = (self.blocks * own.reshape(n_items, 1, n_own)).sum(-1).ravel()
        return jnp.concatenate([within - matmul(loadings, solved), solved[: border.size]])
