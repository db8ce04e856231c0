"""Data split by person, so that every core works on chunks of its own."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import jax
import numpy as np

from irtjax.model.chunks import MISSING, Chunks, Features
from irtjax.model.likelihood import Expected, Table, expect
from irtjax.model.stores import pieces_of
from irtjax.numerics.cores import across_cores, device_for, workers
from irtjax.numerics.programs import on_host

_SMALLEST_SHARD = 4096


class Shards(NamedTuple):
    """XLA spreads small operations over cores poorly, so each shard is run from its own thread."""

    parts: tuple[Chunks, ...]
    sizes: tuple[int, ...]
    traced: bool = False

    @classmethod
    def of(
        cls,
        codes: np.ndarray,
        weights: np.ndarray | None,
        totals: np.ndarray,
        covariates: np.ndarray | None = None,
        load: tuple[int, int] = (0, 1),
    ) -> "Shards":
        """From `[item, person]` categories and the weighted count of each."""
        n_persons = codes.shape[1]
        weights = np.ones(n_persons) if weights is None else weights
        features = Features.of(totals > 0, complete=bool(codes.min() > MISSING))
        pieces = pieces_of(n_persons, count_for(n_persons, load))

        def lay_out(part: int) -> Chunks:
            at, device = pieces[part], device_for(part, len(pieces))
            about = None if covariates is None else covariates[:, at]
            rows = features.rows_for(*load)
            return Chunks.of(
                codes[:, at], weights[at], totals / len(pieces), features, rows, about, 0, device
            )

        parts = across_cores(on_host(lay_out), range(len(pieces)))
        return cls(tuple(parts), tuple(at.stop - at.start for at in pieces))

    @property
    def is_large(self) -> bool:
        return sum(self.sizes) >= 2 * _SMALLEST_SHARD

    def expect(self, table: Table, like: Any) -> Expected:
        """One pass. It is repeated, so it is built thoroughly whatever the size of the data."""
        return self.total(lambda chunks: expect(table, chunks, like), thorough=True)

    def total(self, function: Callable[[Chunks], Any], thorough: bool = False) -> Any:
        """The sum of `function` over the shards."""
        if self.traced:
            return function(self.parts[0])
        results = self.run(function, thorough=thorough)
        return reduce(lambda total, part: jax.tree.map(np.add, total, part), results)

    def sample(self, n_persons: int) -> tuple["Shards", int]:
        """Evenly spread chunks that hold `n_persons` or more, and how many each stands for."""
        rows = self.parts[0].codes.shape[-1]
        stride = max(1, min(sum(self.sizes) // n_persons, self.sizes[0] // rows))
        return self._replace(parts=tuple(part.thinned(stride) for part in self.parts)), stride

    def run(self, function: Callable[..., Any], *by_part: Any, thorough: bool = False) -> list[Any]:
        """`function` of each shard, and of its entry in each of `by_part`."""
        built = on_host(function, "thorough" if thorough or self.is_large else "quick")
        calls = list(zip(self.parts, *by_part, strict=True))
        if len(calls) == 1:
            return [built(self.parts[0].loaded(None), *calls[0][1:])]

        def of_part(at: int) -> Any:
            chunks, *rest = calls[at]
            return jax.block_until_ready(built(chunks.loaded(device_for(at, len(calls))), *rest))

        return across_cores(on_host(of_part), range(len(calls)))


def load_of(nodes: Any, members: Any) -> tuple[int, int]:
    """The nodes and the blocks of a grid, where they are enough to matter to the layout."""
    several = nodes.ndim > 1 and nodes.shape[1] > 1
    return len(nodes) * several, 1 if members is None else len(members)


def count_for(n_persons: int, load: tuple[int, int]) -> int:
    """How many shards are worth their threads. A person costs more on a large grid."""
    cost = np.clip(load[0] * load[1] // 128, 1, 16)
    return int(np.clip(n_persons * cost // _SMALLEST_SHARD, 1, len(workers())))
