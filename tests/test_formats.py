"""Every format gives the responses, the key and the side tables of the CSV file."""

import json
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import irtjax
from irtjax import InputError
from irtjax.data.side_tables import as_table
from irtjax.data.structure import read_structure
from tests.saving import (
    ANSWERS,
    CODES,
    EXAM,
    FORMATS,
    IDS,
    KEY_TABLE,
    assert_is_exam,
    key_of,
    rows_of,
    save,
    saved,
    write_xlsx,
)
from tests.test_codes import BINARY, RATINGS

WIDE = EXAM.reset_index()
LONG = WIDE.melt("student", var_name="item", value_name="resp")
AWKWARD = ["<script>", "=1+1", "$x_", "[red]", "007", "Zoë", 'a "b", c']
WORDS = {1: "never", 2: "rarely", 3: "often", 4: "always"}


@pytest.mark.parametrize("form", FORMATS)
def test_responses_and_keys_in_every_format(form, tmp_path):
    data = irtjax.read(save(WIDE, tmp_path, form), key=save(KEY_TABLE[::-1], tmp_path, form, "key"))
    assert_is_exam(data)
    assert key_of(data) == ANSWERS
    assert_is_exam(irtjax.read(save(LONG, tmp_path, form)))


@pytest.mark.parametrize("form", FORMATS)
def test_side_tables_in_every_format(form, tmp_path):
    table = pd.DataFrame({"item": [7, 7, 8], "option": list("ABA"), "turn": [0, 2, None]})
    rows = read_structure(save(table, tmp_path, form)).rows
    assert {name: {str(k): x.tolist() for k, x in row.items()} for name, row in rows.items()} == {
        "7": {"A": [0], "B": [2]},
        "8": {"A": [0]},
    }
    table = pd.DataFrame({"item": ["007", "Zoë"], "b": [-0.125, 1.5]})
    assert as_table(save(table, tmp_path, form))["b"].map(float).to_dict() == {
        "007": -0.125,
        "Zoë": 1.5,
    }


@pytest.mark.parametrize("form", FORMATS[:8])
def test_names_and_ids_stay_the_same_text(form, tmp_path):
    ids, items = [*AWKWARD, *IDS[7:]], [*AWKWARD, *EXAM.columns[7:]]
    frame = EXAM.set_axis(items, axis=1).set_axis(pd.Index(ids, name="student")).reset_index()
    key = save(KEY_TABLE.assign(item=items), tmp_path, form, "key")
    # SPSS, Stata and SAS allow no such column names.
    if form in ("sav", "dta", "xpt"):
        frame = frame.melt("student", var_name="item", value_name="resp")
    data = irtjax.read(save(frame, tmp_path, form), key=key)
    assert (list(data.ids), data.items, key_of(data)) == (ids, items, ANSWERS)


@pytest.mark.parametrize("form", ["xlsx", "ods", "sav"])
def test_numeric_ids_have_no_decimals(form, tmp_path):
    ids = 20_260_000_001 + np.arange(60)
    data = irtjax.read(save(WIDE.assign(student=ids * 1.0), tmp_path, form))
    assert list(map(str, data.ids)) == list(map(str, ids))


def test_a_sheet_with_a_title_a_margin_and_blank_rows(tmp_path):
    head, *rows = ([None, *row] for row in rows_of(WIDE))
    title = [[], [None, None, "Spring exam"], [None, "Room", 12], []]
    assert_is_exam(irtjax.read(write_xlsx(tmp_path / "a.xlsx", A=[*title, head, [], *rows, []])))
    path = write_xlsx(tmp_path / "a.xlsx", A=[*title, [*head, "q1"], *rows])
    with pytest.raises(InputError, match=r"Line 5 .*sheet A.* q1"):
        irtjax.read(path)


def test_an_error_in_a_cell_is_not_a_blank(tmp_path):
    frame = WIDE.copy()
    frame.loc[9, "q4"] = "#REF!"
    with pytest.raises(InputError, match="#REF! in q4"):
        irtjax.read(save(frame, tmp_path, "xlsx"))


def test_a_workbook_with_several_sheets(tmp_path):
    design = [["item", "steps"], ["q1", 2]]
    sheets = {"Notes": [["Simulated"]], "Key": rows_of(KEY_TABLE), "Design": design, "Sheet3": []}
    path = write_xlsx(tmp_path / "a.xlsx", **sheets, May=rows_of(WIDE))
    for key in (path, "key"):
        assert_is_exam(data := irtjax.read(path, key=key))
        assert key_of(data) == ANSWERS and "sheet May" in data.notes[0]
    assert as_table(path, "design=").loc["q1", "steps"] == "2"

    path = write_xlsx(tmp_path / "b.xlsx", April=rows_of(WIDE[:20]), May=rows_of(WIDE))
    assert_is_exam(irtjax.read(path, sheet="may"))
    with pytest.raises(InputError, match="April, May.*sheet="):
        irtjax.read(path)
    with pytest.raises(InputError, match="April, May.*the name structure"):
        read_structure(path)
    with pytest.raises(InputError, match="Did you mean 'April'"):
        irtjax.read(path, sheet="Aprl")
    with pytest.raises(InputError, match="sheet= is for a workbook"):
        irtjax.read(WIDE, sheet="May")


