"""Programs that an earlier process traced. JAX's own cache saves only their compilation."""

import pickle
from collections.abc import Callable
from threading import Lock
from typing import Any, Protocol

import jax


class Shelf(Protocol):
    def fetch(self, key: bytes, make: Callable[[], bytes]) -> bytes:
        """What was kept under `key`, or else what `make` returns, which is then kept."""


class Recalled:
    """A module's function, traced once for each structure of its arguments, on a shelf."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._lock = function, Lock()
        self._ready: dict[Any, tuple[Callable[..., Any], Any]] = {}

    def __call__(self, shelf: Shelf, options: dict[str, Any], args: Any, kwargs: Any) -> Any:
        leaves, structure = jax.tree.flatten((args, kwargs))
        types = tuple(map(jax.typeof, leaves))
        signature = structure, types, *options.items()
        with self._lock:
            if signature not in self._ready:
                name = self._function.__module__, self._function.__qualname__
                key = pickle.dumps((name, structure, repr(types)))
                code, shape = pickle.loads(shelf.fetch(key, lambda: self._trace(structure, leaves)))
                built = jax.jit(jax.export.deserialize(code).call, compiler_options=options)
                self._ready[signature] = built, jax.tree.structure(shape)
            call, results = self._ready[signature]
        return results.unflatten(call(*leaves))

    def clear_cache(self) -> None:
        self._ready.clear()

    def _trace(self, structure: Any, leaves: list[Any]) -> bytes:
        outlines = []

        def flat(*leaves: Any) -> list[Any]:
            args, kwargs = structure.unflatten(leaves)
            results = self._function(*args, **kwargs)
            # Their structure would not survive pickling: equinox marks it with a singleton.
            outlines.append(jax.tree.map(lambda _: 0, results))
            return jax.tree.leaves(results)

        code = jax.export.export(jax.jit(flat))(*leaves).serialize()
        return pickle.dumps((code, outlines[0]))
