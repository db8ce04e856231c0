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

from irtjax.estimators.warps import Warps, population_information
from irtjax.model.items import Block, pad_to
from irtjax.model.likelihood import Expected
from irtjax.model.parameter_map import settle
from irtjax.model.population import Population
from irtjax.model.problem import Problem
from irtjax.numerics.arrow import Arrow, restrict
from irtjax.numerics.lattices import probes
from irtjax.numerics.programs import einsum, matmul
from irtjax.numerics.quadrature import Grid, Paired

_BINS = 12


class Local(NamedTuple):
    """The log-posterior around a point. The border of `information` ends with the warps."""

    objective: Float[Array, ""]
    gradient: Float[Array, " slot"]
    information: Arrow
    prior_gradient: Float[Array, " slot"]


def linearise(problem: Problem, vector: Array, grid: Grid, expected: Expected) -> Local:
    """The true gradient, and the expected information of the expanded complete data."""
    nodes, n_own, n = jnp.asarray(grid.nodes), problem.items.n_slots, problem.n_dimensions
    free, population = problem.map.split(problem.map.free), problem.map.split(vector).population
    pooled = problem.population_at(population).pooled()
    # The information only steers, so a few points do in place of a grid of many thousands.
    points, binning = nodes if n == 1 else pooled.at(probes(n).nodes), None
    if isinstance(grid, Paired):
        points, binning = _bins(nodes[:, 0], pooled)
    warps = Warps.of(problem, pooled)
    heights, _ = warps.at(points)

    def for_item(
        item: Block, counts: Array, own: Array, flags: Array | None, weights: Array
    ) -> tuple:
        def table(own: Array, shift: Array, at: Array = points) -> Array:
            return settle(item, own, flags).table(at + shift)

        still, counts = jnp.zeros(n, own.dtype), counts[: item.n_categories]
        log_prob, derivative = jax.linearize(table, own, still)
        basis = jnp.eye(n_own + n, dtype=own.dtype)
        slopes = jax.vmap(derivative)(basis[:, :n_own], basis[:, n_own:])
        scores = jnp.concatenate([slopes[:n_own], slopes[n_own + warps.targets] * heights[:, None]])
        if points is nodes:
            answered, gradient = counts.sum(axis=0), (slopes[:n_own] * counts).sum(axis=(1, 2))
        else:
            answered = (
                counts.sum() / len(points)
                if binning is None
                else matmul(counts.sum(axis=0), binning)
            )
            gradient = jax.grad(lambda own: (table(own, still, nodes) * counts).sum())(own)
        fitted = item.probabilities(log_prob) * jnp.maximum(answered, 0)
        penalty = problem.penalty(item, own, flags, weights)
        gram = einsum("akq,bkq->ab", scores * fitted, scores)
        gram += pad_to(penalty.curvature, gram.shape)
        return penalty.log_density, penalty.gradient, gradient, gram

    log_prior, prior_gradient, gradient, gram = problem.items.map(
        for_item, expected.counts, *problem.by_item(vector)
    )

    _, pull_back = jax.vjp(lambda v: problem.population_at(v).weights(grid), population)
    penalty = problem.border_penalty(problem.border(vector))
    gradient = problem.map.pull_back(gradient, *pull_back((expected.node_counts, expected.further)))
    prior_gradient = problem.map.pull_back(prior_gradient, 0 * population)
    prior_gradient = (
        prior_gradient.at[-penalty.gradient.size :].add(penalty.gradient) * problem.map.free
    )
    sizes = jnp.atleast_2d(expected.node_counts).sum(axis=1)
    population_gram = population_information(problem, population, sizes, warps)

    design, n_shared, n_warps = problem.map.design, free.shared.size, len(heights)
    # The border is the shared parameters, the population and the warps. The first and last enter
    # the items.
    by_shared, by_warp = matmul(gram[:, :n_own, :n_own], design), gram[:, :n_own, n_own:]
    unlinked = jnp.zeros((len(gram), n_own, population.size), gram.dtype)
    links = jnp.concatenate([by_shared, unlinked, by_warp], axis=2)
    top = einsum("ipa,ipb->ab", design, links)
    rest = population_gram.at[-n_warps:, -n_warps:].add(gram[:, n_own:, n_own:].sum(axis=0))
    corner = jnp.vstack([top, jnp.hstack([top[:, n_shared:].T, rest])])
    corner += pad_to(penalty.curvature, corner.shape)
    border_free = jnp.concatenate([free.shared, free.population, jnp.ones(n_warps, bool)])
    information = Arrow(
        restrict(gram[:, :n_own, :n_own], free.own),
        jnp.where(free.own[..., None] & border_free, links, 0),
        restrict(corner, border_free),
    )
    objective = expected.loglik + log_prior.sum() + penalty.log_density
    return Local(objective, gradient + prior_gradient, information, prior_gradient)


def _bins(theta: Array, pooled: Population) -> tuple[Array, Float[Array, "node bin"]]:
    """A few abilities, and the share of each node's persons that goes to each."""
    points = pooled.at(2.2 * jnp.sinh(jnp.linspace(-1.2, 1.2, _BINS))[:, None])
    return points, jax.vmap(jnp.interp, (None, None, 0), 1)(theta, points[:, 0], jnp.eye(_BINS))
