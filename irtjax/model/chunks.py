"""Responses laid out for passes over the data: small integers, in chunks of a fixed size."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from irtjax.numerics.pytrees import pytree
from irtjax.numerics.spill import Spill, Spilled

MISSING = -1
_NEVER = 127  # a category that no response has, for padding
FEWEST_ROWS = 8192  # all smaller samples have one shape


@pytree
class Features:
    """The indicators that a chunk is expanded into: one for each category above an item's first.

    Unless the data are `complete`, each item has one more, for a missing response. Where they are
    `listed` there are none: a chunk has a person's responses as rows of the flat table.
    """

    items: Int[Array | np.ndarray, " feature"]
    categories: Int[Array | np.ndarray, " feature"]
    complete: bool = eqx.field(static=True)
    listed: bool = eqx.field(static=True, default=False)

    @classmethod
    def for_lists(cls) -> "Features":
        return cls(np.zeros(0, np.int32), np.zeros(0, np.int8), complete=False, listed=True)

    @classmethod
    def of(cls, used: np.ndarray, complete: bool) -> "Features":
        """Features for an `[item, category]` mask, padded so that similar data share a shape."""
        n_items, width = used.shape
        items, above = np.nonzero(used[:, 1:])
        layers = -(-len(items) // n_items)
        spare = n_items * (width - 1 if 3 * layers >= 2 * (width - 1) else layers) - len(items)
        categories = np.concatenate([above + 1, np.full(spare, _NEVER)]).astype(np.int8)
        return cls(np.pad(items, (0, spare)).astype(np.int32), categories, complete)

    @property
    def chunk_rows(self) -> int:
        """Persons in a chunk: few enough to stay in one core's cache, or enough to fill a GPU."""
        if jax.default_backend() == "cpu":
            return 256
        return int(np.clip(2 ** int(np.log2(2**25 / len(self.items))), 256, 2**16))

    def rows_for(self, n_nodes: int, n_blocks: int) -> int:
        """Fewer where a person has so many nodes that a chunk would leave the cache, or a GPU."""
        cells = n_nodes * n_blocks
        if jax.default_backend() != "cpu":
            return min(self.chunk_rows, max(256, 2**27 >> cells.bit_length()))
        if n_blocks > 1:
            return 64 if cells > 4096 else 128
        return 128 if cells > 2**14 else self.chunk_rows

    def chosen(
        self, codes: Int[Array, "item person"], dtype: Any
    ) -> Float[Array, "feature person"]:
        return (codes[self.items] == self.categories[:, None]).astype(dtype)

    def select(self, table: Array) -> Array:
        """The entries of an `[item, category, ...]` table that belong to the features."""
        return table[self.items, jnp.minimum(self.categories, table.shape[1] - 1)]


