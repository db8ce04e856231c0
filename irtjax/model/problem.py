"""What an estimator maximises: the items, their parameter map and their priors."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.errors import InputError, unknown
from irtjax.families.parameter import Parameter
from irtjax.model.items import Block, Items
from irtjax.model.latent import Latent, Populations
from irtjax.model.parameter_map import ParameterMap, settle
from irtjax.model.population import Population
from irtjax.model.shapes import HEIGHT_PRIOR
from irtjax.numerics.priors import Normal, Prior
from irtjax.numerics.programs import matmul
from irtjax.numerics.pytrees import pytree

LOG_SD_PRIOR = Normal(0.0, 1.0)  # also that of a correlation's z


@pytree
class Priors:
    """Densities by quantity, or None. A parameter that has none has the one that it declares.

    The weights are traced, so a prior can be turned on for one item with no new compilation. With
    `jacobian`, a prior on a reported form is carried over to the scale of estimation.
    """

    densities: dict[str, Prior] | None
    weights: Float[Array | np.ndarray, "item own"]
    effect_weights: Float[Array | np.ndarray, " effect"]
    spread_weights: Float[Array | np.ndarray, " spread"]
    jacobian: bool = eqx.field(static=True, default=False)

    @classmethod
    def of(
        cls, items: Items, parameter_map: ParameterMap, priors: object, latent: Latent | None = None
    ) -> "Priors":
        """From a `priors=` argument: None, "auto", or densities by quantity."""
        unheld = np.zeros(len(spread_slots_of(latent)[0]))
        weights, free = (
            prior_weights(items, parameter_map),
            parameter_map.effects(parameter_map.free),
        )
        if isinstance(priors, str) and priors == "auto":
            wanted = items.by_slot(lambda block, _: block.family.needs_priors)
            return cls(None, weights * wanted, effect_weights(parameter_map, wanted), unheld)
        if not isinstance(priors, Mapping | None):
            raise InputError(f'priors= takes "auto", None or a mapping, not {priors!r}.')
        declared = [p for block in items.blocks for p in block.family.parameters]
        declared += [p for p, _ in parameter_map.kinds]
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

        def named(parameter: Parameter) -> bool:
            return parameter.name in densities or parameter.reported_name in densities

        effects = np.array([named(p) for p, n in parameter_map.kinds for _ in range(n)], float)
        weights = weights * items.by_slot(lambda _, p: named(p))
        return cls(densities, weights, effects * free, unheld)

    def on(self, parameter: Parameter) -> list[tuple[Prior, bool]]:
        """The densities on a parameter, each with whether it is of the reported form."""
        names, given = {parameter.name: False, parameter.reported_name: True}, self.densities or {}
        named = [(given[name], names[name]) for name in names if name in given]
        return named or [(parameter.prior, parameter.form is None)]

    def of_report(self, parameter: Parameter) -> bool:
        return parameter.reported_name in (self.densities or {})


def spread_slots_of(latent: Latent | None) -> tuple[np.ndarray, np.ndarray]:
    """Where the log SDs and correlations lie, counted from a vector's end, and which are which."""
    if latent is None:
        return np.array([-1]), np.array([False])
    slots = latent.split(np.arange(-latent.size, 0))
    places = np.append(slots.log_sd, slots.correlation)
    return places, np.arange(places.size) >= slots.log_sd.size


def prior_weights(items: Items, parameter_map: ParameterMap) -> np.ndarray:
    """Each slot's share of its prior. A fixed value has none."""
    moving = parameter_map.moving()
    # All of a centred vector moves as reported, though one entry is held to fix its origin.
    centred = items.by_slot(lambda _, parameter: parameter.centred) & moving.any(axis=1)[:, None]
    return parameter_map.shares() * (moving | centred & items.active)


def effect_weights(parameter_map: ParameterMap, slots: np.ndarray) -> np.ndarray:
    """Weights that turn on the priors of the free effects that enter `slots`."""
    enters = ((parameter_map.design != 0) & slots[..., None]).any(axis=(0, 1))
    return 1.0 * (enters[parameter_map.n_ties :] & parameter_map.effects(parameter_map.free))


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
