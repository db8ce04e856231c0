"""A whole model as one pytree, and the pure functions of it that `irtjax.core` exports."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from irtjax.errors import InputError, unknown
from irtjax.model.chunks import MISSING, Chunks
from irtjax.model.curves import curves
from irtjax.model.extent import Extent
from irtjax.model.grids import need_for_integrals
from irtjax.model.items import Items
from irtjax.model.likelihood import Integrand, normalise, tabulate
from irtjax.model.parameter_map import Effects
from irtjax.model.population import Population
from irtjax.model.posteriors import Posteriors
from irtjax.model.spaces import Space, place
from irtjax.numerics.lattices import standard_rule
from irtjax.numerics.programs import matmul
from irtjax.numerics.quadrature import Grid, Nested

OMITTED = -2
UNKNOWN = -2
_ROWS = 4096  # persons in memory at once, also in the backward pass
_CELLS = 2**22  # persons x nodes, likewise


class Model(eqx.Module):
    """Items and population. Its floating-point leaves are the parameters, and nothing else.

    `categories[item, code + 2]` is the category that a code of `Responses.codes` counts as, which
    is how a key applies. It is -1 for missing and -2 for a code that the item cannot take. The
    default grid has `n_nodes` equal steps over `reach` SDs on each side of the population's mean.
    `effects` says how a componential model's items are made of shared parameters. In several
    dimensions it has `n_nodes` in all, and `n_inner` for each block of `members`.
    """

    items: Items
    population: Population
    categories: Int[Array | np.ndarray, "item code"]
    reach: Int[Array | np.ndarray, ""]
    n_nodes: int = eqx.field(static=True)
    effects: Effects | None = None
    members: Int[Array | np.ndarray, "block member"] | None = None
    n_inner: int = eqx.field(static=True, default=1)

    @classmethod
    def of(
        cls,
        items: Items,
        population: Population,
        categories: np.ndarray,
        effects: Effects | None = None,
    ) -> "Model":
        """On the host, with a default grid that suits these parameters."""
        if population.n_dimensions > 1:
            space = Space.of(items, Extent.of(population))
            counts = space._replace(sds=np.full_like(space.sds, space.sds.min())).counts()
            reach = np.asarray(space.reach[0], np.int32)
            return cls(
                items, population, categories, reach, counts[0], None, space.members, counts[1]
            )
        need, sd = need_for_integrals(items, population), np.sqrt(population.variance)
        reach = np.ceil(np.abs(np.array([need.low, need.high]) - population.mean).max() / sd)
        count = 2 ** max(6, int(np.ceil(np.log2(2 * reach * sd / need.spacing.min()))))
        return cls(
            items, population, categories, np.asarray(reach, np.int32), min(count, 4096), effects
        )

    @property
    def params(self) -> dict[str, Any]:
        """The parameters by name, with items on the leading axis, in a model of one family."""
        if len(self.items.blocks) > 1:
            raise InputError("This model mixes families; see model.items.blocks for each one's.")
        return self.items.blocks[0].params

    def with_params(self, params: Mapping[str, Any]) -> "Model":
        """The same model with some of its `params` replaced, by traced values if you like."""
        merged = dict(self.params)
        for name, value in params.items():
            if name not in merged:
                raise unknown("parameter", name, merged)
            merged[name] = jnp.broadcast_to(value, merged[name].shape)
        return replace(self, items=Items((replace(self.items.blocks[0], params=merged),)))

    def grid(self, nodes: Grid | ArrayLike | None, population: Population) -> Any:
        """The grid that a `nodes=` argument stands for."""
        if isinstance(nodes, Grid | Nested):
            return jax.tree.map(jnp.asarray, nodes)
        if population.n_dimensions > 1:
            if nodes is not None:
                raise InputError("In several dimensions, nodes= takes a core.Grid.")
            n = population.n_shared
            rules = standard_rule(self.n_nodes, np.ones(n)), standard_rule(self.n_inner, np.ones(1))
            return place(population, population.factors()[0][:n, :n], *rules, self.members)
        if nodes is None:
            steps = self.reach * jnp.linspace(-1, 1, self.n_nodes)
            nodes = population.mean + jnp.sqrt(population.variance) * steps
        theta = jnp.ravel(jnp.asarray(nodes, float))
        return Grid(theta[:, None], jnp.log(abs(jnp.asarray(jnp.gradient(theta)))))

    def categorise(self, codes: Int[ArrayLike, "person item"]) -> Int[Array, "item person"]:
        """The category that each code counts as under the key."""
        n_items, width = self.categories.shape
        codes = jnp.asarray(codes)
        if codes.ndim != 2 or codes.shape[1] != n_items:
            raise InputError(f"codes must be persons x {n_items} items, not {codes.shape}.")
        index = codes.T.astype(jnp.int32) - OMITTED
        valid = (index >= 0) & (index < width) & (index + OMITTED == codes.T)
        return jnp.where(valid, jnp.take_along_axis(self.categories, index, axis=1), UNKNOWN)


Nodes = Grid | ArrayLike | None


def marginal_loglik(
    model: Model, codes: ArrayLike, *, nodes: Nodes = None, population: Population | None = None
) -> Float[Array, " person"]:
    """Each person's log-likelihood. `codes` is `[person, item]`, with -1 for missing.

    A code that the model does not have gives NaN for that person.
    """
    return _by_person(model, codes, nodes, population, lambda _, loglik: loglik)


def posterior(
    model: Model, codes: ArrayLike, *, nodes: Nodes = None, population: Population | None = None
) -> tuple[Float[Array, " node"], Float[Array, "person node"]]:
    """The nodes, and each person's posterior probabilities on them.

    In several dimensions the nodes have a column for each, but for the specific ones.
    """
    population = population or model.population
    grid = model.grid(nodes, population)
    theta = jnp.asarray(grid.nodes)[: len(grid.log_widths), : population.n_shared]
    found = _by_person(model, codes, nodes, population, lambda p, _: p.shared.T)
    return theta if population.n_dimensions > 1 else theta[:, 0], found


def eap(
    model: Model, codes: ArrayLike, *, nodes: Nodes = None, population: Population | None = None
) -> tuple[Float[Array, " person"], Float[Array, " person"]]:
    """Each person's posterior mean and SD, with a column for each of several dimensions."""

    def summary(posteriors: Posteriors, _: Array) -> tuple[Array, Array]:
        mean, covariance = posteriors.moments()
        sd = jnp.sqrt(jnp.diagonal(covariance, axis1=1, axis2=2))
        return (mean, sd) if mean.shape[1] > 1 else (mean[:, 0], sd[:, 0])

    return _by_person(model, codes, nodes, population, summary)


