"""The two-parameter logistic model."""

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.families.base import DivideByTotal
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import INTERCEPT, SLOPE, Params


class TwoPL(DivideByTotal):
    """P(1) = σ(a(θ - b)) (Birnbaum, 1968)."""

    name = "2pl"
    parameters = (SLOPE, INTERCEPT)

    def logits(self, params: Params, constants: Constants) -> tuple[Array, Array]:
        return jnp.arange(2) * params["a"], jnp.arange(2) * params["intercept"]

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        slope, intercepts = evidence.cumulative()
        return {"a": slope, "intercept": intercepts[0]}
