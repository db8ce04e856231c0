"""The open-response model."""

from dataclasses import replace

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.families.base import DivideByTotal
from irtjax.families.constants import Constants, Evidence
from irtjax.families.operations import BETA, OperationFamily
from irtjax.families.parameter import SLOPE, Location, Parameter, Params
from irtjax.numerics.roots import rising_root

ALPHA = replace(SLOPE, name="alpha")


class OpenResponse(OperationFamily, DivideByTotal):
    """Classified free answers: P(r) is proportional to exp(-Σ_c t_rc α_c(θ - β_c)).

    With nothing to guess among, it has no lower asymptote. `slopes`, `structure` and `interactions`
    are as in `Distractor`.
    """

    name = "open-response"

    @property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        """Those of this form of the model."""
        if self.componential:
            return self.declare(ALPHA, BETA)
        # One wrong answer may be as likely at every ability, and then only its intercept is finite.
        form = Location("beta", slope=None if self.sets_unit else "alpha")
        return self.declare(ALPHA, Parameter("intercept", start=1.0, form=form, spread=0.7))

    @property
    def needs_priors(self) -> bool:  # type: ignore[override]
        return self.interactions > 0

    @property
    def title(self) -> str:
        return self.qualified(self.name + f", {self.slopes} slopes" * (self.slopes != "free"))

    def logits(self, params: Params, constants: Constants) -> tuple[Array, Array]:
        alpha = params.get("alpha", 1.0)
        intercepts = -alpha * params["beta"] if self.componential else params["intercept"]
        slopes = jnp.broadcast_to(alpha, intercepts.shape)
        return -self.per_option(slopes, constants), -self.per_option(intercepts, constants)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        alpha, intercept = (
            -self.per_operation(x, constants) for x in evidence.against_key(constants)
        )
        alpha = jnp.maximum(alpha, 0.5) if self.componential else alpha
        found = {"alpha": alpha, "intercept": intercept, "beta": -intercept / alpha}
        return self.declared(found, constants)

    def derived(self, params: Params, constants: Constants) -> Params:
        def lead(theta: Array) -> Array:
            chances = jnp.exp(self.log_prob(params, constants, theta[None]))
            return jnp.where(constants.key, chances, 0).sum() - 0.5

        found = {"b": rising_root(lead)}
        if self.slopes != "free" and not self.componential:
            found["alpha"] = jnp.where(constants.distractors, params.get("alpha", 1.0), jnp.nan)
        return found
