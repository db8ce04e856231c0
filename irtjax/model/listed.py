"""Sums over the responses that persons gave, where a chunk lists them as rows of a flat table."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

_AT_ONCE = 4  # slots; a CPU fuses so many look-ups into one loop, but not a whole reduction


def flat(table: Float[Array, "item category ..."]) -> Float[Array, "cell ..."]:
    """With a first row of zeros, which the spare slots point to."""
    rows = table.reshape(-1, *table.shape[2:])
    return jnp.concatenate([jnp.zeros_like(rows[:1]), rows])


def over_slots(step: Callable[[Any, Array], Any], start: Any, cells: Array) -> Any:
    """Fold over the slots that anyone in the chunk uses."""
    used = cells.any(axis=1).sum()
    return jax.lax.fori_loop(0, used, lambda slot, total: step(total, cells[slot]), start)


@jax.custom_vjp
def sum_of_rows(
    rows: Float[Array, "cell node"], cells: Int[Array, "slot person"]
) -> Float[Array, "person node"]:
    def add(total: Array, group: Array) -> Array:
        return total + sum(rows[each] for each in group.reshape(_AT_ONCE, -1))

    start = jnp.zeros((cells.shape[1], rows.shape[1]), rows.dtype)
    return over_slots(add, start, cells.reshape(len(cells) // _AT_ONCE, -1))


def sum_by_cell(like: Array, cells: Array, by_person: Float[Array, "person node"]) -> Array:
    """The transpose of `sum_of_rows`."""
    return over_slots(lambda total, at: total.at[at].add(by_person), jnp.zeros_like(like), cells)


sum_of_rows.defvjp(
    lambda rows, cells: (sum_of_rows(rows, cells), (rows, cells)),
    lambda saved, by_person: (sum_by_cell(saved[0], saved[1], by_person), None),
)


def as_matrix(cells: Array, n_items: int, width: int) -> Int[Array, "item person"]:
    items, codes = jnp.divmod(cells - 1, width)
    empty = jnp.full((n_items + 1, cells.shape[1]), -1, jnp.int8)
    return empty.at[items, jnp.arange(cells.shape[1])].set(codes.astype(jnp.int8))[:-1]
