"""Fits of public data against those of established R packages, at our default settings."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irtjax
from tests.reference_extras import EXTRAS

CASES = [
    *("lsat6_rasch_mml", "lsat6_1pl", "lsat7_2pl", "read_rasch_mml", "sat12_2pl"),
    *("sat12_3pl_priors", "iqitems_4pl_priors", "iqitems_nominal", "science_grm", "science_gpcm"),
    *("bfi_grm", "verbal_pcm_mml", "verbal_rsm_mml", "timss_aus_twn_mixed", "timss11_2pl_booklets"),
    *("iqitems_2plnrm", "verbal_rasch_cml", "verbal_lltm_cml", "verbal_pcm_cml", "verbal_rsm_cml"),
    *("verbal_lltm_mml", "mathexam_rasch_cml", "mathexam_rasch_jml", "timss11_rasch_cml"),
    *("ratings_facets", "timss11_rasch_weighted", "pisa_read_rasch_regression"),
    *("mathexam_2pl_groups", "bfi_grm_2d", "iqitems_bifactor"),
]
NAMES = {"NRM": "nominal", "2PLNRM": "nested-logit", "LLTM": "rasch", "facets": "rsm"}
DENSITIES = {"normal": irtjax.Normal, "lognormal": irtjax.LogNormal, "beta": irtjax.Beta}


def fit_case(reference, case):
    options, folder = case["options"], reference / "data"
    data = irtjax.read(
        folder / case["data"],
        items=case["items"],
        key=folder / options["key"] if "key" in options else None,
        missing=options.get("missing_codes"),
        omitted=8 if case["data"] == "sat12.csv" else None,
        recode=options.get("recode"),
        group=options.get("group") or case["extras"].get("mantel_haenszel", {}).get("group"),
        covariates=options.get("covariates"),
        weights=options.get("weights"),
    )
    priors = {
        name: DENSITIES[prior.pop("density")](**prior)
        for name, prior in (options.get("priors") or {}).items()
    }
    return irtjax.fit(
        data,
        options.get("item_models") or NAMES.get(case["model"], case["model"]),
        method=case["method"] if case["method"] != "BayesModal" else "mml",
        priors=priors or "auto",
        design=folder / options["design"] if "design" in options else None,
        steps="criterion" if "facets" in options else None,
        correct_bias=False,
        invariant=options.get("anchors"),
        dimensions=options.get("dimensions"),
        correlated="bifactor" not in options,
    )


def ours(fit, item, name, expected, suffix=""):
    if isinstance(expected, dict):
        return [fit.items.loc[(item, int(name)), each + suffix] for each in expected]
    if fit.record.dimensions:
        return (
            fit.slopes().loc[item]
            if name == "a"
            else fit.items.loc[item].filter(regex=r"^intercept\d$").to_numpy(float)
        )
    if name in ("slope", "intercept"):
        return fit.options.loc[item][name + suffix].to_numpy()
    if isinstance(expected, list):
        return [fit.items.loc[item, f"{name}{k + 1}{suffix}"] for k in range(len(expected))]
    return fit.items.loc[item, name + suffix]


def listed(expected):
    return list(expected.values()) if isinstance(expected, dict) else expected


def check_population(fit, latent, errors):
    if "covariance" in latent:
        assert_allclose(fit.latent_covariance, latent["covariance"], atol=0.001)
    elif "variance" not in latent:
        assert_allclose(
            fit.population, np.hstack([pd.DataFrame(latent).T, pd.DataFrame(errors).T]), atol=0.001
        )
    else:
        population = fit.population.iloc[0]
        assert population["variance"] == pytest.approx(latent["variance"], abs=0.001)
        assert not errors or population["variance_se"] == pytest.approx(
            errors["variance"], rel=0.002
        )
    for name, expected in latent.get("coefficients", {}).items():
        assert fit.shared.loc[("coefficient", name), "estimate"] == pytest.approx(
            expected, abs=0.001
        )


def test_every_case_is_listed(reference):
    assert set(CASES) == {path.stem for path in (reference / "cases").glob("*.json")}


@pytest.mark.parametrize("name", CASES)
def test_case(reference, name):
    case = json.loads((reference / "cases" / f"{name}.json").read_text())
    fit, extras = fit_case(reference, case), case["extras"]
    assert fit.converged
    assert fit.loglik == pytest.approx(case["loglik"], abs=0.001)
    assert (fit.n_parameters, fit.n_persons) == (case["n_parameters"], case["n_persons"])
    assert fit.log_posterior - fit.loglik == pytest.approx(extras.get("log_prior", 0), abs=0.001)
    assert list(fit.items.index[fit.items["status"] != "ok"]) == ["E1", "E2"] * (
        name == "bfi_grm_2d"
    )

    for item, parameters in case["parameters"].items():
        for parameter, expected in parameters.items():
            assert_allclose(ours(fit, item, parameter, expected), listed(expected), atol=0.001)
    for item, errors in (case["standard_errors"] or {}).items():
        for parameter, expected in errors.items():
            assert_allclose(
                ours(fit, item, parameter, expected, "_se"), listed(expected), rtol=0.002
            )
    if case["latent"]:
        check_population(fit, case["latent"], case["latent_standard_errors"])
    for column, field in (("estimate", "shared"), ("se", "shared_standard_errors")):
        for parameter, expected in (case[field] or {}).items():
            found = fit.shared.loc[parameter, column]
            if isinstance(expected, dict):
                assert list(found.index.str.split(":").str[0].unique()) == list(expected)
                expected = np.ravel(list(expected.values()))
            assert_allclose(found, expected, atol=0.001)

    scores = extras.get("scores", {})
    for method in {"EAP", "MAP", "ML", "WLE"} & set(scores):
        found = fit.score(method=method, conditional=True).loc[scores["rows"]]
        for column, field in (("theta", method), ("se", f"{method}_se")):
            values = found.filter(regex=f"^{column}").replace([np.inf, -np.inf], np.nan).squeeze()
            assert_allclose(values, np.array(scores[field], float), atol=0.001)
    if test := extras.get("all_items_anchored"):
        found = irtjax.compare(equal := irtjax.fit(fit.data), fit).iloc[1]
        assert_allclose(
            [equal.loglik, found["lr"], found["df"]],
            [test[k] for k in ("loglik", "LR", "df")],
            atol=0.001,
        )
        assert found["p"] == pytest.approx(test["p"], rel=0.001, abs=0)
    if "information" in extras:
        found = fit.test_information(extras["information"]["theta"])
        assert_allclose(found, extras["information"]["test"], atol=0.001)
    if "sum_score_eap" in extras:
        table = pd.DataFrame(extras["sum_score_eap"]).query("observed > 0")
        found = fit.score(method="eap-sum").round(9).drop_duplicates("theta").sort_values("theta")
        assert_allclose(found[["theta", "se"]], table[["EAP", "EAP_se"]], atol=0.001)
    for name in set(extras) & set(EXTRAS):
        EXTRAS[name](fit, extras[name])
