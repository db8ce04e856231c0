"""Response codes as people bring them: the answer is right, or the message names the remedy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import irtjax
from irtjax import InputError
from irtjax.data.cells import remap
from tests import oracle

BINARY = oracle.simulated("2pl")[1]
RATINGS = oracle.simulated("gpcm")[1]
OPTIONS = oracle.simulated("nominal")[1]
LETTERS = OPTIONS.map("ABCD".__getitem__)
KEY = dict.fromkeys(OPTIONS, "D")


def same_fit(one, other):
    assert one.loglik == pytest.approx(other.loglik, abs=1e-6)
    pd.testing.assert_frame_equal(one.items, other.items, atol=1e-4)


def with_cell(frame, value, column="q3"):
    changed = frame.astype(object)
    changed.loc[5:9, column] = value
    return changed


@pytest.mark.parametrize("empty", [np.nan, None, pd.NA, "", " ", "NA", "NaN", "masked", "nullable"])
def test_empty_cells_are_missing_and_counted(empty):
    frame = with_cell(BINARY, np.nan).astype(float)
    source = {
        "masked": np.ma.masked_array(BINARY, frame.isna()),
        "nullable": frame.astype("Int64"),
    }.get(str(empty), with_cell(BINARY, empty))
    fit = irtjax.fit(source)
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, frame), abs=1e-3)
    assert "5 missing responses" in str(fit)


@given(
    origin=st.sampled_from([0, 1, 10, -2.0, 1000, 0.25]),
    step=st.sampled_from([1, 10, 0.5, 0.1]),
    form=st.sampled_from([None, "float32", object, str, "array"]),
)
def test_origin_spacing_and_type_of_codes_do_not_matter(origin, step, form):
    frame = origin + RATINGS * (1 if origin < 0 else step)
    source = frame.to_numpy() if form == "array" else frame.astype(form) if form else frame
    assert_array_equal(irtjax.read(source).codes, RATINGS)


def test_booleans_are_right_and_wrong():
    for source in (BINARY == 1, (BINARY == 1).astype(str), BINARY + 1, BINARY * 1.0):
        same_fit(irtjax.fit(source), irtjax.fit(BINARY))


def test_reading_leaves_the_source_alone_and_does_not_follow_it():
    array = BINARY.to_numpy(np.int8).copy(order="F")
    data = irtjax.read(array)
    array[:] = 0
    assert_array_equal(data.codes, BINARY)


@pytest.mark.parametrize(
    ("frame", "stray"),
    [
        *((RATINGS + 1, code) for code in (8, 99, 999, -9, 2.5, "x", ".", np.inf)),
        *((BINARY, code) for code in (9, -1)),
        *((LETTERS, code) for code in ("X", "*", 9, "AB")),
    ],
)
def test_a_stray_code_is_refused_by_name(frame, stray):
    with pytest.raises(InputError, match="missing=.*omitted=") as error:
        irtjax.read(with_cell(frame, stray))
    assert f"code {str(stray).replace('x', 'X')} in q3 " in str(error.value)
    assert irtjax.read(with_cell(frame, stray), missing=stray).n_missing == 5


def test_omitted_is_wrong_but_missing_for_option_models():
    frame = with_cell(LETTERS, "-")
    data = irtjax.read(frame, key=KEY, omitted="-")
    same_fit(irtjax.fit(data, "2pl"), irtjax.fit(frame == "D", "2pl"))
    same_fit(irtjax.fit(data, "nominal"), irtjax.fit(frame, "nominal", key=KEY, missing="-"))


def test_only_a_trailing_run_of_omissions_is_not_reached():
    rows = [[1, 9, 0, 9, 9], [9, 9, 9, 9, 9], [9, 1, 9, None, 9], [0, 1, 1, 9, 0]]
    expected = [[1, -2, 0, -1, -1], [-1] * 5, [-2, 1, -1, -1, -1], [0, 1, 1, -2, 0]]
    assert_array_equal(irtjax.read(rows, omitted=9, not_reached=True).codes, expected)


@pytest.mark.parametrize("frame", [OPTIONS, LETTERS])
def test_raw_options_need_a_key(frame):
    with pytest.raises(InputError, match="key=.*nominal"):
        irtjax.fit(frame, "2pl")
    with pytest.raises(InputError, match="key=.*model=.*items="):
        irtjax.fit(frame)


def test_letters_in_either_case_with_spaces_are_one_option():
    untidy = LETTERS.copy()
    untidy.iloc[::2] = untidy.iloc[::2].map(lambda letter: f" {letter.lower()} ")
    assert_array_equal(irtjax.read(untidy, key="d" * 12).codes, OPTIONS)


def test_words_need_their_order():
    words = ["never", "rarely", "often", "always"]
    frame, expected = RATINGS.map(words.__getitem__), irtjax.fit(RATINGS, "gpcm")
    with pytest.raises(InputError, match="categories="):
        irtjax.fit(frame, "gpcm")
    same_fit(irtjax.fit(frame.map(str.title), categories=words), expected)
    same_fit(irtjax.fit(frame.astype(pd.CategoricalDtype(words, ordered=True))), expected)
    with pytest.raises(InputError, match="always.*categories"):
        irtjax.read(frame, categories=words[:3])


def test_keys_match_by_name_and_any_of_several_is_right(tmp_path):
    key = {name: "ABCD"[3 - i % 2] for i, name in enumerate(LETTERS)}
    scored = pd.Series(key) == LETTERS
    scored["q1"] = LETTERS["q1"].isin(["C", "D"])
    table = pd.DataFrame({"item": [*key, "q1"], "key": [*key.values(), "c"]})[::-1]
    table.to_csv(tmp_path / "key.csv", index=False)
    for given_key in (table, tmp_path / "key.csv", key | {"q1": ["C", "D"]}, key | {"q1": "C, D"}):
        same_fit(irtjax.fit(LETTERS, key=given_key), irtjax.fit(scored))


@pytest.mark.parametrize(
    ("key", "message"),
    [(KEY | {"q99": "A"}, "q99"), (KEY | {"q2": "F"}, "key of q2 is F"), (["A", "B"], "2 answers")],
)
def test_a_key_that_does_not_fit_the_data_is_refused(key, message):
    with pytest.raises(InputError, match=message):
        irtjax.read(LETTERS, key=key)


@pytest.mark.slow
def test_keyed_options_sit_beside_scored_and_true_false_items():
    truths = BINARY[["q1", "q2"]].map("FT".__getitem__).add_prefix("tf_")
    frame = pd.concat([LETTERS, truths, RATINGS[["q1"]].add_prefix("essay_")], axis=1)
    fit = irtjax.fit(frame, {"essay_q1": "gpcm"}, key=KEY | dict.fromkeys(truths, "T"))
    assert "no answer for essay_q1" in fit.notes[0]
    scored = pd.concat([LETTERS == "D", truths == "T", RATINGS["q1"]], axis=1)
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, scored), abs=1e-3)


def test_reverse_and_recode():
    flipped = (RATINGS + 1).assign(q2=4 - RATINGS["q2"])
    assert_array_equal(irtjax.read(flipped, reverse=["q2"]).codes, RATINGS)
    assert_array_equal(irtjax.read(RATINGS, recode={3: 2}).codes, RATINGS.clip(upper=2))
    credit = {"A": 0, "B": 0, "C": 1, "D": 2}
    same_fit(irtjax.fit(LETTERS, recode=credit), irtjax.fit((OPTIONS - 1).clip(0), "gpcm"))
    by_item = irtjax.read(RATINGS, recode={"q1": {3: None}})
    assert_array_equal(by_item.codes, RATINGS.assign(q1=RATINGS["q1"].replace(3, -1)))


@pytest.mark.parametrize("model", ["grm", "nominal"])
@pytest.mark.parametrize("unused", [0, 1, 3])
def test_an_unused_category_is_flagged_and_not_counted(model, unused):
    frame = RATINGS.assign(q4=RATINGS["q4"].replace(unused, 2))
    fit = irtjax.fit(frame, model)
    assert fit.items["status"].drop("q4").eq("ok").all()
    assert fit.items.loc["q4", "status"].endswith(f" {unused} unused")
    assert fit.n_parameters == {"grm": 47, "nominal": 70}[model]
    closed = frame.assign(q4=frame["q4"].rank(method="dense").astype(int) - 1)
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, closed), abs=1e-3)


@pytest.mark.parametrize("unused", [0, 1])
def test_partial_credit_keeps_its_scale_over_an_unused_category(unused):
    frame = RATINGS.assign(q4=RATINGS["q4"].replace(unused, 2))
    fit = irtjax.fit(frame, "pcm")
    odds = np.log(fit.probabilities([0, 1])["q4"]).diff().iloc[1]
    assert list(odds.index) == [k for k in range(4) if k != unused]
    assert_allclose(odds - odds[3], odds.index - 3)
    assert fit.n_parameters == 36


@pytest.mark.slow
def test_rating_scale_items_share_their_categories():
    frame = RATINGS.assign(q1=RATINGS["q1"].clip(1), q2=RATINGS["q2"].clip(upper=1))
    fit = irtjax.fit(frame, "rsm")
    assert fit.loglik == pytest.approx(oracle.loglik_of(fit, frame), abs=1e-3)
    assert fit.n_parameters == 12 + 2 + 1
    assert list(fit.items["status"][:3]) == ["category 0 unused", "category 2, 3 unused", "ok"]


@pytest.mark.parametrize("ids", [np.arange(800) + 5000, [f"s{i}" for i in range(800)]])
def test_a_column_of_distinct_values_is_the_id(ids):
    fit = irtjax.fit(BINARY.assign(student=ids))
    same_fit(fit, irtjax.fit(BINARY))
    assert "student" in fit.notes[0]
    assert list(fit.score().index) == list(ids)


@pytest.mark.parametrize(
    "column", [["male", "female"] * 400, [1, 2] * 400, np.arange(800) % 40 + 18, np.arange(800) / 7]
)
def test_a_background_column_is_refused(column):
    with pytest.raises(InputError, match="(?s)about.*items="):
        irtjax.fit(BINARY.assign(about=column), "2pl")
    same_fit(irtjax.fit(BINARY.assign(about=column), items=list(BINARY)), irtjax.fit(BINARY))


@pytest.mark.slow
def test_the_summary_shows_columns_whose_codes_differ():
    summary = str(irtjax.fit((RATINGS + 1).assign(female=[0, 1] * 400), "grm"))
    assert "The codes of female differ" in summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "2lp"}, "Did you mean '2pl'"),
        ({"items": ["q1", "qq2"]}, "Did you mean 'q2'"),
        ({"id": "who"}, "no column 'who'"),
        ({"optimizer": "adam"}, "optimizer"),
        ({"quadrature": 10**6}, "quadrature="),
        ({"counts": [-1] * 800}, "row 1 has -1"),
        ({"missing": 9, "omitted": 9}, "both"),
        ({"priors": {"c": irtjax.Beta(5, 17)}}, "no parameter 'c'"),
        ({"priors": {"a": 1}}, "density"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        irtjax.fit(BINARY, **options)


@pytest.mark.parametrize(
    "source", [[], [0, 1], [[0, 1], [1]], None, np.ones((9, 3)), np.full((9, 3), np.nan)]
)
def test_what_is_not_a_test_is_refused(source):
    with pytest.raises(InputError):
        irtjax.fit(source)


def test_an_item_on_which_nobody_scored_0_keeps_the_scale_of_the_test():
    frame = RATINGS.assign(q1=RATINGS["q1"].clip(1))
    assert_array_equal(irtjax.read(frame + 1).codes, frame)


def test_an_option_nobody_chose_may_be_the_key_if_another_item_has_it():
    frame = LETTERS.assign(q1=LETTERS["q1"].replace("D", "A"))
    assert irtjax.read(frame, key=KEY).codebook.items[0].key == (3,)


@pytest.mark.parametrize("seed", range(8))
def test_remapping_is_indexing(seed):
    """Mostly by one shift, and with codes on both sides of the table or none."""
    random = np.random.default_rng(seed)
    codes = random.integers(-(seed % 2), 4 + seed // 2 % 2, (5, 60), np.int8)
    table = np.arange(4) - 1 + random.integers(3, size=(5, 4)) * (random.random((5, 4)) < 0.3)
    expected = np.where(np.isin(codes, range(4)), np.take_along_axis(table, codes % 4, 1), codes)
    assert (remap(codes, table, np.ones((5, 4), bool)) == expected).all()
