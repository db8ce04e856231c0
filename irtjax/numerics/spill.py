"""Arrays that wait in a temporary file, and take memory only while they are in use."""

import mmap
import tempfile
import weakref
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np

from irtjax.errors import InputError


class Spill:
    """The file has no name, so it goes with its last array, or with the process."""

    def __init__(self) -> None:
        self.file, self._end, self._lock = tempfile.TemporaryFile(), 0, Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def keep(self, array: np.ndarray, used: int | None = None) -> "Spilled":
        """Rows past the `used` ones are zeros, which need not be written."""
        with self._lock:
            offset = self._end
            self._end += array.nbytes + -array.nbytes % mmap.ALLOCATIONGRANULARITY
            try:
                self.file.truncate(self._end)
                self.file.seek(offset)
                self.file.write(np.ascontiguousarray(array[:used]).data)
                self.file.flush()
            except OSError as error:
                raise InputError(
                    f"Streaming needs room in {tempfile.gettempdir()}: {error.strerror}. Set "
                    "TMPDIR to a folder with two bytes free for each response."
                ) from None
        return Spilled(self, offset, array.shape, array.dtype)


@dataclass(frozen=True)
class Spilled:
    spill: Spill
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        size = int(np.prod(self.shape)) * self.dtype.itemsize
        pages = mmap.mmap(
            self.spill.file.fileno(), size, offset=self.offset, access=mmap.ACCESS_READ
        )
        return np.array(np.frombuffer(pages, self.dtype).reshape(self.shape), dtype, copy=copy)
