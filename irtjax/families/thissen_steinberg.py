"""The multiple-choice model of Thissen and Steinberg."""

from dataclasses import replace

from irtjax.families.parameter import Parameter, Shares
from irtjax.families.samejima import Samejima
from irtjax.numerics.priors import Normal

LAMBDA = Parameter(
    "log_lambda",
    per="category",
    centred=True,
    form=Shares("lambda"),
    # A looser prior lets "guessers" be able people, and the best mode then folds the scale.
    prior=Normal(0.0, 0.25),
    limit=20.0,
    spread=0.2,
)


class ThissenSteinberg(Samejima):
    """Samejima's model, but those who don't know guess r with probability λ_r (1984)."""

    name = "thissen-steinberg"
    parameters = (*Samejima.parameters, LAMBDA)


class SharedThissenSteinberg(Samejima):
    """Thissen and Steinberg's model with one λ for each position, in all items."""

    name = "thissen-steinberg-shared"
    parameters = (*Samejima.parameters, replace(LAMBDA, shared=True))