def spss(folder, frame, words, **options):
    labels = dict.fromkeys(RATINGS, words) | {"sex": {1: "male", 2: "female"}}
    pyreadstat.write_sav(frame, folder / "a.sav", variable_value_labels=labels, **options)
    return folder / "a.sav"


def test_user_missing_values_are_missing_unless_they_are_omissions(tmp_path):
    frame, expected = RATINGS[:60] + 1, RATINGS[:60].to_numpy().copy()
    frame.iloc[:3, 0], expected[:3, 0] = [8, 9, -1], -1
    ranges = {"q1": [{"lo": 8, "hi": 9}, -1]}
    path = spss(tmp_path, frame, WORDS | {8: "skipped"}, missing_ranges=ranges)
    assert_array_equal(irtjax.read(path).codes, expected)
    expected[0, 0] = -2
    for omitted in (8, "skipped"):
        assert_array_equal(irtjax.read(path, omitted=omitted).codes, expected)


def test_value_labels_give_order_and_name_groups(tmp_path):
    path = spss(tmp_path, (RATINGS + 1).assign(sex=[1, 2] * 400), WORDS)
    assert list(irtjax.read(path, group="sex").groups.categories) == ["male", "female"]
    fit = irtjax.fit(path, items="q1:q12")
    assert set(fit.items["model"]) == {"gpcm"}
    assert_array_equal(fit.data.codes, RATINGS)
    backwards = irtjax.read(path, group="sex", categories=list(WORDS.values())[::-1])
    assert_array_equal(backwards.codes, 3 - RATINGS)


def test_a_label_does_not_make_a_stray_code_a_category(tmp_path):
    frame = RATINGS[:60] + 1
    frame.iloc[0, 0] = 9
    path = spss(tmp_path, frame, WORDS | {9: "no answer"})
    with pytest.raises(InputError, match="code 9 in q1.*missing="):
        irtjax.read(path)
    assert irtjax.read(path, missing="no answer").n_missing == 1


def test_a_key_may_give_the_labels_or_the_codes(tmp_path):
    frame = pd.DataFrame(CODES + 1, columns=list(EXAM)).replace(0, np.nan)
    path = spss(tmp_path, frame, dict(enumerate("ABCD", 1)))
    by_label, by_code = irtjax.read(path, key=ANSWERS), irtjax.read(path, key="432144332214")
    assert_array_equal(by_label.codes, CODES)
    assert [x.key for x in by_label.codebook.items] == [x.key for x in by_code.codebook.items]
    with pytest.raises(InputError, match="could be options"):
        irtjax.fit(path)


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    path = save(WIDE, tmp_path, "sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r'pip install "\.\[spss\]"'):
        irtjax.read(path)


def test_the_json_lines_of_py_irt(tmp_path):
    ids = [*AWKWARD, *IDS[7:]]
    subjects = [
        {"responses": row.to_dict(), "subject_id": name}
        for name, (_, row) in zip(ids, BINARY[:60].iterrows(), strict=True)
    ]
    del subjects[1]["responses"]["q2"]
    subjects[2]["responses"] = {}
    expected = BINARY[:60].to_numpy().copy()
    expected[1, 1] = expected[2] = -1
    data = irtjax.read(saved(tmp_path, "\n".join(map(json.dumps, subjects)), "a.jsonlines"))
    assert_array_equal(data.codes, expected)
    assert (list(data.ids), data.items) == (ids, list(BINARY))
    for text, message in [
        ('{"subject_id": "a", "responses": {"q1": 1, "q1": 0}}', "Person a .* item q1"),
        ('{"subject_id": "a", "responses": {"q1": 1}}\n{"subject_id"', "Line 2 .* JSON"),
    ]:
        with pytest.raises(InputError, match=message):
            irtjax.read(saved(tmp_path, text, "a.jsonl"))


def test_a_run_of_items_by_its_ends():
    assert_is_exam(irtjax.read(WIDE.assign(total=7), items="q1:q12"))
    with pytest.raises(InputError, match="no column 'q13'"):
        irtjax.read(WIDE, items="q1:q13")


def test_the_commands_read_a_sheet_and_lines_of_fixed_width(run, tmp_path):
    write_xlsx(tmp_path / "a.xlsx", April=rows_of(BINARY[:9]), May=rows_of(BINARY))
    lines = (f"{n:3}{''.join(map(str, row))}\n" for n, row in enumerate(BINARY.to_numpy()))
    saved(tmp_path, "".join(lines), "a.dat")
    assert run("fit a.xlsx --sheet May --out results").exit_code == 0
    scores = run("score results/model.json a.dat --layout fixed --id 1-3 --items 4-15").stdout
    assert scores == run("score results/model.json binary.csv").stdout
