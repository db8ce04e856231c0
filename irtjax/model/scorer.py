"""The derivatives of one group's complete-data log-likelihood, at each node or averaged."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model.items import Block
from irtjax.model.latent import Mixture
from irtjax.model.likelihood import Table, tabulate
from irtjax.model.parameter_map import settle
from irtjax.model.population import Population
from irtjax.model.posteriors import Posteriors
from irtjax.model.problem import Problem
from irtjax.numerics.programs import einsum, matmul, program
from irtjax.numerics.quadrature import Grid


class Scorer(NamedTuple):
    """A table with its derivatives in each item's values and in the population's `slots`."""

    problem: Problem
    slots: Float[Array, " slot"]
    grid: Any
    table: Table
    by_item: Float[Array, "item category own node"]
    by_weight: Float[Array, "slot node"]
    by_inner: Float[Array, "block inner slot"] | None
    design: Float[Array, "item own shared"]

    def select(self, rows_of: Callable[[Any], Any]) -> "Scorer":
        """On the host, for some of the items."""
        log_prob, by_item, design = (
            rows_of(np.asarray(x)) for x in (self.table.log_prob, self.by_item, self.design)
        )
        return self._replace(
            table=replace(self.table, log_prob=log_prob), by_item=by_item, design=design
        )

    def of_items(self, weighted: Float[Array, "node person"], codes: Array) -> Array:
        """`[item, own, person]`: the scores of the responses given, summed with these weights."""
        if self.table.fine is not None:
            weighted = matmul(self.table.fine.spread.T.astype(weighted.dtype), weighted)
        return _chosen(self.by_item, weighted, codes)

    def of_population(self, weighted: Array, covariates: Array | None) -> Array:
        """`[slot, person]`, likewise."""
        scores = matmul(self.by_weight.astype(weighted.dtype), weighted)
        if covariates is None:
            return scores
        moved = jax.jacfwd(self._shift_term)(self.slots, weighted, covariates)
        return scores + moved.T.astype(scores.dtype)

    def shift_curvature(self, mass: Array, covariates: Array) -> Float[Array, "slot slot"]:
        """What covariates add to the complete data's Hessian."""
        return jax.hessian(lambda v: self._shift_term(v, mass, covariates).sum())(self.slots)

    def at_draws(
        self, columns: Array, theta: Array, codes: Array, covariates: Array | None
    ) -> tuple:
        """Both kinds at what `Posteriors.draw` gave, with axes of draws and persons last."""
        n_items, n_categories, n_own, n_nodes = self.by_item.shape
        items = jnp.arange(n_items)
        if self.table.members is not None:
            columns = columns[(self.table.members[..., None] == items).any(axis=1).argmax(axis=0)]
        cells = items[:, None] * n_categories + codes.clip(0)
        rows = self.by_item.swapaxes(2, 3).reshape(-1, n_own)[cells[:, None] * n_nodes + columns]
        by_item = jnp.moveaxis(rows, -1, 1) * (codes >= 0)[:, None, None]
        points = theta.reshape(-1, theta.shape[-1])
        about = None if covariates is None else jnp.tile(covariates.T, (len(theta), 1))
        density = jax.jacfwd(lambda v: _alone(self.problem, v).log_density(points, about))
        return by_item, density(self.slots).T.reshape(-1, *theta.shape[:2]).astype(rows.dtype)

    def means(self, posteriors: Posteriors, codes: Array, covariates: Array | None) -> tuple:
        """Each person's gradient of their marginal log-likelihood."""
        population, members = self.of_population(posteriors.shared, covariates), self.table.members
        if posteriors.within is None or members is None:
            return self.of_items(posteriors.shared, codes), population
        joint = posteriors.within * posteriors.shared
        population += einsum("brs,brn->sn", self.by_inner, joint.sum(axis=2))
        joint = joint.reshape(len(joint), -1, codes.shape[1])
        blocks = jax.vmap(_chosen)(self.by_item[members], joint, codes[members])
        places = (members.ravel() == jnp.arange(len(codes))[:, None]).argmax(axis=1)
        return blocks.reshape(-1, *blocks.shape[2:])[places], population

    def at_places(self, places: Array, by_item: Array, population: Array) -> Array:
        """Scores by item and slot, as rows for `map.places()`."""
        n_items, n_own, n_shared = self.design.shape
        design = self.design.reshape(n_items * n_own, n_shared)
        own, by_slot = places[: -n_shared - len(self.slots)], by_item.reshape(len(design), -1)
        shared = matmul(design.T.astype(by_slot.dtype), by_slot)
        population = population.reshape(len(population), -1)
        return jnp.concatenate(
            [by_slot if len(own) == len(design) else by_slot[own], shared, population]
        )

    def _shift_term(self, slots: Array, weighted: Array, covariates: Array) -> Array:
        shift: Any = _alone(self.problem, slots).weights(self.grid)[1].shift
        return shift.averaged(weighted.astype(slots.dtype), covariates)


@program
def scorer_at(problem: Problem, vector: Array, grid: Grid, like: Any = None) -> Scorer:
    """For a problem with one group. The items' scores have the dtype of `like`."""

    def derivative(item: Block, own: Array, flags: Array | None) -> Array:
        nodes = jnp.asarray(grid.nodes)
        return jax.jacfwd(lambda v: settle(item, v, flags).table(nodes))(own).swapaxes(1, 2)

    slots = problem.map.split(vector).population
    by_item = problem.items.map(derivative, problem.map.values(vector), problem.map.as_reported)
    by_item = by_item if like is None else by_item.astype(like.dtype)
    table = tabulate(problem.model_at(vector)[0], _alone(problem, slots), grid)
    by_weight, further = jax.jacfwd(lambda v: _alone(problem, v).weights(grid))(slots)
    return Scorer(
        problem,
        slots,
        grid,
        table,
        by_item,
        by_weight.T,
        further.inner,
        jnp.asarray(problem.map.design),
    )


def _alone(problem: Problem, slots: Array) -> Population:
    population = problem.population_at(slots)
    return population.of_group(0) if isinstance(population, Mixture) else population


def _chosen(by_item: Array, weighted: Array, codes: Array) -> Array:
    every = einsum("ikpq,qn->ikpn", by_item, weighted.astype(by_item.dtype))
    return reduce(jnp.add, (every[:, k] * (codes == k)[:, None] for k in range(every.shape[1])))
