"""Any family in several dimensions, by giving each item a weighted sum of abilities."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from irtjax.families.base import Family
from irtjax.families.constants import Constants, Evidence
from irtjax.families.parameter import Form, Parameter, Params
from irtjax.numerics.priors import Normal


class _AsSlope(Form):
    """So that a prior on `a` is one on every slope."""

    def report(self, value: Array, params: Params) -> Array:
        return value

    def invert(self, reported: Any, params: Any) -> Any:
        return reported


LOADINGS = Parameter("loadings", 0.5, "dimension", prior=Normal(0.0, 2.0), limit=10.0)


class Multidimensional(Family):
    """`base`, at a sum over the item's `constants.dimensions`.

    A family of scores with a slope `a` gives that slope to the sum: the first dimension has the
    weight `a`, and the family sees a slope of 1. Under other families the first has the weight 1.
    The further dimensions have the same weight as the first, or `loadings` of their own.
    """

    base: Family
    n_dimensions: int
    has_loadings: bool

    name = property(lambda self: self.base.name)
    title = property(lambda self: self.base.title)
    responses = property(lambda self: self.base.responses)
    needs_key = property(lambda self: self.base.needs_key)
    sets_unit = property(lambda self: self.base.sets_unit)
    needs_priors = property(lambda self: self.base.needs_priors)
    starts = property(lambda self: self.base.starts)

    @property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        """A difficulty means little along a sum, so intercepts are reported as they are."""
        own = (replace(p, form=None) if p.reported_name == "b" else p for p in self.base.parameters)
        loadings = replace(LOADINGS, form=_AsSlope("a")) if has_slope(self.base) else LOADINGS
        return (*own, *[loadings] * self.has_loadings)

    def log_prob(self, params: Params, constants: Constants, theta: Array) -> Array:
        """One ability stands for all, which gives the item's curves along the diagonal."""
        along = jnp.take(theta, jnp.asarray(constants.dimensions), mode="clip")
        ability = (self.weights(params, constants) * along).sum(keepdims=True)
        own = {**params, "a": jnp.ones_like(params["a"])} if has_slope(self.base) else params
        return self.base.log_prob(own, constants, ability)

    def weights(self, params: Params, constants: Constants) -> Array:
        first = params["a"] if has_slope(self.base) else 1.0
        weights = jnp.where(jnp.asarray(constants.dimensions) >= 0, first, 0)
        if not self.has_loadings:
            return weights
        return jnp.where(
            jnp.asarray(constants.loaded), jnp.pad(params["loadings"], (1, 0)), weights
        )

    def start(self, evidence: Evidence, constants: Constants) -> Params:
        found = dict(self.base.start(evidence, constants))
        if self.has_loadings and has_slope(self.base) and "a" in found:
            found["loadings"] = jnp.full(LOADINGS.size(constants), LOADINGS.start * found["a"])
        return found

    def derived(self, params: Params, constants: Constants) -> Params:
        weights = self.weights(params, constants)
        return {
            f"a_{at}": (weights * (constants.dimensions == at)).sum()
            for at in range(self.n_dimensions)
        }


def has_slope(family: Family) -> bool:
    slope = any(p.name == "a" and p.per is None for p in family.parameters)
    return slope and family.responses != "options"


def base_of(family: Family) -> Family:
    return family.base if isinstance(family, Multidimensional) else family
