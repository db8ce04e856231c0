"""The programs in a run, and the environments that the peers are installed into."""

import inspect
import os
import runpy
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.programs import ALL_MODELS, TASKS, Program

HERE = Path(__file__).parent
PEERS = HERE.parent / ".peers"


class Entrant(NamedTuple):
    """`command` takes the model, the task, the number of repeats and a folder."""

    name: str
    models: tuple[str, ...]
    tasks: tuple[str, ...]
    command: object
    log_prior: object = lambda model: None


def python_entrants(file, with_peers, on_gpu):
    for class_name, program in runpy.run_path(str(file)).items():
        if not (
            inspect.isclass(program) and hasattr(program, "name") and hasattr(program, "is_peer")
        ):
            continue
        python = sys.executable if not program.is_peer else with_peers and peer_python(on_gpu)
        if not python or program.__module__ == Program.__module__:
            continue

        def command(model, task, repeats, folder, python=python, class_name=class_name):
            return [
                python,
                "-m",
                "benchmarks.worker",
                file,
                class_name,
                model,
                task,
                repeats,
                folder,
            ]

        tasks = ("fit", *(task for task in TASKS if getattr(program, task, None)))
        yield Entrant(program.name, program.models, tasks, command, program().log_prior)


def r_entrants():
    """psychotools has an environment of its own, since conda-forge builds it for another R."""
    for package, models, task, environment in (
        ("mirt", ALL_MODELS, "fit", ("r", "mirt", "TAM")),
        ("TAM", ("rasch", "2pl", "gpcm"), "fit", ("r", "mirt", "TAM")),
        ("psychotools", ("rasch",), "cml", ("r-cml", "psychotools")),
    ):

        def command(model, task, repeats, folder, package=package, environment=environment):
            return [rscript_with(*environment), HERE / "worker.R", package, model, repeats, folder]

        if rscript_with(*environment):
            yield Entrant(f"R {package}", models, (task,), command)


def failure_of(command, timeout):
    """Run a worker, and say why it has no result, if it has none."""
    # These pin OpenBLAS to old kernels, which would slow the peers that use it.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    try:
        done = subprocess.run(
            command,
            cwd=HERE.parent,
            env=environment,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        return f"  stopped after {timeout} s"
    if done.returncode:
        return f"  failed: {(done.stderr.strip().splitlines() or ['no message'])[-1]}"
    return None


def print_ratio(seconds, target):
    peers = {name: each for name, each in seconds.items() if name != "irtjax"}
    if peers and "irtjax" in seconds:
        fastest = min(peers, key=peers.get)
        ratio = peers[fastest] / seconds["irtjax"]
        print(f"  irtjax is {ratio:.1f} times as fast as {fastest} (target {target})")
        return ratio
    return None


@cache
def peer_python(on_gpu):
    python = PEERS / "python" / "bin" / "python"
    if _succeeds([python, "-c", "import mirt, numpyro, pandas, theta"]):
        return python
    print("Installing theta-irt, mirt and numpyro from PyPI", file=sys.stderr)
    packages = ["theta-irt[cuda]" if on_gpu else "theta-irt", "mirt[pandas]", "numpyro"]
    made = _succeeds([sys.executable, "-m", "venv", python.parents[1]])
    if made and _succeeds([python, "-m", "pip", "install", *packages]):
        return python
    print("The Python peers could not be installed, and are left out", file=sys.stderr)
    return None


@cache
def rscript_with(folder, *packages):
    own, names = PEERS / folder / "bin" / "Rscript", " and ".join(packages)
    for rscript in (own, "Rscript"):
        if _succeeds([rscript, "-e", "; ".join(f"library({each})" for each in packages)]):
            return rscript
    for conda in filter(shutil.which, ("micromamba", "mamba", "conda")):
        print(f"Installing R with {names} from conda-forge", file=sys.stderr)
        wanted = [f"r-{each.lower()}" for each in packages]
        if _succeeds([conda, "create", "-y", "-p", own.parents[1], "-c", "conda-forge", *wanted]):
            return own
    print(f"Left out, for want of Rscript with them or of conda: {names}", file=sys.stderr)
    return None


def _succeeds(command):
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False
