"""Plots draw the right numbers on the axes that they are given, and keep names as text."""

import io
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import irtjax
from irtjax import plot

EXAMPLES = Path(__file__).parents[1] / "examples"
ODD = ["$x_", "$a^$", "_first", "=1+1", "Zoë"]
A, B = np.array([0.8, 1.0, 1.2, 1.5, 2.0]), np.array([1.0, -1.0, 0.5, 9.0, 0.0])


@pytest.fixture(scope="module")
def bank():
    return irtjax.bank(pd.DataFrame({"a": A, "b": B}, ODD), "2pl")


@pytest.fixture(scope="module")
def fit():
    key = pd.read_csv(EXAMPLES / "exam.key.csv", index_col="item")["key"]
    names = dict(zip(key.index, ODD, strict=False))
    frame = pd.read_csv(EXAMPLES / "exam.csv").rename(columns=names)
    groups = ["$a^$", "b"] * 250
    return irtjax.fit(
        frame, key=key.rename(names).to_dict(), omitted="-", group=groups, pooled=True
    )


def drawn(function, *arguments, **options):
    """The axes, and the text of their picture."""
    ax, file = Figure(layout="constrained").subplots(), io.StringIO()
    assert function(*arguments, ax=ax, **options) is ax
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    return ax, file.getvalue()


def test_curves_and_information_are_those_of_the_formulas(bank):
    ax, picture = drawn(plot.item_curves, bank)
    p = 1 / (1 + np.exp(-A[:, None] * (ax.lines[0].get_xdata() - B[:, None])))
    assert_allclose([line.get_ydata() for line in ax.lines], p, atol=1e-9)
    assert all(f">{name}<" in picture for name in ODD)
    assert_allclose(drawn(plot.expected_scores, bank)[0].lines[0].get_ydata(), p.sum(axis=0))
    information, error = (
        x.lines[0].get_ydata() for x in drawn(plot.information, bank)[0].figure.axes
    )
    assert_allclose(information, A**2 @ (p * (1 - p)))
    assert_allclose(error, information**-0.5)


def test_the_map_orders_items_and_keeps_a_far_one_at_its_edge(bank):
    ax, _ = drawn(plot.wright_map, bank)
    assert [label.get_text() for label in ax.get_xticklabels()] == [ODD[at] for at in B.argsort()]
    marks = {line.get_marker(): line.get_ydata() for line in ax.lines}
    assert_allclose(marks["o"], np.sort(B)[:4], atol=1e-6)
    assert len(marks["^"]) == 1 and ax.get_ylim()[1] < 4


def test_five_hundred_items_get_labels_that_do_not_overlap():
    table = pd.DataFrame({"infit": np.linspace(0.7, 1.3, 500)}, [f"item {i}" for i in range(500)])
    ax, _ = drawn(plot.item_fit, table.assign(flag=table["infit"] > 1.2))
    ax.figure.draw_without_rendering()
    for labels in (ax.get_xticklabels(), ax.texts):
        boxes = [label.get_window_extent() for label in labels]
        assert len(boxes) > 1 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_miskey_shows_as_a_distractor_that_rises(fit):
    ax, picture = drawn(plot.option_curves, fit, "Q13")
    shares = np.array([line.get_ydata() for line in ax.lines if line.get_marker() != "None"])
    assert_allclose(shares.sum(axis=0), 1)
    assert shares[0, -1] > shares[0, 0] + 0.3 and ">B (key)<" in picture


@pytest.mark.parametrize(
    "function", [plot.item_fit, plot.dif, plot.residual_correlations, plot.wright_map]
)
def test_names_stay_text(function, fit):
    assert all(f">{name}<" in drawn(function, fit)[1] for name in ODD)


def test_a_profile_is_drawn_from_its_maximum():
    table = pd.DataFrame({"loglik": [-7.0, -5, -6], "log_posterior": [-8.0, -9, -12]}, [1, 2, 3])
    ax, _ = drawn(plot.profile, table)
    assert [list(line.get_ydata()) for line in ax.lines[:2]] == [[-2, 0, -1], [0, -1, -4]]


def test_operations_and_their_structure():
    structure = pd.DataFrame(
        {"item": list("ppqq"), "option": list("BCBC"), "$x_": [1, 0, 2, 1], "y": [0, 1, 0, 1]}
    )
    values = {"alpha": {"$x_": 1, "y": 2}, "beta": {"$x_": 0, "y": 1}}
    bank = irtjax.bank(values, irtjax.Distractor(structure=structure), key={"p": "A", "q": "A"})
    theta, chance = drawn(plot.operation_curves, bank)[0].lines[1].get_data()
    assert_allclose(chance, 1 / (1 + np.exp(-2 * (np.asarray(theta) - 1))))
    mesh = drawn(plot.structure, bank)[0].collections[0]
    assert mesh.get_array().T.tolist() == structure[["$x_", "y"]].to_numpy().tolist()


@pytest.mark.parametrize("function", [plot.trace, plot.predictive_check, plot.profile, plot.dif])
def test_the_wrong_kind_of_result_is_refused(function):
    with pytest.raises(irtjax.InputError, match="This plots a result of"):
        function(pd.DataFrame({"a": [1.0]}))
