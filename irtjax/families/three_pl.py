"""The three-parameter logistic model."""

from math import inf

import jax.numpy as jnp
from jax.nn import log_sigmoid
from jaxtyping import Array

from irtjax.families.base import Family
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import INTERCEPT, SLOPE, Parameter, Params, Probability
from irtjax.numerics.priors import Normal

GUESSING = Parameter(
    "logit_c", form=Probability("c"), start=-1.4, prior=Normal(-1.4, 1.0), limit=inf, spread=0.3
)


class ThreePL(Family):
    """P(1) = c + (1 - c) σ(a(θ - b)) (Birnbaum, 1968)."""

    name = "3pl"
    parameters = (SLOPE, INTERCEPT, GUESSING)
    needs_priors = True

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        z, logit_c = params["a"] * theta[0] + params["intercept"], params["logit_c"]
        right = jnp.logaddexp(log_sigmoid(z), log_sigmoid(logit_c) + log_sigmoid(-z))
        return jnp.stack([log_sigmoid(-logit_c) + log_sigmoid(-z), right])

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        return start_above_guessing(evidence)


def start_above_guessing(evidence: Evidence) -> Params:
    """The 2PL of those who know the answer, once a typical share of lucky guesses is removed."""
    wrong, right = evidence.shares
    c = jnp.minimum(0.2, 0.7 * right)
    knows = (right - c) / (1 - c)
    means = evidence.means[0] * jnp.stack([1, -wrong / (right - c)])
    slope, intercepts = Evidence(jnp.stack([1 - knows, knows]), means).cumulative()
    return {"a": slope, "intercept": intercepts[0], "logit_c": jnp.log(c / (1 - c))}
