"""The distribution of the summed score (Lord and Wingersky, 1984), and the EAP given it."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from irtjax.model.chunks import MISSING
from irtjax.model.collapse import booklets
from irtjax.model.items import Items
from irtjax.model.likelihood import Table
from irtjax.model.persons import table_for_scoring
from irtjax.model.population import Population
from irtjax.model.posteriors import moments
from irtjax.model.score_cells import summed_scores
from irtjax.model.scores import Scores
from irtjax.numerics.programs import program

_CELLS = 2**17  # scores x nodes x booklets in one call


def summed_score_eap(items: Items, population: Population, codes: np.ndarray) -> Scores:
    """The posterior mean and SD given only the total on the items that a person answered."""
    table, scores = table_for_scoring(items, population), items.scores()
    credit = np.where(items.mask(), scores, -1)[:, None] == np.arange(scores.max() + 1)[:, None]
    by_credit = credit @ np.exp(table.log_prob)
    totals = summed_scores(codes, scores)
    _, member, booklet = np.unique(booklets(codes), return_index=True, return_inverse=True)

    size = 2 ** int(np.log2(np.clip(_CELLS // by_credit.size, 1, len(member))))
    seen = np.pad(codes[:, member].T != MISSING, ((0, -len(member) % size), (0, 0)))
    parts = [
        _moments_by_total(table, by_credit, part) for part in seen.reshape(-1, size, len(codes))
    ]
    mean, sd = (np.concatenate(each)[booklet, totals] for each in zip(*parts, strict=True))
    return mean, sd


@program
def _moments_by_total(
    table: Table, by_credit: Float[Array, "item credit node"], seen: Bool[Array, "booklet item"]
) -> tuple[Array, Array]:
    n_items, n_credits, _ = by_credit.shape
    n_totals = n_items * (n_credits - 1) + 1

    def lowered(array: Array, fill: float) -> list[Array]:
        padded = jnp.concatenate([jnp.full((n_credits - 1, array.shape[1]), fill), array])
        return [padded[n_credits - 1 - credit :][:n_totals] for credit in range(n_credits)]

    def add_item(carry: tuple[Array, Array], item: tuple[Array, Array]) -> tuple:
        # Each total keeps a scale of its own, since the rare ones would underflow on a long test.
        (posterior, log_scale), (probabilities, answered) = carry, item
        scales = lowered(log_scale, -1e300)
        top = jnp.stack(scales).max(axis=0)
        ways = zip(lowered(posterior, 0), scales, probabilities, strict=True)
        joint = sum(rest * jnp.exp(scale - top) * p for rest, scale, p in ways)
        mass = jnp.sum(joint, axis=1, keepdims=True)
        added = joint / jnp.maximum(mass, 1e-300), jnp.where(mass > 0, top + jnp.log(mass), -1e300)
        return jax.tree.map(lambda new, old: jnp.where(answered, new, old), added, carry), None

    def for_booklet(answered: Array) -> tuple[Array, Array]:
        none = jnp.arange(n_totals)[:, None] == 0
        start = none * jnp.exp(table.log_weights), jnp.where(none, 0.0, -1e300)
        (posterior, _), _ = jax.lax.scan(add_item, start, (by_credit, answered))
        return moments(posterior.T, table.theta)

    return jax.vmap(for_booklet)(seen)
