"""A sheet of an Excel or OpenDocument workbook, as the text of a CSV file."""

import io
import json
import re
import subprocess
import sys
import zipfile
from typing import Any

from irtjax.data.formats import sheet_process
from irtjax.data.formats.contents import FilePath, read_bytes
from irtjax.errors import InputError, listing, unknown

MOST_UNPACKED = 2**30
_LEAST_MEMORY, _MEMORY_PER_BYTE = 2**30, 16
_ASIDE = re.compile(
    r"\b(keys?|design|structure|dimensions?|testlets?|notes?|read ?me|info|instructions?|cover"
    r"|codebook)\b",
    re.IGNORECASE,
)


class Workbook:
    def __init__(self, path: FilePath) -> None:
        self._path, self._bytes = path, read_bytes(path)
        size = len(self._bytes)
        if self._bytes.startswith(b"PK"):
            size = self._unpacked_size()
        self._memory = _LEAST_MEMORY + _MEMORY_PER_BYTE * size
        self._names: list[str] = json.loads(self._ask(None))

    def text(self, name: str) -> str:
        text = self._ask(name).replace("\r\n", "\n").replace("\r", "\n")
        if not text.strip(',\n" '):
            raise InputError(f"The sheet {name} of {self._path} is empty.")
        return text

    def sheet_called(self, name: Any) -> str | None:
        wanted = str(name).strip().casefold()
        return next((each for each in self._names if each.strip().casefold() == wanted), None)

    def choose(self, sheet: Any, holding: str | None) -> tuple[str, list[str]]:
        """The sheet to read, and the others that are in use.

        `holding` is the word for a table beside the responses, such as `key`.
        """
        if sheet is not None:
            if (name := self.sheet_called(sheet)) is None:
                raise InputError(f"sheet=: {unknown('sheet', str(sheet), self._names)}")
            return name, []
        used = json.loads(self._ask(True)) if len(self._names) > 1 else self._names
        named = [name for name in used if holding and holding.removesuffix("s") in name.lower()]
        likely = named or [name for name in used if not _ASIDE.search(name.replace("_", " "))]
        if not used:
            raise InputError(f"{self._path} has only empty sheets.")
        if len(likely := likely or used) > 1:
            remedy = (
                f"Give just one of them the name {holding}, or save it as a file of its own."
                if holding
                else "Name the one that holds the responses with sheet=."
            )
            raise InputError(f"{self._path} has the sheets {listing(used, 12)}. {remedy}")
        return likely[0], [name for name in used if name != likely[0]]

    def _unpacked_size(self) -> int:
        try:
            size = sum(x.file_size for x in zipfile.ZipFile(io.BytesIO(self._bytes)).infolist())
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise self._unreadable(error) from None
        if size > MOST_UNPACKED:
            raise InputError(
                f"{self._path} unpacks to more than {MOST_UNPACKED / 2**30:g} GiB, which is the "
                "limit for a workbook. Save the sheet as CSV."
            )
        return size

    def _ask(self, question: str | bool | None) -> str:
        program = [sys.executable, "-P", sheet_process.__file__]
        done = subprocess.run(
            [*program, str(self._memory), json.dumps(question)],
            input=self._bytes,
            capture_output=True,
        )
        if done.returncode == 0:
            return done.stdout.decode()
        said = done.stdout if done.returncode == sheet_process.REFUSED else done.stderr
        if re.search(b"memory allocation|MemoryError|Cell limit", said):
            raise InputError(
                f"{self._path} is damaged, or a sheet spans far more cells than it fills. Delete "
                "any stray cell beyond the table (Ctrl+End goes there), or save the sheet as CSV."
            )
        raise self._unreadable(said.decode(errors="replace").strip().rpartition("\n")[2])

    def _unreadable(self, cause: object) -> InputError:
        return InputError(
            f"Cannot read {self._path} as a workbook ({cause}). Open it in a spreadsheet, and "
            "save it as .xlsx or CSV with no password."
        )
