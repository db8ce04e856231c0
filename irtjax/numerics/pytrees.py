"""Pytrees for the engine's own structures."""

from dataclasses import dataclass
from typing import dataclass_transform

import equinox as eqx
import jax


@dataclass_transform(frozen_default=True, field_specifiers=(eqx.field,))
def pytree[Class](cls: type[Class]) -> type[Class]:
    """A frozen dataclass that JAX flattens in C++.

    These are handled at every pass, where an equinox module costs a small fit a third of its time.
    """
    return jax.tree_util.register_dataclass(dataclass(frozen=True, eq=False)(cls))
