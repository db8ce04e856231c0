"""Structures, interactions and prediction, against brute force."""

from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

import irtjax
from irtjax import Distractor, core
from tests import option_oracle as oracle
from tests.test_estimation import hessian

STRUCTURE = oracle.random_structure()
NAMES = list(STRUCTURE["item"].unique())
KEY = [item % 4 for item in range(len(NAMES))]
ALPHA, BETA = {"p": 1.2, "q": 1.8, "r": 1.5, "s": 2.1}, {"p": -1.0, "q": -0.3, "r": 0.2, "s": 0.6}
GAMMA = {frozenset("pq"): 0.5, frozenset("qrs"): -0.4}


def responses(n=2000, structure=STRUCTURE, gamma=GAMMA, seed=0, **form):
    random = np.random.default_rng(seed)
    table = oracle.componential(structure, ALPHA, BETA, gamma, random.normal(size=n), **form)
    return oracle.draw(table, structure["item"].unique(), random)


def table_at(estimates, theta=oracle.NODES, structure=STRUCTURE, **form):
    gamma = {frozenset(name.split(":")): x for name, x in estimates.get("gamma", {}).items()}
    return oracle.componential(
        structure, estimates["alpha"], estimates["beta"], gamma, theta, **form
    )


FRAME = responses()


@pytest.fixture(scope="module")
def fit():
    return irtjax.fit(FRAME, Distractor(structure=STRUCTURE, interactions=2), key=KEY)


def test_the_mode_and_its_errors_are_those_of_the_stated_posterior(fit):
    index, frame = fit.shared.index, FRAME[:400]
    assert list(index[7:11]) == [("beta", "s"), *(("gamma", f"p:{c}") for c in "qrs")]
    assert fit.n_parameters == 4 + 4 + 6 + 4

    def log_posterior(x):
        estimates = pd.Series(np.append(np.exp(x[:4]), x[4:]), index)
        prior = norm.logpdf(
            x, np.repeat([0.4, 0, 0], [4, 4, 10]), np.repeat([0.6, 2, 0.5], [4, 4, 10])
        )
        return oracle.logliks(table_at(estimates), frame).sum() + prior.sum()

    small = irtjax.fit(frame, Distractor(structure=STRUCTURE, interactions=2), key=KEY)
    found = small.shared["estimate"].to_numpy()
    x, stretch = np.append(np.log(found[:4]), found[4:]), np.append(found[:4], np.ones(14))
    assert small.log_posterior == pytest.approx(log_posterior(x), abs=1e-4)
    covariance = small.covariance.to_numpy() / np.outer(stretch, stretch)
    assert_allclose(np.diag(covariance) ** 0.5 * stretch, small.shared["se"])
    # Along any three directions, the slope is 0 and the curvature is the inverse covariance.
    ways = np.linalg.cholesky(covariance) @ np.random.default_rng(0).normal(size=(18, 3))
    slopes = [log_posterior(x + 1e-3 * way) - log_posterior(x - 1e-3 * way) for way in ways.T]
    assert_allclose(np.array(slopes) / 2e-3, 0, atol=0.01)
    curvature = -hessian(lambda t: log_posterior(x + ways @ t), np.zeros(3))
    assert_allclose(curvature, ways.T @ np.linalg.solve(covariance, ways), atol=0.03)


def test_the_operations_are_recovered(fit):
    true = [*ALPHA.values(), *BETA.values()]
    true += [GAMMA.get(frozenset(name.split(":")), 0) for name in fit.shared.loc["gamma"].index]
    assert (abs(fit.shared["estimate"] - true) < 3.5 * fit.shared["se"]).all()
    assert fit.shared["se"].max() < 0.3
    pd.testing.assert_frame_equal(fit.structure, STRUCTURE)


@pytest.mark.slow
def test_every_estimator_reaches_the_same_mode(fit):
    model = Distractor(structure=STRUCTURE, interactions=2)
    newton = irtjax.fit(FRAME, model, key=KEY, optimizer="newton", se=False)
    assert_allclose(newton.shared["estimate"], fit.shared["estimate"], atol=1e-3)
    with jax.enable_x64(True):
        assert jax.jit(core.fit)(fit.model, fit.data.codes).loglik == pytest.approx(
            fit.loglik, abs=1e-3
        )


@pytest.mark.slow
def test_interactions_of_zero_are_no_interactions():
    plain = irtjax.fit(FRAME, Distractor(structure=STRUCTURE), key=KEY)
    held = irtjax.fit(
        FRAME, Distractor(structure=STRUCTURE, interactions=2), key=KEY, fixed={"gamma": 0}
    )
    assert held.n_parameters == plain.n_parameters == 8
    assert held.log_posterior == pytest.approx(plain.log_posterior, abs=1e-4)


