"""The nominal response model."""

from jaxtyping import Array

from irtjax.families.base import DivideByTotal
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import Parameter, Params
from irtjax.numerics.priors import Normal

OPTION_SLOPES = Parameter(
    "slope", per="category", centred=True, prior=Normal(0.0, 2.0), limit=15.0, spread=0.7
)
OPTION_INTERCEPTS = Parameter("intercept", per="category", centred=True, spread=0.6)


class Nominal(DivideByTotal):
    """P(r) proportional to exp(slope_r θ + intercept_r) (Bock, 1972)."""

    name = "nominal"
    parameters = (OPTION_SLOPES, OPTION_INTERCEPTS)
    responses = "options"

    def logits(self, params: Params, constants: Constants) -> tuple[Array, Array]:
        return params["slope"], params["intercept"]

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        slopes, intercepts = evidence.nominal()
        return {"slope": slopes, "intercept": intercepts}
