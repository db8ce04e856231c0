"""The four-parameter logistic model."""

from math import inf

import jax.numpy as jnp
from jax.nn import log_sigmoid
from jaxtyping import Array

from irtjax.families.base import Family
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import INTERCEPT, SLOPE, Parameter, Params, Probability
from irtjax.families.three_pl import GUESSING, start_above_guessing
from irtjax.numerics.priors import Normal

CEILING = Parameter(
    "logit_u", form=Probability("u"), start=3.0, prior=Normal(3.0, 1.0), limit=inf, spread=0.3
)


class FourPL(Family):
    """P(1) = c + (u - c) σ(a(θ - b)) (Barton and Lord, 1981)."""

    name = "4pl"
    parameters = (SLOPE, INTERCEPT, GUESSING, CEILING)
    needs_priors = True

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        z, sign = params["a"] * theta[0] + params["intercept"], 2 * jnp.arange(2) - 1
        return jnp.logaddexp(
            log_sigmoid(-z) + log_sigmoid(sign * params["logit_c"]),
            log_sigmoid(z) + log_sigmoid(sign * params["logit_u"]),
        )

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        wrong = evidence.shares[0]
        slip = jnp.minimum(0.04, 0.5 * wrong)
        return {**start_above_guessing(evidence), "logit_u": jnp.log((1 - slip) / slip)}
