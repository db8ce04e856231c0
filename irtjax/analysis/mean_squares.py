"""Residuals of single responses, summed by item, by person or by pair of items."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from irtjax.model import listed
from irtjax.model.chunks import MISSING, Chunks
from irtjax.model.items import Block, Items
from irtjax.model.likelihood import Table, joint_terms, normalise
from irtjax.model.strata import Strata
from irtjax.numerics.cores import for_each
from irtjax.numerics.programs import matmul, program
from irtjax.numerics.significance import ratio

_CELLS = 2**17  # items x persons in one call


class Squares(NamedTuple):
    """Sums over responses, with W and C the variance and fourth moment of a score.

    They are of 1, (x - E)², the same over W, W, C - W², and C/W² - 1.
    """

    n: Any
    raw: Any
    standardised: Any
    variance: Any
    raw_spread: Any
    standardised_spread: Any

    @classmethod
    def of(cls, probabilities: Any, credits: Any, chosen: Any) -> "Squares":
        """Summed over the second axis, which is that of the categories. `chosen` counts them."""
        deviations = credits - (probabilities * credits).sum(axis=1, keepdims=True)
        variance = (probabilities * deviations**2).sum(axis=1) + 1e-100
        n, raw = chosen.sum(axis=1), (chosen * deviations**2).sum(axis=1)
        spread = (probabilities * deviations**4).sum(axis=1) - variance**2
        return cls(n, raw, raw / variance, n * variance, n * spread, n * spread / variance**2)

    def statistics(self) -> dict[str, np.ndarray]:
        """Mean squares with Wilson and Hilferty's t."""
        found = {}
        for name, total, size, spread in (
            ("infit", self.raw, self.variance, self.raw_spread),
            ("outfit", self.standardised, self.n, self.standardised_spread),
        ):
            found[name], sd = ratio(total, size), ratio(np.sqrt(spread.clip(0)), size)
            found[f"{name}_t"] = ratio(3 * (np.cbrt(found[name]) - 1), sd) + sd / 3
        return found


def posterior_counts(table: Table, data: Strata) -> np.ndarray:
    """`[item, category, node]`."""
    like, counts = (
        np.zeros((), np.float32 if data.is_large else float),
        np.zeros(table.log_prob.shape),
    )
    parts = data.shards.run(
        lambda x, own: _posterior_counts(data.table_of(table, own), x, like), data.strata
    )
    for stratum, part in zip(data.strata, parts, strict=True):
        stratum.add(counts, np.asarray(part), data.columns)
    return counts


@program
def _posterior_counts(table: Table, data: Chunks, like: Array) -> Array:
    """Every category is counted itself: one got by subtraction would have noise in its tail."""
    terms = jax.tree.map(lambda each: each.astype(like.dtype), joint_terms(table, data)[0])
    n_items, width, _ = table.log_prob.shape

    def chunk(codes: Array, weights: Array) -> Array:
        posterior, _ = normalise(terms.at_nodes(data.features, codes, table.theta))
        if data.features.listed:
            mass = (posterior * weights.astype(like.dtype)).T
            return listed.sum_by_cell(terms.choices, codes, mass)[1:]
        chosen = jax.nn.one_hot(codes, width, dtype=like.dtype, axis=1).reshape(n_items * width, -1)
        return matmul(chosen, (posterior * weights.astype(like.dtype)).T)

    return data.total(chunk).reshape(table.log_prob.shape)


