"""What the models have in common whose wrong answers come from failed operations."""

from dataclasses import replace
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from irtjax.errors import InputError, unknown
from irtjax.families.base import Family
from irtjax.families.constants import Constants
from irtjax.families.parameter import Parameter, Params
from irtjax.numerics.priors import Normal

BETA = Parameter("beta", prior=Normal(0.0, 2.0), spread=0.8)
GAMMA = Parameter("gamma", prior=Normal(0.0, 0.5), spread=0.2)
_SLOPES = ("free", "shared", "fixed")
_ORDERS = ("first", "second", "third", "fourth")


class OperationFamily(Family):
    """Operation c succeeds with probability σ(α_c(θ - β_c)).

    Without a structure, each distractor stands for an operation of its own. A fit moves the table
    of a structure into its items' constants, and leaves `structure=True` here.
    """

    slopes: str = "free"
    structure: Any = eqx.field(default=None, repr=False)
    interactions: int = 0

    responses = "options"
    needs_key = True

    def __check_init__(self) -> None:
        if self.slopes not in _SLOPES:
            raise unknown("value of slopes=", self.slopes, _SLOPES)
        if self.interactions not in range(len(_ORDERS) + 1):
            raise InputError(
                f"interactions= is their order, from 0 to {len(_ORDERS)}: 1 for pairs of "
                f"operations, 2 for triples as well. It cannot be {self.interactions!r}."
            )
        if self.interactions and not self.componential:
            raise InputError("interactions= needs structure=, the table of operations.")

    @property
    def componential(self) -> bool:
        """Whether a structure table ties the items to operations."""
        return self.structure is not None

    @property
    def sets_unit(self) -> bool:  # type: ignore[override]
        return self.slopes == "fixed"

    def qualified(self, title: str) -> str:
        """A title with the kind of structure."""
        order = f", {_ORDERS[self.interactions - 1]}-order interactions"
        return "componential " * self.componential + title + order * bool(self.interactions)

    def declare(self, slope: Parameter, difficulty: Parameter) -> tuple[Parameter, ...]:
        """The parameters of the operations, in the form that the settings ask for."""
        each: Any = "operation" if self.componential else "distractor"
        if self.slopes == "shared" and not self.componential:
            return replace(slope, shared=True), replace(difficulty, per=each)
        return (replace(slope, per=each), replace(difficulty, per=each))[self.sets_unit :]

    def per_option(self, values: Array, constants: Constants) -> Float[Array, " category"]:
        """The sum of the operations' `values` over the failures that lead to each option."""
        if constants.structure is None:
            return jnp.where(constants.distractors, values, 0)
        return (constants.structure * values).sum(axis=1)

    def per_operation(self, values: Array, constants: Constants) -> Array:
        """A rough inverse of `per_option`: equal parts for each failure, averaged over options."""
        counts = constants.structure
        if counts is None:
            return values
        each = values / jnp.maximum(counts.sum(axis=1), 1)
        return (counts.T * each).sum(axis=1) / jnp.maximum(counts.sum(axis=0), 1)

    def declared(self, values: Params, constants: Constants) -> Params:
        """Those of `values` that are parameters in this form. A shared one gets their mean."""
        active = next(p for p in self.parameters if p.per).active(constants)
        weights = active / jnp.maximum(active.sum(), 1)
        return {
            p.name: values[p.name] if p.per else (values[p.name] * weights).sum()
            for p in self.parameters
        }
