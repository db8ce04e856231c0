"""Keys as people lay them out, and keys among the responses."""

import pandas as pd
import pytest

import irtjax
from irtjax import InputError
from irtjax.data.read import read_with
from tests.saving import ANSWERS, EXAM, IDS, KEY_TABLE, assert_is_exam, key_of, save, saved

NAMES, LISTED = ",".join(EXAM), ",".join(ANSWERS)
PAIRS = KEY_TABLE.to_csv(index=False, header=False)
KEY_FILES = {
    "item and key": "item,key\n" + PAIRS,
    "no header": PAIRS,
    "other headings": "Question,Correct answer\n" + PAIRS,
    "unknown headings": "Aufgabe,richtig\n" + PAIRS,
    "title": "Spring exam,\n\nitem,key\n" + PAIRS,
    "more columns": KEY_TABLE.assign(marks=1).iloc[::-1, ::-1].to_csv(),
    "numbers": KEY_TABLE.assign(item=range(1, 13))[::-1].to_csv(index=False),
    "capitals": PAIRS.upper(),
    "wide": f"{NAMES}\n{LISTED}\n",
    "wide with a label": f"student,{NAMES}\nKEY,{LISTED}\n",
    "wide with a title": f"Spring exam{',' * 12}\n,{NAMES}\n1,{LISTED}\n",
    "wide with headings": f"item,{NAMES}\nkey,{LISTED}\n",
    "one row": LISTED,
    "one column": "\n".join(["key", *ANSWERS]),
    "string": f"{ANSWERS}\n",
    "labelled string": f"KEY  {ANSWERS}",
    "blocks": f"{ANSWERS[:5]} {ANSWERS[5:10]} {ANSWERS[10:]}",
}


def with_key_row(title="KEY", at=0, answers=ANSWERS):
    row = pd.DataFrame([list(answers)], pd.Index([title], name="student"), EXAM.columns)
    return pd.concat([EXAM[:at], row, EXAM[at:]]).reset_index()


@pytest.mark.parametrize("name", KEY_FILES)
def test_the_layouts_of_a_key_file(name, tmp_path):
    assert key_of(irtjax.read(EXAM, key=saved(tmp_path, KEY_FILES[name], "key.csv"))) == ANSWERS


def test_keys_that_are_not_files():
    indexed = KEY_TABLE.set_index("item")
    for key in (ANSWERS, LISTED, " ".join(ANSWERS), indexed, indexed.T, indexed["key"]):
        assert key_of(irtjax.read(EXAM, key=key)) == ANSWERS
    assert irtjax.read(EXAM, key="D BADDCCBBAD").codebook.items[1].key == ()


@pytest.mark.parametrize(
    ("key", "message"),
    [(ANSWERS[1:], "11 answers for 12 items"), ("absent.xlsx", "Cannot read absent.xlsx")],
)
def test_a_string_that_is_no_key_is_refused(key, message):
    with pytest.raises(InputError, match=message):
        irtjax.read(EXAM, key=key)


@pytest.mark.parametrize(
    ("form", "title", "at"),
    [("csv", "KEY", 30), ("xlsx", "Answer key", 0), ("parquet", "key", 60), ("sav", "Key", 0)],
)
def test_an_evident_key_row_is_the_key_and_no_person(form, title, at, tmp_path):
    path = save(with_key_row(title, at), tmp_path, form)
    assert_is_exam(data := irtjax.read(path))
    assert key_of(data) == ANSWERS
    assert f"The row {title} was taken as the key" in data.notes[-1]
    assert_is_exam(read_with(data.codebook, path))


def test_a_key_row_in_a_long_table_and_beside_weights(tmp_path):
    long = with_key_row().melt("student", var_name="item", value_name="resp")
    assert_is_exam(data := irtjax.read(long))
    assert key_of(data) == ANSWERS
    frame = with_key_row().assign(weight=[None, *[1, 2] * 30])
    assert irtjax.read(save(frame, tmp_path, "csv"), weights="weight").persons.weights.sum() == 90


def test_a_key_row_that_is_marked_beside_the_ids(tmp_path):
    frame = with_key_row("").assign(name=["Answer key", *(f"Name {x}" for x in IDS)])
    data = irtjax.read(save(frame, tmp_path, "csv"), items="q1:q12")
    assert_is_exam(data)
    assert key_of(data) == ANSWERS


def test_key_names_its_row(tmp_path):
    path = save(with_key_row("9999"), tmp_path, "csv")
    assert_is_exam(data := irtjax.read(path, key="9999"))
    assert key_of(data) == ANSWERS
    assert_is_exam(read_with(data.codebook, path, key=9999))
    with pytest.raises(InputError, match="ID 9999 and every answer right"):
        read_with(data.codebook, path)
    with pytest.raises(InputError, match="ID 9999 and every answer right"):
        irtjax.read(path, key=ANSWERS)


def test_a_given_key_corrects_the_row_and_a_bank_refuses_another_form(tmp_path):
    path = save(with_key_row(answers="A" + ANSWERS[1:]), tmp_path, "csv")
    assert_is_exam(data := irtjax.read(path, key=KEY_TABLE))
    assert key_of(data) == ANSWERS and "differs from key= at q1;" in data.notes[-1]
    with pytest.raises(InputError, match="differs from the bank's key at q1.*remove that row"):
        read_with(data.codebook, path)
    assert_is_exam(read_with(data.codebook, path, key="KEY"))


def test_rows_that_may_not_be_the_key_are_refused():
    with pytest.raises(InputError, match="Row 31, Key, could be the key or a person"):
        irtjax.read(with_key_row("Key", 30))
    forms = pd.concat([with_key_row("KEY A"), with_key_row("KEY B", answers="A" * 12)[:1]])
    with pytest.raises(InputError, match="KEY A, KEY B hold different keys"):
        irtjax.read(forms)


def test_a_bank_scores_a_file_that_still_has_its_key_row(tmp_path):
    items = pd.DataFrame({"item": EXAM.columns.repeat(4), "option": list("ABCD") * 12})
    bank = irtjax.bank(items.assign(slope=[0, 1, 2, 3] * 12, intercept=0), "nominal", key=ANSWERS)
    scores = bank.score(save(with_key_row(), tmp_path, "xlsx"))
    pd.testing.assert_frame_equal(scores, bank.score(EXAM), check_index_type=False)
