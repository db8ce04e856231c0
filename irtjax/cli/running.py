"""What every command does around its work: errors, the compile cache and output files."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from pathlib import Path
from typing import Any

import click

from irtjax.errors import ConvergenceWarning, InputError

NOT_CONVERGED = 3


class BadInput(click.ClickException):
    exit_code = 2


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Turn on the compile cache, and word errors and warnings for the command line."""

    @wraps(function)
    def run(**options: Any) -> None:
        _use_compile_cache()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            try:
                function(**options)
            except InputError as error:
                raise BadInput(in_flags(str(error))) from None
            finally:
                for message in dict.fromkeys(str(warning.message) for warning in caught):
                    click.echo(f"Warning: {in_flags(message)}", err=True)

    return run


def in_flags(message: str) -> str:
    """A message with `key=` written `--key`, for the options that the running command has."""
    from irtjax.workflow.summary import printable

    context = click.get_current_context()
    flags = {flag for parameter in context.command.params for flag in parameter.opts}

    def rewrite(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), (match[2] or "").strip("'")
        if f"--{name}" not in flags:
            return match[0]
        return {"": f"--{name}", "True": f"--{name}", "False": f"--no-{name}"}.get(
            value, f"--{name} {value}"
        )

    return printable(re.sub(r"\b([a-z_]+)=('\w+'|\w+)?", rewrite, message))


def protect(inputs: Iterable[Any], outputs: Iterable[Path]) -> None:
    """Refuse, before any work, to write over a file that is read."""
    existing = [
        each for each in inputs if isinstance(each, str | Path) and os.access(each, os.F_OK)
    ]
    for output in outputs:
        if output.exists() and any(output.samefile(each) for each in existing):
            raise InputError(f"The output {output} would overwrite an input. Choose another out=.")


def deliver(blocks: Iterator[bytes], out: Path | None) -> None:
    """CSV to a file or to stdout, as UTF-8 whatever the locale."""
    from irtjax.data.atomic import write_atomically

    if out is not None:
        write_atomically(out, blocks)
    elif sys.stdout.isatty():
        from irtjax.workflow.summary import printable

        for block in blocks:
            click.echo("\n".join(map(printable, block.decode().splitlines())))
    else:
        for block in blocks:
            click.echo(block, nl=False)


def show(table: Any, as_csv: bool) -> None:
    """A small table, aligned or as CSV."""
    from irtjax.data.export import to_csv
    from irtjax.workflow.summary import printable

    if as_csv:
        deliver(to_csv(table), None)
    else:
        text = table.to_string(float_format="{:.3f}".format, na_rep="")
        click.echo("\n".join(printable(line.rstrip()) for line in text.split("\n")))


def write_folder(out: Path, contents: Mapping[str, Any]) -> None:
    """Tables that have rows, banks and bytes, by file name."""
    from irtjax.data.atomic import write_atomically
    from irtjax.data.export import to_csv

    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}.") from None
    names = [name for name, each in contents.items() if not getattr(each, "empty", False)]
    for name in names:
        if name.endswith(".json"):
            contents[name].save(out / name)
        else:
            write_atomically(
                out / name, to_csv(contents[name]) if name.endswith(".csv") else contents[name]
            )
    click.echo(f"\nWrote {', '.join(names[:-1])} and {names[-1]} to {out}", err=True)


def _use_compile_cache() -> None:
    """Per user and private, since whoever can write to the cache can run code through it."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        try:
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "irtjax"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
                return
            folder.chmod(0o700)
        except (OSError, RuntimeError):
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", 0)
