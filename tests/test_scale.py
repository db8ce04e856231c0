"""Booklets, few persons with many items, checkpoints and devices. The data are simulated."""

import json
import os
import re
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

import irtjax
from benchmarks.exact import Likelihood
from benchmarks.workloads import WORKLOADS, simulate
from irtjax.estimators import loop, nodes, run
from irtjax.model import booklets, likelihood
from irtjax.numerics import programs
from irtjax.sampling import chains
from irtjax.workflow.calibration import checkpoints
from tests import oracle


def in_booklets(seed, omitted=0.0, n_persons=9000):
    """Five overlapping booklets of 12 or 18 of 60 items, and a few persons who saw everything."""
    random = np.random.default_rng(seed)
    codes = simulate(WORKLOADS["small"]._replace(persons=n_persons, items=60), seed)
    first = 10 * random.integers(6, size=(n_persons, 1))
    given = ((np.arange(60) - first) % 60 < np.where(first < 30, 14, 18)) | (
        np.arange(n_persons) < 3
    )[:, None]
    return np.where(given & (random.random(codes.shape) >= omitted), codes, np.int8(-1))


@pytest.mark.parametrize("seed", range(4))
def test_every_response_lies_in_its_persons_booklet(seed):
    codes = in_booklets(seed, omitted=0.03 * seed)
    found = booklets.Booklets.of(codes.T)
    assert not ((codes >= 0) & ~found.sets[found.member]).any()
    assert found.sets[found.member].mean() < 0.3


def test_scattered_gaps_make_no_booklets():
    random = np.random.default_rng(0)
    assert (
        booklets.Booklets.of(np.where(random.random((100, 9000)) < 0.2, 1, -1).astype(np.int8))
        is None
    )


@pytest.mark.parametrize(
    ("model", "omitted", "grouped"),
    [
        ("2pl", 0, False),
        ("3pl", 0.05, True),
        ("rasch", 0.05, True),
    ],
)
@pytest.mark.slow_except("2pl-0-False")
def test_booklets_as_blocks_change_nothing(model, omitted, grouped, monkeypatch):
    codes, rows = in_booklets(0, omitted), np.arange(9000)
    options = (
        {"group": rows % 2, "invariant": [f"item{i}" for i in range(2, 61)]} if grouped else {}
    )
    blocks = irtjax.fit(codes, model, missing=-1, **options)
    monkeypatch.setattr(booklets, "_FEWEST_CELLS", 10**12)
    dense = irtjax.fit(codes, model, missing=-1, **options)
    assert blocks.loglik == pytest.approx(dense.loglik, abs=1e-3)
    for table in ("items", "population"):
        pd.testing.assert_frame_equal(getattr(blocks, table), getattr(dense, table), atol=2e-4)


@pytest.mark.slow
def test_a_long_test_on_two_grids_reaches_the_exact_maximum(monkeypatch):
    codes = simulate(WORKLOADS["wide"]._replace(persons=400, items=900), seed=1)
    paired = irtjax.fit(codes)
    found = {
        "a": paired.items["a"].to_numpy(),
        "d": -(paired.items["a"] * paired.items["b"]).to_numpy(),
    }
    assert paired.loglik == pytest.approx(Likelihood("2pl", codes).value(found), abs=0.01)
    monkeypatch.setattr(nodes, "_LONG_TEST", 10**9)
    pd.testing.assert_frame_equal(paired.items, irtjax.fit(codes).items, atol=1e-3, rtol=1e-3)


@pytest.mark.slow
def test_sixty_persons_and_three_thousand_items():
    covered, ranked = [], []
    for seed in range(4):
        random = np.random.default_rng(seed)
        theta, a, b = (
            random.normal(size=60),
            random.lognormal(0.2, 0.3, 3000),
            random.normal(size=3000),
        )
        fit = irtjax.fit(
            1 * (random.logistic(size=(60, 3000)) < a * (theta[:, None] - b)), se=False
        )
        scores, places = irtjax.rank(fit), rankdata(-theta)
        assert np.isfinite(fit.items.query("status == 'ok'")[["a", "b"]]).all(axis=None)
        assert any("learnt from the items" in note for note in fit.notes)
        assert scores["theta"].std(ddof=0) == pytest.approx(1, abs=0.02)
        assert scores["theta"].round(6).is_unique and scores["se"].min() > 0.02
        aligned = np.polyval(np.polyfit(theta, scores["theta"], 1), theta)
        covered += list(abs(scores["theta"] - aligned) < 1.96 * scores["se"])
        ranked += list((scores["rank_low"] <= places) & (places <= scores["rank_high"]))
    assert 0.91 < np.mean(covered) < 0.99
    assert np.mean(ranked) > 0.93


