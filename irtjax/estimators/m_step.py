"""The M-step's Newton system, by autodiff, with parameter expansion.

Most of the information that EM misses concerns the scale itself: shift or stretch everyone's
ability, and the items can follow. So the complete-data model is expanded (Liu, Rubin and Wu, 1998)
with coefficients that warp ability by a polynomial, in both the items and the population. The
likelihood does not depend on them, so they enter the system with a gradient of zero, and the fixed
point is that of the true gradient under any priors and constraints. No family has to say how it
responds to a change of scale: its derivative in θ does.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from irtjax.model.items import Block, pad_to
from irtjax.model.likelihood import Expected
from irtjax.model.parameter_map import POPULATION_SLOTS, settle
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.numerics.arrow import Arrow, restrict
from irtjax.numerics.programs import einsum, matmul
from irtjax.numerics.quadrature import Grid

WARPS = 4  # shift, stretch, and two bends for the families that have asymptotes


class Local(NamedTuple):
    """The log-posterior around a point. The border of `information` ends with the warps."""

    objective: Float[Array, ""]
    gradient: Float[Array, " slot"]
    information: Arrow
    prior_gradient: Float[Array, " slot"]


def linearise(problem: Problem, vector: Array, grid: Grid, expected: Expected) -> Local:
    """The true gradient, and the expected information of the expanded complete data."""
    nodes, n_own = jnp.asarray(grid.nodes), problem.items.n_slots
    free, population = problem.map.split(problem.map.free), problem.map.split(vector).population
    hermite = _hermite(Population.from_vector(population).standardise(nodes[:, 0]))
    warps = jnp.exp(population[1]) * hermite[:-1]

    def for_item(
        item: Block, counts: Array, own: Array, flags: Array | None, weights: Array
    ) -> tuple:
        def table(own: Array, shift: Array) -> Array:
            return settle(item, own, flags).table(nodes + shift)

        log_prob, derivative = jax.linearize(table, own, jnp.zeros((), own.dtype))
        basis = jnp.eye(n_own + 1, dtype=own.dtype)
        slopes = jax.vmap(derivative)(basis[:, :-1], basis[:, -1])
        scores = jnp.concatenate([slopes[:-1], slopes[-1] * warps[:, None]])
        counts = counts[: item.n_categories]
        fitted = item.probabilities(log_prob) * jnp.maximum(counts.sum(axis=0), 0)
        penalty = problem.penalty(item, own, flags, weights)
        gram = einsum("akq,bkq->ab", scores * fitted, scores)
        gradient = (slopes[:-1] * counts).sum(axis=(1, 2))
        gram += pad_to(penalty.curvature, gram.shape)
        return penalty.log_density, penalty.gradient, gradient, gram

    log_prior, prior_gradient, gradient, gram = problem.items.map(
        for_item, expected.counts, *problem.by_item(vector)
    )

    def log_weights(population: Array) -> Array:
        return Population.from_vector(population).log_weights(grid)

    scores = jax.jacfwd(log_weights)(population).T
    penalty = problem.border_penalty(problem.border(vector))
    gradient = problem.map.pull_back(gradient, matmul(scores, expected.node_counts))
    prior_gradient = problem.map.pull_back(prior_gradient, 0 * population)
    prior_gradient = (
        prior_gradient.at[-penalty.gradient.size :].add(penalty.gradient) * problem.map.free
    )
    # Warping by He_j changes the normal log density by -He_(j+1).
    scores = jnp.concatenate([scores, -hermite[1:]])
    fitted = jnp.exp(log_weights(population)) * expected.node_counts.sum()
    population_gram = matmul(scores * fitted, scores.T)

    design, n_shared = problem.map.design, free.shared.size
    n_border = n_shared + POPULATION_SLOTS + WARPS
    # How the border's parameters enter each item's values and warps, and the population's.
    into_items = jnp.concatenate(
        [
            pad_to(jnp.asarray(design), (*design.shape[:2], n_border)),
            jnp.broadcast_to(jnp.eye(n_border)[-WARPS:], (len(design), WARPS, n_border)),
        ],
        axis=1,
    )
    crossed = matmul(gram, into_items)
    corner = (
        einsum("ipa,ipb->ab", into_items, crossed).at[n_shared:, n_shared:].add(population_gram)
    )
    corner += pad_to(penalty.curvature, corner.shape)
    border_free = jnp.concatenate([free.shared, free.population, jnp.ones(WARPS, bool)])
    information = Arrow(
        restrict(gram[:, :n_own, :n_own], free.own),
        jnp.where(free.own[..., None] & border_free, crossed[:, :n_own], 0),
        restrict(corner, border_free),
    )
    objective = expected.loglik + log_prior.sum() + penalty.log_density
    return Local(objective, gradient + prior_gradient, information, prior_gradient)


def _hermite(z: Array) -> Float[Array, "degree node"]:
    polynomials = [jnp.ones_like(z), z]
    for degree in range(1, WARPS):
        polynomials.append(z * polynomials[-1] - degree * polynomials[-2])
    return jnp.stack(polynomials)
