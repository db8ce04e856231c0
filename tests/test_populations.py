"""Groups, regression, weights, anchors, shapes and plausible values, on simulated data."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import log_expit, logsumexp

import irtjax
from irtjax.estimators import covariance
from tests.latent_oracle import ITEMS, derivatives, log_joint, product_grid, responses_to

N = 600
RANDOM = np.random.default_rng(1)
GROUP = np.array(["a", "b"])[np.arange(N) % 2]
ABOUT = pd.DataFrame({"age": RANDOM.normal(3, 1, N), "sex": RANDOM.choice(["f", "m"], N)})
DESIGN = np.column_stack([ABOUT["age"], ABOUT["sex"] == "m"])
WEIGHTS, SCHOOL = RANDOM.lognormal(0, 0.5, N), np.arange(N) // 10
THETA = DESIGN @ [0.3, -0.4] - 0.7 + np.where(GROUP == "a", 0.5, 0) + RANDOM.normal(size=N)
FRAME = responses_to(THETA[:, None])[0].mask(RANDOM.random((N, 12)) < 0.1)
FULL = {"group": GROUP, "covariates": ABOUT, "reference": "b", "invariant": ITEMS[1:]}
TABLE = pd.concat([FRAME, ABOUT], axis=1).assign(land=GROUP, w=WEIGHTS, school=SCHOOL)


@pytest.fixture(scope="module")
def full():
    return irtjax.fit(FRAME, **FULL)


def point_of(fit):
    """The free parameters of the `FULL` model, and their standard errors."""
    items = pd.concat([fit.items.xs("b", level="group"), fit.items.loc[[("q1", "a")]]])
    return (
        np.concatenate(
            [
                items[f"a{x}"],
                items[f"b{x}"],
                fit.population.loc["a", [f"mean{x}", f"variance{x}"]],
                fit.shared[y],
            ]
        )
        for x, y in (("", "estimate"), ("_se", "se"))
    )


def by_person(point):
    a, b, (mean, variance), beta = np.split(point, [13, 26, 28])
    found = np.zeros(N)
    for group, first, moments in (("b", 0, (0, 1)), ("a", 12, (mean, variance))):
        rows, own = group == GROUP, np.r_[first, 1:12]
        means = (moments[0] + DESIGN[rows] @ beta)[:, None]
        joint = log_joint(
            FRAME[rows],
            a[own, None],
            -a[own] * b[own],
            means,
            moments[1],
            1.5 * product_grid(1, 61),
        )
        found[rows] = logsumexp(joint, axis=1)
    return found


@pytest.mark.parametrize(
    "sample", [{}, {"weights": WEIGHTS}, {"weights": WEIGHTS, "cluster": SCHOOL}], ids=list
)
@pytest.mark.slow_except("sample2")
def test_the_maximum_and_its_errors_by_brute_force(sample):
    fit, weights = irtjax.fit(FRAME, **FULL, **sample), sample.get("weights", np.ones(N))
    (point, errors), weights = point_of(fit), weights / weights.mean()
    assert fit.loglik == pytest.approx(by_person(point) @ weights, abs=1e-4)
    assert fit.n_parameters == len(point) == len(fit.covariance)
    gradients, hessian = derivatives(by_person, point, weights)
    variance, gradients = np.linalg.inv(-hessian), gradients * weights[:, None]
    assert abs(variance @ gradients.sum(axis=0)).max() < 1e-4
    if "cluster" in sample:
        gradients = gradients.reshape(60, 10, -1).sum(axis=1) * np.sqrt(60 / 59)
    if sample:
        variance = variance @ gradients.T @ gradients @ variance
    assert_allclose(errors, np.sqrt(np.diag(variance)), rtol=1e-3)
    assert_allclose(np.sort(np.diag(fit.covariance)), np.sort(errors**2))


@pytest.mark.slow
def test_on_a_long_test_sandwich_errors_by_blocks_are_close_to_the_full_ones(monkeypatch):
    frame = pd.concat(
        [responses_to(THETA[:, None], seed)[0] for seed in range(45)], axis=1
    ).to_numpy()
    whole = irtjax.fit(frame, group=GROUP, weights=WEIGHTS)
    monkeypatch.setattr(covariance, "DENSE_LIMIT", 10)
    blocks = irtjax.fit(frame, group=GROUP, weights=WEIGHTS)
    assert_allclose(blocks.items[["a_se", "b_se"]], whole.items[["a_se", "b_se"]], rtol=0.05)
    assert_allclose(blocks.population, whole.population, rtol=0.1)


def test_counts_are_repeated_rows_and_neither_order_nor_the_scale_of_weights_matters():
    counts, options = (
        1 + np.arange(N) % 3,
        FULL | {"group": "land", "covariates": list(ABOUT), "weights": "w"},
    )
    short = irtjax.fit(TABLE, items=ITEMS, counts=counts, **options)
    rows = TABLE.loc[TABLE.index.repeat(counts)].sample(frac=1, random_state=0)
    long = irtjax.fit(rows.assign(w=1000 * rows["w"]), items=ITEMS, **options)
    for table in ("items", "population", "shared"):
        pd.testing.assert_frame_equal(getattr(short, table), getattr(long, table), atol=1e-4)


def test_a_formula_long_data_and_distant_covariates_give_the_same_fit(full):
    options = FULL | {"group": "land", "covariates": "~ I(age + 2000) + C(sex)"}
    long = TABLE.reset_index(names="id").melt(["id", "land", *ABOUT], ITEMS, "item", "resp")
    other = irtjax.fit(long, **options)
    assert other.loglik == pytest.approx(full.loglik, abs=1e-5)
    assert_allclose(other.shared, full.shared, atol=1e-4)
    assert list(full.shared.loc["coefficient"].index) == ["age", "sex[m]"]
    assert any("measured from their means" in note for note in other.notes)


def test_scores_use_the_background_only_when_asked(full):
    twins = pd.concat([FRAME[:1]] * 2, ignore_index=True).assign(q1=np.nan)
    about = {"group": ["a", "b"], "covariates": ABOUT[:2]}
    assert np.ptp(full.score(twins, **about)["theta"]) < 1e-6
    (point, _), nodes = point_of(full), 1.5 * product_grid(1, 2001)
    a, b = point[:12], point[13:25]
    means = (DESIGN[:1] @ point[28:] + point[26])[:, None]
    joint = log_joint(twins[:1], a[:, None], -a * b, means, point[27], nodes)[0]
    expected = {
        "eap": np.exp(joint - logsumexp(joint)) @ nodes[:, 0],
        "map": nodes[joint.argmax(), 0],
    }
    for method, tolerance in (("eap", 1e-5), ("map", 0.005)):
        found = full.score(twins, method, conditional=True, **about)["theta"][0]
        assert found == pytest.approx(expected[method], abs=tolerance)
    with pytest.raises(irtjax.InputError, match="differ between the groups a, b"):
        full.score(twins)


def test_plausible_values_recover_the_population():
    random, n = np.random.default_rng(2), 8000
    group, x = np.array(["a", "b"])[np.arange(n) % 2], random.normal(size=(n, 2))
    theta = x @ [0.5, 0] + np.where(
        group == "a", 0.6 + 0.7 * random.normal(size=n), random.normal(size=n)
    )
    frame = responses_to(theta[:, None])[0].mask(random.random((n, 12)) < 0.1)
    fit = irtjax.fit(frame, **FULL | {"group": group, "covariates": x})
    values = fit.plausible_values(seed=0)
    assert values.equals(fit.plausible_values(seed=0))
    assert values["pv1"].is_unique

    def summary(theta):
        return (
            pd.Series(np.asarray(theta))
            .groupby(group)
            .describe([0.05, 0.25, 0.75, 0.95])
            .drop(columns=["min", "max"])
        )

    assert_allclose(sum(summary(values[name]) for name in values) / 10, summary(theta), atol=0.07)
    design = sm.add_constant(np.column_stack([x, group == "a"]))
    combined = irtjax.combine(sm.OLS(values[name], design).fit() for name in values)
    assert (abs(combined["estimate"] - [0, 0.5, 0, 0.6]) < 3 * combined["se"]).all()
    # Point estimates would understate the spread.
    assert fit.score()["theta"].std() < 0.93 * theta.std() < values["pv1"].std()


def test_rubins_rules(run):
    found = irtjax.combine([1.0, 2.0, 3.0], [1.0, 1.0, 2.0]).iloc[0]
    total, df = 2 + 4 / 3, 2 * (1 + 2 / (4 / 3)) ** 2
    reach = stats.t.ppf(0.975, df) * total**0.5
    assert_allclose(
        found[["estimate", "se", "df", "high", "missing_share"]],
        [2, total**0.5, df, 2 + reach, 0.4],
    )
    small = irtjax.combine([1.0, 2.0, 3.0], [1.0, 1.0, 2.0], df=9)["df"].item()
    assert small == pytest.approx(1 / (1 / df + 1 / (10 / 12 * 9 * 0.6)))
    Path("pv.csv").write_text("parameter,estimate,se\nm,1,1\nk,5,1\nm,2,1\nk,5,1\nm,3,2\nk,5,1\n")
    printed = pd.read_csv(io.StringIO(run("combine pv.csv --csv").stdout), index_col=0)
    assert_allclose(printed.loc["m"], found, rtol=1e-6)
    assert printed.loc["k", ["se", "df"]].tolist() == [1, np.inf]


@pytest.mark.slow
def test_a_smooth_shape_finds_skewed_ability():
    theta = (np.random.default_rng(3).gamma(3, size=6000) - 3) / 3**0.5
    frame, a, _ = responses_to(theta[:, None])
    smooth, nodes = irtjax.fit(frame, distribution="smooth"), np.linspace(-8, 8, 256)
    mass = smooth.density(nodes)["all"].to_numpy() * (nodes[1] - nodes[0])
    assert_allclose([mass @ nodes**power for power in range(3)], [1, 0, 1], atol=1e-5)
    z = smooth.items["a"].to_numpy()[:, None] * (nodes - smooth.items["b"].to_numpy()[:, None])
    by_node = frame.to_numpy() @ z + log_expit(-z).sum(axis=0)
    assert smooth.loglik == pytest.approx(np.log(np.exp(by_node) @ mass).sum(), abs=1e-3)
    assert smooth.loglik > irtjax.fit(frame).loglik + 50
    assert (abs(smooth.items["a"] - a) < 3.5 * smooth.items["a_se"]).all()
    shares = [0.1, 0.25, 0.5, 0.75, 0.9]
    assert_allclose(
        np.quantile(smooth.plausible_values(seed=0), shares), np.quantile(theta, shares), atol=0.08
    )


def test_a_saved_bank_anchors_new_items_and_frees_every_group(tmp_path):
    random, group = np.random.default_rng(4), np.arange(6000) % 2
    frame, a, b = responses_to(
        (np.array([0.5, -0.5])[group] + 1.2 * random.normal(size=6000))[:, None]
    )
    irtjax.bank(pd.DataFrame({"a": a, "b": b}, ITEMS)[:6], "2pl").save(tmp_path / "bank.json")
    fit = irtjax.fit(frame, group=group, fixed=tmp_path / "bank.json")
    found = fit.population
    assert (abs(found["mean"] - [0.5, -0.5]) < 3 * found["mean_se"]).all()
    assert (abs(found["variance"] - 1.44) < 3 * found["variance_se"]).all()
    assert (abs(fit.items["b"] - b) <= 3 * fit.items["b_se"] + 1e-12).all()


@pytest.mark.slow
def test_dif_tests_are_those_of_separate_fits_and_compile_once(compilations):
    frame = FRAME.assign(q1=FRAME["q1"].where((GROUP == "a") | (np.arange(N) % 3 > 0), 0))
    equal, free = (irtjax.fit(frame, group=GROUP, invariant=each) for each in (ITEMS, ITEMS[1:]))
    by_ratio = irtjax.dif(frame, GROUP, method="lr")
    assert max(map(compilations.count, ("jit(_slope)", "jit(_table)"))) <= 1
    test = irtjax.compare(equal, free).iloc[1]
    assert_allclose(
        by_ratio.loc["q1", ["chi2", "df"]].astype(float),
        test[["lr", "df"]].astype(float),
        atol=0.005,
    )
    assert list(by_ratio.index[by_ratio["flag"]]) == ["q1"]
    assert by_ratio.loc["q1", "gap"] < -0.1
    chosen = irtjax.dif(frame, GROUP, method="lr", invariant=ITEMS[1:])
    assert chosen.loc["q1", "chi2"] == pytest.approx(test["lr"], abs=0.005)

    a, b = free.items["a"]["q1"], free.items["b"]["q1"]
    rows = np.array([[1, 0, -1, 0], [-b["a"], -a["a"], b["b"], a["b"]]])
    gaps = np.array([a["a"] - a["b"], a["b"] * b["b"] - a["a"] * b["a"]])
    own = [("q1", f"{name} [{group}]") for group in "ab" for name in "ab"]
    wald = gaps @ np.linalg.solve(rows @ free.covariance.loc[own, own].to_numpy() @ rows.T, gaps)
    for anchors in (None, ITEMS[1:]):
        found = irtjax.dif(frame, GROUP, method="wald", anchors=anchors)
        assert found.loc["q1", "chi2"] == pytest.approx(wald, rel=0.002)


def test_an_item_that_one_group_always_gets_right_is_held_and_found():
    frame = FRAME.assign(q1=FRAME["q1"].where(GROUP == "a", 1))
    fit = irtjax.fit(frame, group=GROUP, invariant=ITEMS[1:])
    assert fit.items.loc["q1", "status"].tolist()[0] == "ok"
    assert "lacks a category in this group" in fit.items.loc[("q1", "b"), "status"]
    assert irtjax.dif(frame, GROUP, method="wald").loc["q1", "flag"]


def test_a_person_with_no_responses_needs_no_background(full):
    table = TABLE.reindex(range(N + 1))
    fit = irtjax.fit(table, items=ITEMS, **FULL | {"group": "land", "covariates": list(ABOUT)})
    assert fit.loglik == pytest.approx(full.loglik, abs=1e-6)
    assert fit.score(conditional=True)["status"].iloc[-1] == "no responses"


APART = FRAME.mask((GROUP == "a")[:, None] == (np.arange(12) < 6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": np.append("c", GROUP[1:])}, "Group c has only one person"),
        ({"group": [None, *GROUP[1:]]}, "group= is missing for 1 "),
        ({"group": GROUP, "reference": "z"}, "no reference group 'z'"),
        ({"group": GROUP, "invariant": []}, "Group b shares no invariant item with group a"),
        ({"data": APART, "group": GROUP}, "shares no invariant item"),
        ({"data": APART, "group": np.arange(N) // 300}, "No person links these sets"),
        (
            {"data": FRAME.mask(np.outer(SCHOOL == 0, [True] * 12), 1), "group": SCHOOL == 0},
            "group True all have",
        ),
        ({"invariant": ITEMS}, "need group="),
        (
            {"covariates": ABOUT.mask(ABOUT.index.to_series() == 7, axis=0)},
            "age is missing for 1 .* 7",
        ),
        ({"covariates": ABOUT.assign(months=12 * ABOUT["age"])}, "age, months are collinear"),
        ({"covariates": ABOUT.assign(k=2)}, "k is the same for every person"),
        ({"covariates": {"land": GROUP}, "group": GROUP}, "collinear.*the groups"),
        ({"covariates": {"age": ["?", *range(1, N)]}}, "mixes numbers with words"),
        ({"data": TABLE, "items": ITEMS, "formula": "age + height"}, "no column 'height'"),
        ({"covariates": ABOUT, "formula": "open(sex)"}, "A formula takes columns"),
        ({"covariates": ABOUT, "formula": "I(age.sum())"}, "A formula takes columns"),
        ({"weights": ["987", "1,234"] * 300}, "no thousands separators"),
        ({"weights": -WEIGHTS}, "weights= must be numbers from 0 up, but row 1"),
        ({"weights": np.append(WEIGHTS[1:], np.nan)}, "row 600 has nothing"),
        ({"cluster": np.zeros(N)}, "one cluster"),
        ({"weights": WEIGHTS, "method": "cml"}, "takes no weights="),
        ({"fixed": Path(__file__).parent / "banks" / "format-1.json"}, "match none in the data"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(irtjax.InputError, match=message):
        irtjax.fit(**{"data": FRAME} | options)


def test_the_commands_and_the_bank_carry_it_all(run):
    TABLE.reindex(range(N + 2)).to_csv("t.csv", index=False, sep=";", decimal=",")
    options = (
        "--group land --reference b --covariates '~ scale(age) + sex' --weights w --cluster school"
    )
    options += f" --invariant {','.join(ITEMS[1:])} --plausible-values 2 --seed 1 --conditional"
    done = run(f"fit t.csv {options} --out o --json")
    fit = irtjax.fit(FRAME, **FULL, formula="scale(age) + sex", weights=WEIGHTS, cluster=SCHOOL)
    assert json.loads(done.stdout)["loglik"] == pytest.approx(fit.loglik, abs=1e-6)
    bank = irtjax.load("o/model.json")
    for table in ("items", "population", "shared"):
        pd.testing.assert_frame_equal(getattr(bank, table), getattr(fit, table), atol=1e-5)
    TABLE[5:6].to_csv("one.csv", index=False)
    line = "score o/model.json one.csv --conditional --plausible-values 2"
    scores = pd.read_csv(io.StringIO(run(line).stdout))
    assert scores["theta"].item() == pytest.approx(
        pd.read_csv("o/scores.csv")["theta"][5], abs=1e-5
    )
    assert list(scores)[-2:] == list(pd.read_csv("o/plausible_values.csv"))[1:] == ["pv1", "pv2"]
    assert "chi2" in run(f"dif t.csv --items {','.join(ITEMS)} --group land --method lr").stdout

    text = Path("o/model.json").read_text()
    Path("bad.json").write_text(text.replace("scale(age) + sex", "exec(sex)"))
    assert "A formula takes columns" in run("score bad.json one.csv --conditional").stderr
    Path("bad.json").write_text(text.replace('"sizes": [', '"sizes": [1, '))
    assert "damaged" in run("score bad.json one.csv").stderr


def test_other_statistics_take_a_fit_with_groups():
    fit = irtjax.fit(FRAME, group=GROUP)
    assert not irtjax.item_fit(fit)["flag"].any()
    assert irtjax.model_fit(fit).tests.loc["M2", "p"] > 0.01
    moved = irtjax.rescale(fit, A=2, B=1)
    assert_allclose(moved.population["mean"], 2 * fit.population["mean"] + 1)
    assert_allclose(
        moved.score(conditional=True)["theta"],
        2 * fit.score(conditional=True)["theta"] + 1,
        atol=1e-5,
    )
    assert len(fit.group("b").score()) == N / 2
    with pytest.raises(irtjax.InputError, match="pooled=True"):
        irtjax.sample(fit)
    assert irtjax.fit(fit.data, pooled=True).loglik == irtjax.fit(FRAME).loglik
