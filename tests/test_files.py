"""CSV files as people save them."""

import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import irtjax
from irtjax import InputError
from irtjax.data.export import to_csv
from tests.test_codes import RATINGS

IDS = ["007", "Zoë", "Müller, Jürgen", *(f"0{number}" for number in range(100, 157))]
FRAME = (RATINGS[:60] / 2).set_axis(pd.Index(IDS, name="student"))
CLEAN = FRAME.to_csv(lineterminator="\n")
VARIANTS = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": FRAME.to_csv(sep=";", decimal=",").encode(),
    "tabs": FRAME.to_csv(sep="\t").encode(),
    "quoted": FRAME.to_csv(quoting=1).encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "blank rows": (CLEAN.replace("\n0120", "\n\n,,,,,,,,,,,,\n0120") + "\n \n").encode(),
    "title": f"Spring exam\n\n{CLEAN}".encode(),
    "title from a spreadsheet": f"Spring exam{',' * 12}\n{CLEAN}".encode(),
    "padded": FRAME.map(" {} ".format).to_csv().encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "no header": FRAME.to_csv(header=False).encode(),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_read_as_the_clean_file(variant, tmp_path):
    (path := tmp_path / ("exam.csv.gz" if variant == "gzip" else "exam.csv")).write_bytes(
        VARIANTS[variant]
    )
    data = irtjax.read(path)
    assert_array_equal(data.codes, RATINGS[:60])
    assert list(data.ids) == IDS
    assert variant == "no header" or data.items == list(FRAME)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("q2,", "q1,").encode(), "Line 1 .* q1"),
        (CLEAN.replace("\n0120,", "\n0120,1,").encode(), "[Ll]ine 25"),
        (b"a,b,c\n1,0,1\n1,0\n0,0,1\n", "[Ll]ine 3"),
        (b"1,2,3\n2,3,1\n3,1,2\n1,2,2\n", "header="),
        (b"a,b,c\n", "no rows"),
        (b"", "empty"),
        (bytes(range(256)), "not a text file"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(content, message, tmp_path):
    (path := tmp_path / "exam.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        irtjax.read(path)


def test_a_file_with_no_header_keeps_rows_that_are_mostly_empty(tmp_path):
    sparse = FRAME.copy()
    sparse.iloc[:2, 1:] = None
    sparse.to_csv(tmp_path / "exam.csv", header=False)
    assert list(irtjax.read(tmp_path / "exam.csv").ids) == IDS


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere.csv"):
        irtjax.read(tmp_path / "nowhere.csv")


@given(st.text("=+-@'\"<>[]$_, ;a1ë", min_size=1, max_size=6).map(str.strip).filter(bool))
def test_names_stay_text_and_read_back_unchanged(tmp_path_factory, name):
    frame = FRAME.rename(index={"007": name}, columns={"q3": name})
    (path := tmp_path_factory.getbasetemp() / "names.csv").write_bytes(b"".join(to_csv(frame)))
    cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False)
    assert not cells.stack().str.match("[=+@-]").any()
    data = irtjax.read(path)
    assert (data.ids[0], data.items[2]) == (name, name)
