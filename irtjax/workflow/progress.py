"""A progress bar on stderr for work that takes a while."""

import math
import sys
import threading
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn
from rich.text import Text

_PATIENCE = 2.0  # seconds


class _Times(ProgressColumn):
    def render(self, task: Task) -> Text:
        times = {"so far": task.elapsed, "left": task.time_remaining}
        return Text(
            ", ".join(f"{timedelta(seconds=int(x))} {name}" for name, x in times.items() if x)
        )


class ProgressBar:
    """Shown at once if `wanted`; if that is None, on a terminal once the work has proved long.

    Until it is told how much is done, it shows `text` and the time so far.
    """

    _showing = threading.Lock()  # of bars within bars, the outermost

    def __init__(self, wanted: bool | None, text: str = "Starting") -> None:
        terminal = sys.stderr is not None and sys.stderr.isatty()
        self._wanted, self._is_due = wanted, wanted or (wanted is None and terminal)
        self._text = text
        self._bar: Progress | None = None
        self._first = self._done = 0.0

    def __enter__(self) -> "ProgressBar":
        if self._is_due and self._showing.acquire(blocking=False):
            console = Console(stderr=True)
            self._bar = bar = Progress(
                *(TextColumn("{task.description}", markup=False), BarColumn(24), _Times()),
                console=console,
                transient=console.is_terminal,
                redirect_stdout=False,
                speed_estimate_period=600,
                refresh_per_second=4,
            )
            self._task = bar.add_task(self._text, total=None)
            self._timer = threading.Timer(0 if self._wanted else _PATIENCE, bar.start)
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is None:
            return
        try:
            self._timer.cancel()
            self._timer.join()
            if self._wanted:
                self._bar.start()
            if self._bar.live.is_started:
                self._bar.stop()
        finally:
            self._showing.release()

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
        if self._bar is None:
            return
        if done < self._bar.tasks[0].completed:
            self._bar.reset(self._task)
        # Just short of all, since a finished task's clock stops.
        self._bar.update(self._task, total=1, completed=min(done, 0.999), description=text)
