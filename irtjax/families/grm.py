"""The graded response model."""

import jax.numpy as jnp
from jax.nn import log_sigmoid
from jaxtyping import Array

from irtjax.families.base import Family
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import SLOPE, STEP_INTERCEPTS, Params


class GRM(Family):
    """P(X >= k) = σ(a(θ - b_k)) (Samejima, 1969). Thresholds out of order give NaN."""

    name = "grm"
    parameters = (SLOPE, STEP_INTERCEPTS)
    responses = "ordered"

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        intercepts, z = params["intercept"], params["a"] * theta[0]
        categories, exists = jnp.arange(intercepts.size + 1), constants.steps > 0
        enters = exists & (categories[:, None] == categories[1:])
        leaves = exists & (categories[:, None] == categories[1:] - constants.steps)
        lower, upper = (enters * intercepts).sum(axis=1), (leaves * intercepts).sum(axis=1)
        has_lower, has_upper = enters.any(axis=1), leaves.any(axis=1)
        between = has_lower & has_upper
        # σ(x) - σ(y) = σ(x) σ(-y) (1 - exp(y - x)), which loses nothing in the tails.
        return (
            has_lower * log_sigmoid(z + lower)
            + has_upper * log_sigmoid(-z - upper)
            + between * jnp.log(-jnp.expm1(jnp.where(between, upper - lower, -1)))
        )

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        slope, intercepts = evidence.cumulative()
        return {"a": slope, "intercept": intercepts}
