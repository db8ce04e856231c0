"""Writing a file so that no failure can leave half of it."""

import os
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from secrets import token_hex

from irtjax.errors import InputError


def write_atomically(path: str | PathLike[str], content: str | bytes | Iterator[bytes]) -> None:
    """Readers see the old file or the whole new one, whatever happens on the way."""
    content = content.encode() if isinstance(content, str) else content
    blocks = [content] if isinstance(content, bytes) else content
    try:
        if is_stream(path):
            with Path(path).open("wb") as stream:
                stream.writelines(blocks)
        else:
            _replace(Path(path).resolve(), blocks)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def is_stream(path: str | PathLike[str]) -> bool:
    """A device or a pipe, such as /dev/stdout, which must be written to and never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def _replace(target: Path, blocks: Iterable[bytes]) -> None:
    draft = target.with_name(f".{target.name}.{token_hex(4)}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.writelines(blocks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()
