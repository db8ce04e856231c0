"""What an estimator maximises: the items, their parameter map and their priors."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.families.parameter import Parameter
from irtjax.model.items import Block, Items
from irtjax.model.latent import Latent, Populations
from irtjax.model.parameter_map import ParameterMap, settle
from irtjax.model.population import Population
from irtjax.model.priors import Priors, effect_weights, prior_weights, spread_slots_of
from irtjax.model.shapes import HEIGHT_PRIOR
from irtjax.numerics.priors import Normal, Prior
from irtjax.numerics.programs import matmul
from irtjax.numerics.pytrees import pytree

LOG_SD_PRIOR = Normal(0.0, 1.0)  # also that of a correlation's z


Quantities = list[tuple[Prior, Array, Array]]  # densities, with their weights and arguments


class Penalty(NamedTuple):
    """A log prior, with its gradient and a curvature that is never negative."""

    log_density: Array
    gradient: Array
    curvature: Array

    @classmethod
    def of(cls, quantities: Callable[[Array], Quantities], vector: Array) -> "Penalty":
        value, gradient = jax.value_and_grad(lambda v: _log_density(quantities(v)))(vector)
        jacobians = jax.jacfwd(lambda v: [x for *_, x in quantities(v)])(vector)
        curvature = jnp.zeros((vector.size, vector.size), vector.dtype)
        for (prior, weight, x), jacobian in zip(quantities(vector), jacobians, strict=True):
            curvature += matmul(jacobian.T * weight * prior.precision(x), jacobian)
        return cls(value, gradient, curvature)


@pytree
class Problem:
    """The parameters in `items` are only a template; the flat vector gives their values.

    Without a `latent` form there is one normal population of one ability.
    """

    items: Items
    map: ParameterMap
    priors: Priors
    latent: Latent | None = None

    @property
    def n_dimensions(self) -> int:
        return self.latent.n_dimensions if self.latent else 1

    def population_at(self, slots: Array) -> Populations:
        return self.latent.at(slots) if self.latent else Population.from_vector(slots)

    def model_at(self, vector: Array) -> tuple[Items, Any]:
        values = self.map.values(vector)
        if self.map.as_reported is not None:
            values = self.items.map(lambda *a: settle(*a).vector(), values, self.map.as_reported)
        return self.items.with_values(values), self.population_at(self.map.split(vector).population)

    def by_item(self, vector: Array) -> tuple[Array, Array | np.ndarray | None, Array | np.ndarray]:
        """The arguments that `log_prior` and `penalty` take after the item, for `items.map`."""
        return self.map.values(vector), self.map.as_reported, self.priors.weights

    def without_priors(self) -> "Problem":
        """The likelihood alone, with no new compilation."""
        priors = self.priors
        priors = Priors(
            priors.densities,
            0 * priors.weights,
            0 * priors.effect_weights,
            0 * priors.spread_weights,
        )
        return replace(self, priors=priors)

    def proper(self) -> "Problem":
        """With a prior on every free parameter, as a density of the flat vector."""
        items, given = self.items, self.priors.densities
        declared = [p for block in items.blocks for p in block.family.parameters]
        reported = any(p.form and p.reported_name in (given or {}) for p in declared)
        priors = Priors(
            given,
            prior_weights(items, self.map),
            effect_weights(self.map, self.map.moving()),
            1.0 * self.map.free[spread_slots_of(self.latent)[0]],
            jacobian=reported or self.map.as_reported is not None,
        )
        return replace(self, priors=priors)

    def with_priors(self) -> np.ndarray:
        """Which of the items' slots have a prior, of their own or through effects."""
        through = self.map.design[..., self.map.n_ties :] * self.priors.effect_weights
        return (self.priors.weights > 0) | (through != 0).any(axis=-1)

    def has_priors(self) -> bool:
        smooth = self.latent is not None and self.latent.smooth
        return bool(smooth or self.with_priors().any() or self.priors.spread_weights.any())

    def log_prior(self, item: Block, vector: Array, flags: Array | None, weights: Array) -> Array:
        return _log_density(self._of_item(item, vector, flags, weights))

    def penalty(self, item: Block, vector: Array, flags: Array | None, weights: Array) -> Penalty:
        return Penalty.of(lambda v: self._of_item(item, v, flags, weights), vector)

    def border(self, vector: Any) -> Any:
        """The end of a flat vector: the shared values and the population's."""
        return vector[-self.map.design.shape[-1] - self.map.n_population :]

    def border_log_prior(self, border: Array) -> Array:
        return _log_density(self._of_border(border))

    def border_penalty(self, border: Array) -> Penalty:
        return Penalty.of(self._of_border, border)

    def _of_item(
        self, item: Block, vector: Array, flags: Array | None, weights: Array
    ) -> Quantities:
        item, found = settle(item, vector, flags), []
        for p, at in (slot for slot in item.slots() if slot[0].per != "operation"):
            value, reported = (f(item.params, item.constants) for f in (p.value, p.report))
            found += self._of_parameter(p, weights[at], value, reported)
            if self.priors.jacobian and p.form:
                held = flags[at] if flags is not None and p.form.needs else False
                power = weights[at] * (1.0 * self.priors.of_report(p) - held)
                slope = p.form.slope_at(value, item.params, p.active(item.constants))
                found.append((_JACOBIAN, power, jnp.where(power != 0, slope, 1)))
        return found

    def _of_border(self, border: Array) -> Quantities:
        effects, found = self.map.effects(border), []
        for p, at in self.map.runs():
            weights, value = jnp.asarray(self.priors.effect_weights[at]), effects[at]
            found += self._of_parameter(
                p, weights, value, p.form.report(value, {}) if p.form else value
            )
            if self.priors.jacobian and p.form and self.priors.of_report(p):
                found.append((_JACOBIAN, weights, p.form.slope_at(value, {}, weights > 0)))
        if self.latent and self.latent.smooth:
            heights = self.latent.split(border).shape.ravel()
            found.append(_weighted(HEIGHT_PRIOR, jnp.ones_like(heights), heights))
        spreads = border[spread_slots_of(self.latent)[0]]
        return [*found, _weighted(LOG_SD_PRIOR, self.priors.spread_weights, spreads)]

    def _of_parameter(
        self, p: Parameter, weights: Any, value: Array, reported: Array
    ) -> Quantities:
        return [
            _weighted(prior, weights, reported if of_report else value)
            for prior, of_report in self.priors.on(p)
        ]


class _Jacobian(Prior):
    """The factor that a change of variable adds to a density, given its derivative."""

    def log_density(self, x: Array) -> Array:
        return jnp.log(abs(x))

    def precision(self, x: Array) -> Array:
        return jnp.zeros_like(x)


_JACOBIAN = _Jacobian()


def _weighted(prior: Prior, weights: Any, x: Array) -> tuple[Prior, Array, Array]:
    # One half lies in every prior's support, so unused entries give no NaN.
    return prior, weights, jnp.where(weights > 0, x, 0.5)


def _log_density(quantities: Quantities) -> Array:
    terms = [(weight * prior.log_density(x)).sum() for prior, weight, x in quantities]
    return sum(terms, start=jnp.zeros(()))
