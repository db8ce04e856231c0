"""The Nedelsky model."""

import jax.numpy as jnp
import numpy as np
from jax.nn import log_sigmoid, sigmoid
from jaxtyping import Array

from irtjax.families.base import Family
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import SLOPE, Location, Parameter, Params


class Nedelsky(Family):
    """Reject each distractor with P = σ(a(θ - ζ)), and guess among the rest (Verstralen, 1997)."""

    name = "nedelsky"
    parameters = (
        SLOPE,
        Parameter("intercept", per="distractor", form=Location("zeta", slope="a")),
    )
    responses = "options"
    needs_key = True
    needs_priors = True
    starts = 8

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        z = params["a"] * theta[0] + params["intercept"]
        # 1/(1 + kept) is the integral of t^kept, a polynomial for which this rule is exact.
        nodes, weights = np.polynomial.legendre.leggauss((z.size + 1) // 2)
        t = (nodes[:, None] + 1) / 2
        factors = jnp.where(constants.distractors, t + (1 - t) * sigmoid(z), 1)
        products = factors.prod(axis=1, keepdims=True) * weights[:, None] / 2
        integrals = (products * jnp.where(constants.distractors, t / factors, 1)).sum(axis=0)
        return jnp.log(integrals) + jnp.where(constants.distractors, log_sigmoid(-z), 0)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        slope, _ = evidence.scored(constants).cumulative()
        _, intercepts = evidence.against_key(constants)
        return {"a": jnp.maximum(slope, 0.5), "intercept": -1.3 * intercepts - 1.2}
