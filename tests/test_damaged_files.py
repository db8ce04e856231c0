"""Whatever a file holds, the outcome is a result or an InputError; and the limits hold."""

import gzip
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtjax
from irtjax import InputError
from irtjax.data.formats import contents, statistical_files, workbooks
from irtjax.data.side_tables import as_table
from tests.saving import CODES, EXAM, IDS, KEY_TABLE, save, saved

WIDE = EXAM.reset_index()
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.binary(max_size=4)), min_size=1)
PIECES = [*',;\t\n\n\r "|-.019ABë{}[]:', "ABCDA", "01101", "KEY", "NA", "sep=", "item", "key", "q1"]


def outcome(function, *arguments, **options):
    """Anything but an InputError passes through, and fails the test."""
    with suppress(InputError):
        return function(*arguments, **options)


def assert_sound(data):
    if data is not None:
        assert data.codes.shape == (len(data.ids), len(data.items))
        assert data.codes.max() < data.codebook.width


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@pytest.fixture(scope="module")
def samples(folder):
    forms = "csv", "csv.gz", "xlsx", "ods", "parquet", "jsonl", "sav", "dta", "xpt"
    found = {form: save(WIDE, folder, form).read_bytes() for form in forms}
    np.save(folder / "table.npy", CODES + 1)
    strings = EXAM.fillna(" ").agg("".join, axis=1)
    found["dat"] = "\n".join(map(" ".join, zip(IDS, strings, strict=True))).encode()
    return found | {"npy": (folder / "table.npy").read_bytes()}


@pytest.mark.parametrize(
    "form", ["csv", "csv.gz", "dat", "xlsx", "ods", "parquet", "npy", "jsonl", "sav", "dta", "xpt"]
)
@settings(max_examples=12)
@given(edits=EDITS)
def test_a_damaged_file(form, samples, folder, edits):
    content = bytearray(samples[form])
    for place, length, new in edits[:3]:
        content[(at := int(place * len(content))) : at + length] = new
    (path := folder / f"damaged.{form}").write_bytes(content)
    assert_sound(outcome(irtjax.read, path))


@settings(max_examples=100)
@given(
    text=st.lists(st.sampled_from(PIECES), max_size=40).map("".join),
    layout=st.sampled_from([None, "fixed", "long"]),
    suffix=st.sampled_from(["csv", "csv", "csv", "jsonl"]),
)
def test_arbitrary_text(folder, text, layout, suffix):
    path = saved(folder, text, f"any.{suffix}")
    assert_sound(outcome(irtjax.read, path, layout=layout))
    assert_sound(outcome(irtjax.read, EXAM, key=path))
    outcome(as_table, path)


@pytest.mark.parametrize(
    "suffix", ["xls", "xlsb", "parquet", "npy", "sav", "por", "sas7bdat", "gz"]
)
def test_a_file_that_is_not_what_its_name_says(suffix, tmp_path):
    with pytest.raises(InputError, match=f"Cannot read .*exam.{suffix}"):
        irtjax.read(saved(tmp_path, KEY_TABLE.to_csv(), f"exam.{suffix}"))


def test_the_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MOST_UNPACKED", 2**20)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,0\n" * 2**19))
    with pytest.raises(InputError, match="unpacks to more than"):
        irtjax.read(tmp_path / "a.csv.gz")
    monkeypatch.setattr(workbooks, "MOST_UNPACKED", 2**20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("xl/sharedStrings.xml", b" " * 2**21)
    with pytest.raises(InputError, match="unpacks to more than"):
        irtjax.read(tmp_path / "a.xlsx")


def test_a_cell_in_the_far_corner_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD100000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="stray cell"):
        irtjax.read(tmp_path / "a.xlsx")


def test_columns_codes_and_cells_are_limited(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="more than 120,000 columns"):
        irtjax.read(saved(tmp_path, ("1," * 120_000 + "1\n") * 3))
    with pytest.raises(InputError, match="limit is 120,000"):
        irtjax.read(saved(tmp_path, "ABCDA" * 24_001))
    with pytest.raises(InputError, match="item2 has more than 120"):
        irtjax.read(np.arange(484).reshape(-1, 2) % [2, 242])
    monkeypatch.setattr(statistical_files, "MOST_CELLS", 700)
    with pytest.raises(InputError, match="60 rows of 13 columns"):
        irtjax.read(save(WIDE, tmp_path, "sav"))
