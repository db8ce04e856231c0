"""`python -m benchmarks`: time every program on the same simulated data, in one run."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks.designs import DESIGNS
from benchmarks.entrants import HERE, failure_of, print_ratio, python_entrants, r_entrants
from benchmarks.exact import Likelihood
from benchmarks.populations import compare_on_design
from benchmarks.sampling import compare_samplers
from benchmarks.workloads import HEADLINE, WORKLOADS, simulate

COLUMNS = f"  {'':20}{'first s':>9}{'second s':>10}{'peak MB':>9}{'shortfall':>11}"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--seed", default=0, show_default=True)
@click.option("--scale", default=1.0, show_default=True, help="Multiply the number of persons.")
@click.option(
    "--peers", type=click.Choice(["none", "python", "all"]), default="all", show_default=True
)
@click.option(
    "--add",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True),
    help="A file of your own programs.",
)
@click.option(
    "--repeats",
    default=1,
    type=click.IntRange(1),
    help="Calls after the first; their median is shown.",
)
@click.option(
    "--timeout", default=600, show_default=True, help="Seconds for one program on one workload."
)
def main(names, seed, scale, peers, add, repeats, timeout):
    """Run the workloads NAMES, or all of them."""
    device = _device()
    print(f"Device: {device}. Seed: {seed}. The data are simulated.")
    files = [HERE / "programs.py", *add]
    entrants = [
        e for file in files for e in python_entrants(file, peers != "none", device[:3] != "cpu")
    ]
    entrants += r_entrants() if peers == "all" else []
    ratios = {}
    for name in names or WORKLOADS:
        workload = WORKLOADS[name]._replace(persons=round(WORKLOADS[name].persons * scale))
        print(f"\n{name}: {workload.model}, {workload.persons:,} x {workload.items:,}")
        if workload.task == "sample":
            options = peers != "none", device[:3] != "cpu", timeout
            compare_samplers(workload, simulate(workload, seed), *options)
            continue
        print(COLUMNS, flush=True)
        if workload.task in DESIGNS:
            compare_on_design(workload, seed, peers, device[:3] != "cpu", repeats, timeout)
            continue
        able = [e for e in entrants if _model_for(e, workload) and workload.task in e.tasks]
        ratios[name] = _compare(workload, simulate(workload, seed), able, repeats, timeout)
    if all(ratios.get(name) for name in HEADLINE):
        mean = statistics.geometric_mean(ratios[name] for name in HEADLINE)
        print(f"\nThe geometric mean of the ratios on {', '.join(HEADLINE)} is {mean:.1f}")


def _model_for(entrant, workload):
    return next(
        (each for each in (workload.model, workload.against) if each in entrant.models), None
    )


def _compare(workload, responses, entrants, repeats, timeout):
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "responses.npy"), responses)
        if any(entrant.name.startswith("R ") for entrant in entrants):
            np.savetxt(Path(folder, "responses.csv"), responses, "%d", ",")
        runs = [(e, _time(e, workload, str(repeats), folder, timeout)) for e in entrants]
    finished = [(entrant, run) for entrant, run in runs if isinstance(run, dict)]
    gaps = {}
    for model in (workload.model, workload.against) if workload.task == "fit" else ():
        if alike := [(e, run) for e, run in finished if _model_for(e, workload) == model]:
            gaps |= _shortfalls(model, responses, alike)
    second = {entrant.name: statistics.median(run["seconds"][1:]) for entrant, run in finished}
    for entrant, run in runs:
        if entrant.name in second:
            gap = f"{gaps[entrant.name]:11.3f}" if gaps else ""
            run = (
                f"{run['seconds'][0]:9.3f}{second[entrant.name]:10.4f}{run['megabytes']:9.0f}{gap}"
            )
        model = _model_for(entrant, workload)
        print(f"  {entrant.name:20}{run}" + f"  ({model})" * (model != workload.model))
    return print_ratio(second, workload.target)


def _time(entrant, workload, repeats, folder, timeout):
    """What the worker measured, or why there is nothing."""
    command = entrant.command(_model_for(entrant, workload), workload.task, repeats, folder)
    if failure := failure_of(command, timeout):
        return failure
    run = json.loads(Path(folder, "outcome.json").read_text())
    return run | {
        "estimates": {name: np.array(values) for name, values in run["estimates"].items()}
    }


def _shortfalls(model, responses, finished):
    """Each program against the maximum of its own objective: the likelihood times its priors."""
    likelihood, maxima, gaps = Likelihood(model, responses), {}, {}
    for entrant, run in finished:
        prior = entrant.log_prior(model)
        if prior not in maxima:
            best = max(
                (r["estimates"] for _, r in finished),
                key=lambda e: np.nan_to_num(likelihood.value(e, prior), nan=-np.inf),
            )
            maxima[prior] = likelihood.maximum(best, prior)
        gaps[entrant.name] = maxima[prior] - likelihood.value(run["estimates"], prior)
    return gaps


def _device():
    """Asked in another process, so that this one holds no GPU memory."""
    code = "import jax; print(jax.devices()[0].device_kind)"
    kind = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    return f"cpu, {os.cpu_count()} cores" if kind == "cpu" else kind


main()
