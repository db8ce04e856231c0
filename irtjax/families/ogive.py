"""The normal ogive model."""

from dataclasses import replace

import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from jaxtyping import Array

from irtjax.families.base import Family
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import INTERCEPT, SLOPE, Params
from irtjax.numerics.priors import Normal


class Ogive(Family):
    """P(1) = Φ(a(θ - b)) (Lord, 1952). Its slopes are about the 2PL's divided by 1.702."""

    name = "ogive"
    parameters = (replace(SLOPE, prior=Normal(0.6, 1.2), limit=6.0), INTERCEPT)

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        return log_ndtr((2 * jnp.arange(2) - 1) * (params["a"] * theta[0] + params["intercept"]))

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        slope, intercepts = evidence.cumulative()
        return {"a": slope / 1.702, "intercept": intercepts[0] / 1.702}
