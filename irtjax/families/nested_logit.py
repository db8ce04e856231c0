"""The nested logit models."""

from dataclasses import replace
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.families.base import Family, log_shares
from irtjax.families.constants import Constants, Evidence
from irtjax.families.nominal import OPTION_INTERCEPTS, OPTION_SLOPES
from irtjax.families.parameter import INTERCEPT, SLOPE, Parameter, Params
from irtjax.families.three_pl import GUESSING, ThreePL
from irtjax.families.two_pl import TwoPL

_KEY = (SLOPE, replace(INTERCEPT, name="key_intercept"))
_DISTRACTORS = (
    replace(OPTION_SLOPES, per="distractor", spread=0.4),
    replace(OPTION_INTERCEPTS, per="distractor"),
)
_WRONG_OR_RIGHT = Constants(np.ones(2, bool), np.arange(2), np.ones(1, int))


class NestedLogit(Family):
    """A 2PL for the key, times a nominal model among the distractors (Suh and Bolt, 2010)."""

    name = "nested-logit"
    parameters: ClassVar[tuple[Parameter, ...]] = (*_KEY, *_DISTRACTORS)
    responses = "options"
    needs_key = True
    of_key: ClassVar[Family] = TwoPL()

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        scored = {**params, "intercept": params["key_intercept"]}
        wrong, right = self.of_key.log_prob(scored, _WRONG_OR_RIGHT, theta)
        among = log_shares(params["slope"] * theta[0] + params["intercept"], constants.distractors)
        return jnp.where(constants.key, right, wrong + among)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        scored = self.of_key.start(evidence.scored(constants), _WRONG_OR_RIGHT)
        slopes, intercepts = evidence.nominal()
        return {
            **scored,
            "key_intercept": scored["intercept"],
            "slope": slopes,
            "intercept": intercepts,
        }


class NestedLogit3PL(NestedLogit):
    """The nested logit model with a 3PL for the key."""

    name = "nested-logit-3pl"
    parameters = (*_KEY, GUESSING, *_DISTRACTORS)
    needs_priors = True
    starts = 8
    of_key = ThreePL()
