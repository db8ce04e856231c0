"""What an estimator maximises: the items, their parameter map and their priors."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.errors import InputError, unknown
from irtjax.families.parameter import Parameter
from irtjax.model.items import Block, Items
from irtjax.model.parameter_map import ParameterMap, settle
from irtjax.model.population import Population
from irtjax.numerics.priors import Normal, Prior
from irtjax.numerics.programs import matmul
from irtjax.numerics.pytrees import pytree

LOG_SD_PRIOR = Normal(0.0, 1.0)


@pytree
class Priors:
    """Densities by quantity, or None for those that the families declare.

    The weights are traced, so a prior can be turned on for one item with no new compilation.
    """

    densities: dict[str, Prior] | None
    weights: Float[Array | np.ndarray, "item own"]
    log_sd_weight: Float[Array | np.ndarray, ""]

    @classmethod
    def of(cls, items: Items, parameter_map: ParameterMap, priors: object) -> "Priors":
        """From a `priors=` argument: None, "auto", or densities by quantity."""
        weights = prior_weights(items, parameter_map)
        if isinstance(priors, str) and priors == "auto":
            wanted = items.by_slot(lambda block, _: block.family.needs_priors)
            return cls(None, weights * wanted, np.zeros(()))
        if not isinstance(priors, Mapping | None):
            raise InputError(f'priors= takes "auto", None or a mapping, not {priors!r}.')
        declared = [p for block in items.blocks for p in block.family.parameters]
        names = sorted({name for p in declared for name in (p.name, p.reported_name)})
        densities = {}
        for name, density in (priors or {}).items():
            if name not in names:
                raise unknown("parameter", name, names)
            if not isinstance(density, Prior):
                raise InputError(
                    f"The prior on {name} must be a density, such as irtjax.Normal(0, 1)."
                )
            densities[name] = jax.tree.map(
                lambda x: np.float64(x) if isinstance(x, int | float) else x, density
            )
        named = items.by_slot(lambda _, p: p.name in densities or p.reported_name in densities)
        return cls(densities, weights * named, np.zeros(()))

    def on(self, parameter: Parameter) -> list[tuple[Prior, bool]]:
        """The densities on a parameter, each with whether it is of the reported form."""
        if self.densities is None:
            return [(parameter.prior, parameter.form is None)]
        names = {parameter.name: False, parameter.reported_name: True}
        return [(self.densities[name], names[name]) for name in names if name in self.densities]


def prior_weights(items: Items, parameter_map: ParameterMap) -> np.ndarray:
    """Each slot's share of its prior. A fixed value has none."""
    moving = parameter_map.moving()
    # All of a centred vector moves as reported, though one entry is held to fix its origin.
    centred = items.by_slot(lambda _, parameter: parameter.centred) & moving.any(axis=1)[:, None]
    return parameter_map.shares() * (moving | centred & items.active)


class Penalty(NamedTuple):
    """One item's log prior, with its gradient and a curvature that is never negative."""

    log_density: Array
    gradient: Array
    curvature: Array


@pytree
class Problem:
    """The parameters in `items` are only a template; the flat vector gives their values."""

    items: Items
    map: ParameterMap
    priors: Priors

    def model_at(self, vector: Array) -> tuple[Items, Population]:
        values = self.map.values(vector)
        if self.map.as_reported is not None:
            values = self.items.map(lambda *a: settle(*a).vector(), values, self.map.as_reported)
        return self.items.with_values(values), Population.from_vector(self.map.split(vector)[2])

    def by_item(self, vector: Array) -> tuple[Array, Array | np.ndarray | None, Array | np.ndarray]:
        """The arguments that `log_prior` and `penalty` take after the item, for `items.map`."""
        return self.map.values(vector), self.map.as_reported, self.priors.weights

    def log_prior(self, item: Block, vector: Array, flags: Array | None, weights: Array) -> Array:
        quantities = self._quantities(settle(item, vector, flags), weights)
        terms = [(weight * prior.log_density(x)).sum() for prior, weight, x in quantities]
        return sum(terms, start=jnp.zeros((), vector.dtype))

    def penalty(self, item: Block, vector: Array, flags: Array | None, weights: Array) -> Penalty:
        value, gradient = jax.value_and_grad(self.log_prior, argnums=1)(
            item, vector, flags, weights
        )
        quantities = self._quantities(settle(item, vector, flags), weights)
        jacobians = jax.jacfwd(
            lambda v: [x for *_, x in self._quantities(settle(item, v, flags), weights)]
        )(vector)
        curvature = jnp.zeros((vector.size, vector.size), vector.dtype)
        for (prior, weight, x), jacobian in zip(quantities, jacobians, strict=True):
            curvature += matmul(jacobian.T * weight * prior.precision(x), jacobian)
        return Penalty(value, gradient, curvature)

    def population_log_prior(self, population: Array) -> Array:
        return self.priors.log_sd_weight * LOG_SD_PRIOR.log_density(population[1])

    def _quantities(self, item: Block, weights: Array) -> list[tuple[Prior, Array, Array]]:
        found = []
        for parameter, at in item.slots():
            for prior, reported in self.priors.on(parameter):
                x = item.params[parameter.name]
                x = parameter.report(item.params, item.constants) if reported else x
                # One half lies in every prior's support, so unused entries give no NaN.
                found.append((prior, weights[at], jnp.where(weights[at] > 0, x, 0.5)))
        return found
