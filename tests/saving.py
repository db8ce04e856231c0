"""A small simulated exam, and tables saved in every format."""

import gzip
import json
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import pandas as pd
import pyreadstat
from numpy.testing import assert_array_equal

from tests.test_codes import LETTERS, OPTIONS

IDS = [f"{number:04}" for number in range(7, 67)]
EXAM = LETTERS[:60].set_axis(pd.Index(IDS, name="student")).astype(object)
CODES = OPTIONS[:60].to_numpy().copy()
for _person, _item in ((2, 0), (3, 5), (4, 10), (4, 11)):
    EXAM.iloc[_person, _item], CODES[_person, _item] = None, -1
ANSWERS = "DCBADDCCBBAD"
KEY_TABLE = pd.DataFrame({"item": list(EXAM), "key": list(ANSWERS)})


def key_of(data):
    return "".join(item.labels[place] for item in data.codebook.items for place in item.key)


def assert_is_exam(data, ids=IDS, named=True):
    assert_array_equal(data.codes, CODES)
    assert list(data.ids) == list(ids)
    assert data.items == [f"{'q' if named else 'item'}{n + 1}" for n in range(12)]


def rows_of(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


def write_xlsx(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(path)
    return path


def write_ods(path, rows):
    def cell(value):
        if isinstance(value, str):
            inside = f'office:value-type="string"><text:p>{escape(value)}</text:p>'
        else:
            inside = ">" if value is None else f'office:value-type="float" office:value="{value}">'
        return f"<table:table-cell {inside}</table:table-cell>"

    table = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet1">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def _write_lines(frame, path):
    names, *rows = rows_of(frame)
    path.write_text("".join(json.dumps(dict(zip(names, x, strict=True))) + "\n" for x in rows))


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: write_xlsx(path, Sheet1=rows_of(frame)),
    "ods": lambda frame, path: write_ods(path, rows_of(frame)),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": _write_lines,
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}
FORMATS = [*WRITERS, "csv.gz", "xlsx.gz", "parquet.gz", "sav.gz"]


def save(frame, folder, form, name="table"):
    kind = form.removesuffix(".gz")
    WRITERS[kind](frame, plain := folder / f"{name}.{kind}")
    if form != kind:
        (folder / f"{name}.{form}").write_bytes(gzip.compress(plain.read_bytes()))
    return folder / f"{name}.{form}"


def saved(folder, text, name="exam.txt"):
    (folder / name).write_text(text, "utf-8")
    return folder / name
