"""`compare`, `recovery` and `explain`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize_scalar

import irtjax
from tests import option_oracle, oracle
from tests.test_codes import BINARY, RATINGS


@pytest.fixture(scope="module")
def fits():
    return {name: irtjax.fit(BINARY, name) for name in ("rasch", "2pl", "3pl", "ogive")}


@pytest.mark.slow
def test_tests_appear_only_where_they_are_valid(fits):
    tied = irtjax.fit(BINARY, "2pl", equal={"a": ["q1", "q2", "q3"]})
    table = irtjax.compare(fits | {"tied": tied}, folds=0)
    assert_allclose(table["aic"], 2 * table["n_parameters"] - 2 * table["loglik"])
    assert_allclose(table["bic"], np.log(len(BINARY)) * table["n_parameters"] - 2 * table["loglik"])
    assert table["against"].tolist() == ["", "tied", "", "", "rasch"]
    lr = 2 * (tied.loglik - fits["rasch"].loglik)
    assert_allclose(
        table.loc["tied", ["lr", "df", "p"]].astype(float), [lr, 9, stats.chi2.sf(lr, 9)]
    )
    assert "2pl lies on its boundary" in table.loc["3pl", "note"]
    assert "no other is nested" in table.loc["ogive", "note"]


@pytest.mark.slow
def test_ordered_models_nest_as_the_textbooks_say():
    table = irtjax.compare(
        [irtjax.fit(RATINGS, m) for m in ("rsm", "pcm", "gpcm", "grm", "nominal")], folds=0
    )
    assert table["against"].tolist() == ["", "rsm", "pcm", "", "gpcm"]


@pytest.mark.slow
def test_a_test_under_priors_uses_the_maxima_of_the_likelihood():
    _, key, frame = option_oracle.simulated("distractor-2", 4000, missing=0.1)
    models = ("distractor-1", "distractor-2")
    table = irtjax.compare([irtjax.fit(frame, model, key=key) for model in models], folds=0)
    plain = [irtjax.fit(frame, model, key=key, priors=None).loglik for model in models]
    assert table["lr"].iloc[1] == pytest.approx(2 * (plain[1] - plain[0]), abs=0.002)


@pytest.mark.slow
def test_a_model_that_is_only_a_limit_of_another_gets_no_test():
    _, key, frame = option_oracle.simulated("distractor-4", 4000, missing=0.1)
    models = ("open-response", "distractor-4")
    table = irtjax.compare([irtjax.fit(frame, model, key=key) for model in models], folds=0)
    assert table["p"].isna().all()
    assert "open-response lies on its boundary" in table["note"].iloc[1]


def test_held_out_persons(fits):
    _, others = oracle.simulated("2pl", 300, seed=8, missing=0.1)
    table = irtjax.compare(fits["rasch"], fits["2pl"], held_out=others)
    expected = [oracle.loglik_of(fits[name], others) for name in table.index]
    assert_allclose(table["held_out_loglik"], expected, atol=1e-3)
    assert_allclose(table["held_out_gap"], np.array(expected) - max(expected), atol=1e-3)


def test_cross_validation_costs_about_one_for_each_parameter(fits):
    table = irtjax.compare(fits["rasch"], fits["2pl"], folds=20)
    assert_allclose(
        (table["loglik"] - table["held_out_loglik"]) / table["n_parameters"], 1, atol=0.45
    )


def test_the_same_data_in_another_order_or_as_counts_are_the_same(fits, tmp_path):
    patterns = BINARY.iloc[::-1, ::-1].value_counts().reset_index(name="count")
    table = irtjax.compare(fits["2pl"], irtjax.fit(patterns, "2pl", counts="count"))
    assert table.index.tolist() == ["2pl", "2pl (2)"]
    assert_allclose(table["held_out_gap"], 0, atol=1e-3)

    fits["2pl"].save(tmp_path / "bank.json")
    assert len(irtjax.compare(fits["rasch"], tmp_path / "bank.json", data=BINARY)) == 2
    for data, message in ((None, "data="), (BINARY[1:], "was not fitted to")):
        with pytest.raises(irtjax.InputError, match=message):
            irtjax.compare(fits["rasch"], tmp_path / "bank.json", data=data)


@pytest.mark.slow
def test_fits_of_different_data_are_refused(fits):
    swapped = BINARY.assign(q1=BINARY["q1"].to_numpy()[::-1])
    for other, message in (
        (BINARY[1:], "persons"),
        (swapped, "responses differ"),
        (BINARY.rename(columns={"q1": "x"}), "item q1"),
    ):
        with pytest.raises(irtjax.InputError, match=f"different data.*{message}"):
            irtjax.compare(fits["2pl"], irtjax.fit(other, "2pl"))
    _, key, frame = option_oracle.simulated("distractor-2", 4000, missing=0.1)
    with pytest.raises(irtjax.InputError, match="scored responses and the other of raw options"):
        irtjax.compare([irtjax.fit(frame, model, key=key) for model in ("2pl", "distractor-2")])


@pytest.mark.slow
def test_recovery_agrees_with_asymptotic_theory(compilations):
    truth = oracle.true_items("2pl")
    study = irtjax.recovery(truth, [500, 8000], 200, seed=0)
    assert_allclose(study.true["2pl", 500, "b"], truth["b"])
    large = study.summary.loc["2pl", 8000]
    one = irtjax.fit(oracle.simulated("2pl", 8000)[1], "2pl").items
    assert_allclose(large["rmsd"], (one[["a_se", "b_se"]] ** 2).mean() ** 0.5, rtol=0.08)
    assert_allclose(study.summary["coverage"], 0.95, atol=0.015)
    assert_allclose(study.summary.loc["2pl", 500]["rmsd"] / large["rmsd"], 4, rtol=0.12)
    assert (abs(large["bias"]) < 0.1 * large["rmsd"]).all()
    off = study.estimates.loc["2pl", 500, "a"].to_numpy() - truth[["a"]].to_numpy()
    assert_allclose(study.parameters.loc["2pl", 500, "a"]["bias"], off.mean(axis=1))

    compilations.clear()
    again = [irtjax.recovery(truth, 700, 7, seed=1).estimates for _ in range(2)]
    pd.testing.assert_frame_equal(*again)
    assert compilations == []


@pytest.mark.slow
def test_recovery_of_the_distractor_model_improves_with_the_sample():
    study = irtjax.recovery("distractor", [500, 2000, 8000], 10, seed=0)
    rmsd = study.summary["rmsd"].droplevel("model").unstack()
    assert set(rmsd) == {"alpha", "beta", "delta", "a", "b", "c"}
    assert (rmsd.diff()[1:] < 0).all(axis=None)
    axes = irtjax.plot.recovery(study)
    assert [len(panel.collections) for panel in axes[0]] == [3] * 6


@pytest.mark.slow
def test_recovery_keeps_a_fits_structure_and_constraints():
    structure = option_oracle.random_structure()
    bank = irtjax.bank(
        {"alpha": 1.5, "beta": 0.0}, irtjax.Distractor("shared", structure=structure)
    )
    model = irtjax.Distractor("shared", structure=structure)
    fit = irtjax.fit(irtjax.simulate(bank, 1000, seed=0), model, fixed={"beta": {"p": 0}})
    study = irtjax.recovery(fit, 1000, 60, seed=0).parameters.droplevel([0, 1])
    assert study.loc["beta", "shared"].index.tolist() == ["q", "r", "s"]
    assert_allclose(study.loc["beta", "shared"]["sd"], fit.shared.loc["beta", "se"][1:], rtol=0.3)


@pytest.mark.slow
def test_a_category_that_a_sample_lacks_is_left_out_and_counted():
    table = {"a": [1.0] * 6, "b1": [-0.5] * 6, "b2": [0.5] * 5 + [5.6]}
    study = irtjax.recovery(irtjax.bank(table, "grm"), 150, 60, se=False, seed=0)
    chance = oracle.curves({"model": "grm", "a": 1, "b1": -0.5, "b2": 5.6}, option_oracle.NODES)[2]
    lacking = (1 - np.average(chance, weights=stats.norm.pdf(option_oracle.NODES))) ** 150
    estimated = study.parameters.loc["grm", 150, "a"]["estimated"]
    assert_allclose(estimated, [1] * 5 + [1 - lacking], atol=0.15)
    assert study.summary["rmsd"].max() < 1


def estimates(seed=0, n=40):
    random = np.random.default_rng(seed)
    content = pd.DataFrame(
        {"steps": random.integers(1, 5, n), "kind": random.choice(list("xyz"), n)}
    )
    content.index = pd.Index([f"q{i}" for i in range(n)], name="item")
    se = random.uniform(0.05, 0.8, n)
    b = 0.5 * content["steps"] - (content["kind"] == "z") + random.normal(0, np.hypot(0.3, se))
    return pd.DataFrame({"b": b, "b_se": se}), content


def test_explanation_is_the_restricted_likelihood_of_the_contrasts(tmp_path):
    table, content = estimates()
    (tmp_path / "content.csv").write_text(content.to_csv().replace("\nq1", "\n,,\nq1"))
    found = irtjax.explain(table, tmp_path / "content.csv")
    x = np.column_stack(
        [np.ones(40), content["steps"], content["kind"] == "y", content["kind"] == "z"]
    )
    contrasts = np.linalg.svd(x)[0][:, 4:]

    def loss(sd):
        covariance = contrasts.T @ np.diag(table["b_se"] ** 2 + sd**2) @ contrasts
        return -stats.multivariate_normal(cov=covariance).logpdf(contrasts.T @ table["b"])

    sd = minimize_scalar(loss, bounds=(0, 2), options={"xatol": 1e-8}).x
    assert found.residual_sd == pytest.approx(sd, abs=1e-5)
    scaled = x / np.hypot(table[["b_se"]].to_numpy(), sd)
    solution, squares, *_ = np.linalg.lstsq(scaled, table["b"] / np.hypot(table["b_se"], sd))
    errors = np.sqrt(np.diag(np.linalg.inv(scaled.T @ scaled)) * max(1, squares[0] / 36))
    assert found.coefficients.index.tolist() == ["intercept", "steps", "kind[y]", "kind[z]"]
    assert_allclose(found.coefficients[["estimate", "se"]].T, [solution, errors], atol=1e-5)
    assert_allclose(found.coefficients["p"], 2 * stats.t.sf(abs(solution / errors), 36), atol=1e-5)


def test_explanation_covers_the_true_coefficient():
    rows = [irtjax.explain(*estimates(seed)).coefficients.loc["steps"] for seed in range(150)]
    assert 0.91 < np.mean([row["lower"] < 0.5 < row["upper"] for row in rows]) < 0.995


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[1:], "no row for q0"),
        (lambda t: t.assign(twice=2 * t["steps"]), "steps, twice are linearly dependent"),
        (lambda t: t.assign(steps=t["steps"].mask(t.index == "q3")), "lacks steps for q3"),
        (
            lambda t: t.assign(steps=["two", *t["steps"][1:]]),
            "steps must be a finite number, not two",
        ),
        (lambda t: t.assign(name=t.index), "coefficients need more than 40 items"),
    ],
)
def test_bad_content_is_named(change, message):
    table, content = estimates()
    with pytest.raises(irtjax.InputError, match=message):
        irtjax.explain(table, change(content))
