"""The marginal likelihood, and the expected counts that are its gradient."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from irtjax.model.chunks import MISSING, Chunks, Features
from irtjax.model.items import Items
from irtjax.model.population import Population
from irtjax.numerics.programs import matmul, matvec, program
from irtjax.numerics.pytrees import pytree
from irtjax.numerics.quadrature import Grid


@pytree
class Table:
    """A model evaluated on a grid."""

    log_prob: Float[Array, "item category node"]
    log_weights: Float[Array, " node"]
    theta: Float[Array, " node"]
    linear: bool = eqx.field(static=True)


@program
def tabulate(items: Items, population: Population, grid: Grid) -> Table:
    nodes = jnp.asarray(grid.nodes)
    return Table(items.table(nodes), population.log_weights(grid), nodes[:, 0], items.linear)


class Terms(NamedTuple):
    """A table rearranged so that its sum over a person's responses is a matrix product.

    Everyone starts from `base`, the sum over each item's reference category. A response in another
    category adds its row of `choices`, and a missing one its row of `gaps`. Where the choices are
    proportional to θ they are held as slopes, and the product is with a vector.
    """

    base: Float[Array, " node"]
    choices: Float[Array, "feature node"] | Float[Array, " feature"]
    gaps: Float[Array, "item node"]

    @classmethod
    def of(cls, table: Array, features: Features, reference: Array | None = None) -> "Terms":
        first = table[:, 0] if reference is None else table[jnp.arange(len(table)), reference]
        return cls(first.sum(axis=0), features.select(table - first[:, None]), -first)

    def at_nodes(
        self, features: Features, codes: Int[Array, "item person"], theta: Array | None = None
    ) -> Float[Array, "node person"]:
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
    if not table.linear:
        return terms, jnp.zeros((), terms.base.dtype)
    # Intercepts do not vary over the nodes, so they enter through the category totals alone.
    log_odds = table.log_prob + terms.gaps[:, None]
    slopes = slopes_of(log_odds, table.theta)
    intercepts = log_odds[..., 0] - slopes * table.theta[0]
    return terms._replace(choices=data.features.select(slopes)), (data.totals * intercepts).sum()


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


@program
def expect(table: Table, data: Chunks, like: Any, key: Array | None = None) -> Expected:
    """One pass over the data, with each chunk computed in the dtype of `like`.

    With a random `key`, each person counts at one node, which is drawn from their posterior.
    """
    (terms, constant), pull_back = jax.vjp(lambda table: joint_terms(table, data), table)
    working = jax.tree.map(lambda each: each.astype(like.dtype), terms)

    def chunk(codes: Array, weights: Array, key: Array | None = None) -> tuple[Array, Terms]:
        log_joint, spread = jax.vjp(
            lambda t: t.at_nodes(data.features, codes, table.theta), working
        )
        posterior, loglik = normalise(log_joint)
        if key is not None:
            nodes = draw_nodes(key, posterior)
            posterior = jax.nn.one_hot(nodes, len(posterior), dtype=like.dtype, axis=0)
        return (weights * loglik).sum(), spread(posterior * weights.astype(like.dtype))[0]

    loglik, gradient = data.total(chunk, key)
    (counts,) = pull_back((gradient, jnp.ones_like(constant)))
    return Expected(loglik + constant, counts.log_prob, counts.log_weights)
