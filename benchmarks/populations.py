"""irtjax beside its peers on groups, regression, several dimensions and a sweep of DIF tests."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.designs import loglik, simulate
from benchmarks.entrants import HERE, failure_of, peer_python, print_ratio, rscript_with

# The R package that is run on each. PyPI's mirt regresses scores, which is another estimator.
_IN_R = {"groups": "TAM", "regression": "TAM", "bifactor": "mirt", "dimensions": "mirt"}


def compare_on_design(workload, seed, peers, on_gpu, repeats, timeout):
    """The shortfall is from the best exact log-likelihood, or the largest gap from our tests."""
    design, (responses, about) = workload.task, simulate(workload, seed)
    worker = ["-m", "benchmarks.design_worker"]
    commands = {"irtjax": [sys.executable, *worker, "irtjax"]}
    if peers != "none" and design != "regression" and (python := peer_python(on_gpu)):
        commands["PyPI mirt"] = [python, *worker, "mirt"]
    if peers == "all" and design in _IN_R and (rscript := rscript_with("r", "mirt", "TAM")):
        commands[f"R {_IN_R[design]}"] = [rscript, HERE / "design_worker.R", _IN_R[design]]
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, array in (("responses", responses), ("about", about)):
            np.save(Path(folder, f"{name}.npy"), array)
            if peers == "all":
                np.savetxt(Path(folder, f"{name}.csv"), array, "%.17g", ",")
        for name, command in commands.items():
            if failure := failure_of([*command, design, str(1 + repeats), folder], timeout):
                print(f"  {name:20}{failure}")
            else:
                runs[name] = json.loads(Path(folder, "outcome.json").read_text())
    found = [run["estimates"] for run in runs.values()]
    if design == "dif_lr":
        gaps = [abs(np.subtract(each["chi2"], found[0]["chi2"])).max() for each in found]
    else:
        heights = np.array([loglik(design, responses, about, each) for each in found])
        gaps = heights.max(initial=-np.inf) - heights
    later = {
        name: statistics.median(run["seconds"][1:] or run["seconds"]) for name, run in runs.items()
    }
    for (name, run), gap in zip(runs.items(), gaps, strict=True):
        times = f"{run['seconds'][0]:9.3f}{later[name]:10.4f}"
        print(f"  {name:20}{times}{run['megabytes']:9.0f}{gap:11.3f}", flush=True)
    print_ratio(later, workload.target)
