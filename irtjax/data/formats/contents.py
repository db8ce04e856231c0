"""The bytes or the text of a file, unpacked if it is compressed."""

from os import PathLike, fspath
from pathlib import Path

import pyarrow as pa
lazy from charset_normalizer import from_bytes

from irtjax.errors import InputError

FilePath = str | PathLike[str]

MOST_UNPACKED = 2**31
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def is_packed(path: FilePath) -> bool:
    return Path(path).suffix.lower() in _COMPRESSIONS


def suffix_of(path: FilePath) -> str:
    """That of the file inside, for `exam.xlsx.gz`."""
    return Path(Path(path).stem if is_packed(path) else path).suffix.lower()


def read_bytes(path: FilePath) -> bytes:
    if not is_packed(path):
        return Path(path).read_bytes()
    compression, size = _COMPRESSIONS[Path(path).suffix.lower()], 0
    # The size that a gzip file declares is neither whole nor binding, so it is measured.
    with pa.input_stream(fspath(path), compression) as stream:
        block = bytearray(2**22)
        while count := stream.readinto(block):
            if (size := size + count) > MOST_UNPACKED:
                raise InputError(
                    f"{path} unpacks to more than {MOST_UNPACKED / 2**30:g} GiB, which is the "
                    "limit. Unpack it first, or save the table as Parquet."
                )
    with pa.input_stream(fspath(path), compression) as stream:
        return stream.read(size)


def read_text(path: FilePath) -> str:
    """With every line ending as `\\n`."""
    found = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # Windows-1252 decodes nearly anything, so valid Unicode is Unicode however odd its letters.
    text = str(min(found, key=lambda each: each.encoding == "cp1252", default="")).lstrip("\ufeff")
    if not text or text.isspace() or "\0" in text:
        raise InputError(
            f"{path} is empty, or is not a text file. Save the table as CSV or as an Excel "
            "workbook, under a name that ends in .csv or .xlsx."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
