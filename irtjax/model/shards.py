"""Data split by person, so that every core works on chunks of its own."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import jax
import numpy as np

from irtjax.model.chunks import MISSING, Chunks, Features
from irtjax.model.likelihood import Expected, Table, expect
from irtjax.numerics.cores import across_cores, n_cores
from irtjax.numerics.programs import on_host

_SMALLEST_SHARD = 4096


class Shards(NamedTuple):
    """XLA spreads small operations over cores poorly, so each shard is run from its own thread."""

    parts: tuple[Chunks, ...]
    sizes: tuple[int, ...]
    traced: bool = False

    @classmethod
    def of(cls, codes: np.ndarray, weights: np.ndarray | None, totals: np.ndarray) -> "Shards":
        """From `[item, person]` categories and the weighted count of each."""
        n_persons = codes.shape[1]
        weights = np.ones(n_persons) if weights is None else weights
        features = Features.of(totals > 0, complete=bool(codes.min() > MISSING))
        cores = n_cores()
        count = int(np.clip(n_persons // _SMALLEST_SHARD, 1, cores))
        pieces = list(
            zip(np.array_split(codes, count, 1), np.array_split(weights, count), strict=True)
        )
        parts = across_cores(
            on_host(lambda x: Chunks.of(x[0], x[1], totals / count, features)), pieces
        )
        return cls(tuple(parts), tuple(len(weights) for _, weights in pieces))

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
        results = self._run(function, thorough)
        return reduce(lambda total, part: jax.tree.map(np.add, total, part), results)

    def map(self, function: Callable[[Chunks], Any]) -> Any:
        """NumPy arrays by person, from a function that gives them with their padding."""
        results = self._run(function)

        def join(*leaves: np.ndarray) -> np.ndarray:
            return np.concatenate(
                [np.asarray(x)[:n] for x, n in zip(leaves, self.sizes, strict=True)]
            )

        return jax.tree.map(join, *results)

    def sample(self, n_persons: int) -> tuple["Shards", int]:
        """Evenly spread chunks that hold `n_persons` or more, and how many each stands for."""
        rows = self.parts[0].codes.shape[-1]
        stride = max(1, min(sum(self.sizes) // n_persons, self.sizes[0] // rows))
        return self._replace(parts=tuple(part.thinned(stride) for part in self.parts)), stride

    def _run(self, function: Callable[[Chunks], Any], thorough: bool = False) -> list[Any]:
        built = on_host(function, "thorough" if thorough or self.is_large else "quick")
        if len(self.parts) == 1:
            return [built(self.parts[0])]
        return across_cores(lambda part: jax.block_until_ready(built(part)), self.parts)
