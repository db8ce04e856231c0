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

    def normalise(self, reported: Array, active: Array) -> Array:
        """Any last step that involves the whole vector."""
        return reported

    def slope_at(self, value: Array, params: Params, active: Array) -> Array:
        """Each entry's factor in the Jacobian of the reported form."""
        return jax.jvp(lambda x: self.report(x, params), (value,), (jnp.ones_like(value),))[1]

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
class Positive(Form):
    """A positive number that is estimated as its logarithm."""

    def report(self, value: Array, params: Params) -> Array:
        return jnp.exp(value)

    def invert(self, reported: Any, params: Mapping[str, Any]) -> Any:
        return np.log(np.where(reported > 0, reported, np.nan))


@dataclass(frozen=True)
class Shares(Positive):
    """Proportions that sum to 1, estimated as their centred logarithms."""

    def normalise(self, reported: Array, active: Array) -> Array:
        return reported / jnp.maximum((reported * active).sum(), 1e-30)

    def slope_at(self, value: Array, params: Params, active: Array) -> Array:
        return self.normalise(self.report(value, params), active)


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family, on a scale where Newton steps are safe.

    Attributes:
        name: Its key in `params`.
        start: Its starting value, unless the family has a `start` method.
        per: For a vector, what it has an entry for; otherwise it is a scalar. One by distractor is
            as long as one by category, and the key's entry is unused.
        shared: All items of the family have the same value.
        centred: Only differences within the vector matter; it is reported summing to 0.
        form: How it is reported, if not as it is.
        prior: Its density under `priors="auto"`, where the family or the item needs one.
        limit: An estimate beyond plus or minus this counts as diverging. It is not a bound.
        spread: The SD of typical values around `start`, from which `recovery` makes up items.
    """

    name: str
    start: float = 0.0
    per: Literal["step", "category", "distractor", "operation", "dimension"] | None = None
    shared: bool = False
    centred: bool = False
    form: Form | None = None
    prior: Prior = Normal(0.0, 5.0)
    limit: float = 40.0
    spread: float = 1.0

    @property
    def reported_name(self) -> str:
        """Its column in tables of results."""
        return self.form.name if self.form else self.name

    @property
    def by_option(self) -> bool:
        """Whether it belongs in the table of options."""
        return self.per in ("category", "distractor")

    def size(self, constants: Constants) -> int:
        """How many values it has in an item."""
        if self.per == "operation" and constants.structure is not None:
            return constants.structure.shape[-1]
        if self.per == "dimension":
            return constants.dimensions.shape[-1] - 1
        return constants.mask.shape[-1] - (self.per == "step") if self.per else 1

    def active(self, constants: Constants) -> Any:
        """Which of its entries bear on the item's probabilities. Scalars have one entry."""
        if self.by_option:
            return constants.mask if self.per == "category" else constants.distractors
        if self.per == "operation" and constants.structure is not None:
            return constants.structure.any(axis=-2)
        steps = constants.steps > 0
        if self.per == "dimension":
            return constants.loaded[..., 1:] & steps.any(axis=-1, keepdims=True)
        return steps if self.per else steps.any(axis=-1, keepdims=True)

    def value(self, params: Params, constants: Constants) -> Array:
        """Its value on the scale of estimation, centred if it is to be."""
        value = params[self.name]
        if not self.centred:
            return value
        active = self.active(constants)
        return value - (value * active).sum() / jnp.maximum(active.sum(), 1)

    def report(self, params: Params, constants: Constants) -> Array:
        """Its value as users see it."""
        value = self.value(params, constants)
        if self.form is None:
            return value
        return self.form.normalise(self.form.report(value, params), self.active(constants))


SLOPE = Parameter("a", start=1.0, prior=Normal(1.0, 2.0), limit=10.0, spread=0.25)
INTERCEPT = Parameter("intercept", form=Location("b", slope="a"))
STEP_INTERCEPTS = Parameter("intercept", per="step", form=Location("b", slope="a"))