def test_rank_intervals_of_two_close_persons_and_a_distant_one():
    bank = irtjax.bank({"a": np.full(12, 2.0), "b": np.zeros(12)}, "2pl")
    answers = (np.arange(12) < [[12], [3], [2], [0]]) * 1.0
    answers[3] = np.nan
    found = irtjax.rank(bank, answers)[["rank", "rank_low", "rank_high"]]
    assert found[:3].to_numpy().tolist() == [[1, 1, 1], [2, 2, 3], [3, 2, 3]]
    assert found.iloc[3].isna().all()


def test_a_fit_that_is_killed_resumes_to_the_same_result(tmp_path, monkeypatch):
    (_, frame), path, review = oracle.simulated("3pl"), tmp_path / "place.json", run.Run._review
    whole = irtjax.fit(frame, "3pl")

    def killed(self):
        if self.decrement < 1e-2:
            raise KeyboardInterrupt
        return review(self)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "INTERVAL", 0)
        patch.setattr(run.Run, "_review", killed)
        irtjax.fit(frame, "3pl", checkpoint=path)
    with pytest.raises(irtjax.InputError, match="not a checkpoint of this model"):
        irtjax.fit(frame[1:], "3pl", checkpoint=path)
    resumed = irtjax.fit(frame, "3pl", checkpoint=path)
    assert resumed.statistics.n_passes < whole.statistics.n_passes
    pd.testing.assert_frame_equal(resumed.items, whole.items, atol=1e-4)
    assert not path.exists()


@pytest.mark.slow
def test_two_devices_give_the_estimates_of_one(tmp_path):
    _, frame = oracle.simulated("grm", 9000)
    frame.to_csv(tmp_path / "data.csv", index=False)
    line = "-m irtjax fit data.csv --model grm --device cpu --json --out out"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "XDG_CACHE_HOME": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, *line.split()], cwd=tmp_path, env=environment
    )
    assert json.loads(printed)["device"] == "2 x cpu"
    fit = irtjax.fit(frame, "grm")
    for name, table in (("items", fit.items), ("scores", fit.score())):
        found = pd.read_csv(tmp_path / "out" / f"{name}.csv", index_col=0)
        assert_allclose(found.select_dtypes(float), table.select_dtypes(float), atol=1e-4)


@pytest.mark.slow
def test_the_programs_lower_for_cuda_at_full_precision_with_no_callbacks(monkeypatch):
    calls, building = {}, programs._building

    def record(function, build):
        def call(*arguments, **options):
            if build is None and not options:
                shapes = jax.tree.map(
                    lambda x: jax.ShapeDtypeStruct(np.shape(x), x.dtype), arguments
                )
                calls.setdefault(function.__name__, (function, shapes, jax.config.x64_enabled))
            return function(*arguments, **options)

        return building(call, build)

    monkeypatch.setattr(programs, "_building", record)
    frame = oracle.simulated("3pl", n_items=7)[1]
    with pytest.warns(irtjax.ConvergenceWarning):
        irtjax.sample(irtjax.fit(frame, "3pl"), draws=4, warmup=10, thin=1, seed=0)
    monkeypatch.undo()
    modules = {function.__module__ for function, *_ in calls.values()}
    assert {loop.__name__, likelihood.__name__, chains.__name__} <= modules
    for name, (function, shapes, doubles) in calls.items():
        with jax.enable_x64(doubles):
            text = jax.export.export(jax.jit(function), platforms=["cuda"])(*shapes).mlir_module()
            assert "callback" not in re.sub(r"#loc.*", "", text), name
            products = re.findall(r"stablehlo.dot_general.*", text)
            assert all("HIGHEST" in line for line in products), name
