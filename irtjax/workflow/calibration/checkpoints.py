"""Keeping a long fit's place, so that it can go on after being killed."""

import json
import time
from os import PathLike
from pathlib import Path
from zlib import crc32

import numpy as np

from irtjax.data.atomic import write_atomically
from irtjax.errors import InputError
from irtjax.numerics import processes
from irtjax.workflow.specification.setup import Setup

_FORMAT = "irtjax-checkpoint"
INTERVAL = 5.0  # seconds


class Checkpoint:
    """`vector` is where an earlier run of the same fit had got to, or None."""

    def __init__(self, path: str | PathLike[str], setup: Setup) -> None:
        self._path, self._written = Path(path), time.monotonic()
        titles = " ".join(block.family.title for block in setup.problem.items.blocks)
        parts = setup.data.totals.astype(np.float32), setup.problem.map.free, setup.given
        self._mark = crc32(titles.encode() + b"".join(part.tobytes() for part in parts))
        if setup.data.elsewhere is None:
            self.vector = self._read(setup.given.shape)
        else:
            # All go on from the first one's place, as they may not share a disk.
            own = processes.together(lambda: self._read(setup.given.shape))
            first = processes.gather_json(own if own is None else own.tolist())[0]
            self.vector = first and np.array(first)

    def keep(self, vector: np.ndarray) -> None:
        if time.monotonic() - self._written >= INTERVAL:
            content = {"format": _FORMAT, "fit": self._mark, "vector": vector.tolist()}
            write_atomically(self._path, json.dumps(content))
            self._written = time.monotonic()

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def _read(self, shape: tuple[int, ...]) -> np.ndarray | None:
        if not self._path.parent.is_dir():
            raise InputError(f"checkpoint=: there is no folder {self._path.parent}.")
        if not self._path.exists():
            return None
        try:
            content = json.loads(self._path.read_bytes())
            if (content["format"], content["fit"]) == (_FORMAT, self._mark):
                return np.array(content["vector"], float).reshape(shape)
        except OSError, ValueError, TypeError, LookupError:
            pass
        raise InputError(
            f"{self._path} is not a checkpoint of this model and these data, and has been left as "
            "it is. Delete it, or choose another checkpoint=."
        )
