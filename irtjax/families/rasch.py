"""The Rasch model."""

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.families.base import DivideByTotal
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import Location, Parameter, Params


class Rasch(DivideByTotal):
    """P(1) = σ(θ - b), with the variance of ability free (Rasch, 1960)."""

    name = "rasch"
    parameters = (Parameter("intercept", form=Location("b")),)
    sets_unit = True

    def logits(self, params: Params, constants: Constants) -> tuple[Array, Array]:
        return jnp.arange(2), jnp.arange(2) * params["intercept"]

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        return {"intercept": evidence.cumulative()[1][0]}

    def derived(self, params: Params, constants: Constants) -> Params:
        return {"a": jnp.ones(())}