def rmsd(counts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Of observed from expected shares, over the categories and the answerers' abilities."""
    sizes = counts.sum(axis=1, keepdims=True)
    squares = sizes * (ratio(counts, sizes, 0) - probabilities) ** 2
    return np.sqrt(
        ratio(
            squares.sum(axis=(1, 2)),
            counts.sum(axis=(1, 2)) * probabilities.any(axis=2).sum(axis=1),
        )
    )


def by_item(items: Items, codes: np.ndarray, theta: np.ndarray, weights: np.ndarray) -> Squares:
    return Squares(*np.sum(list(_in_blocks(_by_item, items, codes, theta, weights)), axis=0))


def by_person(items: Items, codes: np.ndarray, theta: np.ndarray) -> tuple[Squares, np.ndarray]:
    """Also the log-likelihood less its mean, with its variance and third moment."""
    sums = np.hstack(list(_in_blocks(_by_person, items, codes, theta, np.ones(len(theta)))))
    return Squares(*sums[:6, : len(theta)]), sums[6:, : len(theta)]


def correlations(
    items: Items, codes: np.ndarray, theta: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of raw and of standardised residuals, among those who answered both; and their number."""
    totals: Any = sum(_in_blocks(_by_pair, items, codes, theta, weights))
    n, (products, sums, squares) = totals[0], totals[1:].reshape(3, 2, len(codes), -1)
    return pairwise_correlations(n, products, sums, squares), n


def pairwise_correlations(
    n: np.ndarray, products: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """`sums` and `squares` are of the row's variable, among those who have the column's too."""
    spread = (squares - ratio(sums**2, n, 0)).clip(0)
    covariance = products - ratio(sums * sums.swapaxes(-1, -2), n, 0)
    return ratio(covariance, np.sqrt(spread * spread.swapaxes(-1, -2)) * (n > 2))


def _in_blocks(
    function: Any, items: Items, codes: np.ndarray, theta: np.ndarray, weights: np.ndarray
) -> Iterator[Any]:
    """Persons with no finite ability count as having answered nothing."""
    rows = int(np.clip(2 ** int(np.log2(_CELLS / len(codes) + 1)), 256, 1024))

    def block(first: int) -> Any:
        at, spare = slice(first, first + rows), (0, max(0, first + rows - len(theta)))
        finite = np.pad(np.isfinite(theta[at]), spare)
        own = np.where(finite, np.pad(codes[:, at], ((0, 0), spare)), np.int8(MISSING))
        return function(
            items, own, np.where(finite, np.pad(theta[at], spare), 0), np.pad(weights[at], spare)
        )

    return for_each(block, range(0, len(theta), rows), "thorough" if codes.size > 1e6 else "quick")


def _at_abilities(
    items: Items, codes: Int[Array, "item person"], theta: Array
) -> tuple[Array, ...]:
    """`[item, category, person]` log-probabilities, probabilities, credits and choices."""

    def for_item(item: Block) -> tuple[Array, Array, Array]:
        table = item.table(theta[:, None])
        return table, item.probabilities(table), 1.0 * item.constants.scores[:, None]

    return *items.map(for_item), jax.nn.one_hot(codes, items.n_categories, axis=1)


@program
def _by_item(items: Items, codes: Array, theta: Array, weights: Array) -> list[Array]:
    return [
        (each * weights).sum(axis=1) for each in Squares.of(*_at_abilities(items, codes, theta)[1:])
    ]


@program
def _by_person(items: Items, codes: Array, theta: Array, _: Array) -> Float[Array, "sum person"]:
    table, probabilities, credits, chosen = _at_abilities(items, codes, theta)
    squares = Squares.of(probabilities, credits, chosen)
    surprise = table - (probabilities * table).sum(axis=1, keepdims=True)
    cumulants = [squares.n * (probabilities * surprise**power).sum(axis=1) for power in (2, 3)]
    return jnp.stack(
        [each.sum(axis=0) for each in (*squares, (chosen * surprise).sum(axis=1), *cumulants)]
    )


@program
def _by_pair(items: Items, codes: Array, theta: Array, weights: Array) -> Array:
    _, probabilities, credits, chosen = _at_abilities(items, codes, theta)
    deviations = credits - (probabilities * credits).sum(axis=1, keepdims=True)
    raw, seen = (chosen * deviations).sum(axis=1), chosen.sum(axis=1)
    both = jnp.stack([raw, raw * ((probabilities * deviations**2).sum(axis=1) + 1e-100) ** -0.5])
    sums = [
        matmul(both * weights, both.swapaxes(1, 2)),
        *(matmul(x * weights, seen.T) for x in (both, both**2)),
    ]
    return jnp.concatenate([matmul(seen * weights, seen.T)[None], *sums])
