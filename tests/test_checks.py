"""Posterior predictive checks: their arithmetic, power and false alarms."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import irtjax
from irtjax import InputError

TABLES = ("unconditional", "conditional", "squared", "paired", "scores", "test")


def rasch_posterior(responses, seed=0):
    return irtjax.sample(irtjax.fit(responses, "rasch", se=False), seed=seed)


def simulated(seed, n=1000, guessing=0.0):
    """Twelve items, as in the public reading test."""
    random = np.random.default_rng(seed)
    knows = expit(random.normal(0, 1.4, (n, 1)) - np.linspace(-1.5, 2.5, 12))
    return 1.0 * (random.random(knows.shape) < guessing + (1 - guessing) * knows)


@pytest.mark.slow
def test_conditional_residuals_catch_guessing():
    check = rasch_posterior(simulated(0, n=3000, guessing=0.25)).check()
    weakest_on_hardest = check.conditional.loc["item12", 1, 1]
    assert weakest_on_hardest["flag"] and weakest_on_hardest["p"] < 0.01
    assert weakest_on_hardest["observed"] > weakest_on_hardest["expected"]
    assert check.test.loc["squared residuals", "flag"] and check.squared.loc["item12", "flag"]
    assert not check.unconditional["flag"].any()
    assert "item12" in repr(check)


@pytest.mark.slow
def test_paired_residuals_catch_testlets(reference):
    pairs = rasch_posterior(reference / "data" / "read.csv").check().paired.reset_index()
    within = pairs["item"].str[0] == pairs["other"].str[0]
    caught = pairs["flag"] & (pairs["p"] < 0.5)
    assert caught.any() and within[caught].all()
    assert pairs["z"][within].mean() > 1 > 0 > pairs["z"][~within].mean()


@pytest.mark.slow
def test_a_true_model_is_rarely_flagged():
    checks = [rasch_posterior(simulated(seed), seed).check(replicates=200) for seed in range(10)]
    tables = [getattr(check, name) for check in checks for name in TABLES]
    assert np.mean([table["flag"].any() for table in tables]) <= 0.05
    p = pd.concat([table["p"] for check in checks for table in (check.conditional, check.paired)])
    assert (abs(p - 0.5) > 0.475).mean() < 0.05


def test_tables_count_the_data_and_their_replicates():
    responses = simulated(1, n=300)
    responses[:150, :3] = responses[150:, 3:6] = responses[7] = np.nan
    right, seen, replicates = responses == 1, ~np.isnan(responses), []

    def statistic(codes, model):
        replicates.append(np.asarray(codes))
        return [(codes[:, 0] == 1).sum(), model.params["intercept"][0]]

    posterior = rasch_posterior(responses)
    check = posterior.check(statistic, replicates=40, groups=3)
    data, replicates = replicates[0], np.stack(replicates[1::2])
    assert_array_equal(data, np.nan_to_num(responses, nan=-1))
    assert ((replicates >= 0) == seen).all()

    totals = (replicates == 1).sum(axis=1)
    p = (totals > right.sum(axis=0)).mean(axis=0) + (totals == right.sum(axis=0)).mean(axis=0) / 2
    table = check.unconditional.xs(1, level="option")[["observed", "expected", "p"]]
    assert_allclose(table.T, [right.sum(axis=0), totals.mean(axis=0), p])
    assert_allclose(check.own["p"], [p[0], 0.5])

    assert_array_equal(
        check.scores["observed"][:10], np.bincount(right[seen.any(1)].sum(1), minlength=10)
    )
    assert len(check.paired) == 66 - 9 and ("item1", "item4") not in check.paired.index
    both = seen[:, 0] & seen[:, 8]
    covariances = np.array([np.cov(each[both][:, [0, 8]].T)[0, 1] for each in (data, *replicates)])
    assert_allclose(
        check.paired.loc["item1", "item9"][["observed", "p"]].astype(float),
        [(right[:, 0] & right[:, 8]).sum(), (covariances[1:] > covariances[0]).mean()],
    )
    lowest = right.sum(axis=1) <= check.groups.loc[1, "highest"] * 9 + 1e-9
    assert check.conditional.loc[("item9", 0, 1), "observed"] == (lowest & (data[:, 8] == 0)).sum()
    assert check.groups["n"].sum() == 299

    assert len(posterior.check(pairs=["item7", "item9"], replicates=20).paired) == 1
    for options in ({"abilities": "known"}, {"groups": 1}, {"pairs": ["item7", "nothing"]}):
        with pytest.raises(InputError, match=f"{next(iter(options))}="):
            posterior.check(**options)


@pytest.mark.slow
def test_own_abilities_allow_for_items_that_followed_ability():
    responses = simulated(2, n=2000)
    able = responses[:, 3:9].sum(axis=1) >= 3
    responses[able, :3] = responses[~able, 9:] = np.nan
    posterior = rasch_posterior(responses)
    shifts = [
        posterior.check(abilities=each, replicates=100).unconditional["z"].abs().max()
        for each in ("population", "posterior")
    ]
    assert shifts[1] < 1 and shifts[0] > 3


@pytest.mark.slow
def test_plots_show_the_draws_and_the_checks():
    posterior = rasch_posterior(simulated(0))
    check, axes = posterior.check(replicates=200), Figure().subplots(3)
    chains = irtjax.plot.trace(posterior, "b[item2]", ax=axes[0]).lines
    assert_array_equal([line.get_ydata() for line in chains], posterior.draws["b"][..., 1])
    bars = irtjax.plot.predictive_check(check, ax=axes[1]).containers[0]
    assert_array_equal(bars.datavalues, np.bincount(simulated(0).sum(axis=1).astype(int)))
    points = irtjax.plot.predictive_check(check, "paired", ax=axes[2]).lines[0]
    assert_array_equal(points.get_ydata(), check.paired["z"])
