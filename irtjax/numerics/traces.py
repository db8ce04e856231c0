"""Programs that an earlier process traced. JAX's own cache saves only their compilation."""

import pickle
from collections.abc import Callable
from typing import Any, Protocol

import jax


class Shelf(Protocol):
    def fetch(self, key: bytes, make: Callable[[], bytes]) -> bytes:
        """What was kept under `key`, or else what `make` returns, which is then kept."""


class Recalled:
    """A module's function, traced once for each structure of its arguments, on a shelf."""

    def __init__(self, function: Callable[..., Any], shelf: Shelf, options: dict[str, Any]) -> None:
        self._function, self._shelf, self._options = function, shelf, options
        self._ready: dict[Any, tuple[Callable[..., Any], Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        leaves, structure = jax.tree.flatten((args, kwargs))
        signature = structure, tuple(map(jax.typeof, leaves))
        if signature not in self._ready:
            name = self._function.__module__, self._function.__qualname__
            key = pickle.dumps((name, structure, repr(signature[1])))
            code, results = pickle.loads(
                self._shelf.fetch(key, lambda: self._trace(structure, leaves))
            )
            built = jax.jit(jax.export.deserialize(code).call, compiler_options=self._options)
            self._ready[signature] = built, results
        call, results = self._ready[signature]
        return results.unflatten(call(*leaves))

    def _trace(self, structure: Any, leaves: list[Any]) -> bytes:
        structures = []

        def flat(*leaves: Any) -> list[Any]:
            args, kwargs = structure.unflatten(leaves)
            results, returned = jax.tree.flatten(self._function(*args, **kwargs))
            structures.append(returned)
            return results

        code = jax.export.export(jax.jit(flat))(*leaves).serialize()
        return pickle.dumps((code, structures[0]))
