"""The traceable layer: pure functions of a model that work under `jit`, `grad` and `vmap`.

They follow the caller's precision, and change no setting of JAX.
"""

from irtjax.estimators.traced import Result, fit
from irtjax.model.model import (
    Model,
    eap,
    information,
    marginal_loglik,
    posterior,
    probabilities,
    simulate,
)
from irtjax.model.population import Population
from irtjax.numerics.quadrature import Grid, gauss_hermite
from irtjax.sampling import kernels

__all__ = [
    "Grid",
    "Model",
    "Population",
    "Result",
    "eap",
    "fit",
    "gauss_hermite",
    "information",
    "kernels",
    "marginal_loglik",
    "posterior",
    "probabilities",
    "simulate",
]
