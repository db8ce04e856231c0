"""What every command does around its work: errors, warnings and output files."""

import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import click

from irtjax.cli import cache
from irtjax.cli.interrupts import stopping_at_ctrl_c
from irtjax.cli.mistakes import file_suggestion
from irtjax.errors import ConvergenceWarning, InputError
lazy from irtjax.data.atomic import is_stream, write_atomically
lazy from irtjax.data.export import to_csv
lazy from irtjax.workflow.display import Table, as_text, printable
lazy from irtjax.workflow.progress import ProgressBar

NOT_CONVERGED = 3


class BadInput(click.ClickException):
    exit_code = 2


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Turn on the compile cache, and word errors and warnings for the command line."""

    @wraps(function)
    def run(**options: Any) -> None:
        # Imports and tracing make many objects and few cycles, and collecting them takes a fifth.
        gc.set_threshold(200_000, 50, 100)
        atexit.register(gc.freeze)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with stopping_at_ctrl_c(), _warnings_in_flags():
                cache.use()
                function(**options)
        except InputError as error:
            raise BadInput(in_flags(f"{error}{_near_files(str(error), options)}")) from None
        except MemoryError:
            raise BadInput("There is not enough memory. Try fewer persons or items.") from None
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise  # click then ends quietly
            raise BadInput(
                in_flags(f"{error.filename or 'The output'}: {error.strerror or error}.")
            ) from None

    return run


def in_flags(message: str) -> str:
    """A message with `key=` written `--key`, for the options that the running command has."""
    context = click.get_current_context()
    flags = {flag for parameter in context.command.params for flag in parameter.opts}
    if "irtjax.bank" in message:
        flags |= {"--D", "--deviations", "--categories", "--variance"}

    def rewrite(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), (match[2] or "").strip("'")
        if f"--{name}" not in flags:
            return match[0]
        return {"": f"--{name}", "True": f"--{name}", "False": f"--no-{name}"}.get(
            value, f"--{name} {'none' if value == 'None' else value}"
        )

    message = re.sub(r"\b(fit|bank)\.group\(name\)", "irtjax bank --group NAME", message)
    message = message.replace("irtjax.bank", "the command irtjax bank")
    return printable(re.sub(r"\b([a-z_]+|D)=('[\w-]+'|\w+)?", rewrite, message))


def tell(result: Any, err: bool = False) -> None:
    """Print a result, with its notes naming flags."""
    click.echo(result._as_text(in_flags), err=err)


def working(text: str) -> AbstractContextManager[Any]:
    """Shows on a terminal that long work goes on, where there is no telling how much is left."""
    return ProgressBar(
        False if click.get_current_context().params.get("progress") is False else None, text
    )


def protect(inputs: Iterable[Any], out: Path | None, names: Sequence[str] = ()) -> None:
    """Refuse, before any work, a file, or those `names` in a folder, if unwritable or also read."""
    existing = [
        each for each in inputs if isinstance(each, str | Path) and os.access(each, os.F_OK)
    ]
    outputs = [] if out is None else [out / name for name in names] or [out]
    for output in (each for each in outputs if not is_stream(each)):
        if output.exists() and any(output.samefile(each) for each in existing):
            raise InputError(f"The output {output} would overwrite an input. Choose another out=.")
        if obstacle := _obstacle(output, makes_folder=bool(names)):
            raise InputError(f"Cannot write {output}: {obstacle}")


def deliver(blocks: Iterator[bytes], out: Path | None) -> None:
    """CSV to a file or to stdout, as UTF-8 whatever the locale."""
    if out is not None:
        with working(f"Writing {out}"):
            write_atomically(out, blocks)
    elif sys.stdout.isatty():
        for block in blocks:
            click.echo("\n".join(map(printable, block.decode().splitlines())))
    else:
        for block in blocks:
            click.echo(block, nl=False)


def show(table: Any, as_csv: bool) -> None:
    """A small table, aligned or as CSV."""
    if as_csv:
        deliver(to_csv(table), None)
    else:
        click.echo(as_text([Table(table)]))


def write_folder(out: Path, contents: Mapping[str, Any]) -> None:
    """Tables that have rows, banks and bytes, by file name."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}.") from None
    names = [name for name, each in contents.items() if not getattr(each, "empty", False)]
    for name in names:
        if name.endswith(".json"):
            contents[name].save(out / name)
        elif name.endswith(".csv"):
            deliver(to_csv(contents[name]), out / name)
        else:
            write_atomically(out / name, contents[name])
    click.echo(f"\nWrote {', '.join(names[:-1])} and {names[-1]} to {out}", err=True)


def _obstacle(output: Path, makes_folder: bool) -> str:
    """Why a file cannot be written, if so. It is drafted beside its place, and then moved there."""
    parents = output.resolve().parents
    folder = next(each for each in parents if each.exists())
    if output.is_dir() or not folder.is_dir():
        return "it is a folder." if output.is_dir() else f"{folder} is a file, not a folder."
    if folder != parents[0] and not makes_folder:
        return f"there is no folder {output.parent}. {file_suggestion(output) or 'Make it first.'}"
    if output.exists() and not os.access(output, os.W_OK):
        return "it is read-only."
    try:
        TemporaryFile(dir=folder).close()
    except OSError as error:
        return f"{error.strerror}."
    return ""


def _near_files(message: str, options: Mapping[str, Any]) -> str:
    """Suggestions for the options that may be files, and that the message names."""
    values = [x for each in options.values() for x in (each if isinstance(each, tuple) else [each])]
    named = (x for x in values if isinstance(x, str) and Path(x).suffix and x in message)
    hints = [] if "Did you mean" in message else filter(None, map(file_suggestion, named))
    return "".join(f" {each}" for each in hints)


@contextmanager
def _warnings_in_flags() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            yield
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                click.echo(f"Warning: {in_flags(message)}", err=True)
