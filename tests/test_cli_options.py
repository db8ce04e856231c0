"""The commands for option models, on the simulated reasoning test."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irtjax

EXAMPLES = Path(__file__).parents[1] / "examples"
DATA, KEY, STRUCTURE, CONTENT = (
    EXAMPLES / f"reasoning{part}.csv" for part in ("", ".key", ".structure", ".content")
)
OLD = ",".join(f"R{number:02}" for number in range(1, 41))
READ = f"'{DATA}' --key '{KEY}' --items {OLD}"


def table(result, index=1):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), index_col=list(range(index)))


@pytest.mark.slow
def test_the_worked_example_and_the_same_steps_as_commands(run):
    found = runpy.run_path(str(EXAMPLES / "reasoning.py"))
    assert found["comparison"]["held_out_loglik"].idxmax() == "interactions"
    assert set(found["clear"].index) == {"turn_over:turn_sideways", "interchange:reverse"}
    assert found["misfit"]["interactions"] < 1.1 < found["misfit"]["componential"]
    assert found["difficulties"].xs("b", axis=1, level=1).corr().iloc[0, 1] > 0.95
    assert found["guessing"]["observed"] > 1.3 * found["guessing"]["expected"]
    assert found["lltm_check"].conditional["flag"].any()
    misfits = {name: check.test["flag"].any() for name, check in found["checks"].items()}
    assert misfits == {"componential": True, "interactions": False}
    structure = found["structure"]
    assert (structure.groupby("item")["reverse"].max() > 0).sum() == 24
    assert structure.shape == (250, 12)

    done = run(f"fit {READ} --structure '{STRUCTURE}' --interactions 1 --out best")
    assert "componential distractor-2, first-order interactions" in done.stdout
    assert_allclose(
        pd.read_csv("best/shared.csv", index_col=[0, 1]), found["best"].shared, atol=1e-6
    )

    structure[structure["item"].isin(found["new"])].to_csv("new.csv", index=False)
    predicted = table(run("predict best/model.json new.csv --csv --out new"))
    assert_allclose(predicted["b_se"], found["predicted"].items["b_se"], rtol=1e-6)
    assert len(pd.read_csv("new/curves.csv")) == 10 * 5 * 33
    scores = table(run(f"score new/model.json '{DATA}' --items {','.join(found['new'])}"))
    assert_allclose(scores["theta"], found["scores"]["theta"], atol=1e-6)

    run(f"fit '{DATA}' --key '{KEY}' --model distractor --slopes shared --no-asymptotes --out one")
    operations = ",".join(structure.columns[2:])
    for source in ("one/model.json", "one/items.csv"):
        explained = table(run(f"explain {source} '{CONTENT}' --variables {operations} --csv"))
        assert_allclose(explained, found["explanation"].coefficients, atol=1e-5)

    form = f"--structure '{STRUCTURE}' --interactions 1 --no-asymptotes"
    compared = table(run(f"compare {READ} --model distractor {form} --csv"))
    assert compared.index[0] == "distractor-2"
    assert_allclose(compared["held_out_loglik"][1:], found["comparison"]["held_out_loglik"][1:])
    assert "interactions" in run(f"compare {READ} best/model.json").stdout

    line = f"profile {READ} beta --level reverse --structure '{STRUCTURE}' --values -1,-0.5 --csv"
    expected = irtjax.profile(
        found["fits"]["componential"], "beta", level="reverse", values=[-1, -0.5]
    )
    assert_allclose(table(run(line))["loglik"], expected["loglik"])

    model_1 = found["model_1"]
    assert_allclose(
        table(run("interpret one/model.json closest-3pl")), irtjax.closest_3pl(model_1), atol=1e-6
    )
    for reading, index in (
        ("inverse-probability", 2),
        ("inverse-odds", 3),
        ("operation-curves", 3),
    ):
        printed = table(run(f"interpret one/model.json {reading} --at 0.3,0.6"), index)
        expected = getattr(irtjax, reading.replace("-", "_"))(model_1, [0.3, 0.6])
        assert_allclose(printed.iloc[:, 0], expected.to_numpy().T.ravel(), atol=1e-6)
    assert len(table(run("interpret one/model.json option-curves --at 0"), 3)) == 250

    simulated = table(run(f"simulate one/options.csv --model distractor-1 --key '{KEY}' --seed 1"))
    assert np.array_equal(simulated, irtjax.simulate(model_1, 1000, seed=1))


@pytest.mark.slow
def test_a_recovery_study_is_one_command(run):
    line = "recovery --model 2pl --items 12 --n 300,3000 --replications 20 --seed 1"
    printed = table(run(f"{line} --csv --out study"), 3)
    assert printed["rmsd"].iloc[2] < printed["rmsd"].iloc[0] / 2
    assert Path("study/recovery.png").read_bytes().startswith(b"\x89PNG")
    assert len(pd.read_csv("study/parameters.csv")) == 2 * 24


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            f"fit {READ} --model 2pl --structure '{STRUCTURE}'",
            "--structure is for --model distractor",
        ),
        (f"fit {READ} --model distractor --interactions 1", "--interactions needs --structure"),
        (f"fit {READ} --model open-response --asymptotes", "--asymptotes does not apply"),
        (f"fit {READ} --structure '{CONTENT}'", "--structure needs the columns item and option"),
        (f"fit '{DATA}' --model nedelsky", "Pass --key"),
        (f"compare {READ}", "--model"),
        ("recovery --model 2pl --n many", "--n takes numbers"),
        ("recovery", "Give a model"),
    ],
)
def test_bad_input_exits_with_2(run, line, message):
    done = run(line)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
