"""The generalised partial credit model."""

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.families.base import DivideByTotal
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import SLOPE, STEP_INTERCEPTS, Params


class GPCM(DivideByTotal):
    """P(k) proportional to exp of the sum over v <= k of a(θ - b_v) (Muraki, 1992)."""

    name = "gpcm"
    parameters = (SLOPE, STEP_INTERCEPTS)
    responses = "ordered"

    def logits(self, params: Params, constants: Constants) -> tuple[Array, Array]:
        return climb(params["a"], params["intercept"], constants)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        slope, intercepts = evidence.adjacent(constants)
        return {"a": slope, "intercept": intercepts}

    def derived(self, params: Params, constants: Constants) -> Params:
        return {"b": -mean_step(params["intercept"], constants) / params["a"]}


def climb(slope: Array | float, steps: Array, constants: Constants) -> tuple[Array, Array]:
    """Category slopes and intercepts, from those of the log-odds of each step."""
    categories = jnp.arange(steps.size + 1)
    passed = categories[:, None] > categories[:-1]
    return categories * slope, (passed * constants.steps * steps).sum(axis=1)


def mean_step(steps: Array, constants: Constants) -> Array:
    """The mean of a vector over the steps that the item has."""
    return (constants.steps * steps).sum() / jnp.maximum(constants.steps.sum(), 1)