@pytest.mark.slow
def test_the_identity_structure_is_the_unrestricted_model():
    _, key, frame = oracle.simulated("distractor-2", 4000, missing=0.1)
    rows = [
        (name, k) for name, right in zip(frame, key, strict=True) for k in range(4) if k != right
    ]
    identity = pd.DataFrame(
        np.eye(30, dtype=int), pd.MultiIndex.from_tuples(rows, names=["item", "option"])
    )
    one, other = (
        irtjax.fit(frame, Distractor(asymptotes=False, structure=s), key=key)
        for s in (identity, None)
    )
    assert one.log_posterior == pytest.approx(other.log_posterior, abs=1e-4)
    assert_allclose(one.shared.loc["beta"], other.options[["beta", "beta_se"]], atol=1e-3)


@pytest.mark.slow
def test_open_responses_with_a_structure():
    frame = responses(gamma={}, open_response=True)
    fit = irtjax.fit(frame, irtjax.OpenResponse(structure=STRUCTURE))
    table = table_at(fit.shared["estimate"], open_response=True)
    assert (
        fit.loglik
        == fit.log_posterior
        == pytest.approx(oracle.logliks(table, frame).sum(), abs=1e-3)
    )
    assert (
        abs(fit.shared["estimate"] - [*ALPHA.values(), *BETA.values()]) < 4 * fit.shared["se"]
    ).all()


def test_the_curves_of_the_operations(fit):
    estimates, theta = fit.shared["estimate"], np.array([[-1.0], [0.5]])
    alpha, beta = estimates["alpha"].to_numpy(), estimates["beta"].to_numpy()
    assert_allclose(irtjax.operation_curves(fit, theta), expit(alpha * (theta - beta)))
    in_first = irtjax.operation_curves(fit, theta, "q1")
    assert list(in_first) == ["p", "q"]
    assert_allclose(in_first, expit(alpha[:2] * (theta - beta[:2] - estimates["gamma", "p:q"])))


def test_new_items_are_predicted_and_score_people(fit, tmp_path):
    new = oracle.random_structure(10, seed=5).assign(item=lambda t: "new" + t["item"])
    fit.save(tmp_path / "fit.json")
    shuffled = new[["option", "s", "r", "item", "p", "q"]]
    irtjax.predict(tmp_path / "fit.json", shuffled).save(tmp_path / "new.json")
    bank, theta = irtjax.load(tmp_path / "new.json"), np.array([-2, 0, 1.5])
    expected = table_at(fit.shared["estimate"], theta, new)
    assert_allclose(bank.probabilities(theta).T, expected.reshape(-1, 3), atol=1e-12)

    curves = irtjax.option_curves(bank, theta)
    true = oracle.componential(new, ALPHA, BETA, GAMMA, theta).ravel()
    assert (abs(curves["probability"] - true) < 4 * curves["se"]).all()
    assert curves["se"].max() < 0.03
    # An item that is built as an old one gets its parameters, and their errors.
    same = irtjax.predict(fit, STRUCTURE).items
    assert_allclose(same[["b", "b_se"]], fit.items[["b", "b_se"]], atol=1e-9)

    frame = responses(50, new, seed=3)
    table = table_at(fit.shared["estimate"], structure=new)
    posterior = table[np.arange(10), frame.to_numpy()].prod(axis=1) * norm.pdf(oracle.NODES)
    assert_allclose(
        bank.score(frame)["theta"], posterior @ oracle.NODES / posterior.sum(1), atol=1e-5
    )


def test_an_interaction_that_was_never_met_has_its_prior():
    old = STRUCTURE[STRUCTURE["item"].isin(["q1", "q2", "q3", "q4", "q5"])]
    effects = {"alpha": ALPHA, "beta": BETA, "gamma": 0.3}
    bank = irtjax.bank(effects, Distractor(structure=old, interactions=1))
    new = STRUCTURE[STRUCTURE["item"] == "q6"]
    predicted = irtjax.predict(bank, new)
    assert predicted.items["status"].item() == "r:s not in the calibration"
    assert_allclose(
        predicted.probabilities(0).T, oracle.componential(new, ALPHA, BETA, {}, np.zeros(1))[0]
    )
    curves = irtjax.option_curves(predicted, 0)
    assert_allclose(curves, predicted.probabilities(0).T)
    with pytest.raises(irtjax.InputError, match="no calibrated operation 't'"):
        irtjax.predict(bank, new.assign(t=new["s"]))


