"""The distractor model."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.errors import InputError
from irtjax.families.base import log_shares
from irtjax.families.constants import Constants, Evidence
from irtjax.families.operations import BETA, OperationFamily
from irtjax.families.parameter import Parameter, Params, Positive
from irtjax.numerics.priors import Normal
from irtjax.numerics.roots import rising_root

LOG_ALPHA = Parameter(
    "log_alpha", start=0.4, form=Positive("alpha"), prior=Normal(0.4, 0.6), limit=4.0, spread=0.25
)
LOG_DELTA = Parameter(
    "log_delta",
    per="distractor",
    form=Positive("delta"),
    prior=Normal(0.0, 1.0),
    limit=15.0,
    spread=0.4,
)


class Distractor(OperationFamily):
    """People choose in proportion to ψ: 1 for the key, and δ_r Π_c Q_c^t_rc for distractor r.

    Q_c = 1 - σ(α_c(θ - β_c)) is the chance of failing operation c, and t_rc counts the failures of
    it that lead to r. The assumptions are Revuelta's, from *A psychometric model for multiple
    choice items*; the equations are this project's own statement of them.

    Args:
        slopes: α is `"free"`, `"shared"` by all, or `"fixed"` at 1 with a free variance of ability.
        asymptotes: Whether δ is free or 1. By default it is free unless there is a structure.
        structure: A table or CSV file with the columns `item`, `option` and one per operation.
            Without one, each distractor has an α and a β of its own.
        interactions: 1 lets each pair of operations in an item change their difficulties, 2 each
            triple as well.
    """

    asymptotes: bool = True

    name = "distractor"
    needs_priors = True

    def __init__(
        self,
        slopes: str = "free",
        asymptotes: bool | None = None,
        structure: Any = None,
        interactions: int = 0,
    ) -> None:
        if not isinstance(asymptotes, bool | np.bool_ | None):
            raise InputError(f"asymptotes= takes True or False, not {asymptotes!r}.")
        self.slopes, self.structure, self.interactions = slopes, structure, interactions
        self.asymptotes = bool(structure is None if asymptotes is None else asymptotes)

    @property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        """Those of this form of the model."""
        return self.declare(LOG_ALPHA, BETA) + (LOG_DELTA,) * self.asymptotes

    @property
    def title(self) -> str:
        number = 1 + (self.slopes == "free") + 2 * self.asymptotes
        return self.qualified(f"{self.name}-{number}" + ", fixed slopes" * self.sets_unit)

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        z = jnp.exp(params.get("log_alpha", 0.0)) * (params["beta"] - theta[0])
        return self.choose(self.per_option(jax.nn.log_sigmoid(z), constants), params, constants)

    def choose(self, log_failure: Array, params: Params, constants: Constants) -> Array:
        """log P(option), from the log chance of the failures that lead to each."""
        log_delta = jnp.where(constants.distractors, params.get("log_delta", 0.0), 0)
        return log_shares(log_failure + log_delta, constants.mask)

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        slopes, intercepts = evidence.against_key(constants)
        # The log-odds are known best among those who chose the option.
        log_odds = intercepts + slopes * evidence.means
        theta = -0.4 if self.componential else evidence.means
        log_delta = (0.5 * log_odds + 0.5) * self.asymptotes
        log_failure = jnp.minimum(self.per_operation(log_odds - log_delta, constants), -0.2)
        alpha = 1.5 if self.slopes != "fixed" else 1.0
        beta = theta - jnp.log(jnp.expm1(-log_failure)) / alpha
        found = {"log_alpha": jnp.full(beta.shape, jnp.log(alpha)), "beta": beta}
        return self.declared(found | {"log_delta": log_delta}, constants)

    def derived(self, params: Params, constants: Constants) -> Params:
        """The 3PL with the key's lower asymptote, halfway point and distance between quartiles."""

        def of_key(log_prob: Array) -> Array:
            return jnp.where(constants.key, jnp.exp(log_prob), 0).sum()

        def right(theta: Array) -> Array:
            return of_key(self.log_prob(params, constants, theta[None]))

        c = of_key(self.choose(jnp.zeros(constants.mask.shape), params, constants))
        low, b, high = jax.vmap(lambda p: rising_root(lambda theta: right(theta) - p))(
            c + (1 - c) * np.array([0.25, 0.5, 0.75])
        )
        found = {"a": 2 * np.log(3) / (high - low), "b": b, "c": c}
        constant: dict[str, Any] = {"delta": 1.0} if not self.asymptotes else {}
        if self.slopes != "free" and not self.componential:
            constant["alpha"] = jnp.exp(params.get("log_alpha", 0.0))
        return found | {
            k: jnp.where(constants.distractors, v, jnp.nan) for k, v in constant.items()
        }
