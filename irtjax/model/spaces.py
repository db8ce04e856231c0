"""Choosing nodes in several dimensions. This runs on the host."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.model.extent import Extent
from irtjax.model.items import Block, Items
from irtjax.model.population import Population
from irtjax.numerics.lattices import (
    MOST_PRODUCT_DIMENSIONS,
    REACH,
    nodes_needed,
    probes,
    standard_rule,
)
from irtjax.numerics.programs import einsum, program
from irtjax.numerics.quadrature import Grid, Nested

MOST_SHARED_DIMENSIONS, MOST_NODES = 10, 2**16
_MOST_CELLS = 2**24  # of a table
# Each count is a compilation of its own, so there are few.
_COUNTS = sorted(factor * 2**power for power in range(3, 16) for factor in (2, 3))[:-1]
# The relative error of one person's likelihood that is aimed for, by the shared dimensions.
_PERSON_ERRORS = {1: 5e-6, 2: 5e-6, 3: 1e-4, 4: 1e-3, 5: 5e-3}
_QUASI_ERROR, _QUASI_NODES = 2e-2, 2**14

Counts = tuple[int, int]  # of shared nodes, and of inner ones at each


class Space(NamedTuple):
    """Where posteriors lie and how narrow they are, in units of the pooled population's SD.

    `axes` takes standard scores along the posteriors' principal axes to the shared abilities.
    `members` lists the items of each specific dimension.
    """

    pooled: Population
    axes: Float[np.ndarray, "shared shared"]
    sds: Float[np.ndarray, " shared"]
    inner_sd: float
    reach: tuple[float, float]
    members: np.ndarray | None
    n_cells: int

    @classmethod
    def of(cls, items: Items, extent: Extent, shares: Any = 1.0, n_items: int = 0) -> "Space":
        """`shares` of the persons answer each item. Any after the first `n_items` are copies."""
        pooled, n = extent.pooled, extent.pooled.n_shared
        factor = np.linalg.cholesky(pooled.variance)
        whiten = np.linalg.inv(factor)
        central = pooled.mean + 0.7 * probes(len(factor)).nodes[:64] @ factor.T
        information = np.asarray(_information(items, central, np.ones(items.n_items) * shares))
        spreads = np.linalg.eigvalsh(whiten @ extent.variances @ whiten.T) ** 0.5
        precision = factor.T @ information @ factor + np.eye(len(factor)) / spreads.min() ** 2
        values, vectors = np.linalg.eigh(np.linalg.inv(precision)[:n, :n])
        away = np.linalg.norm((extent.means - pooled.mean) @ whiten.T, axis=1)
        widths = np.diagonal(extent.variances, axis1=1, axis2=2) / np.diag(pooled.variance)
        shared_width = np.linalg.eigvalsh((whiten @ extent.variances @ whiten.T)[:, :n, :n])[:, -1]
        reach = (away + (REACH - 1) * shared_width**0.5).max(), (REACH - 1) * widths.max() ** 0.5
        return cls(
            pooled,
            factor[:n, :n] @ vectors,
            values**0.5,
            np.diag(precision)[n:].max(initial=1) ** -0.5,
            (max(REACH, reach[0]), max(REACH, reach[1])),
            members_of(items, pooled, n_items or items.n_items),
            items.n_items * items.n_categories,
        )

    @property
    def person_error(self) -> float:
        return _PERSON_ERRORS.get(len(self.sds), _QUASI_ERROR)

    def counts(self, at_least: Counts = (0, 0), fineness: float = 1.0) -> Counts:
        """What it needs, within the limits."""
        error, inner = self.person_error / fineness, 1
        wanted: float = _QUASI_NODES
        if len(self.sds) <= MOST_PRODUCT_DIMENSIONS:
            wanted = nodes_needed(self.sds, error, self.reach[0])
        if self.members is not None:
            needed = nodes_needed(np.array([self.inner_sd]), error, self.reach[1])
            inner = _count(max(needed, at_least[1]), 128)
        most = min(MOST_NODES, _MOST_CELLS // self.n_cells) // inner
        return _count(max(wanted, at_least[0]), most), inner

    def grid(self, counts: Counts, variant: int = 0) -> Grid | Nested:
        shared = standard_rule(counts[0], self.sds, self.reach[0], variant)
        inner = standard_rule(counts[1], np.ones(1), self.reach[1], variant)
        return place(self.pooled, self.axes, shared, inner, self.members)

    def resembles(self, other: "Space") -> bool:
        """Whether a grid for the other would do for this one."""
        n, back = len(self.sds), np.linalg.inv(other.axes)
        spread = np.linalg.svd(back @ self.axes, compute_uv=False)
        sharpness = np.linalg.svd(
            (back / other.sds[:, None]) @ (self.axes * self.sds), compute_uv=False
        )
        moved = np.linalg.norm(back @ (self.pooled.mean - other.pooled.mean)[:n])
        inner = (np.diag(self.pooled.variance) / np.diag(other.pooled.variance))[n:] ** 0.5
        covers = moved + self.reach[0] * spread.max() < 1.15 * other.reach[0]
        covers &= (self.reach[1] * inner < 1.15 * other.reach[1]).all()
        fine = sharpness.min() > 0.85 and (self.inner_sd * inner > 0.85 * other.inner_sd).all()
        return bool(covers and fine)


def place(
    population: Population, axes: Any, shared: Grid, inner: Grid, members: Any
) -> Grid | Nested:
    """Rules in standard units as a grid of abilities. The population may be traced."""
    xp, n = np if isinstance(axes, np.ndarray) else jnp, population.n_shared
    nodes = population.mean[:n] + (shared.nodes[:, None] * axes).sum(axis=-1)
    if members is None:
        return Grid(nodes, shared.log_widths)
    specific = population.mean[n:] + inner.nodes * xp.diag(population.variance)[n:] ** 0.5
    both = xp.hstack([xp.tile(nodes, (len(specific), 1)), specific.repeat(len(nodes), axis=0)])
    return Nested(both, shared.log_widths, inner.log_widths, members)


def members_of(items: Items, population: Population, n_items: int) -> np.ndarray | None:
    """`[block, member]`. An item with no specific dimension joins the smallest block."""
    if not population.n_specific:
        return None
    last = items.dimensions()[:n_items].max(axis=1) - population.n_shared
    blocks = [np.flatnonzero(last == at).tolist() for at in range(population.n_specific)]
    for item in np.flatnonzero(last < 0).tolist():
        min(blocks, key=len).append(item)
    width = max(map(len, blocks))
    return np.array([block + [-1] * (width - len(block)) for block in blocks], np.int32)


def _count(wanted: float, most: int) -> int:
    allowed = [count for count in _COUNTS if count <= most] or _COUNTS[:1]
    return next((count for count in allowed if count >= wanted), allowed[-1])


@program
def _information(items: Items, theta: Array, shares: Array) -> Float[Array, "dimension dimension"]:
    """The test's mean information, raised by that of the steepest items, which need finer steps."""

    def for_item(item: Block) -> Array:
        slopes = jax.vmap(jax.jacfwd(item.log_prob))(theta)
        chances = item.probabilities(item.table(theta)).T
        return einsum("qk,qkd,qke->de", chances, slopes, slopes) / len(theta)

    by_item = items.map(for_item)
    steepest = jnp.diagonal(by_item, axis1=1, axis2=2).max(axis=0)
    return einsum("i,ide->de", shares, by_item) + jnp.diag(steepest)