@pytest.mark.slow
def test_predictions_average_over_free_asymptotes():
    structure, random = oracle.random_structure(40), np.random.default_rng(1)
    delta = np.where(structure[[*"pqrs"]].any(axis=1), random.lognormal(0.2, 0.5, 160), 1)
    frame = responses(4000, structure, {}, delta=delta)
    fit = irtjax.fit(frame, Distractor(structure=structure, asymptotes=True))
    bank = irtjax.predict(fit, structure)
    mean, sd = np.log(bank.options["delta"].iloc[0]), bank.items["delta_sd"].iloc[0]
    assert (mean, sd) == pytest.approx((0.2, 0.5), abs=0.1)

    z, weights = np.polynomial.hermite_e.hermegauss(9)
    theta, expected = np.array([-50, -1, 0.5, 6]), 0
    for at in map(list, product(range(9), repeat=3)):
        draw = np.append(1, np.exp(mean + sd * z[at]))
        table = table_at(fit.shared["estimate"], theta, structure[:4], delta=draw)[0]
        expected += table * weights[at].prod() / weights.sum() ** 3
    assert_allclose(bank.probabilities(theta)["q1"].T, expected, rtol=1e-5)
    # Its errors are those of a prediction: they cover the items' own difficulties.
    z = (bank.items["b"] - fit.items["b"]) / bank.items["b_se"]
    assert 0.6 < z.std() < 1.4
    without_errors = irtjax.fit(frame, Distractor(structure=structure, asymptotes=True), se=False)
    with pytest.raises(irtjax.InputError, match="se=True"):
        irtjax.predict(without_errors, structure)


def test_a_file_with_blank_cells_and_no_key_rows_gives_the_same_fit(fit, tmp_path):
    rows = STRUCTURE[STRUCTURE[[*"pqrs"]].any(axis=1)].sample(frac=1, random_state=0)
    rows = (
        rows.astype(str)
        .replace({name: {"0": ""} for name in "pqrs"})
        .rename(columns={"item": "Item"})
    )
    rows.to_csv(tmp_path / "structure.csv", sep=";", encoding="utf-8-sig")
    again = irtjax.fit(
        FRAME, Distractor(structure=tmp_path / "structure.csv", interactions=2), key=KEY
    )
    pd.testing.assert_frame_equal(again.shared, fit.shared)


def test_an_option_that_nobody_chose_keeps_its_place(fit):
    frame = FRAME.assign(q1=FRAME["q1"].replace(3, np.nan))
    found = irtjax.fit(frame, Distractor(structure=STRUCTURE, interactions=2), key=KEY)
    assert found.items.loc["q1", ["c", "status"]].tolist() == [
        pytest.approx(0.25),
        "option 3 unused",
    ]


def test_a_bank_holds_its_operations_fixed(fit):
    anchored = irtjax.fit(FRAME, fixed=fit)
    assert anchored.n_parameters == 2
    assert_allclose(anchored.shared["estimate"], fit.shared["estimate"])
    assert anchored.loglik >= fit.loglik


def changed(row, **cells):
    table = STRUCTURE.astype(object)
    for column, value in cells.items():
        table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (changed(1, item="q99"), "no item 'q99'"),
        (changed(1, option=7), "q1 has no option 7"),
        (changed(1, p=0), "option 1 of q1 is a distractor with no operation"),
        (changed(1, r=-1), r"option 1 of q1 has a negative count \(-1\) under r"),
        (changed(1, r=0.5), "a fraction"),
        (changed(1, r="many"), "has text"),
        (changed(0, r=1), "option 0 of q1 is the key"),
        (changed(1, option=2), "option 2 of q1 has more than one row"),
        (changed(1, item=None), "row 2 lacks its item"),
        (STRUCTURE.drop(index=1), "no row for option 1 of q1"),
        (STRUCTURE[4:], "no rows for q1"),
        (
            STRUCTURE.assign(t=STRUCTURE["p"] + 2 * STRUCTURE["r"]),
            "columns p, r, t are linearly dep",
        ),
        (STRUCTURE.assign(t=0), "no option involves t"),
        (STRUCTURE.drop(columns="option"), "needs the columns item and option"),
    ],
)
def test_a_bad_structure_is_named(structure, message):
    with pytest.raises(irtjax.InputError, match=message):
        irtjax.fit(FRAME, Distractor(structure=structure), key=KEY)


@pytest.mark.parametrize(
    "form",
    [
        {"slopes": "one"},
        {"asymptotes": "no"},
        {"interactions": 1},
        {"structure": STRUCTURE, "interactions": -1},
    ],
)
def test_a_bad_form_is_named(form):
    with pytest.raises(irtjax.InputError, match=f"{list(form)[-1]}="):
        Distractor(**form)
