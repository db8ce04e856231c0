"""The marginal likelihood, and the expected counts that are its gradient."""

from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from irtjax.model import listed
from irtjax.model.chunks import MISSING, Chunks, Features
from irtjax.model.items import Items
from irtjax.model.latent import Populations
from irtjax.model.population import Further
from irtjax.numerics.cubics import Cubics
from irtjax.numerics.programs import matmul, matvec, program
from irtjax.numerics.pytrees import pytree
from irtjax.numerics.quadrature import Grid, Nested, Paired


class Fine(NamedTuple):
    """The persons' nodes of a `Paired` grid."""

    theta: Float[Array, " fine"]
    spread: Float[Array, "fine node"]


@pytree
class Table:
    """A model evaluated on a grid.

    In several dimensions `theta` has a column for each. For a `Mixture`, `log_weights` and
    `further` have a leading axis of groups. Where there are `fine` nodes, they are on those.
    """

    log_prob: Float[Array, "item category node"]
    log_weights: Float[Array, " node"]
    theta: Float[Array, " node"]
    linear: bool = eqx.field(static=True)
    further: Further = Further()
    members: Int[Array, "block member"] | None = None
    fine: Fine | None = None


@program
def tabulate(items: Items, population: Populations, grid: Grid | Nested | Paired) -> Table:
    nodes, (log_weights, further) = jnp.asarray(grid.nodes), population.weights(grid)
    theta = nodes[:, 0] if nodes.shape[1] == 1 else nodes
    members = jnp.asarray(grid.members) if isinstance(grid, Nested) else None
    fine = (
        Fine(jnp.asarray(grid.fine.nodes[:, 0]), jnp.asarray(grid.spread))
        if isinstance(grid, Paired)
        else None
    )
    return Table(items.table(nodes), log_weights, theta, items.linear, further, members, fine)


class Terms(NamedTuple):
    """A table rearranged so that its sum over a person's responses is a matrix product.

    Everyone starts from `base`, the sum over each item's reference category. A response in another
    category adds its row of `choices`, and a missing one its row of `gaps`. Where the choices are
    proportional to θ they are held as slopes, and the product is with a vector. For listed
    responses, `choices` is the whole flat table.
    """

    base: Float[Array, " node"]
    choices: Float[Array, "feature node"] | Float[Array, " feature"]
    gaps: Float[Array, "item node"]

    @classmethod
    def of(cls, table: Array, features: Features, reference: Array | None = None) -> "Terms":
        if features.listed:
            return cls(jnp.zeros_like(table[0, 0]), listed.flat(table), table[:0, 0])
        first = table[:, 0] if reference is None else table[jnp.arange(len(table)), reference]
        return cls(first.sum(axis=0), features.select(table - first[:, None]), -first)

    def at_nodes(
        self, features: Features, codes: Int[Array, "item person"], theta: Array | None = None
    ) -> Float[Array, "node person"]:
        if features.listed:
            return self.base[:, None] + listed.sum_of_rows(self.choices, codes).T
        dtype = self.base.dtype
        chosen = features.chosen(codes, dtype)
        if theta is not None and self.choices.ndim == 1:
            total = self.base[:, None] + theta[:, None].astype(dtype) * matvec(self.choices, chosen)
        else:
            total = self.base[:, None] + matmul(self.choices.T, chosen)
        if features.complete:
            return total
        return total + matmul(self.gaps.T, (codes == MISSING).astype(dtype))


def reference_categories(data: Chunks) -> Int[Array, " item"]:
    """The first category of each item that occurs; an unused one has no log-odds."""
    return jnp.argmax(data.totals > 0, axis=1)


def slopes_of(lines: Array, theta: Array) -> Array:
    """The slopes of functions that are linear in θ, from their values at the nodes."""
    return (lines[..., -1] - lines[..., 0]) / (theta[-1] - theta[0])


def joint_terms(table: Table, data: Chunks) -> tuple[Terms, Array]:
    """Terms for log P(responses, node), and the part of the log-likelihood that they leave out."""
    terms = Terms.of(table.log_prob, data.features, reference_categories(data))
    terms = terms._replace(base=terms.base + table.log_weights)
    if not table.linear or data.features.listed:
        return terms, jnp.zeros((), terms.base.dtype)
    # Intercepts do not vary over the nodes, so they enter through the category totals alone.
    log_odds = table.log_prob + terms.gaps[:, None]
    slopes = slopes_of(log_odds, table.theta)
    intercepts = log_odds[..., 0] - slopes * table.theta[0]
    return terms._replace(choices=data.features.select(slopes)), (data.totals * intercepts).sum()


