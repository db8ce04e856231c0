"""Samejima's multiple-choice model."""

from dataclasses import replace
from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.families.base import Family, log_shares
from irtjax.families.constants import Constants, Evidence
from irtjax.families.nominal import OPTION_INTERCEPTS, OPTION_SLOPES
from irtjax.families.parameter import Parameter, Params
from irtjax.numerics.priors import Normal

INTERCEPTS = replace(OPTION_INTERCEPTS, prior=Normal(0.0, 2.0))


class Samejima(Family):
    """A nominal model with a hidden "don't know", whose people guess evenly (Samejima, 1979).

    The line of "don't know" is relative to the mean of the options' lines.
    """

    name = "samejima"
    parameters: ClassVar[tuple[Parameter, ...]] = (
        OPTION_SLOPES,
        INTERCEPTS,
        Parameter("guess_slope", start=-1.5, prior=Normal(-1.5, 1.0), limit=15.0, spread=0.3),
        Parameter("guess_intercept", prior=Normal(0.0, 2.0), spread=0.5),
    )
    responses = "options"
    needs_priors = True
    starts = 16

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        slopes, intercepts = (p.value(params, constants) for p in (OPTION_SLOPES, INTERCEPTS))
        guess = params["guess_slope"] * theta[0] + params["guess_intercept"]
        guessed = guess + log_shares(params.get("log_lambda", 0 * slopes), constants.mask)
        return log_shares(jnp.logaddexp(slopes * theta[0] + intercepts, guessed), constants.mask)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        slopes, intercepts = evidence.nominal()
        return {"slope": slopes, "intercept": intercepts, "guess_intercept": jnp.full((), -1.0)}
