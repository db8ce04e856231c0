"""The map from a vector of estimates to item parameters: free, fixed, tied or designed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, count, islice
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from irtjax.families.parameter import Parameter
from irtjax.model.items import Block, Items
from irtjax.numerics.programs import einsum
from irtjax.numerics.pytrees import pytree

POPULATION_SLOTS = 2  # of one normal ability: its mean and the log of its SD


class Parts(NamedTuple):
    """The pieces of a flat vector."""

    own: Any
    shared: Any
    population: Any


@pytree
class Effects:
    """Parameters of the test that add up to its items' values: `design @ effects`.

    `kinds` declares each run of them, with its length. Their priors replace those of the values.
    """

    kinds: tuple[tuple[Parameter, int], ...] = eqx.field(static=True)
    design: Int[Any, "item own effect"]


@pytree
class ParameterMap:
    """An item's values are its own plus `design @ shared`.

    The flat vector holds every item's own values, the shared ones and the population's. Entries
    that are not `free` never move, so fixed values need no place of their own. Slots marked in
    `as_reported` hold the reported form, in which a constraint on a difficulty is linear. The
    shared values are ties, and then any effects.
    """

    free: Bool[Any, " slot"]
    design: Float[Any, "item own shared"]
    as_reported: Bool[Any, "item own"] | None = None
    kinds: tuple[tuple[Parameter, int], ...] = eqx.field(static=True, default=())

    @classmethod
    def of(
        cls,
        items: Items,
        population_free: tuple[bool, bool],
        fixed: np.ndarray | None = None,
        ties: np.ndarray | None = None,
        as_reported: np.ndarray | None = None,
        effects: Effects | None = None,
    ) -> "ParameterMap":
        """Slots with the same positive number in `ties` are equal; the default is the families'."""
        xp, declared = items.xp, family_ties(items)
        numbers = (
            np.arange(1, _n_declared(items) + 1) if ties is None else np.unique(ties[ties > 0])
        )
        ties = declared if ties is None else ties
        fixed = np.zeros(ties.shape, bool) if fixed is None else fixed
        design = xp.where(fixed | ~items.active, 0, ties)[..., None] == numbers
        if effects is not None:
            design = xp.concatenate([design, effects.design], axis=-1)
        moves, linked = _estimable_slots(items) & ~fixed, design != 0
        own_free = moves & (ties == 0) & ~linked.any(axis=-1)
        shared_free = (linked & moves[..., None]).any(axis=(0, 1))
        free = xp.concatenate([own_free.ravel(), shared_free, np.array(population_free)])
        return cls(free, design.astype(float), as_reported, effects.kinds if effects else ())

    @property
    def n_ties(self) -> int:
        return self.design.shape[-1] - sum(size for _, size in self.kinds)

    @property
    def n_population(self) -> int:
        n_items, n_own, n_shared = self.design.shape
        return self.free.shape[-1] - n_items * n_own - n_shared

    def effects(self, vector: Any) -> Any:
        """The effects in a flat vector, or in its end."""
        return vector[self.n_ties - self.design.shape[-1] - self.n_population : -self.n_population]

    def runs(self) -> Iterator[tuple[Parameter, slice]]:
        """Where each kind lies among the effects."""
        ends = accumulate(size for _, size in self.kinds)
        return ((p, slice(end - n, end)) for (p, n), end in zip(self.kinds, ends, strict=True))

    def places(self) -> np.ndarray:
        """On the host, the flat slots that a dense matrix covers: the free ones and the border.

        Spare ones round the count up, so that similar tests share a compilation.
        """
        own = self.split(np.asarray(self.free)).own
        count = -(-own.sum() // len(own)) * len(own)
        chosen = np.sort(np.argsort(~own.ravel(), kind="stable")[:count])
        return np.concatenate([chosen, np.arange(own.size, self.free.size)])

    def split(self, vector: Any) -> Parts:
        n_items, n_own, n_shared = self.design.shape
        own, border = vector[: n_items * n_own], vector[n_items * n_own :]
        return Parts(own.reshape(n_items, n_own), border[:n_shared], border[n_shared:])

    def values(self, vector: Any) -> Any:
        own, shared, _ = self.split(vector)
        return own + (self.design * shared).sum(axis=-1) if shared.size else own

    def pull_back(self, by_item: Array, population: Array) -> Array:
        """A gradient with respect to the flat vector, from those for the values and population."""
        shared = einsum("ip,ips->s", by_item, self.design)
        return jnp.where(self.free, jnp.concatenate([by_item.ravel(), shared, population]), 0)

    def nearest(self, values: Array, population: Array) -> Float[Array, " slot"]:
        """The flat vector for these values: shared ones are averages, and interactions are 0."""
        # The first of the shared values that enter a slot stands for it.
        first = self.design * ((self.design != 0).cumsum(axis=-1) == 1)
        shared = einsum("ip,ips->s", values, first) / jnp.maximum(first.sum(axis=(0, 1)), 1)
        own = jnp.where(self.design.any(axis=-1), 0, values)
        return jnp.concatenate([own.ravel(), shared, population])

    def moving(self) -> Any:
        """Which of the items' slots are estimated, alone or with others."""
        own, shared, _ = self.split(self.free)
        return own | ((self.design != 0) & shared).any(axis=-1)

    def shares(self) -> Any:
        """Each slot's share of a prior: a tied parameter's counts once."""
        linked = self.design != 0
        tied = linked[..., : self.n_ties]
        return ~linked.any(axis=-1) + (tied / tied.sum(axis=(0, 1)).clip(1)).sum(axis=-1)


def settle(item: Block, vector: Array, as_reported: Array | None) -> Block:
    """One item with its parameters from `vector`, all on the scale that its family expects."""
    item = item.with_vector(vector)
    if as_reported is None:
        return item
    flags, params = item.with_vector(as_reported).params, dict(item.params)
    for p in item.family.parameters:
        if p.form and p.form.needs:
            converted = p.form.invert(params[p.name], item.params)
            params[p.name] = jnp.where(flags[p.name], converted, params[p.name])
    return replace(item, params=params)


def family_ties(items: Items) -> np.ndarray:
    """Numbers from 1 for the slots that a family declares shared, and 0 for the rest."""
    numbers = count(1)

    def number(block: Block, parameter: Parameter) -> Any:
        size = parameter.size(block.constants)
        return np.fromiter(islice(numbers, size), int) if parameter.shared else 0

    return items.by_slot(number)


def _n_declared(items: Items) -> int:
    return sum(at.stop - at.start for b in items.blocks for p, at in b.slots() if p.shared)


def _estimable_slots(items: Items) -> np.ndarray:
    def estimable(block: Block, parameter: Parameter) -> np.ndarray:
        active = items.xp.asarray(parameter.active(block.constants))
        return active & (active.cumsum(axis=1) > 1) if parameter.centred else active

    return items.by_slot(estimable)