def probabilities(model: Model, theta: ArrayLike) -> Float[Array, "*theta item category"]:
    """P(category | θ), where the last axis of `theta` has any several dimensions.

    Categories that an item does not have get 0.
    """
    n = model.population.n_dimensions
    table = model.items.probabilities(jnp.asarray(theta, float).reshape(-1, n))
    return jnp.moveaxis(table, -1, 0).reshape(
        *np.shape(theta)[: np.ndim(theta) - (n > 1)], *table.shape[:2]
    )


def information(model: Model, theta: ArrayLike) -> Float[Array, "*theta item"]:
    """Each item's Fisher information at θ."""
    require_one_dimension(model, "information")
    by_item = curves(model.items, jnp.asarray(theta, float).ravel()).information
    return by_item.T.reshape(*np.shape(theta), -1)


def require_one_dimension(model: Model, function: str) -> None:
    if model.population.n_dimensions > 1:
        raise InputError(f"core.{function} takes a model with one dimension.")


def simulate(
    model: Model, key: Array, theta: int | ArrayLike, *, population: Population | None = None
) -> Int[Array, "person item"]:
    """Codes for persons of ability `theta`, or for that many drawn from the population.

    Where several codes count as one category, as wrong options do, each is equally likely.
    """
    (ability_key, response_key), n = jax.random.split(key), model.population.n_dimensions
    if isinstance(theta, int | np.integer):
        population = population or model.population
        theta = population.from_normal(jax.random.normal(ability_key, (int(theta), n)))
    elif np.ndim(theta) == 0 and jnp.issubdtype(jnp.result_type(theta), jnp.integer):
        raise InputError("A number of persons sets a shape, so it must be static, not traced.")
    theta = jnp.asarray(theta, float).reshape(-1, n)
    counts_as = jax.nn.one_hot(model.categories[:, -OMITTED:], model.items.n_categories)
    shares = counts_as / counts_as.sum(axis=1, keepdims=True).clip(1)

    def part(rows: Array) -> Array:
        uniform = jax.vmap(
            lambda key: jax.random.uniform(key, (len(shares),), jnp.float32), out_axes=1
        )
        return _choose(
            uniform(keys[rows]), matmul(shares, model.items.probabilities(theta[rows]))
        ).T

    keys, n_parts = jax.random.split(response_key, len(theta)), max(1, -(-len(theta) // _ROWS))
    rows = jnp.arange(len(theta) + -len(theta) % n_parts).reshape(n_parts, -1)
    return jax.lax.map(part, rows).reshape(-1, len(shares))[: len(theta)]


def draw(key: Array, chances: Float[Array, "item code ..."]) -> Int[Array, "item ..."]:
    """One code for each item, in proportion to `chances`; missing where they are all 0."""
    return _choose(jax.random.uniform(key, chances[:, 0].shape, jnp.float32), chances)


def _choose(uniform: Array, chances: Array) -> Array:
    ladder = list(accumulate(jnp.moveaxis(chances, 1, 0)))
    codes = sum((rung <= uniform * ladder[-1]).astype(jnp.int8) for rung in ladder[:-1])
    return jnp.where(ladder[-1] > 0, codes, MISSING).astype(jnp.int8)


def _by_person(
    model: Model, codes: ArrayLike, nodes: Nodes, population: Population | None, summary: Any
) -> Any:
    population = population or model.population
    table = replace(tabulate(model.items, population, model.grid(nodes, population)), linear=False)
    layout = Chunks.layout(np.ones(table.log_prob.shape[:2]), complete=False)
    (integrand, _), rows = (
        Integrand.of(table, layout),
        min(_ROWS, max(32, _CELLS // len(table.theta))),
    )

    def chunk(codes: Array) -> Any:
        categories = model.categorise(codes)
        log_joint, within = integrand.at_nodes(table, layout, categories)
        shared, loglik = normalise(
            log_joint + jnp.where((categories == UNKNOWN).any(axis=0), jnp.nan, 0)
        )
        return summary(Posteriors(Posteriors.arrange(table), shared, within), loglik)

    codes = jnp.asarray(codes)
    if codes.ndim == 1:
        return jax.tree.map(lambda each: each[0], chunk(codes[None]))
    n_persons = len(codes)
    if n_persons <= rows:
        return chunk(codes)
    padded = jnp.pad(codes, ((0, -n_persons % rows), (0, 0)), mode="edge")
    results = jax.lax.map(jax.checkpoint(chunk), padded.reshape(-1, rows, codes.shape[1]))
    return jax.tree.map(lambda each: each.reshape(-1, *each.shape[2:])[:n_persons], results)
