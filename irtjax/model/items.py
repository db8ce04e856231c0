"""The items of a test, in blocks of one family each, and their table of log-probabilities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from irtjax.families.base import DivideByTotal, Family
from irtjax.families.constants import Constants
from irtjax.families.parameter import Parameter
from irtjax.numerics.pytrees import pytree
from irtjax.numerics.selection import alike


@pytree
class Block:
    """Items of one family, stacked on a leading axis. Inside `Items.map` it is a single item."""

    family: Family = eqx.field(static=True)
    params: dict[str, Any]
    constants: Constants
    columns: Int[Any, "*item"]

    @property
    def n_categories(self) -> int:
        return self.constants.mask.shape[-1]

    @property
    def n_slots(self) -> int:
        return sum(parameter.size(self.constants) for parameter in self.family.parameters)

    def slots(self) -> Iterator[tuple[Parameter, slice]]:
        """Where each parameter lies in an item's vector."""
        first = 0
        for parameter in self.family.parameters:
            last = first + parameter.size(self.constants)
            yield parameter, slice(first, last)
            first = last

    def with_vector(self, vector: Any) -> "Block":
        """The same items with their parameters read from `vector`, which may be padded."""
        params = {p.name: vector[..., at if p.per else at.start] for p, at in self.slots()}
        return replace(self, params=params)

    def vector(self) -> Float[Array, " slot"]:
        return jnp.hstack([self.params[parameter.name] for parameter in self.family.parameters])

    def reported(self) -> Float[Array, " slot"]:
        """The vector in the form that users see."""
        return jnp.hstack([p.report(self.params, self.constants) for p in self.family.parameters])

    def log_prob(self, theta: Float[Array, " dimension"]) -> Float[Array, " category"]:
        return self.table(theta[None])[:, 0]

    def table(self, nodes: Float[Array, "node dimension"]) -> Float[Array, "category node"]:
        """Unused categories hold 0, since 0 x -inf would be NaN."""
        table = self.family.table(self.params, self.constants, nodes)
        return jnp.where(self.constants.mask[:, None], table, 0)

    def probabilities(self, table: Float[Array, "category node"]) -> Array:
        return jnp.where(self.constants.mask[:, None], jnp.exp(table), 0)


