"""The commands, as a user runs them."""

import io
import json
import os
import subprocess
import sys

import jax
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irtjax
from irtjax.cli.cache import Traces
from irtjax.numerics.programs import for_one_job
from tests.test_codes import BINARY, KEY, LETTERS, RATINGS


def test_the_main_job_as_a_process_and_again_from_its_cache(reference, tmp_path):
    data, cache = reference / "data", tmp_path / "cache" / "irtjax"

    def fit(file):
        line = [sys.executable, "-m", "irtjax", "fit", file, "--key", data / "sat12.key.csv"]
        line += ["--omitted", "8", "--model", "2pl", "--out", "results"]
        env = os.environ | {"XDG_CACHE_HOME": str(cache.parent), "JAX_PLATFORMS": "cpu"}
        return subprocess.check_output(line, cwd=tmp_path, env=env, text=True)

    assert "log-likelihood -9488.96" in fit(data / "sat12.csv")
    items = pd.read_csv(tmp_path / "results" / "items.csv", index_col="item")
    assert_allclose(
        items.loc["item01", ["a", "a_se"]].astype(float), [0.8013622, 0.1179059], atol=1e-4
    )
    assert len(pd.read_csv(tmp_path / "results" / "scores.csv")) == 600
    assert irtjax.load(tmp_path / "results" / "model.json").n_parameters == 64
    assert cache.stat().st_mode & 0o777 == 0o700

    kept, fewer = set(cache.iterdir()), pd.read_csv(data / "sat12.csv")[:577]
    damaged = min(cache.glob("trace-*"), key=lambda path: path.stat().st_size)
    damaged.write_bytes(damaged.read_bytes()[:-9])
    fewer.to_csv(tmp_path / "fewer.csv", index=False)
    expected = irtjax.fit(fewer, key=data / "sat12.key.csv", omitted=8).loglik
    assert f"log-likelihood {expected:.2f}" in fit("fewer.csv")
    assert set(cache.iterdir()) == kept


@pytest.mark.slow
def test_programs_from_the_cache_give_the_same_fit(tmp_path):
    priors = {"a": irtjax.LogNormal(0, 0.5), "b": irtjax.Normal(0, 2)}
    with for_one_job(Traces(tmp_path), is_small=False):
        kept = irtjax.fit(BINARY, priors=priors)
    assert any(tmp_path.iterdir()) or jax.default_backend() != "cpu"
    pd.testing.assert_frame_equal(kept.items, irtjax.fit(BINARY, priors=priors).items)


def test_fit_score_and_simulate_agree(run):
    LETTERS.set_axis([f"={n:03}" for n in range(800)]).to_csv("exam.csv", index_label="who")
    pd.Series(KEY, name="key").to_csv("key.csv", index_label="item")
    result = run("fit exam.csv --key key.csv --model NOMINAL --scores wle --out out --json")
    assert json.loads(result.stdout)["loglik"] == pytest.approx(
        irtjax.fit(LETTERS, "nominal").loglik
    )
    assert len(pd.read_csv("out/options.csv")) == 48
    scores = run("score out/model.json exam.csv --method wle").stdout
    assert scores.startswith("who,theta,se,n,status\n'=000,")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(scores)), pd.read_csv("out/scores.csv"))
    assert run("simulate out/model.json --n 50 --seed 1 --out new.csv").exit_code == 0
    assert len(run("score out/model.json new.csv").stdout.splitlines()) == 51


@pytest.mark.slow
def test_options_reach_the_fit(run):
    (RATINGS + 1).to_csv("ratings.csv", index=False)
    line = "fit ratings.csv --model grm,q1=gpcm --reverse q2 --fixed a=1.2 --json"
    line += " --priors 'b=normal(0,2)'"
    model = dict.fromkeys(RATINGS, "grm") | {"q1": "gpcm"}
    fit = irtjax.fit(
        RATINGS, model, reverse="q2", fixed={"a": 1.2}, priors={"b": irtjax.Normal(0, 2)}
    )
    assert json.loads(run(line).stdout)["log_posterior"] == pytest.approx(fit.log_posterior)


def test_written_items_can_be_simulated_from_and_fixed(run):
    loglik = json.loads(run("fit binary.csv --out out --json").stdout)["loglik"]
    assert run("simulate out/items.csv -n 5").stdout.startswith("id,q1,q2,")
    for source in ("out/items.csv", "out/model.json"):
        summary = json.loads(run(f"fit binary.csv --fixed {source} --json").stdout)
        assert (summary["n_parameters"], summary["loglik"]) == (2, pytest.approx(loglik))


def test_bad_input_exits_with_2_and_names_the_flag(run):
    BINARY.replace({"q3": {0: 9}}).to_csv("stray.csv", index=False)
    result = run("fit stray.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "code 9 in q3" in result.stderr
    assert "--missing" in result.stderr


def test_an_unconverged_fit_exits_with_3_and_still_writes(run, tmp_path):
    result = run("fit binary.csv --max-iter 1 --out out")
    assert result.exit_code == 3
    assert "Raise --max-iter" in result.stderr
    assert not irtjax.load(tmp_path / "out" / "model.json").converged


def test_no_output_overwrites_an_input(run, tmp_path):
    BINARY.to_csv("scores.csv", index=False)
    before = (tmp_path / "scores.csv").read_text()
    run("fit binary.csv --out out")
    for line in ("fit scores.csv --out .", "score out/model.json scores.csv --out ./scores.csv"):
        result = run(line)
        assert result.exit_code == 2
        assert "overwrite an input" in result.stderr
    assert (tmp_path / "scores.csv").read_text() == before


def test_names_cannot_steer_the_terminal(run):
    BINARY.rename(columns={"q1": "\x1b[2Jq"}).to_csv("odd.csv", index=False)
    assert "\\x1b[2Jq" in run("fit odd.csv").stdout
