"""The rating scale model."""

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.families.base import DivideByTotal
from irtjax.families.constants import Constants, Evidence
from irtjax.families.gpcm import climb, mean_step
from irtjax.families.parameter import Location, Parameter, Params

TAU = Parameter("tau", per="step", shared=True, centred=True)


class RSM(DivideByTotal):
    """The PCM with steps b + τ_v, where τ is shared and sums to 0 (Andrich, 1978)."""

    name = "rsm"
    parameters = (Parameter("intercept", form=Location("b")), TAU)
    responses = "ordered"
    sets_unit = True

    def logits(self, params: Params, constants: Constants) -> tuple[Array, Array]:
        return climb(1.0, params["intercept"] - TAU.report(params, constants), constants)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        _, steps = evidence.adjacent(constants)
        return {"intercept": mean_step(steps, constants), "tau": -steps}

    def derived(self, params: Params, constants: Constants) -> Params:
        return {"a": jnp.ones(()), "b": TAU.report(params, constants) - params["intercept"]}
