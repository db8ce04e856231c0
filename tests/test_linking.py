"""Linking constants, drift, rescaled banks and equating."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import expit

import irtjax
from irtjax import InputError
from tests import oracle

OLD = pd.DataFrame({"a": [1.2, 0.8, 1.5, 1.0, 0.6, 1.8], "b": [-1.5, -0.7, 0, 0.4, 1.1, 1.6]})
NEW = pd.DataFrame({"a": [1.5, 0.9, 1.9, 1.1, 0.8, 2.0], "b": [-1.6, -0.8, -0.45, 0.05, 0.5, 1.0]})
THETA = np.linspace(-4, 4, 61)


def moved(table, A, B):
    """The items on a scale where θ_old = A θ + B."""
    return table.assign(a=table["a"] * A, **(table.filter(regex=r"^b\d*$") - B) / A)


def test_constants_equal_those_of_other_programs():
    # PyPI's mirt 1.2.0: equating.link with equal weights.
    expected = [
        [1.1884058, 0.4074879],
        [1.2224089, 0.4148553],
        [1.1974766, 0.4181388],
        [1.1982257, 0.4104873],
    ]
    found = irtjax.link(OLD, NEW, theta=THETA, model="2pl")
    assert_allclose(found.constants[["A", "B"]], expected, atol=1e-4)
    # R's sirt 4.2-133: equating.rasch, which links the other way.
    found = irtjax.link(OLD[["b"]], NEW[["b"]], theta=THETA, model="rasch").constants
    assert_allclose(found["B"].drop("mean-sigma"), [0.3666667, 0.3665965, 0.3690969], atol=1e-4)
    assert found.loc["mean-mean", "error"] == pytest.approx(0.09279607) and (found["A"] == 1).all()


@pytest.mark.parametrize("method", ["haebara", "stocking-lord"])
def test_the_linking_error_is_the_jackknife(method):
    names = [f"item{n}" for n in range(1, 7)]
    others = [
        irtjax.link(OLD, NEW, method, anchors=set(names) - {name}, model="2pl").B for name in names
    ]
    assert irtjax.link(OLD, NEW, method, model="2pl").error == pytest.approx(
        np.std(others) * 5**0.5, rel=0.02
    )


def test_a_change_of_scale_is_undone_in_a_mixed_test():
    old = pd.concat([oracle.true_items("3pl")[:6], oracle.true_items("grm")[6:]])
    found = irtjax.link(old, moved(old, 1.6, -0.9)[::-1])
    assert_allclose(found.constants[["A", "B"]], [[1.6, -0.9]] * 4, atol=1e-7)
    columns = ["a", "b", "c", "b1", "b3"]
    assert_allclose(found.bank.items.loc[old.index, columns], old[columns], atol=1e-6)
    assert_allclose(found.bank.population.iloc[0], [-0.9, 1.6**2], atol=1e-6)
    assert_allclose(found.equating["equated"], found.equating.index, atol=1e-6)


def test_true_score_equating():
    found = irtjax.link(OLD, NEW[:4], model="2pl")
    theta = brentq(lambda x: expit(NEW.a * (x - NEW.b))[:4].sum() - 3, -9, 9) * found.A + found.B
    assert_allclose(found.equating.loc[3], [theta, expit(OLD.a * (theta - OLD.b)).sum()], atol=1e-4)
    assert list(found.equating["equated"][[0, 4]]) == [0, 6]
    with pytest.raises(InputError, match="no calibrated item in common"):
        irtjax.link(OLD, NEW.set_axis(list("uvwxyz")), model="2pl")


def test_a_drifting_anchor_is_flagged_and_left_out(run):
    random, truth = np.random.default_rng(0), oracle.true_items("2pl")
    drifted = truth.assign(b=truth["b"] + 0.8 * (truth.index == "q4"))
    old = irtjax.fit(oracle.draw(truth, random.normal(size=4000), random))
    new = irtjax.fit(oracle.draw(drifted, random.normal(0.5, 1.2, 4000), random))
    plain, pure = irtjax.link(old, new), irtjax.link(old, new, purify=True)
    assert list(plain.anchors.index[plain.anchors["flag"]]) == ["q4"] and "q4 drifted" in str(plain)
    assert plain.anchors.loc["q4", "shift"] == pytest.approx(0.8, abs=0.15)
    assert_allclose([pure.A, pure.B], [1.2, 0.5], atol=0.07)
    assert pure.error < plain.error / 2
    assert_allclose(pure.bank.items["b_se"], pure.A * new.items["b_se"], rtol=1e-6)

    old.save("old.json")
    new.save("new.json")
    assert "with --purify" in run("link old.json new.json").stdout
    run("link old.json new.json --purify --out linked")
    scores = irtjax.load("linked/linked.json").score(new.data)["theta"]
    assert_allclose(scores, pure.A * new.score()["theta"] + pure.B, atol=1e-4)


@pytest.mark.parametrize("A, B", [(100, 500), (0.01, -5)])
@pytest.mark.parametrize("model", ["2pl", "nominal"])
def test_a_reporting_scale_links_to_logits(model, A, B):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"item": list("pqrstu"), "a": random.lognormal(0, 0.3, 6), "b": random.normal(size=6)}
    )
    bank = irtjax.bank(table, "2pl")
    if model == "nominal":
        bank = irtjax.fit(irtjax.simulate(bank, 500, seed=0), model, se=False)
    found = irtjax.link(irtjax.rescale(bank, A=A, B=B), bank).constants
    assert_allclose(found.loc[["haebara", "stocking-lord"], ["A", "B"]], [[A, B]] * 2, rtol=1e-5)


def test_haebara_links_at_a_single_ability():
    bank = irtjax.bank({"a": [0.8, 1.0, 1.5], "b": [-1.0, 0.2, 1.0]}, "2pl")
    found = irtjax.link(irtjax.rescale(bank, A=1.5, B=0.3), bank, "haebara", theta=[0.0])
    assert_allclose(found.constants.loc["haebara", ["A", "B"]], [1.5, 0.3], rtol=1e-5)
