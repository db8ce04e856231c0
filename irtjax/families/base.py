"""The contract between a response model and the engine."""

import abc
from typing import ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import Parameter, Params


class Family(eqx.Module):
    """A response model for one item. A subclass needs `name`, `parameters` and `log_prob`.

    Attributes:
        name: What `items["model"]` and a saved bank call it.
        parameters: What is estimated.
        responses: Whether it takes right and wrong, ordered categories, or raw options.
        sets_unit: It has no free slope, so the variance of ability is estimated.
        needs_priors: `priors="auto"` always applies the priors of its parameters.
    """

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]
    responses: ClassVar[Literal["binary", "ordered", "options"]] = "binary"
    sets_unit: ClassVar[bool] = False
    needs_priors: ClassVar[bool] = False

    @abc.abstractmethod
    def log_prob(
        self, params: Params, constants: Constants, theta: Float[Array, " dimension"]
    ) -> Float[Array, " category"]:
        """log P(category | θ). Any finite value will do outside `constants.mask`."""

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        """Starting values from the data, for any of the parameters."""
        return {}

    def derived(self, params: Params, constants: Constants) -> Params:
        """Further quantities for the table of items: scalars, or vectors by step."""
        return {}


class DivideByTotal(Family):
    """P(k) proportional to exp(slope_k θ + intercept_k). Such families get the fast path."""

    @abc.abstractmethod
    def logits(
        self, params: Params, constants: Constants
    ) -> tuple[Float[Array, " category"], Float[Array, " category"]]:
        """The slope and the intercept of each category."""

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        slopes, intercepts = self.logits(params, constants)
        unused = jnp.finfo(theta.dtype).min / 4
        return jax.nn.log_softmax(jnp.where(constants.mask, slopes * theta[0] + intercepts, unused))
