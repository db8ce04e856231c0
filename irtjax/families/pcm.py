"""The partial credit model."""

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.families.base import DivideByTotal
from irtjax.families.constants import Constants, Evidence
from irtjax.families.gpcm import climb, mean_step
from irtjax.families.parameter import Location, Parameter, Params


class PCM(DivideByTotal):
    """P(k) proportional to exp of the sum over v <= k of θ - b_v (Masters, 1982)."""

    name = "pcm"
    parameters = (Parameter("intercept", per="step", form=Location("b")),)
    responses = "ordered"
    sets_unit = True

    def logits(self, params: Params, constants: Constants) -> tuple[Array, Array]:
        return climb(1.0, params["intercept"], constants)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        return {"intercept": evidence.adjacent(constants)[1]}

    def derived(self, params: Params, constants: Constants) -> Params:
        return {"a": jnp.ones(()), "b": -mean_step(params["intercept"], constants)}
