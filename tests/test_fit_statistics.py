"""Item analysis, fit and DIF: exact values, power, and false alarms."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats
from scipy.special import expit

import irtjax
from irtjax import InputError
from irtjax.analysis import score_fit
from irtjax.model.score_cells import ScoreCells
from tests import oracle
from tests.test_codes import BINARY, RATINGS


def rasch(seed, n=1000, booklets=False, harder=0.0):
    """The second group is less able, and finds the first three items `harder`."""
    random, group = np.random.default_rng(seed), np.arange(n) % 2
    z = random.normal(-0.4 * group)[:, None] - np.linspace(-1.5, 1.5, 12)[np.arange(12) * 5 % 12]
    answers = 1.0 * (
        random.random(z.shape) < expit(z - harder * np.outer(group, np.arange(12) < 3))
    )
    if booklets:
        answers[np.arange(12) // 4 == random.integers(3, size=(n, 1))] = np.nan
    return irtjax.read(answers, group=group)


def test_the_key_check(reference):
    answers, key = (pd.read_csv(reference / "data" / f"sat12{x}.csv") for x in ("", ".key"))
    key = key.set_index("item")["key"]
    for reading in ({"omitted": 8}, {"missing": 8}):
        found = irtjax.item_analysis(answers, key=key, **reading)
        assert found.items["suggested_key"].dropna().to_dict() == {"item32": 3}
    assert "item32 is 5, but may be 3" in str(found)
    changed = key[["item02", "item10", "item18", "item27"]]
    found = irtjax.item_analysis(answers, key={**key, **(changed % 5 + 1)}, omitted=8)
    assert (
        found.items["suggested_key"].dropna().drop("item32", errors="ignore").to_dict()
        == changed.to_dict()
    )

    for seed in range(20):
        random, right = np.random.default_rng(seed), rasch(seed, n=100 * 2 ** (seed % 5)).codes
        clean = irtjax.item_analysis(
            np.where(right, 0, random.integers(1, 4, right.shape)), key=[0] * 12
        )
        assert clean.items["suggested_key"].isna().all()


def test_classical_statistics_by_hand():
    answers = pd.DataFrame({"x": list("AABC-A"), "y": list("BBBACA"), "z": list("CACBB") + [None]})
    found = irtjax.item_analysis(answers, key=list("ABC"), omitted="-")
    assert list(found.persons["formula_score"]) == [3, 1.5, 1.5, -1.5, -1, 0.5]
    assert list(found.persons["n"]) == [3, 3, 3, 3, 3, 2]
    assert found.options.loc["x", "count"].to_dict() == {"A": 3, "B": 1, "C": 1, "-": 1}

    fit = irtjax.fit(RATINGS, "pcm")
    found, theta = irtjax.item_analysis(fit), fit.score(method="wle")["theta"]
    expected = theta.groupby(RATINGS["q3"].to_numpy()).agg(["mean", "std"])
    assert_allclose(found.options.loc["q3"][["mean_ability", "sd_ability"]], expected)
    assert found.items.loc["q1", "alpha_without"] == pytest.approx(
        irtjax.item_analysis(RATINGS.iloc[:, 1:]).alpha
    )
    doubled = irtjax.item_analysis(RATINGS, counts=[2] * len(RATINGS))
    assert_allclose(doubled.items["item_rest"], found.items["item_rest"])


def test_s_x2_and_c2_against_all_patterns():
    answers = RATINGS.iloc[:, :5]
    fit = irtjax.fit(answers, "gpcm")
    patterns, names = np.array(list(itertools.product(range(4), repeat=5))), ["a", "b1", "b2", "b3"]

    def chances(values):
        table = fit.items.assign(**dict(zip(names, values.reshape(5, 4).T, strict=True)))
        return np.exp(oracle.joint(table, patterns, nodes=81)[1]).sum(axis=1)

    values = fit.items[names].to_numpy().ravel()
    p = chances(values)
    counts = np.bincount(answers.to_numpy() @ 4 ** np.arange(5)[::-1], minlength=1024)
    cells = pd.DataFrame({"score": patterns.sum(axis=1), "k": patterns[:, 0], "O": counts, "p": p})
    cells["E"] = p * (
        cells.groupby("score")["O"].transform("sum") / cells.groupby("score")["p"].transform("sum")
    )
    cells = (
        cells.query("0 < score < 15")
        .assign(score=cells["score"].clip(3, 12))
        .groupby(["score", "k"])
        .sum()
    )
    found = irtjax.item_fit(fit, min_expected=0).iloc[0]
    assert_allclose(
        [found["s_x2"], found["s_x2_df"]],
        [((cells.O - cells.E) ** 2 / cells.E).sum(), 26],
        rtol=1e-5,
    )

    pairs = [patterns[:, i] * patterns[:, j] for i, j in itertools.combinations(range(5), 2)]
    margins = np.array([*(row == k for row in patterns.T for k in (1, 2, 3)), *pairs], float)
    slopes = [margins @ (chances(values + h) - chances(values - h)) for h in 1e-5 * np.eye(20)]
    beyond = linalg.null_space(slopes).T @ margins
    residuals = beyond @ (counts / counts.sum() - p)
    expected = (
        counts.sum() * residuals @ np.linalg.solve(np.cov(beyond, aweights=p, ddof=0), residuals)
    )
    assert_allclose(
        irtjax.model_fit(fit).tests.loc["C2"][["statistic", "df"]].astype(float),
        [expected, 5],
        rtol=1e-5,
    )


@pytest.mark.parametrize("booklets", [False, True])
@pytest.mark.slow
def test_a_true_model_is_rejected_at_the_nominal_rate(booklets):
    p, flags = {"s_x2": [], "mh": [], "whole": []}, []
    for seed in range(50):
        data = rasch(seed, booklets=booklets)
        fit = irtjax.fit(data, "rasch", se=False)
        items, whole, dif = irtjax.item_fit(fit), irtjax.model_fit(fit), irtjax.dif(data)
        for name, column in (
            ("s_x2", items["s_x2_p"]),
            ("mh", dif["mh_p"]),
            ("whole", whole.tests["p"]),
        ):
            p[name].append(column)
        tables = items, whole.tests, whole.pairs, dif, irtjax.person_fit(fit)
        flags.append([table["flag"].any() for table in tables])
    for name in ("s_x2", "mh"):
        assert 0.02 < np.mean(np.less(p[name], 0.05)) < 0.08, name
    assert np.shape(p["whole"]) == (50, 3)
    for level in (0.05, 0.3):
        low, high = stats.binom(50, level).interval(0.998)
        assert all(low <= count <= high for count in np.less(p["whole"], level).sum(axis=0))
    assert np.sum(flags, axis=0).max() <= stats.binom(50, 0.05).ppf(0.95)


def test_misfit_is_found():
    answers = rasch(0, n=2000).codes.copy()
    answers[:, 1] = np.where(np.arange(2000) % 10 < 6, answers[:, 0], answers[:, 1])
    answers[:, 5] = np.random.default_rng(0).integers(2, size=2000)
    fit = irtjax.fit(answers, "rasch")
    items, whole = irtjax.item_fit(fit), irtjax.model_fit(fit)
    assert (
        items.loc["item6", "flag"] and items["rmsd"].idxmax() == items["infit"].idxmax() == "item6"
    )
    assert list(whole.pairs.index[whole.pairs["flag"]]) == [("item1", "item2")]
    assert (
        set(whole.loadings[1].nlargest(2).index) == {"item1", "item2"} and whole.tests["flag"].all()
    )

    bank = irtjax.bank({"b": np.linspace(-3, 3, 12)}, "rasch")
    odd = irtjax.person_fit(
        bank, [[0] * 6 + [1] * 6, [1] * 6 + [0] * 6, [None] * 12], ability=np.zeros(3)
    )
    assert list(odd["flag"]) == [True, False, False] and list(odd["n"]) == [12, 12, 0]
    assert odd["outfit"][0] == pytest.approx(np.exp(abs(np.linspace(-3, 3, 12))).mean())


def test_dif_is_found_and_purified(run):
    data = rasch(1, n=6000, harder=1.0)
    plain, pure = irtjax.dif(data), irtjax.dif(data, purify=True)
    assert list(pure["flag"]) == list(~pure["anchor"]) == [True] * 3 + [False] * 9
    assert_allclose(pure["contrast"], np.arange(12) < 3, atol=0.2)
    assert_allclose(np.log(pure["mh_odds_ratio"]), np.arange(12) < 3, atol=0.2)
    assert list(pure["ets_class"]) == ["C"] * 3 + ["A"] * 9 and (plain["contrast"][3:] < 0).all()

    apart = [irtjax.fit(data.codes[data.groups == g], method="cml").items for g in (0, 1)]
    assert_allclose(plain["contrast"], apart[1]["b"] - apart[0]["b"], atol=1e-4)
    assert_allclose(plain["contrast_se"], np.hypot(*(each["b_se"] for each in apart)), rtol=0.005)

    pd.DataFrame(data.codes, columns=data.items).assign(
        sex=np.array(["m", "f"])[data.groups.codes]
    ).to_csv("dif.csv", index=False)
    printed = run("dif dif.csv --group sex --reference m --purify --csv").stdout
    assert_allclose(pd.read_csv(io.StringIO(printed))["mh_chi2"], pure["mh_chi2"])
    assert "--group" in run("dif binary.csv").stderr


def test_scattered_gaps_do_not_turn_a_difference_in_ability_into_dif():
    data = rasch(2, n=20_000)
    gaps = np.where(np.random.default_rng(0).random(data.codes.shape) < 0.3, np.nan, data.codes)
    found = irtjax.dif(gaps, data.groups)
    assert abs(np.log(found["mh_odds_ratio"]).mean()) < 0.02 and not found["flag"].any()


def test_dif_of_ordered_items_and_several_groups():
    groups = np.array(["b", "a", "c", None], object)[np.arange(len(RATINGS)) % 4]
    found = irtjax.dif(RATINGS, groups)
    assert found.attrs["reference"] == "a" and found.index.names == ["item", "focal"]
    frame = pd.DataFrame({"x": RATINGS["q1"], "total": RATINGS.sum(axis=1), "focal": groups == "c"})
    gap = variance = 0
    for _, each in frame[np.isin(groups, ["a", "c"])].groupby("total"):
        gap += (each.x - each.x.mean())[each.focal].sum()
        variance += np.nan_to_num(each.focal.sum() * (~each.focal).sum() / len(each) * each.x.var())
    assert found.loc[("q1", "c"), "mh_chi2"] == pytest.approx(gap**2 / variance)
    for options, message in (
        ({"group": ["a"] * len(BINARY)}, "from 2"),
        ({"group": groups, "reference": "d"}, "reference"),
    ):
        with pytest.raises(InputError, match=message):
            irtjax.dif(BINARY, **options)


def test_the_review_command(run):
    done = run("review binary.csv --model rasch --out review")
    assert done.exit_code == 0 and "Andersen by score" in done.stdout
    expected = irtjax.item_fit(irtjax.fit(BINARY, "rasch"))["infit"]
    assert_allclose(pd.read_csv("review/item_fit.csv")["infit"], expected, rtol=1e-6)


def test_s_x2_with_scattered_gaps_against_a_recursion():
    """Lord and Wingersky's, for each person's own items."""
    random, theta = np.random.default_rng(0), np.linspace(-6, 6, 41)
    right = expit(random.lognormal(0.2, 0.3, (19, 1)) * (theta - random.normal(size=(19, 1))))
    chances, mass = np.stack([1 - right, right], axis=1), stats.norm.pdf(theta)
    codes = np.where(random.random((19, 500)) < 0.25, -1, random.integers(2, size=(19, 500)))
    credits = np.tile([0, 1], (19, 1))
    cells = ScoreCells.of(codes.astype(np.int8), credits)

    def sums(items):
        found = np.eye(21)[1][:, None] * mass  # from a score of -1
        for item in items:
            found = found * chances[item, 0] + np.roll(found, 1, axis=0) * chances[item, 1]
        return found

    some = np.arange(0, len(cells.score), 7)
    found = score_fit._given_score(cells, some, chances, mass / mass.sum(), credits)[:, 1]
    for shares, seen, score in zip(
        found.T, cells.seen[cells.booklet[some]], cells.score[some], strict=True
    ):
        items = set(np.flatnonzero(seen))
        joint = [seen[i] * sums(items - {i})[score] @ right[i] for i in range(19)]
        assert_allclose(shares, np.array(joint) / sums(items)[score + 1].sum(), atol=1e-5)
