"""Where the persons' abilities are expected, for a grid to cover. This runs on the host."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from irtjax.model.latent import Mixture, Populations
from irtjax.model.population import Population


class Extent(NamedTuple):
    """The priors of the groups, or of their outermost persons where there are covariates."""

    pooled: Population
    means: Float[np.ndarray, "prior dimension"]
    variances: Float[np.ndarray, "prior dimension dimension"]

    @classmethod
    def of(cls, population: Populations, *covariates: np.ndarray | None) -> "Extent":
        """With each group's `[covariate, person]` array, if there are any."""
        population = jax.tree.map(np.asarray, population)
        n_groups = len(population.latent.sizes) if isinstance(population, Mixture) else 0
        groups = [population.of_group(at) for at in range(n_groups)] or [population]
        means, variances = [], []
        for group, about in zip(groups, covariates or [None] * len(groups), strict=True):
            n = group.n_dimensions
            moves = np.zeros((1, n))
            if about is not None:
                moves = about.T @ group.slopes - group.centre @ group.slopes
                moves = moves[np.append(moves.argmin(axis=0), moves.argmax(axis=0))]
                moves = np.pad(moves, ((0, 0), (0, group.n_specific)))
            # A smooth shape can have sharper peaks and longer tails than its variance suggests.
            for factor in (1.0,) if group.shape is None else (0.3, 1.7):
                means += list(group.mean + moves)
                variances += [factor * group.variance.reshape(n, n)] * len(moves)
        return cls(population.pooled(), np.array(means), np.array(variances))
