"""Ctrl-C that always stops a command, without a traceback."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

INTERRUPTED = 130
_AGAIN = 0.5  # seconds


@contextmanager
def stopping_at_ctrl_c() -> Iterator[None]:
    """Imports and JAX's callbacks can swallow or replace a KeyboardInterrupt, so it is repeated."""
    timers: list[threading.Timer] = []

    def interrupt(*_: object) -> None:
        sys.unraisablehook = lambda _: None
        timers.append(threading.Timer(_AGAIN, _thread.interrupt_main))
        timers[-1].start()
        raise KeyboardInterrupt

    is_ours = threading.current_thread() is threading.main_thread()
    is_ours &= signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except BaseException as error:
        if not (timers or isinstance(error, KeyboardInterrupt)):
            raise
        click.echo("\nStopped.", err=True)
        raise SystemExit(INTERRUPTED) from None
    finally:
        for timer in timers:
            timer.cancel()
        if is_ours:
            signal.signal(signal.SIGINT, signal.SIG_IGN if timers else signal.default_int_handler)
