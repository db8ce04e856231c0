"""CSV files as people save them."""

import csv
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
EUROPEAN = FRAME.to_csv(sep=";", decimal=",", lineterminator="\n")
NUMBERED = FRAME.reset_index().rename(lambda row: str(row + 1)).rename_axis("")


def as_r(frame, separator=","):
    text = frame.to_csv(sep=separator, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA")
    return text.replace('"NA"', "NA")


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
    "excel with a sep line": ("sep=;\n" + EUROPEAN).replace("\n", "\r\n").encode("utf-8-sig"),
    "sep line with bars": ("sep=|\n" + FRAME.to_csv(sep="|")).encode(),
    "excel unicode text": FRAME.to_csv(sep="\t", decimal=",", lineterminator="\r\n").encode(
        "utf-16"
    ),
    "excel with empty columns and rows": (
        (EUROPEAN + (";" * 12 + "\n") * 300).replace("\n", ";" * 20 + "\r\n").encode("cp1252")
    ),
    "numbers with a table name": f"Table 1\n{EUROPEAN}".encode(),
    "r write.csv": as_r(FRAME.rename_axis("")).encode(),
    "r write.csv2": as_r(FRAME.rename_axis(""), ";").replace(".", ",").encode(),
    "r row names beside ids": as_r(NUMBERED).encode(),
    "r write.table": as_r(FRAME, " ").removeprefix('"student" ').encode(),
    "r write.table with tabs": FRAME.to_csv(sep="\t").removeprefix("student\t").encode(),
    "trailing separator below the header": CLEAN.replace("\n", ",\n")
    .replace(",\n", "\n", 1)
    .encode(),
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


@pytest.mark.parametrize("empty", ["NA", " "], ids=["r", "spss"])
def test_missing_cells_as_programs_write_them(empty, tmp_path):
    frame = FRAME.mask(RATINGS[:60].to_numpy() == 3)
    frame.to_csv(tmp_path / "exam.csv", sep=";", decimal=",", na_rep=empty, encoding="utf-8-sig")
    assert_array_equal(irtjax.read(tmp_path / "exam.csv").codes, RATINGS[:60].replace(3, -1))


def test_the_row_names_of_a_long_table_are_not_its_persons(tmp_path):
    long = FRAME.reset_index().melt("student", var_name="item", value_name="resp")
    (path := tmp_path / "long.csv").write_text(as_r(long.rename_axis("")), "utf-8")
    data = irtjax.read(path)
    assert_array_equal(data.codes, RATINGS[:60])
    assert list(data.ids) == IDS


@pytest.mark.parametrize("header", [True, False])
def test_one_column(header, tmp_path):
    RATINGS[["q1"]].to_csv(path := tmp_path / "exam.csv", index=False, header=header)
    data = irtjax.read(path)
    assert_array_equal(data.codes, RATINGS[["q1"]])
    assert data.items == ["q1" if header else "item1"]


def test_a_file_with_no_header_and_a_column_of_names_loses_no_row(tmp_path):
    frame = FRAME[["q1", "q2", "q3"]].assign(q2=FRAME["q1"])
    frame.insert(0, "name", [f"Name {each}" for each in IDS])
    frame.to_csv(tmp_path / "exam.csv", header=False)
    assert list(irtjax.read(tmp_path / "exam.csv", items=[2, 3, 4]).ids) == IDS


def test_valid_utf_8_is_never_taken_for_windows_1252(tmp_path):
    text = (RATINGS[:12] - 2).iloc[:, :2].to_csv(index=False).replace("-", "\N{MINUS SIGN}")
    (tmp_path / "exam.csv").write_text(text, "utf-8")
    assert_array_equal(irtjax.read(tmp_path / "exam.csv").codes, RATINGS[:12].iloc[:, :2])


@pytest.mark.parametrize("separator", " ,;\t")
def test_a_few_rows_from_write_table(separator, tmp_path):
    text = as_r(FRAME[:5], separator).removeprefix(f'"student"{separator}')
    (tmp_path / "exam.txt").write_text(text, "utf-8")
    data = irtjax.read(tmp_path / "exam.txt")
    assert_array_equal(data.codes, RATINGS[:5])
    assert (list(data.ids), data.items) == (IDS[:5], list(FRAME))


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
