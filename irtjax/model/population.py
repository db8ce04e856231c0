"""The distribution of ability in one group."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model import shapes
from irtjax.numerics.arrow import factorise
from irtjax.numerics.programs import matmul
from irtjax.numerics.pytrees import pytree
from irtjax.numerics.quadrature import Grid, Nested, Paired, finest


class Shift(NamedTuple):
    """What a person's covariates add to the log-weights, in the units of `shapes.log_height`."""

    nodes: Float[Array, "node shared"]
    slopes: Float[Array, "covariate shared"]
    origin: Float[Array, " shared"]
    shape: shapes.Heights | None

    def at_nodes(self, covariates: Float[Array, "covariate person"]) -> Float[Array, "node person"]:
        moves = self._moves(covariates)
        # A product over so few dimensions is faster fused with what follows.
        tilt = sum(t[:, None] * move for t, move in zip(self.nodes.T, moves, strict=True))
        return tilt - jnp.square(moves).sum(axis=0) / 2 + self._bumps(moves)

    def averaged(self, weights: Float[Array, "node person"], covariates: Array) -> Array:
        """`at_nodes` summed with these weights, in the form that is cheap to differentiate."""
        moves = self._moves(covariates)
        normal = (matmul(self.nodes.T, weights) - weights.sum(axis=0) * moves / 2) * moves
        rest = 0 if self.shape is None else (weights * self._bumps(moves)).sum(axis=0)
        return normal.sum(axis=0) + rest

    def _moves(self, covariates: Array) -> Float[Array, "shared person"]:
        return matmul(self.slopes.T, covariates.astype(self.slopes.dtype)) - self.origin[:, None]

    def _bumps(self, moves: Array) -> Array:
        here = self.nodes[:, None]
        return shapes.bumps(here - moves.T, self.shape) - shapes.bumps(here, self.shape)


class Further(NamedTuple):
    """The log-weights beyond those of the shared nodes."""

    inner: Float[Array, "block inner"] | None = None
    shift: Shift | None = None


@pytree
class Population:
    """Ability: normal, unless it has a smooth `shape`.

    In several dimensions `mean` is a vector and `variance` a matrix, and the last `n_specific` are
    independent of the rest. A person's mean moves by `slopes` times their covariates less `centre`.
    """

    mean: Any = 0.0
    variance: Any = 1.0
    shape: Any = None
    slopes: Any = None
    centre: Any = None
    n_specific: int = eqx.field(static=True, default=0)

    @classmethod
    def from_vector(cls, vector: Float[Array, "2"]) -> "Population":
        """From the scale on which it is estimated: the mean and the log of the SD."""
        return cls(vector[0], jnp.exp(2 * vector[1]))

    @property
    def n_dimensions(self) -> int:
        """Specific ones included."""
        return int(np.size(self.mean))

    @property
    def n_shared(self) -> int:
        """The dimensions that are not specific to a block of items."""
        return self.n_dimensions - self.n_specific

    def pooled(self) -> "Population":
        """Itself. A mixture of groups gives the one normal that matches it."""
        return self

    def factors(self) -> tuple[Array, Array]:
        """The lower Cholesky factor of the variance, and its inverse."""
        return factorise(jnp.asarray(self.variance).reshape(self.n_dimensions, -1))

    def at(self, z: Float[Any, "point dimension"]) -> Float[Array, "point dimension"]:
        """The abilities that lie at these standard scores."""
        return self.mean + matmul(z, self.factors()[0].T)

    def from_normal(self, z: Float[Any, "point dimension"]) -> Float[Array, "point dimension"]:
        """Draws of ability, from independent standard normal ones."""
        if self.shape is not None:
            scores, shares = shapes.ladder(self.shape)
            below = (1 + jax.lax.erf(z[:, : self.n_shared] / 2**0.5)) / 2
            z = jnp.hstack(
                [jax.vmap(jnp.interp, (1, 0, 0), 1)(below, shares, scores), z[:, self.n_shared :]]
            )
        return self.at(z)

    def log_weights(self, grid: Grid | Nested) -> Float[Array, " node"]:
        """The log of the probability that each shared node stands for."""
        t, _ = self._raw(jnp.asarray(grid.nodes[: len(grid.log_widths)]))
        heights = shapes.log_height(t[:, : self.n_shared], self.shape)
        return jax.nn.log_softmax(grid.log_widths + heights)

    def weights(self, grid: Grid | Nested | Paired) -> tuple[Array, Further]:
        """The log weight of each node, and the terms of covariates and specific dimensions."""
        grid = finest(grid)
        n_nodes, shared = len(grid.log_widths), slice(self.n_shared)
        (t, scaling), inner, shift = self._raw(jnp.asarray(grid.nodes)), None, None
        if isinstance(grid, Nested):
            z = t[::n_nodes, self.n_shared :].T
            inner = jax.nn.log_softmax(grid.inner_log_widths - z**2 / 2)
        if self.slopes is not None:
            slopes = matmul(self.slopes, scaling[shared, shared].T)
            shift = Shift(t[:n_nodes, shared], slopes, matmul(self.centre, slopes), self.shape)
        return self.log_weights(grid), Further(inner, shift)

    def log_density(
        self, theta: Float[Array, "point dimension"], covariates: Array | None = None
    ) -> Float[Array, " point"]:
        """`covariates` is `[point, covariate]`; without them, persons are at the `centre`."""
        if covariates is not None:
            moves = matmul(covariates - self.centre, self.slopes)
            theta = theta - jnp.pad(moves, ((0, 0), (0, self.n_specific)))
        t, scaling = self._raw(theta)
        log_area: Any = self.n_shared * np.log(2 * np.pi) / 2
        if self.shape is not None:
            log_area = shapes.moments(self.shape)[2].sum()
        log_area += self.n_specific * np.log(2 * np.pi) / 2 - jnp.log(jnp.diag(scaling)).sum()
        shared, specific = jnp.split(t, [self.n_shared], axis=1)
        return shapes.log_height(shared, self.shape) + shapes.log_height(specific, None) - log_area

    def _raw(self, theta: Array) -> tuple[Array, Array]:
        """The points in the units of `shapes.log_height`, and the linear part of that map."""
        scaling, origin = self.factors()[1], jnp.zeros((), theta.dtype)
        if self.shape is not None:
            mean, sd, _ = shapes.moments(self.shape)
            origin = jnp.pad(mean, (0, self.n_specific))
            scaling *= jnp.pad(sd, (0, self.n_specific), constant_values=1)[:, None]
        centred = theta - self.mean
        return origin + (
            centred * scaling if len(scaling) == 1 else matmul(centred, scaling.T)
        ), scaling


STANDARD = Population(np.zeros(()), np.ones(()))
