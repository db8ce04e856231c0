"""Which of a problem's parameters have priors, and how much each counts."""

from collections.abc import Mapping

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from irtjax.errors import InputError, unknown
from irtjax.families.parameter import Parameter
from irtjax.model.items import Items
from irtjax.model.latent import Latent
from irtjax.model.parameter_map import ParameterMap
from irtjax.numerics.priors import Prior
from irtjax.numerics.pytrees import pytree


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