@pytree
class Chunks:
    """The first `n_used` chunks hold data, and every `stride`-th is visited. Padding weighs 0.

    `totals` counts the responses in each category. Shards hold equal parts of the whole's.
    Where there are `covariates`, a function of a chunk gets them by that name.
    """

    codes: Int[Array, "chunk item person"]
    weights: Float[Array, "chunk person"]
    features: Features
    totals: Float[Any, "item category"]
    n_used: Int[Any, ""]
    stride: Int[Any, ""]
    covariates: Float[Array, "chunk covariate person"] | None = None

    @classmethod
    def of(
        cls,
        codes: np.ndarray,
        weights: np.ndarray,
        totals: np.ndarray,
        features: Features,
        rows: int | None = None,
        covariates: np.ndarray | None = None,
        room: int = 0,
        place: Any = None,
    ) -> "Chunks":
        """Lay out `[item, person]` categories on a device or in a spill, with `room` for more."""
        rows = rows or features.chunk_rows
        n_used = -(-codes.shape[1] // rows)
        n_chunks = _round_up(max(n_used, -(-max(room, FEWEST_ROWS) // rows)))

        def chunked(array: np.ndarray, dtype: Any) -> np.ndarray:
            whole, rest = divmod(array.shape[1], rows)
            padded = _aligned_zeros((n_chunks, len(array), rows), dtype)
            padded[:whole] = (
                array[:, : whole * rows].reshape(len(array), whole, rows).swapaxes(0, 1)
            )
            padded[whole:n_used, :, :rest] = array[:, whole * rows :]
            return padded

        about = None if covariates is None else chunked(covariates, float)
        dtype = np.int32 if features.listed else np.int8
        laid = chunked(codes, dtype), chunked(weights[None], float)[:, 0], about
        if isinstance(place, Spill):
            laid = jax.tree.map(lambda each: place.keep(each, n_used), laid)
        else:
            laid = jax.device_put(laid, place)
        return cls(laid[0], laid[1], features, totals, np.int32(n_used), np.int32(1), laid[2])

    @classmethod
    def whole(
        cls, codes: np.ndarray, weights: np.ndarray | None, totals: np.ndarray, copies: int = 1
    ) -> "Chunks":
        """Unsharded, for work that is spread in another way. `copies` passes run at once."""
        features, n_persons = Features.of(totals > 0, bool(codes.min() > MISSING)), codes.shape[1]
        powers = (n_persons - 1).bit_length(), (4 * features.chunk_rows // copies).bit_length() - 1
        rows = min(features.chunk_rows, max(256, 2 ** min(powers)))
        return cls.of(
            codes, np.ones(n_persons) if weights is None else weights, totals, features, rows
        )

    @classmethod
    def by_person(
        cls, codes: np.ndarray, counts: np.ndarray | None, totals: np.ndarray, copies: int = 1
    ) -> "Chunks":
        """The same with a column for each person that `counts` stand for."""
        return cls.whole(expanded(codes, counts), None, totals, copies)

    @classmethod
    def traced(cls, codes: Array, weights: Array, n_categories: int) -> "Chunks":
        """The same from traced arrays, whose values cannot guide the layout."""
        n_items, n_persons = codes.shape
        features = Features.of(np.ones((n_items, n_categories), bool), complete=False)
        n_chunks = -(-n_persons // features.chunk_rows)
        spare = -n_persons % n_chunks
        chosen = codes[:, None] == jnp.arange(n_categories)[:, None]
        return cls(
            jnp.pad(codes, ((0, 0), (0, spare))).reshape(n_items, n_chunks, -1).swapaxes(0, 1),
            jnp.pad(weights, (0, spare)).reshape(n_chunks, -1),
            features,
            (chosen * weights).sum(axis=-1),
            n_chunks,
            1,
        )

    @classmethod
    def layout(cls, totals: np.ndarray, complete: bool) -> "Chunks":
        """With no data, for callers that bring their own chunk."""
        nothing: Any = None
        return cls(nothing, nothing, Features.of(totals > 0, complete), totals, nothing, nothing)

    def loaded(self, device: Any) -> "Chunks":
        if not isinstance(self.codes, Spilled):
            return self
        arrays = jax.tree.map(np.asarray, (self.codes, self.weights, self.covariates))
        codes, weights, covariates = jax.device_put(arrays, device)
        return replace(self, codes=codes, weights=weights, covariates=covariates)

    def thinned(self, stride: int) -> "Chunks":
        """A sample of the chunks, with no copy and no new compilation."""
        return replace(self, stride=np.int32(stride))

    def total(self, function: Callable[..., Any], key: Array | None = None) -> Any:
        """The sum over chunks of `function(codes, weights)`, kept at the weights' precision.

        With a random `key`, here and in `map`, one for each chunk is the last argument.
        """

        def add(index: Array, total: Any) -> Any:
            return jax.tree.map(jnp.add, total, of_chunk(index * self.stride))

        of_chunk, shapes = self._prepare(function, key)
        zeros = jax.tree.map(lambda each: jnp.zeros(each.shape, self.weights.dtype), shapes)
        return jax.lax.fori_loop(0, -(-self.n_used // self.stride), add, zeros)

    def map(self, function: Callable[..., Any], key: Array | None = None) -> Any:
        """`function(codes)` for every chunk, joined along its leading axis of persons."""

        def put(at: Array, results: Any) -> Any:
            return jax.tree.map(lambda whole, part: whole.at[at].set(part), results, of_chunk(at))

        of_chunk, shapes = self._prepare(
            lambda codes, _, *key, **about: function(codes, *key, **about), key
        )
        empty = jax.tree.map(lambda s: jnp.zeros((len(self.codes), *s.shape), s.dtype), shapes)
        results = jax.lax.fori_loop(0, self.n_used, put, empty)
        return jax.tree.map(lambda each: each.reshape(-1, *each.shape[2:]), results)

    def _prepare(self, function: Callable[..., Any], key: Array | None) -> tuple[Any, Any]:
        traced_once = jax.jit(function)

        def call(run: Callable[..., Any], at: Any) -> Any:
            keys = () if key is None else (jax.random.fold_in(key, at),)
            about = {} if self.covariates is None else {"covariates": self.covariates[at]}
            return run(self.codes[at], self.weights[at], *keys, **about)

        return lambda at: call(traced_once, at), call(traced_once.eval_shape, 0)


def expanded(codes: np.ndarray, counts: np.ndarray | None) -> np.ndarray:
    return codes if counts is None else codes.repeat(counts.round().astype(int), axis=1)


def _round_up(n_chunks: int) -> int:
    """Powers of two, and finer steps once the padding would matter."""
    power = 2 ** (n_chunks - 1).bit_length()
    step = power // 16 if power > 256 else power
    return -(-n_chunks // step) * step


def _aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """JAX shares a host array that is aligned to 64 bytes, and copies any other."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.int8)
    first = -raw.ctypes.data % 64
    return raw[first : first + size].view(dtype).reshape(shape)
