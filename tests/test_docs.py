"""The manual's examples, and the benchmark's own arithmetic."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import irtjax
from benchmarks.exact import Likelihood
from benchmarks.programs import Irtjax
from benchmarks.workloads import WORKLOADS, simulate
from irtjax.cli import cache, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, beside_examples):
    names = {"__name__": __name__}
    exec("\n".join(blocks(page, "python")), names)
    assert "irtjax" in names


def test_the_demo_prints_what_the_manual_shows(beside_examples, monkeypatch):
    monkeypatch.setattr(cache, "use", lambda: None)
    command = re.search(r"/irtjax (report .*)", (ROOT / "Makefile").read_text())[1]
    printed = CliRunner().invoke(main, shlex.split(command)).stdout
    shown = blocks(ROOT / "docs/report.md", "text")[0]
    assert re.sub(r"\d+ passes|\(.*\)", "", printed) == re.sub(r"\d+ passes|\(.*\)", "", shown)


def test_every_public_name_has_a_docstring():
    names = [getattr(module, name) for module in (irtjax, irtjax.core) for name in module.__all__]
    assert all(each.__doc__ for each in names)


@pytest.mark.parametrize(
    "name",
    [
        "rasch",
        "3pl",
        "booklets",
        "grm",
        "nominal",
        "distractor",
    ],
)
@pytest.mark.slow_except("rasch")
def test_the_benchmarks_maximum_is_ours_from_another_start(name):
    workload, program = WORKLOADS[name]._replace(persons=1500, items=20), Irtjax()
    responses, model = simulate(workload, seed=3), workload.model
    result = program.fit(responses, model)
    estimates, prior = program.estimates(result, model), program.log_prior(model)
    likelihood = Likelihood(model, responses)
    assert likelihood.value(estimates) == pytest.approx(result[0].loglik, abs=1e-3)
    off = {name: 0.8 * np.asarray(values) for name, values in estimates.items()}
    assert likelihood.maximum(off, prior) == pytest.approx(
        likelihood.value(estimates, prior), abs=0.01
    )


@pytest.mark.slow
def test_the_benchmark_takes_an_estimator_of_ones_own():
    command = ["-m", "benchmarks", "small", "--peers", "none", "--add", "examples/own_estimator.py"]
    printed = subprocess.check_output([sys.executable, *command], cwd=ROOT, text=True)
    shortfalls = dict(re.findall(r"^  (.+?)  .* (\S+)$", printed.split("shortfall")[1], re.M))
    assert float(shortfalls["irtjax"]) < 0.001 < float(shortfalls["21 Hermite nodes"])
