"""How a family declares a parameter, and the forms in which one is reported."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.families.constants import Constants
from irtjax.numerics.priors import Normal, Prior

Params = Mapping[str, Array]


@dataclass(frozen=True)
class Form(abc.ABC):
    """The name and scale on which users see a parameter that is estimated on another."""

    name: str

    @abc.abstractmethod
    def report(self, value: Array, params: Params) -> Array:
        """From the estimated scale to the reported one."""

    @abc.abstractmethod
    def invert(self, reported: Any, params: Mapping[str, Any]) -> Any:
        """From the reported scale to the estimated one."""

    def at_bound(self, value: np.ndarray) -> np.ndarray:
        """Whether an estimate is, for all purposes, at the end of the reported range."""
        return np.zeros(value.shape, bool)

    @property
    def needs(self) -> str | None:
        """The other parameter that the conversion uses, if any."""
        return None


@dataclass(frozen=True)
class Location(Form):
    """A difficulty, -intercept / slope. Intercepts stay well determined as a slope nears 0."""

    slope: str | None = None

    def report(self, value: Array, params: Params) -> Array:
        return -value / (params[self.slope] if self.slope else 1)

    def invert(self, reported: Any, params: Mapping[str, Any]) -> Any:
        return -reported * (params[self.slope] if self.slope else 1)

    @property
    def needs(self) -> str | None:
        return self.slope


@dataclass(frozen=True)
class Probability(Form):
    """A probability that is estimated as its logit."""

    def report(self, value: Array, params: Params) -> Array:
        return jax.nn.sigmoid(value)

    def invert(self, reported: Any, params: Mapping[str, Any]) -> Any:
        # Exactly 0 and 1 become logits that round back to them, so that gradients stay finite.
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.clip(np.log(reported) - np.log1p(-reported), -1e3, 1e3)

    def at_bound(self, value: np.ndarray) -> np.ndarray:
        return abs(value) > 9


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family, on a scale where Newton steps are safe.

    Attributes:
        name: Its key in `params`.
        start: Its starting value, unless the family has a `start` method.
        per: `"step"` or `"category"` for a vector; otherwise it is a scalar.
        shared: All items of the family have the same value.
        centred: Only differences within the vector matter; it is reported summing to 0.
        form: How it is reported, if not as it is.
        prior: Its density under `priors="auto"`, where the family or the item needs one.
        limit: An estimate beyond plus or minus this counts as diverging. It is not a bound.
    """

    name: str
    start: float = 0.0
    per: Literal["step", "category"] | None = None
    shared: bool = False
    centred: bool = False
    form: Form | None = None
    prior: Prior = Normal(0.0, 5.0)
    limit: float = 40.0

    @property
    def reported_name(self) -> str:
        return self.form.name if self.form else self.name

    def size(self, n_categories: int) -> int:
        return {None: 1, "step": n_categories - 1, "category": n_categories}[self.per]

    def active(self, constants: Constants) -> Any:
        """Which of its entries bear on the item's probabilities. Scalars have one entry."""
        if self.per == "category":
            return constants.mask
        steps = constants.steps > 0
        return steps if self.per else steps.any(axis=-1, keepdims=True)

    def report(self, params: Params, constants: Constants) -> Array:
        """Its value as users see it."""
        value = params[self.name]
        if self.centred:
            active = self.active(constants)
            value = value - (value * active).sum() / jnp.maximum(active.sum(), 1)
        return self.form.report(value, params) if self.form else value


SLOPE = Parameter("a", start=1.0, prior=Normal(1.0, 2.0), limit=10.0)
INTERCEPT = Parameter("intercept", form=Location("b", slope="a"))
STEP_INTERCEPTS = Parameter("intercept", per="step", form=Location("b", slope="a"))