@pytree
class Items:
    """All items of a test. Arrays by item follow the data's columns, padded with zeros."""

    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, families: Sequence[Family], constants: Constants) -> "Items":
        """One item for each family, at the family's default parameters."""
        merged: dict[Family, list[int]] = {}
        for columns in alike(map(id, families)):
            merged.setdefault(families[columns[0]], []).extend(columns)
        return cls(
            tuple(_block(f, np.sort(c).astype(np.int32), constants) for f, c in merged.items())
        )

    @property
    def n_items(self) -> int:
        return sum(block.columns.shape[-1] for block in self.blocks)

    @property
    def n_categories(self) -> int:
        return max(block.n_categories for block in self.blocks)

    @cached_property
    def n_slots(self) -> int:
        return max(block.n_slots for block in self.blocks)

    @property
    def linear(self) -> bool:
        """Whether the log-odds of every item's categories are linear in ability."""
        return all(isinstance(block.family, DivideByTotal) for block in self.blocks)

    @property
    def sets_unit(self) -> bool:
        return any(block.family.sets_unit for block in self.blocks)

    def map(self, function: Callable[..., Any], *by_item: Any) -> Any:
        """Apply `function(item, *rows)` to every item, tracing it once for each family."""
        if len(self.blocks) == 1:
            return jax.vmap(function)(self.blocks[0], *by_item)
        parts = [jax.vmap(function)(block, *_rows(by_item, block)) for block in self.blocks]
        order = jnp.argsort(jnp.concatenate([block.columns for block in self.blocks]))

        def join(*leaves: Array) -> Array:
            shape = np.max([leaf.shape[1:] for leaf in leaves], axis=0).astype(int)
            return jnp.concatenate([pad_to(leaf, (len(leaf), *shape)) for leaf in leaves])[order]

        return jax.tree.map(join, *parts)

    def table(self, nodes: Array | np.ndarray) -> Float[Array, "item category node"]:
        """log P(category | item, node): all that the engine sees of the families."""
        return self.map(lambda item: item.table(jnp.asarray(nodes)))

    def probabilities(self, nodes: Array) -> Float[Array, "item category node"]:
        return self.map(lambda item: item.probabilities(item.table(nodes)))

    def values(self) -> Float[Array, "item slot"]:
        return self.map(Block.vector)

    def with_values(self, values: Any) -> "Items":
        return Items(tuple(block.with_vector(values[block.columns]) for block in self.blocks))

    def take(self, sources: np.ndarray) -> "Items":
        """On the host, copies of these items in this order."""
        blocks = []
        for block in self.blocks:
            columns = np.flatnonzero(np.isin(sources, block.columns)).astype(np.int32)
            rows = np.searchsorted(block.columns, sources[columns])
            blocks.append(replace(jax.tree.map(itemgetter(rows), block), columns=columns))
        return Items(tuple(block for block in blocks if len(block.columns)))

    @property
    def xp(self) -> Any:
        """NumPy unless the items are traced: on the host, each `jnp` call would be compiled."""
        return jnp if isinstance(self.blocks[0].columns, jax.core.Tracer) else np

    def gather(self, function: Callable[[Block], Any], width: int) -> np.ndarray:
        """Join the `[item, any]` arrays that `function` makes for each block."""
        xp = self.xp
        parts = [xp.asarray(function(block)) for block in self.blocks]
        if len(parts) == 1 and parts[0].shape[1] == width:
            return parts[0]
        joined = xp.concatenate(
            [xp.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts]
        )
        return joined[xp.argsort(xp.concatenate([block.columns for block in self.blocks]))]

    def by_slot(self, function: Callable[[Block, Parameter], Any]) -> np.ndarray:
        """An `[item, slot]` array from what `function` says of each parameter."""

        def rows(block: Block) -> np.ndarray:
            n, parts = len(block.columns), [(function(block, p), at) for p, at in block.slots()]
            return self.xp.concatenate(
                [self.xp.full((n, at.stop - at.start), x) for x, at in parts], 1
            )

        return self.gather(rows, self.n_slots)

    @cached_property
    def active(self) -> np.ndarray:
        """Which slots bear on their item's probabilities."""
        return self.by_slot(lambda block, parameter: parameter.active(block.constants))

    def host_values(self) -> np.ndarray:
        """`values`, with nothing to compile."""
        return self.by_slot(lambda b, p: np.asarray(b.params[p.name]).reshape(len(b.columns), -1))

    def mask(self) -> np.ndarray:
        return self.gather(lambda block: block.constants.mask, self.n_categories)

    def scores(self) -> np.ndarray:
        return self.gather(lambda block: block.constants.scores, self.n_categories)

    def credits(self) -> np.ndarray:
        """`scores`, with 0 for the categories that are not in use."""
        return self.scores() * self.mask()

    def dimensions(self) -> np.ndarray:
        """`[item, place]`: the dimensions that each loads on, padded with -1."""
        width = self.blocks[0].constants.dimensions.shape[1]
        return self.gather(lambda block: block.constants.dimensions, width)

    def families(self) -> list[Family]:
        """Each item's family."""
        found = np.empty(self.n_items, object)
        for block in self.blocks:
            found[np.asarray(block.columns)] = [block.family]
        return found.tolist()


def pad_to(array: Array, shape: Sequence[int]) -> Array:
    """Add zeros at the end of each axis."""
    return jnp.pad(array, [(0, n - m) for n, m in zip(shape, array.shape, strict=True)])


def _rows(by_item: Any, block: Block) -> Any:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[block.columns], by_item)


def _block(family: Family, columns: np.ndarray, constants: Constants) -> Block:
    mask, scores, steps = (np.asarray(each)[columns] for each in constants[:3])
    width = int(np.flatnonzero(mask.any(axis=0)).max(initial=1)) + 1
    own = Constants(mask[:, :width], scores[:, :width], steps[:, : width - 1])
    if constants.structure is not None and any(p.per == "operation" for p in family.parameters):
        own = own._replace(structure=constants.structure[columns, :width])
    params = {
        p.name: np.full((len(columns), p.size(own)) if p.per else len(columns), float(p.start))
        for p in family.parameters
    }
    return Block(family, params, own, columns)
