"""Writing a file so that no failure can leave half of it."""

import os
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from secrets import token_hex

from irtjax.errors import InputError


def write_atomically(path: str | PathLike[str], content: str | bytes | Iterator[bytes]) -> None:
    """Readers see the old file or the whole new one, whatever happens on the way."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{token_hex(4)}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            content = content.encode() if isinstance(content, str) else content
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if draft.exists():
            draft.unlink()
