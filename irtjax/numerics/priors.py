"""Prior densities."""

import abc
import math
from numbers import Real

import equinox as eqx
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array

from irtjax.errors import InputError

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Prior(eqx.Module):
    """A density for one named quantity of an item. A fit adds no Jacobian term; a sampler does."""

    @abc.abstractmethod
    def log_density(self, x: Array) -> Array:
        """The log density; NaN or -inf outside its support."""

    @abc.abstractmethod
    def precision(self, x: Array) -> Array:
        """A stand-in for the negative second derivative that is never negative."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, vars(self).values()))})"

    def _require(self, name: str, holds: object, condition: str) -> None:
        value = getattr(self, name)
        if isinstance(value, Real) and not (math.isfinite(value) and holds):
            raise InputError(f"{self!r}: {name} must be {condition}.")


class Normal(Prior):
    """The normal density."""

    mean: float
    sd: float

    def __check_init__(self) -> None:
        self._require("mean", True, "finite")
        self._require("sd", self.sd > 0, "positive")

    def log_density(self, x: Array) -> Array:
        return -0.5 * ((x - self.mean) / self.sd) ** 2 - jnp.log(self.sd) - _LOG_ROOT_TWO_PI

    def precision(self, x: Array) -> Array:
        return jnp.ones_like(x) / self.sd**2


class LogNormal(Prior):
    """The density of a positive quantity whose log is normal."""

    meanlog: float
    sdlog: float

    def __check_init__(self) -> None:
        self._require("meanlog", True, "finite")
        self._require("sdlog", self.sdlog > 0, "positive")

    def log_density(self, x: Array) -> Array:
        return Normal(self.meanlog, self.sdlog).log_density(jnp.log(x)) - jnp.log(x)

    def precision(self, x: Array) -> Array:
        return 1 / (self.sdlog * x) ** 2


class Beta(Prior):
    """The beta density, for a probability such as `c`."""

    alpha: float
    beta: float

    def __check_init__(self) -> None:
        self._require("alpha", self.alpha >= 1, "at least 1, or the posterior has no mode")
        self._require("beta", self.beta >= 1, "at least 1, or the posterior has no mode")

    def log_density(self, x: Array) -> Array:
        constant = gammaln(self.alpha + self.beta) - gammaln(self.alpha) - gammaln(self.beta)
        return (self.alpha - 1) * jnp.log(x) + (self.beta - 1) * jnp.log1p(-x) + constant

    def precision(self, x: Array) -> Array:
        return (self.alpha - 1) / x**2 + (self.beta - 1) / (1 - x) ** 2
