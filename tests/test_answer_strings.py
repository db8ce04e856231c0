"""Fixed-width lines, and tables with a column of answer strings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import irtjax
from irtjax import InputError
from irtjax.data.read import read_with
from tests.saving import ANSWERS, CODES, EXAM, IDS, KEY_TABLE, assert_is_exam, key_of, save, saved

STRINGS = EXAM.fillna(" ").agg("".join, axis=1).tolist()
DIGITS = [text.translate(str.maketrans("ABCD", "1234")) for text in STRINGS]
NAMES = [f"{'Lee' * (1 + n % 3)}, Zoë{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(60)]


def lines(form, ids=IDS, strings=STRINGS):
    pairs = zip(ids, strings, strict=True)
    return "".join(
        form.format(i=i, s=s, blocks=f"{s[:5]} {s[5:10]} {s[10:]}") + "\n" for i, s in pairs
    )


FILES = {
    "spaced": (lines("{i} {s}"), IDS),
    "digits": (lines("{i}   {s}", strings=DIGITS), IDS),
    "joined": (lines("{i}{s}"), IDS),
    "joined digits": (lines("{i}{s}", strings=DIGITS), IDS),
    "trimmed": ("\r\n".join(map(str.rstrip, lines("{i} {s}").splitlines())), IDS),
    "blocks": (lines("{i} {blocks}"), IDS),
    "background": (lines("{i} M 2026 {s}  17"), IDS),
    "headings": ("Spring exam\n\nID   ANSWERS\n" + lines("{i} {s}"), IDS),
    "names": (lines("{i:20}{s}", NAMES), NAMES),
    "ids of any length": (lines("{i} {s}", range(60), DIGITS), map(str, range(60))),
    "no ids": (lines("{s}"), range(60)),
    "table": ("student,class,answers\n" + lines("{i},x,{s}"), IDS),
    "table with no header": (lines("{i};{s}"), IDS),
    "table of digits": ("student\tmarks\n" + lines("{i}\t{s}", strings=DIGITS), IDS),
}
FILES = {name: (text, list(ids)) for name, (text, ids) in FILES.items()}


@pytest.mark.parametrize("layout", [None, "fixed"])
@pytest.mark.parametrize("name", FILES)
def test_the_file_shows_its_strings(name, layout, tmp_path):
    text, ids = FILES[name]
    assert_is_exam(irtjax.read(saved(tmp_path, text), layout=layout), ids, named=False)


@pytest.mark.parametrize("form", ["xlsx", "parquet", "sav", "frame"])
def test_a_column_of_strings_in_other_formats(form, tmp_path):
    frame = pd.DataFrame({"student": IDS, "marks": STRINGS})
    data = irtjax.read(frame if form == "frame" else save(frame, tmp_path, form), key=ANSWERS)
    assert_is_exam(data, named=False)
    assert key_of(data) == ANSWERS


def test_positions_as_conquest_gives_them(tmp_path):
    text = "".join(f"{n % 2}{IDS[n]}3{s[:8]}77{s[8:]}\n" for n, s in enumerate(DIGITS))
    path = saved(tmp_path, text)
    with pytest.raises(InputError, match="layout='fixed'.*items=.*id="):
        irtjax.read(path)
    data = irtjax.read(path, layout="fixed", id="2-5", items=["7-14", "17-20"], group="1")
    assert_is_exam(data, named=False)
    assert list(data.groups) == [0, 1] * 30
    with pytest.raises(InputError, match="beyond the lines"):
        irtjax.read(path, layout="fixed", items="30-40")


def test_a_field_that_could_be_an_answer_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="positions 1-4, 6, 8-19.*such as 8-19"):
        irtjax.read(saved(tmp_path, lines("{i} B {s}")))


def test_an_item_that_nobody_answered_keeps_its_place(tmp_path):
    path = saved(tmp_path, lines("{i} {s}", strings=[f"{s[:4]} {s[5:]}" for s in STRINGS]))
    assert_array_equal(irtjax.read(path).codes, np.where(np.arange(12) == 4, -1, CODES))


@pytest.mark.parametrize("form", ["{i} {s}", "{i},{s}"])
def test_a_string_with_a_character_too_many_is_refused(form, tmp_path):
    strings = [*STRINGS[:9], "A" + STRINGS[9], *STRINGS[10:]]
    with pytest.raises(InputError, match="row 10 has 13 answers"):
        irtjax.read(saved(tmp_path, lines(form, strings=strings)))


def test_strings_that_lost_their_leading_zeros_are_refused(tmp_path):
    numbers = [int("".join(map(str, row))) for row in (CODES > 1).astype(int)]
    with pytest.raises(InputError, match="leading zeros"):
        irtjax.read(save(pd.DataFrame({"id": IDS, "answers": numbers}), tmp_path, "csv"))


def test_a_key_names_the_items_by_their_numbers(tmp_path):
    data = irtjax.read(saved(tmp_path, lines("{i} {s}")), key=KEY_TABLE[::-1])
    assert_is_exam(data)
    assert key_of(data) == ANSWERS


@pytest.mark.parametrize(
    "text",
    [
        f"KEY  {ANSWERS}\n" + lines("{i} {s}"),
        f"KEY {ANSWERS}\n" + lines("{i}{s}"),
        f"ANSWER KEY  {ANSWERS}\n" + lines("{i} M 2026 {s}"),
        "id,answers\n" + lines("{i},{s}") + f"Key,{ANSWERS}\n",
    ],
)
def test_a_line_with_the_key(text, tmp_path):
    assert_is_exam(data := irtjax.read(saved(tmp_path, text)), named=False)
    assert key_of(data) == ANSWERS
    assert_is_exam(read_with(data.codebook, tmp_path / "exam.txt"), named=False)


@pytest.mark.parametrize("form", ["{i} {s}", "{i}{s}", "{i},{s}"])
@pytest.mark.parametrize("rows", [[0], [3], [2], [4], [2, 4], [1, 3, 5]], ids=str)
def test_a_bank_reads_a_few_strings_rightly_or_not_at_all(form, rows, tmp_path):
    codebook = irtjax.read(EXAM, key=ANSWERS).codebook
    ids, strings = [IDS[row] for row in rows], [STRINGS[row] for row in rows]
    path = saved(tmp_path, lines(form, ids, strings))
    try:
        data = read_with(codebook, path)
    except InputError:
        assert rows in ([2], [3], [4])  # a lone string with blanks does not show its extent
        if "," in form:
            return
        start = len(form) - 1
        data = read_with(codebook, path, layout="fixed", items=f"{start}-{start + 11}")
    assert_array_equal(data.codes, CODES[rows])
