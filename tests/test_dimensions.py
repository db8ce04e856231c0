"""Models with several abilities. The data are simulated, except for bfi."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import irtjax
from irtjax import core
from irtjax.families.catalog import FAMILIES, as_family
from irtjax.numerics.lattices import standard_rule
from irtjax.workflow.specification.dimensions import has_own_scale
from tests.latent_oracle import ITEMS, derivatives, log_joint, product_grid, responses_to

N = 800
RANDOM = np.random.default_rng(0)
X, GROUP = RANDOM.normal(size=N), np.arange(N) % 2
THETA = RANDOM.normal(size=(N, 2)) @ [[1, 0.4], [0, 0.9]] + np.outer(X, [0.4, 0])
FRAME = responses_to(THETA[:, np.arange(12) // 6])[0].mask(RANDOM.random((N, 12)) < 0.05)
CROSSED = {"one": ITEMS[:7], "two": ITEMS[6:]}
NESTED = responses_to(
    RANDOM.normal(size=(N, 1))
    + RANDOM.normal(size=(N, 3))[:, np.arange(12) // 4] * [[0.9] * 8 + [0] * 4]
)[0]
PARTS = {"s": ITEMS[:4], "t": ITEMS[4:8]}


def joint_of(fit, frame, nodes):
    means = np.zeros((len(frame), nodes.shape[1]))
    slopes, intercepts = fit.slopes().to_numpy(), fit.items["intercept1"].to_numpy()
    return log_joint(frame, slopes, intercepts, means, fit.latent_covariance.to_numpy(), nodes)


def check_by_brute_force(fit, by_person, point, errors, clusters=None):
    assert fit.loglik == pytest.approx(by_person(point).sum(), abs=2e-3)
    gradients, hessian = derivatives(by_person, point, np.ones(N), 1e-3)
    variance = np.linalg.inv(-hessian)
    assert abs(variance @ gradients.sum(axis=0)).max() < 1e-3
    if clusters is not None:
        sums = gradients.reshape(clusters, -1, len(point)).sum(axis=1)
        variance = variance @ sums.T @ sums @ variance * clusters / (clusters - 1)
    assert_allclose(errors, np.sqrt(np.diag(variance)), rtol=0.01)


@pytest.mark.slow
def test_correlated_dimensions_with_a_regression_by_brute_force():
    fit, nodes = irtjax.fit(FRAME, dimensions=CROSSED, covariates=X), product_grid(2, 25)
    on = fit.slopes().to_numpy() != 0
    point, errors = (
        np.concatenate(
            [
                fit.items[[f"a_one{x}", f"a_two{x}"]].to_numpy()[on],
                fit.items[f"intercept1{x}"],
                fit.shared[y],
            ]
        )
        for x, y in (("", "estimate"), ("_se", "se"))
    )

    def by_person(point):
        slopes, r = np.zeros(on.shape), point[25]
        slopes[on] = point[:13]
        joint = log_joint(
            FRAME, slopes, point[13:25], np.outer(X, point[26:]), [[1, r], [r, 1]], nodes
        )
        return np.log(np.exp(joint).sum(axis=1))

    check_by_brute_force(fit, by_person, point, errors)


@pytest.mark.slow
def test_two_dimensions_that_are_one_converge_and_say_so():
    frame = responses_to(THETA[:, :1], seed=1)[0].mask(FRAME.isna())
    fit = irtjax.fit(frame, dimensions=CROSSED, covariates=X, se=False)
    assert fit.converged
    assert fit.latent_covariance.iloc[0, 1] > 0.9


@pytest.mark.slow
def test_testlets_with_clusters_by_brute_force():
    fit = irtjax.fit(NESTED, testlets=PARTS, cluster=np.arange(N) // 8)
    point, errors = (
        np.concatenate(
            [
                fit.items[f"a_general{x}"],
                fit.items[f"intercept1{x}"],
                fit.population[f"variance{x}"][1:],
            ]
        )
        for x in ("", "_se")
    )
    theta, x = np.linspace(-6, 6, 31), NESTED.to_numpy()
    weights, patterns = softmax(-(theta**2) / 2), (np.arange(16)[:, None] >> np.arange(4)) & 1

    def by_person(point):
        given = np.ones((N, 31))
        for at, sd in zip(np.split(np.arange(12), 3), [*np.sqrt(point[24:]), 0], strict=True):
            z = point[at, None, None] * (theta[:, None] + sd * theta) + point[12 + at, None, None]
            by_pattern = (
                np.exp(np.tensordot(patterns, z, 1) - np.logaddexp(0, z).sum(axis=0)) @ weights
            )
            given *= by_pattern[x[:, at] @ [1, 2, 4, 8]]
        return np.log(given @ weights)

    check_by_brute_force(fit, by_person, point, errors, clusters=100)

    nodes, few = product_grid(3, 41), NESTED[:5]
    joint = joint_of(fit, few, nodes)
    posterior, scores = softmax(joint, axis=1), fit.score(few)
    means = posterior @ nodes
    assert_allclose(scores.filter(like="theta"), means, atol=1e-3)
    for name, i, j in (("cov_general_t", 0, 2), ("cov_s_t", 1, 2)):
        assert_allclose(
            scores[name],
            posterior @ (nodes[:, i] * nodes[:, j]) - means[:, i] * means[:, j],
            atol=1e-3,
        )
    assert_allclose(
        core.marginal_loglik(fit.model, few.to_numpy()), logsumexp(joint, axis=1), atol=1e-3
    )
    values = (
        fit.plausible_values(pd.concat([few[:1]] * 4000), n=5, seed=0).to_numpy().reshape(-1, 3, 5)
    )
    values = values.swapaxes(0, 1).reshape(3, -1)
    assert_allclose(values.mean(axis=1), means[0], atol=0.02)
    assert_allclose(np.cov(values), np.cov(nodes.T, aweights=posterior[0], ddof=0), atol=0.02)


@pytest.mark.slow
def test_an_exploratory_fit_is_rotated_to_the_simple_structure(run):
    fit, nodes = irtjax.fit(FRAME, dimensions=2), product_grid(2, 121)
    assert fit.n_parameters == 35
    joint = joint_of(fit, FRAME, nodes)
    assert fit.loglik == pytest.approx(logsumexp(joint, axis=1).sum(), abs=1e-3)
    slopes, errors = fit.slopes().to_numpy(), fit.items[["a_F1_se", "a_F2_se"]].to_numpy()
    truth = np.linspace(1, 2, 12)[:, None] * (np.arange(12)[:, None] // 6 == [1, 0])
    assert (abs(slopes - truth) < 3.5 * errors + 0.1 * truth).all()
    assert fit.latent_covariance.iloc[0, 1] == pytest.approx(np.corrcoef(THETA.T)[0, 1], abs=0.12)
    assert_allclose(
        fit.score(FRAME[:9], "map").filter(like="theta"), nodes[joint[:9].argmax(axis=1)], atol=0.08
    )

    FRAME.to_csv("two.csv", index=False)
    assert run("fit two.csv --dimensions 2 --rotation varimax --out o").exit_code == 0
    other = irtjax.load("o/model.json")
    assert_allclose(other.latent_covariance, np.eye(2), atol=1e-9)
    assert_allclose(
        other.slopes() @ other.slopes().T,
        slopes @ fit.latent_covariance.to_numpy() @ slopes.T,
        atol=1e-6,
    )
    anchored = irtjax.fit(FRAME, dimensions=2, fixed=fit, se=False)
    assert_allclose(anchored.latent_covariance, fit.latent_covariance, atol=1e-3)
    again = irtjax.bank(fit.items, variance=fit.latent_covariance)
    assert_allclose(again.probabilities([[0.5, -1]]), fit.probabilities([[0.5, -1]]))


@pytest.mark.slow
def test_five_dimensions_of_personality(reference):
    frame = pd.read_csv(reference / "data" / "bfi.csv").iloc[:, :25]
    scales = {scale: [name for name in frame if name[0] == scale] for scale in "ACENO"}
    fit = irtjax.fit(frame, "grm", dimensions=scales, se=False)
    slopes = fit.slopes().sum(axis=1)
    assert fit.converged
    assert fit.statistics.integration_error < 1
    assert list(slopes.index[slopes < 0]) == ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]


@pytest.mark.parametrize(
    ("n", "count", "error"), [(2, 512, 1e-6), (5, 2**14, 1e-3), (7, 2**14, 0.03)]
)
def test_rules_integrate_a_normal_likelihood(n, count, error):
    (nodes, log_widths), centre = standard_rule(count, np.full(n, 0.6)), np.linspace(-1, 1, n)
    weights = softmax(log_widths - np.square(nodes).sum(axis=1) / 2)
    found = weights @ np.exp(-np.square(nodes - centre).sum(axis=1) / 2)
    assert found == pytest.approx(2 ** (-n / 2) * np.exp(-centre @ centre / 4), rel=error)


@pytest.mark.slow
def test_quasi_monte_carlo_is_within_its_stated_error():
    random = np.random.default_rng(5)
    frame = responses_to(random.normal(size=(400, 6))[:, np.arange(12) // 2])[0]
    pairs = {f"d{at}": ITEMS[2 * at : 2 * at + 2] for at in range(6)}
    fit = irtjax.fit(frame, "rasch", dimensions=pairs, correlated=False)
    assert "quasi-Monte Carlo" in fit.notes[-1]
    exact, nodes = 0, 2 * product_grid(1, 121)
    for name, items in pairs.items():
        own = (
            fit.items.loc[items, "intercept1"].to_numpy(),
            np.zeros((400, 1)),
            fit.latent_covariance.loc[name, name],
        )
        exact += logsumexp(log_joint(frame[items], np.ones((2, 1)), *own, nodes), axis=1).sum()
    assert abs(fit.loglik - exact) < 4 * fit.statistics.integration_error < 4


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if name == family.name])
def test_every_family_takes_dimensions_groups_and_covariates_and_is_saved(
    name, reference, tmp_path
):
    frame = pd.read_csv(reference / "data" / "iqitems.csv")
    items, rows = list(frame), np.arange(len(frame))
    data = irtjax.read(
        frame,
        key=reference / "data" / "iqitems.key.csv",
        missing=0,
        group=rows % 2,
        covariates=rows % 7,
    )
    # With no slopes of its own, an item on both is twice as steep, so one ability is not nested.
    crossed = has_own_scale(as_family(name))
    dimensions = {"verbal": items[:12], "spatial": items[12 - crossed :]}
    fit = irtjax.fit(data, name, dimensions=dimensions, invariant=items[1:], starts=1)
    assert fit.converged
    assert fit.loglik > irtjax.fit(data, name, pooled=True, starts=1, se=False).loglik
    fit.save(tmp_path / "bank.json")
    pd.testing.assert_frame_equal(irtjax.load(tmp_path / "bank.json").items, fit.items)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dimensions": {"one": ITEMS[:6]}}, "puts q7, q8.* on no dimension"),
        ({"dimensions": {"one": ITEMS[:11], "two": ITEMS[11:]}}, "two needs 2 items"),
        ({"dimensions": {"g": ITEMS} | PARTS}, "pass correlated=False"),
        ({"dimensions": {"one": ITEMS, "two": ITEMS}}, "For an exploratory fit"),
        ({"dimensions": 11}, "up to 10 dimensions"),
        ({"dimensions": 8}, "12 items cannot determine 8 factors"),
        ({"dimensions": 2, "model": "rasch"}, "needs a slope for each item"),
        ({"dimensions": 4, "quadrature": 61}, "over the limit"),
        ({"testlets": {"s": ITEMS[:4], "t": ITEMS[3:]}}, "q4 in more than one testlet"),
        (
            {"dimensions": CROSSED, "group": GROUP, "invariant": ITEMS[:3]},
            "no invariant item of two",
        ),
        ({"dimensions": CROSSED, "fixed": {"a_two": {"q1": 1}}}, "gives q1 a slope on two"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(irtjax.InputError, match=message):
        irtjax.fit(FRAME, **options)


def test_a_bank_of_format_2_opens_whole():
    """It has groups, an item that differs, a formula, a testlet and a smooth shape."""
    path = Path(__file__).parent / "banks" / "format-2.json"
    bank, expected = (
        irtjax.load(path),
        json.loads(path.with_name("format-2.expected.json").read_text()),
    )
    scores = bank.score(pd.DataFrame(expected["persons"]), conditional=True)
    for name, table in (
        ("items", bank.items),
        ("population", bank.population),
        ("shared", bank.shared),
        ("scores", scores),
    ):
        assert_allclose(table.select_dtypes("number"), expected[name], atol=1e-4)
