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
    "ratings_facets",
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
        group=case["extras"].get("mantel_haenszel", {}).get("group"),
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
    )


def ours(fit, item, name, expected, suffix=""):
    if name in ("slope", "intercept"):
        return fit.options.loc[item][name + suffix].to_numpy()
    if isinstance(expected, list):
        return [fit.items.loc[item, f"{name}{k + 1}{suffix}"] for k in range(len(expected))]
    return fit.items.loc[item, name + suffix]


@pytest.mark.parametrize("name", CASES)
def test_case(reference, name):
    case = json.loads((reference / "cases" / f"{name}.json").read_text())
    fit, extras = fit_case(reference, case), case["extras"]
    assert fit.converged
    assert fit.loglik == pytest.approx(case["loglik"], abs=0.001)
    assert (fit.n_parameters, fit.n_persons) == (case["n_parameters"], case["n_persons"])
    assert fit.log_posterior - fit.loglik == pytest.approx(extras.get("log_prior", 0), abs=0.001)
    assert set(fit.items["status"]) == {"ok"}

    for item, parameters in case["parameters"].items():
        for parameter, expected in parameters.items():
            assert_allclose(ours(fit, item, parameter, expected), expected, atol=0.001)
    for item, errors in (case["standard_errors"] or {}).items():
        for parameter, expected in errors.items():
            assert_allclose(ours(fit, item, parameter, expected, "_se"), expected, rtol=0.002)
    population = fit.population.iloc[0]
    if case["latent"]:
        assert population["variance"] == pytest.approx(case["latent"]["variance"], abs=0.001)
    if case["latent_standard_errors"]:
        expected = case["latent_standard_errors"]["variance"]
        assert population["variance_se"] == pytest.approx(expected, rel=0.002)
    for column, field in (("estimate", "shared"), ("se", "shared_standard_errors")):
        for parameter, expected in (case[field] or {}).items():
            found = fit.shared.loc[parameter, column]
            if isinstance(expected, dict):
                assert list(found.index.str.split(":").str[0].unique()) == list(expected)
                expected = np.ravel(list(expected.values()))
            assert_allclose(found, expected, atol=0.001)

    scores = extras.get("scores", {})
    for method in {"EAP", "MAP", "ML", "WLE"} & set(scores):
        found = fit.score(method=method).loc[scores["rows"]].replace([np.inf, -np.inf], np.nan)
        assert_allclose(found["theta"], np.array(scores[method], float), atol=0.001)
        assert_allclose(found["se"], np.array(scores[f"{method}_se"], float), atol=0.001)
    if "information" in extras:
        found = fit.test_information(extras["information"]["theta"])
        assert_allclose(found, extras["information"]["test"], atol=0.001)
    if "sum_score_eap" in extras:
        table = pd.DataFrame(extras["sum_score_eap"]).query("observed > 0")
        found = fit.score(method="eap-sum").round(9).drop_duplicates("theta").sort_values("theta")
        assert_allclose(found[["theta", "se"]], table[["EAP", "EAP_se"]], atol=0.001)
    for name in set(extras) & set(EXTRAS):
        EXTRAS[name](fit, extras[name])
