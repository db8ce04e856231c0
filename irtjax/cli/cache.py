"""What the commands keep on disk, so that the next one starts sooner."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import click
lazy import equinox
lazy import jax

from irtjax.errors import InputError
lazy from irtjax.data.atomic import write_atomically
lazy from irtjax.numerics.cores import n_cores
lazy from irtjax.numerics.programs import for_one_job

_SMALL = 2**21  # persons x items x codes


def use() -> None:
    """Turn on JAX's cache of compiled programs."""
    if jax.config.values["jax_compilation_cache_dir"] is None and (folder := _folder()):
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", 0)


def hurry(data: Any, n_dimensions: Any = 1) -> None:
    """For the rest of a command that meets few shapes, and whose time would go to building."""
    # An exported program pins its results to one device.
    folder = _folder() if jax.device_count() == 1 else None
    is_small = len(data) * data.tally.size <= _SMALL and n_dimensions in (None, 1)
    job = for_one_job(Traces(folder) if folder else None, is_small)
    click.get_current_context().with_resource(job)


class Traces:
    """Traced programs, named for all that tracing depends on."""

    def __init__(self, folder: Path) -> None:
        settings = sorted(item for item in os.environ.items() if item[0].startswith("JAX_"))
        versions = sys.version, jax.__version__, equinox.__version__
        sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
        self._folder = folder
        self._world = sha256(repr((versions, settings, n_cores())).encode() + b"".join(sources))

    def fetch(self, key: bytes, make: Callable[[], bytes]) -> bytes:
        path = self._folder / f"trace-{sha256(self._world.digest() + key).hexdigest()}"
        with suppress(OSError):
            kept = path.read_bytes()
            if kept[:32] == sha256(kept[32:]).digest():
                return kept[32:]
        content = make()
        with suppress(InputError):  # a full disk costs only time
            write_atomically(path, sha256(content).digest() + content)
        return content


def _folder() -> Path | None:
    """Per user and private, since whoever can write to the cache can run code through it."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "irtjax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
            return None
        folder.chmod(0o700)
    except OSError, RuntimeError:
        return None
    return folder
