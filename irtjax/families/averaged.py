"""The distractor model for items whose δ are known only by their distribution."""

import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp
from jaxtyping import Array

from irtjax.families.base import log_shares
from irtjax.families.constants import Constants
from irtjax.families.distractor import Distractor
from irtjax.families.parameter import Parameter, Params

_LOG_T = np.arange(-20.0, 3.6, 0.5)
_Z, _WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


class AveragedDistractor(Distractor):
    """The mean of the option curves over independent log δ ~ Normal(`log_delta`, `delta_sd`)."""

    name = "distractor-averaged"

    @property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        return (*super().parameters, Parameter("delta_sd"))

    @property
    def title(self) -> str:
        return self.qualified(self.name)

    def choose(self, log_failure: Array, params: Params, constants: Constants) -> Array:
        # 1/Σψ is the integral of exp(-t Σψ) over t, under which the options' δ part company.
        log_delta = params["log_delta"] + params["delta_sd"] * _Z[:, None]
        log_psi = log_failure + jnp.where(constants.distractors, log_delta, 0)
        terms = np.log(_WEIGHTS)[:, None] - jnp.exp(_LOG_T[:, None, None] + log_psi)
        plain, weighted = logsumexp(terms, axis=1), logsumexp(terms + log_psi, axis=1)
        product = jnp.where(constants.mask, plain, 0).sum(axis=1) + _LOG_T
        return log_shares(logsumexp(product[:, None] + weighted - plain, axis=0), constants.mask)
