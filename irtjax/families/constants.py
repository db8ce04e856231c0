"""What a family is told about an item besides its parameters."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int


class Constants(NamedTuple):
    """Traced arrays for one item, so that other keys and categories need no new compilation.

    `mask` marks the categories in use and `scores` gives their credit. `steps[v]` is how many
    categories are climbed on the way into category v + 1 from the last used one below it: 1 as a
    rule, more across unused categories, and 0 where there is no such step. In a componential
    model, `structure` counts the failures of each of the item's operations that lead to a category.
    With several abilities, `dimensions` lists the item's, padded with -1, and `loaded` marks those
    that have a loading of their own.
    """

    mask: Bool[Any, "*item category"]
    scores: Int[Any, "*item category"]
    steps: Int[Any, "*item category-1"]
    structure: Int[Any, "*item category operation"] | None = None
    dimensions: Int[Any, "*item dimension"] = None
    loaded: Bool[Any, "*item dimension"] = None

    @property
    def key(self) -> Bool[Any, "*item category"]:
        return self.mask & (self.scores > 0)

    @property
    def distractors(self) -> Bool[Any, "*item category"]:
        return self.mask & (self.scores == 0)

    @classmethod
    def of(
        cls, mask: np.ndarray, scores: np.ndarray | None = None, structure: np.ndarray | None = None
    ) -> "Constants":
        """Constants for `[item, category]` masks. Scores default to 0, 1, 2..."""
        index = np.broadcast_to(np.arange(mask.shape[1]), mask.shape)
        below = np.maximum.accumulate(np.where(mask, index, -1), axis=1)[:, :-1]
        steps = np.where(mask[:, 1:] & (below >= 0), index[:, 1:] - below, 0)
        scores = index if scores is None else scores
        return cls(mask, scores.astype(np.int32), steps.astype(np.int32), structure)


class Evidence(NamedTuple):
    """A rough look at one item's data, from which a family takes its starting values.

    `shares` are the proportions in each category, and `means` the mean ability of those who chose
    it, in standard units.
    """

    shares: Float[Array, " category"]
    means: Float[Array, " category"]

    def cumulative(self) -> tuple[Array, Array]:
        """The slope and intercepts of logistic curves for P(X >= k)."""
        categories = jnp.arange(self.shares.size)
        above = categories >= categories[1:, None]
        upper = jnp.clip((above * self.shares).sum(axis=1), 1e-6, 1 - 1e-6)
        covariance = (categories * self.shares * self.means).sum()
        # Averaged over N(0, 1), a logistic curve is flatter by sqrt(1 + 0.346 a²).
        flat_slope = jnp.clip(covariance / (upper * (1 - upper)).sum(), -1.5, 1.5)
        stretch = (1 - 0.346 * flat_slope**2) ** -0.5
        return flat_slope * stretch, jnp.log(upper / (1 - upper)) * stretch

    def nominal(self) -> tuple[Array, Array]:
        """The slope and intercept of each category, by linear discriminant analysis."""
        within = jnp.maximum(1 - (self.shares * self.means**2).sum(), 0.25)
        log_shares = jnp.log(jnp.maximum(self.shares, 1e-9))
        return self.means / within, log_shares - self.means**2 / (2 * within)

    def scored(self, constants: Constants) -> "Evidence":
        """The same of wrong and right."""
        sides = jnp.stack([~constants.key, constants.key]) * self.shares
        shares = sides.sum(axis=1) + 1e-9
        return Evidence(shares, (sides * self.means).sum(axis=1) / shares)

    def against_key(self, constants: Constants) -> tuple[Array, Array]:
        """The slope and intercept of each category's log-odds against the key."""
        slopes, intercepts = (line - (line * constants.key).sum() for line in self.nominal())
        return slopes, intercepts

    def adjacent(self, constants: Constants) -> tuple[Array, Array]:
        """The slope and intercepts of the log-odds of adjacent categories."""
        categories = jnp.arange(self.shares.size)
        centred = categories - (categories * self.shares).sum()
        variance = jnp.maximum((self.shares * centred**2).sum(), 1e-9)
        line = centred * (self.shares * centred * self.means).sum() / variance
        slopes, intercepts = Evidence(self.shares, line).nominal()
        rise = intercepts[1:] - intercepts[categories[1:] - constants.steps]
        return slopes[1] - slopes[0], rise / jnp.maximum(constants.steps, 1)
