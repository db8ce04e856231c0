"""The contract between a response model and the engine."""

import abc
from collections.abc import Sequence
from typing import ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import Parameter, Params


class Family(eqx.Module):
    """A response model for one item. A subclass needs `name`, `parameters` and `log_prob`.

    Attributes:
        name: What `items["model"]` and a saved bank call it.
        parameters: What is estimated.
        responses: Whether it takes right and wrong, ordered categories, or raw options.
        needs_key: It takes options, exactly one of which is right.
        sets_unit: It has no free slope, so the variance of ability is estimated.
        needs_priors: `priors="auto"` always applies the priors of its parameters.
        starts: The default of `starts=`: more than 1 if its posterior can have several modes.
    """

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]
    responses: ClassVar[Literal["binary", "ordered", "options"]] = "binary"
    needs_key: ClassVar[bool] = False
    sets_unit: ClassVar[bool] = False
    needs_priors: ClassVar[bool] = False
    starts: ClassVar[int] = 1

    @property
    def title(self) -> str:
        """Its name, with the form of a family that has several."""
        return self.name

    @abc.abstractmethod
    def log_prob(
        self, params: Params, constants: Constants, theta: Float[Array, " dimension"]
    ) -> Float[Array, " category"]:
        """log P(category | θ). Any finite value will do outside `constants.mask`."""

    def table(
        self, params: Params, constants: Constants, nodes: Float[Array, "node dimension"]
    ) -> Float[Array, "category node"]:
        """`log_prob` at each node."""
        return jax.vmap(lambda theta: self.log_prob(params, constants, theta), out_axes=1)(nodes)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        """Starting values from the data, for any of the parameters."""
        return {}

    def derived(self, params: Params, constants: Constants) -> Params:
        """Further quantities to report: scalars, or vectors by step or by category."""
        return {}


class DivideByTotal(Family):
    """P(k) proportional to exp(slope_k θ + intercept_k). Such families get the fast path."""

    @abc.abstractmethod
    def logits(
        self, params: Params, constants: Constants
    ) -> tuple[Float[Array, " category"], Float[Array, " category"]]:
        """The slope and the intercept of each category."""

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        return self.table(params, constants, theta[None])[:, 0]

    def table(self, params: Params, constants: Constants, nodes: Array) -> Array:
        """The nodes stay on the last axis, since sums along a few categories vectorise badly."""
        slopes, intercepts = self.logits(params, constants)
        return log_shares(
            slopes[:, None] * nodes[:, 0] + intercepts[:, None], constants.mask[:, None]
        )


def by_item(families: Sequence[Family], attribute: str) -> np.ndarray:
    """Each item's family's. It is looked up once for each, as that is slow in an equinox module."""
    _, first, which = np.unique(list(map(id, families)), return_index=True, return_inverse=True)
    return np.array([getattr(families[at], attribute) for at in first.tolist()])[which]


def log_shares(log_weights: Array, among: Array) -> Array:
    """The log of each row's share of those in `among`. The others get a very low number."""
    lowest = jnp.finfo(log_weights.dtype).min / 4
    return jax.nn.log_softmax(jnp.where(among, log_weights, lowest), axis=0)