class Integrand(NamedTuple):
    """The terms of log P(responses, node) for any population.

    On a nested grid `terms` has a leading axis of blocks. There and on a paired one, it leaves the
    `log_weights` out.
    """

    terms: Terms
    log_weights: Array | None
    further: Further

    @classmethod
    def of(cls, table: Table, data: Chunks) -> tuple["Integrand", Array]:
        """With the part of the log-likelihood that it leaves out."""
        if table.fine is not None:
            terms, constant = joint_terms(replace(table, log_weights=jnp.zeros(())), data)
            return cls(terms, table.log_weights, table.further), constant
        if table.members is None:
            terms, constant = joint_terms(table, data)
            return cls(terms, None, table.further), constant
        blocks = jnp.where(table.members[..., None, None] >= 0, table.log_prob[table.members], 0)
        features = _block_features(table.members, table, data)
        terms = jax.vmap(lambda block: Terms.of(block, features))(blocks)
        return cls(terms, table.log_weights, table.further), jnp.zeros((), blocks.dtype)

    def at_nodes(
        self, table: Table, data: Chunks, codes: Array, covariates: Array | None = None
    ) -> tuple[Float[Array, "node person"], Float[Array, "block inner node person"] | None]:
        """At the shared nodes; and each block's posterior over its own nodes, given those."""
        (inner, shift), within = self.further, None
        if table.members is None or inner is None:
            log_joint = self.terms.at_nodes(data.features, codes, table.theta)
            if table.fine is not None:
                log_joint = matmul(table.fine.spread.astype(log_joint.dtype), log_joint)
                log_joint += jnp.asarray(self.log_weights)[:, None]
        else:
            features = _block_features(table.members, table, data)
            blocks = jax.vmap(lambda terms, rows: terms.at_nodes(features, rows))(
                self.terms, codes[table.members]
            )
            blocks = blocks.reshape(*inner.shape, -1, codes.shape[1]) + inner[..., None, None]
            within, integrals = jax.vmap(normalise)(blocks)
            log_joint = integrals.sum(axis=0) + jnp.asarray(self.log_weights)[:, None]
        if shift is not None and covariates is not None:
            log_joint += shift.at_nodes(covariates)
        return log_joint, within


def _block_features(members: Array, table: Table, data: Chunks) -> Features:
    used = np.ones((members.shape[1], table.log_prob.shape[1]), bool)
    return Features.of(used, data.features.complete)


def normalise(log_joint: Float[Array, "node person"]) -> tuple[Array, Array]:
    """Each person's posterior over the nodes, and their log-likelihood."""
    peak = jax.lax.stop_gradient(log_joint.max(axis=0))
    scaled = jnp.exp(log_joint - peak)
    total = scaled.sum(axis=0)
    return scaled * (1 / total), peak + jnp.log(total)


def draw_nodes(key: Array, posterior: Float[Array, "node person"]) -> Int[Array, " person"]:
    ladder = posterior.cumsum(axis=0)
    uniform = jax.random.uniform(key, ladder.shape[1:], ladder.dtype) * ladder[-1]
    return (ladder[:-1] <= uniform).sum(axis=0, dtype=jnp.int32)


class Expected(NamedTuple):
    """The log-likelihood and its gradient with respect to the table.

    On the divide-by-total path `counts` are not the expected counts cell by cell, but they have the
    same sufficient statistics and the same sum over categories, which is all that is used.
    """

    loglik: Float[Array, ""]
    counts: Float[Array, "item category node"]
    node_counts: Float[Array, " node"]
    further: Further = Further()


@program
def expect(table: Table, data: Chunks, like: Any, key: Array | None = None) -> Expected:
    """One pass over the data, with each chunk computed in the dtype of `like`.

    With `like` None it is rough: in float32, and by interpolation where that is cheaper. With a
    random `key`, each person counts at one node, which is drawn from their posterior.
    """
    if like is None and has_one_statistic(table, data):
        return _interpolated(table, data)
    like = np.float32(0) if like is None else like
    (integrand, constant), pull_back = jax.vjp(lambda table: Integrand.of(table, data), table)
    working = jax.tree.map(lambda each: each.astype(like.dtype), integrand)

    def chunk(
        codes: Array, weights: Array, key: Array | None = None, covariates: Array | None = None
    ) -> tuple[Array, Integrand]:
        log_joint, spread = jax.vjp(
            lambda f: f.at_nodes(table, data, codes, covariates)[0], working
        )
        posterior, loglik = normalise(log_joint)
        if key is not None:
            nodes = draw_nodes(key, posterior)
            posterior = jax.nn.one_hot(nodes, len(posterior), dtype=like.dtype, axis=0)
        return (weights * loglik).sum(), spread(posterior * weights.astype(like.dtype))[0]

    loglik, gradient = data.total(chunk, key)
    (counts,) = pull_back((gradient, jnp.ones_like(constant)))
    return Expected(loglik + constant, counts.log_prob, counts.log_weights, counts.further)


def has_one_statistic(table: Table, data: Chunks) -> bool:
    """On a longer test the products cost more than the nodes, and the knots would be far apart."""
    plain = table.fine is None and data.covariates is None
    return table.linear and plain and data.features.complete and len(data.features.items) <= 512


def _interpolated(table: Table, data: Chunks) -> Expected:
    """The log-likelihood is a smooth function of the sum of a person's slopes, so knots will do."""

    def prepare(table: Table) -> tuple[tuple[Cubics, Array, Array], Array]:
        terms, constant = joint_terms(table, data)
        slopes, by_item = jax.lax.stop_gradient(terms.choices), jnp.zeros(len(table.log_prob))
        low, high = (by_item.at[data.features.items].max(x).sum() + 1e-3 for x in (-slopes, slopes))

        def loglik(x: Array) -> Array:
            sums = x * (low + high) - low
            return normalise(terms.base[:, None] + table.theta[:, None] * sums)[1]

        return (Cubics.of(loglik), terms.choices / (low + high), low / (low + high)), constant

    def loglik(parts: tuple[Cubics, Array, Array], codes: Array, weights: Array) -> Array:
        curve, slopes, origin = parts
        x = origin + matvec(slopes, data.features.chosen(codes, slopes.dtype))
        return (weights * curve.at(x)).sum()

    (parts, constant), pull_back = jax.vjp(prepare, table)
    working = jax.tree.map(lambda each: each.astype(jnp.float32), parts)
    total, gradient = data.total(lambda *chunk: jax.value_and_grad(loglik)(working, *chunk))
    (counts,) = pull_back((gradient, jnp.ones_like(constant)))
    return Expected(total + constant, counts.log_prob, counts.log_weights, counts.further)
