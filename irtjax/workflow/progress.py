"""A progress bar on stderr for work that takes a while."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

_PATIENCE = 2.0  # seconds


class ProgressBar:
    """Shown at once if `wanted`; if that is None, on a terminal once a fit has proved long."""

    def __init__(self, wanted: bool | None) -> None:
        terminal = sys.stderr is not None and sys.stderr.isatty()
        wait = 0 if wanted else _PATIENCE if wanted is None and terminal else math.inf
        self._from = time.monotonic() + wait
        self._bar: Any = None
        self._first = self._done = 0.0

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def report(self, n_passes: int, loglik: float, distance: float) -> None:
        """The gradient falls about geometrically, so the bar follows its logarithm."""
        if math.isfinite(distance):
            left = math.log(max(distance, 1))
            self._first = max(self._first, left, 1e-9)
            self._done = max(self._done, 1 - left / self._first)
        self.show(self._done, f"Pass {n_passes}, log-likelihood {loglik:.2f}")

    def over(self, values: Iterable[Any], count: int, text: str) -> Iterator[Any]:
        for done, value in enumerate(values, 1):
            self.show(done / count, text)
            yield value

    def show(self, done: float, text: str) -> None:
        if time.monotonic() < self._from:
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            self._bar = Progress(
                console=console, transient=console.is_terminal, redirect_stdout=False
            )
            self._task = self._bar.add_task("", total=1)
            self._bar.start()
        self._bar.update(self._task, completed=done, description=text)
