"""How each of a reference case's further statistics is compared with ours."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import stats

import irtjax


def same_by_item(table, expected, names=None, **tolerance):
    expected = pd.DataFrame(expected).T
    for theirs, ours in (names or {name: name for name in expected}).items():
        wanted = expected[theirs].astype(float)
        assert_allclose(table.loc[wanted.index, ours], wanted, **({"atol": 0.001} | tolerance))


def reliability(fit, expected):
    found = irtjax.reliability(fit)["reliability"]
    for name in {"EAP", "WLE"} & set(expected):
        assert_allclose(found[name.lower()], expected[name], atol=0.001)


def wle(fit, expected):
    found = fit.score(method="wle").loc[expected["rows"], ["theta", "se"]]
    assert_allclose(found.T, [expected["WLE"], expected["WLE_se"]], atol=0.001)
    reliability(fit, {"WLE": expected["reliability"]})


def mean_squares(fit, expected):
    same_by_item(
        irtjax.item_fit(fit, ability=expected["ability"].lower()), expected["items"], atol=0.002
    )


def s_x2(fit, expected):
    names = {"statistic": "s_x2", "df": "s_x2_df", "p": "s_x2_p"}
    for rule in {"mincell_1", "uncollapsed"} & set(expected):
        found = irtjax.item_fit(fit, min_expected=int(rule == "mincell_1"))
        if fit.items["model"].iloc[0] == "rasch":
            # mirt also takes a degree of freedom for the variance, which S-X² does not depend on.
            found["s_x2_df"] -= 1
            found["s_x2_p"] = stats.chi2.sf(found["s_x2"], found["s_x2_df"])
        if "b1" in fit.items:
            # mirt merges sparse categories by other rules. test_fit_statistics has the exact sum.
            same_by_item(found, expected[rule], {"statistic": "s_x2"}, rtol=0.02)
            same_by_item(found, expected[rule], {"df": "s_x2_df"}, atol=1)
        else:
            same_by_item(found, expected[rule], names, atol=0.002)


def m2(fit, expected):
    found = irtjax.model_fit(fit)
    test = found.tests.loc[expected["type"]]
    assert_allclose(
        [test["statistic"], test["df"]], [expected["statistic"], expected["df"]], rtol=1e-3
    )
    interval = np.sqrt(1 - 1 / fit.n_persons) * np.array(found.rmsea_interval)  # mirt's has N
    assert_allclose(
        [test["p"], found.rmsea, *interval, found.srmsr],
        [expected["p"], expected["RMSEA"], *expected["RMSEA_ci90"], expected["SRMSR"]],
        atol=2e-4,
    )


def q3(fit, expected):
    assert_allclose(irtjax.model_fit(fit).q3, expected["matrix"], atol=0.001)


def zh(fit, expected):
    assert_allclose(irtjax.person_fit(fit)["zh"].iloc[expected["rows"]], expected["Zh"], atol=0.001)


def classical(fit, expected):
    found = irtjax.item_analysis(fit.data)
    assert_allclose(found.alpha, expected["alpha"], atol=1e-6)
    same_by_item(
        found.items, expected["items"], {n: n for n in ("mean", "item_total", "item_rest")}
    )
    for name, item in expected["items"].items():
        if "options" in item:
            options = found.options.loc[name]
            assert list(options.index) == item["options"]
            assert list(options["count"]) == item["option_count"]
            assert_allclose(options["point_biserial"], item["option_total"], atol=1e-6)


def thurstonian(fit, expected):
    found = irtjax.thresholds(fit)["thurstonian"]
    assert_allclose(found, np.ravel(list(expected["items"].values())), atol=0.001)


def mantel_haenszel(fit, expected):
    found = irtjax.dif(fit.data, reference=expected["reference"])
    names = {"chi2": "mh_chi2", "p": "mh_p", "odds_ratio": "mh_odds_ratio"}
    same_by_item(found, expected["items"], names, atol=1e-6, rtol=1e-6)
    spread = np.exp(1.959964 * found["mh_delta_se"].to_numpy()[:, None] / 2.35 * np.array([-1, 1]))
    intervals = [item["odds_ratio_ci95"] for item in expected["items"].values()]
    assert_allclose(found["mh_odds_ratio"].to_numpy()[:, None] * spread, intervals, rtol=1e-5)


def andersen(fit, expected):
    found = irtjax.model_fit(fit).tests
    for ours, theirs in (("group", "by_group"), ("score", "by_median")):
        row, wanted = found.loc[f"Andersen by {ours}"], expected[theirs]
        assert_allclose([row["statistic"], row["df"]], [wanted["LR"], wanted["df"]], atol=0.001)


def score_table(fit, expected):
    found = irtjax.score_table(fit, "ml").loc[expected["score"], "theta"]
    assert_allclose(found, expected["ML"], atol=0.001)


def bias_corrected(fit, expected):
    found = irtjax.fit(fit.data, "rasch", method="jml").items["b"]
    assert_allclose(found, list(expected["items"].values()), atol=0.001)


EXTRAS = {
    "reliability": reliability,
    "wle": wle,
    "infit_outfit": mean_squares,
    "infit_outfit_posterior": mean_squares,
    "s_x2": s_x2,
    "m2": m2,
    "q3": q3,
    "zh": zh,
    "classical": classical,
    "thurstonian_thresholds": thurstonian,
    "mantel_haenszel": mantel_haenszel,
    "andersen_lr": andersen,
    "score_table": score_table,
    "bias_corrected_b": bias_corrected,
}
