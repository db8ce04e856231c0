"""The normal approximation whose standard coordinates the chains move in."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from irtjax.estimators.covariance import arrow_inverse, fits_densely
from irtjax.estimators.driver import Solution
from irtjax.model.observed import observed_information
from irtjax.model.problem import Problem
from irtjax.numerics.programs import matvec
from irtjax.numerics.pytrees import pytree
from irtjax.numerics.spectra import matrix_power

_MOST_DIRECTIONS = 96  # besides one for each shared parameter
_FLATTEST = 0.02  # the least curvature that is believed, beside that of a parameter alone
_PSEUDO_DRAWS = 10


@pytree
class Approximation:
    """A flat vector is `mean + blocks @ mixed(z)`, where z is N(0, I) over the free parameters.

    Each block shapes one item, and further blocks the border. Items depend on each other only
    through ability, so it is enough to mix them by stretching a few orthonormal directions.
    `places` gives each slot's entry of z, or one past the last if it is not free.
    """

    mean: Float[Any, " slot"]
    blocks: Float[Any, "block own own"]
    places: Int[Any, "block own"]
    directions: Float[Any, "free direction"]
    stretches: Float[Any, " direction"]

    @classmethod
    def at_mode(cls, problem: Problem, solution: Solution) -> "Approximation":
        """From the observed information, whose flat or negative directions are made firm."""
        free = _in_blocks(np.asarray(problem.map.free), problem.items.n_slots)
        size = int(free.sum())
        places = np.where(free, free.cumsum().reshape(free.shape) - 1, size).astype(np.int32)
        by = _by_matrix if fits_densely(problem) else _by_arrow
        blocks, directions, variances = by(problem, solution, places)
        count = _MOST_DIRECTIONS + problem.map.design.shape[-1]
        kept = np.argsort(-abs(np.log(variances)))[:count]
        blocks = blocks * free[..., None]
        return cls(solution.vector, blocks, places, directions[:, kept], variances[kept] ** 0.5)

    @property
    def size(self) -> int:
        return len(self.directions)

    def mixed(self, z: Any, power: int = 1) -> Any:
        product = matvec if isinstance(z, Array) else np.matmul
        along = product(z, self.directions) * (self.stretches**power - 1)
        return z + product(along, self.directions.T)

    def by_block(self, y: Any) -> Any:
        xp = jnp if isinstance(y, Array) else np
        return xp.concatenate([y, xp.zeros_like(y[..., :1])], axis=-1)[..., self.places]

    def from_blocks(self, y: Any) -> Any:
        """The flat vector for mixed coordinates that are laid out `by_block`."""
        moves = (self.blocks * y[..., None, :]).sum(axis=-1)
        return self.mean + moves.reshape(*y.shape[:-2], -1)[..., : len(self.mean)]

    def vector(self, z: Any) -> Any:
        return self.from_blocks(self.by_block(self.mixed(z)))

    def standardise(self, vectors: np.ndarray) -> np.ndarray:
        """The inverse of `vector`, on the host."""
        free = self.places < self.size
        inverses = np.linalg.inv(self.blocks + np.eye(free.shape[1]) * ~free[..., None])
        y = (inverses * _in_blocks(vectors - self.mean, free.shape[1])[..., None, :]).sum(axis=-1)
        return self.mixed(y[..., free], power=-1)

    def refitted(self, z: np.ndarray, gradients: np.ndarray) -> "Approximation":
        """The mean and blocks that bring `[draw, free]` positions and gradients nearest N(0, I).

        This minimises the Fisher divergence (Seyboldt, Carlson and Carpenter). Unlike the draws'
        moments alone, it has no sampling error where the posterior is normal.
        """

        def scatter(rows: np.ndarray) -> np.ndarray:
            rows = self.by_block(rows - rows.mean(axis=0)).transpose(1, 2, 0)
            return rows @ rows.swapaxes(1, 2) + _PSEUDO_DRAWS * np.eye(rows.shape[1])

        root, inverse_root = (matrix_power(scatter(gradients), p) for p in (0.5, -0.5))
        covariance = inverse_root @ matrix_power(root @ scatter(z) @ root, 0.5) @ inverse_root
        pull = (covariance * self.by_block(gradients.mean(axis=0))[:, None]).sum(axis=-1)
        mean = self.vector(z.mean(axis=0) + pull[self.places < self.size].clip(-1, 1))
        return replace(self, mean=mean, blocks=self.blocks @ matrix_power(covariance, 0.5))


def _by_matrix(problem: Problem, solution: Solution, places: np.ndarray) -> tuple:
    slots = problem.map.places()
    arguments = solution.vector, solution.grid, solution.data, solution.expected, slots
    free = np.asarray(problem.map.free)[slots]
    information = np.asarray(observed_information(problem, *arguments))[np.ix_(free, free)]
    size = len(information)
    used = places < size
    own = np.pad(information, (0, 1))[places[..., None], places[:, None]]
    blocks = matrix_power(own + np.eye(used.shape[1]) * ~used[..., None], -0.5)
    scaling = np.zeros((size + 1, size + 1))
    scaling[places[..., None], places[:, None]] = blocks
    scaling = scaling[:size, :size]
    curvatures, directions = np.linalg.eigh(scaling @ information @ scaling)
    return blocks, directions, 1 / np.where(curvatures > 1e-6, curvatures, _FLATTEST)


def _by_arrow(problem: Problem, solution: Solution, places: np.ndarray) -> tuple:
    """The covariance is item blocks plus a term of low rank, which alone moves the border."""
    own, loadings, corner = arrow_inverse(problem, solution)
    n_border, width = len(problem.border(solution.vector)), places.shape[1]
    used = places < np.sum(problem.map.free)
    border = np.eye(len(corner))[:n_border]
    factor = np.vstack([-loadings.reshape(-1, len(corner)), border]) @ matrix_power(corner, 0.5)
    # A little variance of its own keeps the border's blocks invertible.
    variances = _in_blocks(0.01 * np.diag(corner)[:n_border], width) + ~used[len(own) :]
    blocks = matrix_power(np.concatenate([own, variances[..., None] * np.eye(width)]), 0.5)
    scaled = np.linalg.solve(blocks, np.moveaxis(_in_blocks(factor.T, width), 0, -1))[used]
    directions, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
    return blocks, directions, 1 + lengths**2


def _in_blocks(flat: np.ndarray, width: int) -> np.ndarray:
    padding = [(0, 0)] * (flat.ndim - 1) + [(0, -flat.shape[-1] % width)]
    return np.pad(flat, padding).reshape(*flat.shape[:-1], -1, width)
