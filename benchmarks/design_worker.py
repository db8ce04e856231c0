"""Time irtjax or PyPI's mirt on one of `designs.DESIGNS`, in a process of its own."""

import json
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.worker import peak_megabytes


def with_irtjax(design, responses, about):
    import irtjax

    if design == "dif_lr":
        return {"chi2": irtjax.dif(responses, about, method="lr")["chi2"]}
    options = {"group": about} if design == "groups" else {"covariates": about}
    if design in ("bifactor", "dimensions"):
        items = np.array([f"item{at + 1}" for at in range(len(about))])
        general = {"general": items} if design == "bifactor" else {}
        own = {f"F{each}": items[about == each] for each in np.unique(about)}
        options = {"dimensions": general | own, "correlated": not general}
    fit = irtjax.fit(responses, "2pl", se=False, **options)
    table = fit.items
    if design in ("groups", "regression"):
        found = {"a": table["a"], "d": -table["a"] * table["b"], "beta": fit.shared["estimate"]}
        return found | {name: fit.population[name] for name in ("mean", "variance")}
    own, d = table.filter(regex="^a_F").sum(axis=1), table["intercept1"]
    if design == "bifactor":
        return {"a": table["a_general"], "specific": own, "d": d}
    return {"a": own, "d": d, "covariance": fit.latent_covariance}


def with_mirt(design, responses, about):
    import mirt

    if design == "dif_lr":
        return {"chi2": mirt.dif(responses, about)["statistic"]}
    if design == "groups":
        fit = mirt.fit_multigroup(responses, about, "2PL", "scalar")
        found, groups = fit.model.get_group_model(0).parameters, fit.latent_distributions
        moments = {"mean": [g.mean[0] for g in groups], "variance": [g.cov[0, 0] for g in groups]}
        return moments | {"a": (a := found["discrimination"]), "d": -a * found["difficulty"]}
    if design == "bifactor":
        found = mirt.bfactor(responses, about, compute_standard_errors=False).model.parameters
        return {
            "a": found["general_loadings"],
            "specific": found["specific_loadings"],
            "d": found["intercepts"],
        }
    lines = [f"F{k} = {(at := np.flatnonzero(about == k) + 1)[0]}-{at[-1]}" for k in range(3)]
    spec = "\n".join([*lines, "COV = F0*F1*F2"])
    fit = mirt.fit_mirt(responses, "2PL", spec=spec, compute_standard_errors=False)
    found = fit.model.parameters
    return {
        "a": found["slopes"].sum(axis=1),
        "d": found["intercepts"],
        "covariance": fit.latent_covariance,
    }


def main(program, design, calls, folder):
    data, seconds = [np.load(Path(folder, f"{name}.npy")) for name in ("responses", "about")], []
    for _ in range(int(calls)):
        started = time.perf_counter()
        found = {"irtjax": with_irtjax, "mirt": with_mirt}[program](design, *data)
        seconds.append(time.perf_counter() - started)
        if seconds[-1] > 20:
            break
    estimates = {name: np.asarray(values).tolist() for name, values in found.items()}
    outcome = {"seconds": seconds, "megabytes": peak_megabytes(), "estimates": estimates}
    Path(folder, "outcome.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(*sys.argv[1:])
