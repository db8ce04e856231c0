"""The changes of scale that expand the M-step, and the populations' information with them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model.latent import Mixture
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.numerics.arrow import invert
from irtjax.numerics.lattices import probes
from irtjax.numerics.programs import einsum, matmul


class Warps(NamedTuple):
    """Each adds to the `target` dimension a Hermite polynomial of the standardised `source`.

    They are a shift and a stretch of each dimension, and any shear that the items or a correlation
    can follow. One ability has two bends as well, for the families that have asymptotes.
    """

    targets: np.ndarray
    sources: np.ndarray
    degrees: np.ndarray
    mean: Float[Array, " dimension"]
    sd: Float[Array, " dimension"]

    @classmethod
    def of(cls, problem: Problem, pooled: Population) -> "Warps":
        n, latent = problem.n_dimensions, problem.latent
        bends = n == 1 and not (latent and latent.n_covariates)
        rows = [(d, d, degree) for d in range(n) for degree in range(4 if bends else 2)]
        rows += [(*pair, 1) for pair in (latent.shears if latent else ())]
        sd = jnp.sqrt(jnp.diag(jnp.reshape(pooled.variance, (n, n))))
        return cls(*np.array(rows).T, mean=jnp.reshape(pooled.mean, n), sd=sd)  # type: ignore[misc]

    def at(self, theta: Float[Array, "point dimension"]) -> tuple[Array, Array]:
        """`[warp, point]`: how far each moves its target, and its divergence."""
        z = ((theta - self.mean) / self.sd).T[self.sources]
        hermite = [0 * z, jnp.ones_like(z)]
        for degree in range(self.degrees.max()):
            hermite.append(z * hermite[-1] - degree * hermite[-2])
        own, below = (
            jnp.select([self.degrees[:, None] == k for k in range(len(hermite) - 1)], each)
            for each in (hermite[1:], hermite[:-1])
        )
        spreading = self.degrees * (self.sources == self.targets)
        return self.sd[self.targets, None] * own, spreading[:, None] * below


def population_information(
    problem: Problem, slots: Array, sizes: Float[Array, " group"], warps: Warps
) -> Float[Array, "slot+warp slot+warp"]:
    """What known abilities would be expected to say of the population's slots and the warps."""
    rule = probes(problem.n_dimensions)

    def groups_at(slots: Array) -> Population:
        found = problem.population_at(slots)
        return found.groups if isinstance(found, Mixture) else jax.tree.map(jnp.atleast_1d, found)

    def of_group(population: Population, theta: Array) -> tuple[Array, Array]:
        density, pull_back = jax.vjp(population.log_density, theta)
        heights, divergence = warps.at(theta)
        slopes = pull_back(jnp.ones_like(density))[0].T[warps.targets]
        return jax.nn.softmax(density + rule.log_widths), heights * slopes + divergence

    groups = groups_at(slots)
    theta = jax.vmap(lambda population: population.at(rule.nodes))(groups)
    mass, by_warp = jax.vmap(of_group, out_axes=(0, 1))(groups, theta)
    by_slot = jax.jacfwd(lambda v: jax.vmap(Population.log_density)(groups_at(v), theta))(slots)
    scores = jnp.concatenate([jnp.moveaxis(by_slot, -1, 0), by_warp]).reshape(-1, mass.size)
    information = matmul(scores * (mass * sizes[:, None]).ravel(), scores.T)
    if problem.latent is None or not problem.latent.n_covariates:
        return information
    return information + _within_groups(Mixture(groups, problem.latent), sizes, warps)


def _within_groups(mixture: Mixture, sizes: Array, warps: Warps) -> Array:
    """The part that comes from the spread of the covariates. A stretch takes the slopes along."""
    (groups, latent), slopes = mixture, mixture.groups.slopes[0]
    n, shared = latent.n_dimensions, slice(latent.n_shared)
    targets, sources = np.eye(n)[warps.targets], np.eye(n)[warps.sources]
    linear = (warps.degrees == 1) * warps.sd[warps.targets] / warps.sd[warps.sources]
    by_warp = -einsum("w,wd,we,ce->wcd", linear, targets[:, shared], sources[:, shared], slopes)
    moves = jnp.concatenate([jnp.eye(slopes.size), by_warp.reshape(len(by_warp), -1)])
    precisions = invert(groups.variance.reshape(-1, n, n)[:, shared, shared])
    metric = einsum("g,gcb,gde->cdbe", sizes, latent.scatter, precisions).reshape(slopes.size, -1)
    first = latent.size - slopes.size
    return jnp.pad(matmul(moves, matmul(metric, moves.T)), ((first, 0), (first, 0)))
