"""The operations of a componential model, as effects that add up to its items' parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from irtjax.errors import InputError, listing
from irtjax.families.operations import GAMMA, OperationFamily
from irtjax.families.parameter import Parameter
from irtjax.model.items import Items
from irtjax.model.parameter_map import Effects

_MOST_INTERACTIONS = 1000


@dataclass(frozen=True, eq=False)
class Components:
    """`counts` is `[item, category, operation]`; `estimates` and `covariance` follow `labels`.

    An item has slots for its own operations alone, so its cost does not grow with the test's.
    """

    family: OperationFamily
    operations: tuple[str, ...]
    counts: np.ndarray
    interactions: tuple[tuple[int, ...], ...]
    estimates: np.ndarray | None = None
    covariance: np.ndarray | None = None

    @classmethod
    def of(
        cls, family: OperationFamily, operations: Sequence[str], counts: np.ndarray
    ) -> "Components":
        """With the interactions that occur in some item."""
        if family.interactions and (joined := [name for name in operations if ":" in name]):
            raise InputError(
                f"structure=: a colon names an interaction, so rename {listing(joined)}."
            )
        found: set[tuple[int, ...]] = set()
        for uses in np.unique(counts.any(axis=1), axis=0):
            for size in range(2, family.interactions + 2):
                found.update(combinations(np.flatnonzero(uses).tolist(), size))
                if len(found) > _MOST_INTERACTIONS:
                    raise InputError(
                        f"The items have over {_MOST_INTERACTIONS:,} interactions. Lower "
                        "interactions=, or merge operations."
                    )
        return cls(
            family, tuple(operations), counts, tuple(sorted(found, key=lambda x: (len(x), x)))
        )

    @cached_property
    def kinds(self) -> list[tuple[Parameter, list[str]]]:
        """Each kind of effect, with its levels."""
        *slope, beta = (p for p in self.family.parameters if p.per == "operation")
        slopes = ["all"] if self.family.slopes == "shared" else list(self.operations)
        pairs = [":".join(self.operations[c] for c in each) for each in self.interactions]
        kinds = [*((p, slopes) for p in slope), (beta, list(self.operations)), (GAMMA, pairs)]
        return [(replace(p, per=None), levels) for p, levels in kinds if levels]

    @cached_property
    def labels(self) -> list[tuple[Parameter, str]]:
        return [(p, level) for p, levels in self.kinds for level in levels]

    @property
    def structure(self) -> np.ndarray:
        """The counts of each item's own operations."""
        return np.take_along_axis(self.counts, self._own[:, None], axis=2)

    def effects(self, items: Items) -> Effects:
        uses: Any = self.counts.any(axis=1)
        main = (self._own[..., None] == np.arange(uses.shape[1])) & uses[:, None]
        members = np.array([np.isin(range(uses.shape[1]), each) for each in self.interactions], int)
        design = np.zeros((items.n_items, items.n_slots, len(self.labels)), np.int8)
        block, first = next(b for b in items.blocks if b.family == self.family), 0
        slots = {p.name: at for p, at in block.slots()}
        for p, levels in self.kinds:
            columns = main.any(axis=2, keepdims=True) if len(levels) == 1 else main
            if p.name == GAMMA.name:
                columns = (main @ members.T) * (uses @ members.T == members.sum(axis=1))[:, None]
            design[:, slots.get(p.name, slots["beta"]), first : first + len(levels)] = columns
            first += len(levels)
        return Effects(tuple((p, len(levels)) for p, levels in self.kinds), design)

    def require_independent(self, among: np.ndarray) -> None:
        """Refuse a structure whose columns `among` are linearly dependent."""
        matrix = self.counts.reshape(-1, len(self.operations))[:, among]
        names = np.array(self.operations, object)[among]
        if len(unused := names[~matrix.any(axis=0)]):
            raise InputError(f"structure=: no option involves {listing(unused)}. Drop that column.")
        if len(involved := names[dependent_columns(matrix)]):
            raise InputError(
                f"structure=: the columns {listing(involved, 12)} are linearly dependent, so those "
                "operations cannot be told apart. Merge or drop one, or add items that part them."
            )

    def positions(self, labels: Sequence[tuple[Parameter, str]]) -> np.ndarray:
        """Where each of another test's `labels` stands among these, or -1."""
        index = {(p.name, level_key(level)): at for at, (p, level) in enumerate(self.labels)}
        return np.array([index.get((p.name, level_key(level)), -1) for p, level in labels], int)

    @cached_property
    def _own(self) -> np.ndarray:
        uses = self.counts.any(axis=1)
        return np.argsort(~uses, axis=1, kind="stable")[:, : uses.sum(axis=1).max()]


def level_key(level: object) -> tuple[str, ...]:
    """An interaction is the same in whichever order its operations are named."""
    return tuple(sorted(part.strip() for part in str(level).split(":")))


def dependent_columns(matrix: np.ndarray) -> np.ndarray:
    """Which columns take part in some linear dependence."""
    matrix = matrix / np.linalg.norm(matrix, axis=0).clip(1e-300)
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    return np.square(vectors[:, values < 1e-10]).sum(axis=1) > 1e-12
