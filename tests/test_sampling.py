"""Posteriors against numerical integration, and what a `Posterior` gives."""

import io
import os
import subprocess
import sys

import arviz
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, logsumexp

import irtjax
from irtjax import ConvergenceWarning, InputError
from irtjax.families.catalog import FAMILIES
from tests import oracle
from tests.test_codes import BINARY

THETA = np.linspace(-6, 6, 49)
WEIGHTS = stats.norm.pdf(THETA) / stats.norm.pdf(THETA).sum()
PATTERNS = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [14, 8, 7, 21]})


def pair_likelihood(x, y):
    """Of `PATTERNS`, from the two items' curves on `THETA`."""
    cells = [(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y]
    return np.exp(
        sum(n * np.log(cell @ WEIGHTS) for n, cell in zip(PATTERNS.n, cells, strict=True))
    )


def assert_matches(posterior, density, grids):
    """Means and quartiles, within four Monte Carlo errors."""
    assert posterior.converged
    summary, density = posterior.summary(0.5), density / density.sum()
    for axis, (label, grid) in enumerate(grids.items()):
        mass, row = density.sum(axis=tuple({0, 1, 2} - {axis})), summary.loc[label]
        assert abs(row["mean"] - mass @ grid) < 4 * row["sd"] / row["ess_bulk"] ** 0.5
        below = np.interp(row[["lower", "median", "upper"]], grid, mass.cumsum() - mass / 2)
        assert_allclose(below, [0.25, 0.5, 0.75], atol=2 / row["ess_bulk"] ** 0.5)


@pytest.fixture(scope="module")
def tiny():
    """Three free parameters, of which b and c have priors on a scale that is not sampled."""
    priors = {"a": irtjax.LogNormal(0.2, 0.4), "b": irtjax.Normal(0.5, 1), "c": irtjax.Beta(2, 6)}
    fixed = pd.DataFrame({"a": [None, 2.0], "b": [None, 0.3], "c": [0.1, None]}, ["x", "y"])
    fit = irtjax.fit(PATTERNS, "3pl", counts="n", priors=priors, fixed=fixed)
    grids = np.linspace(0.02, 7, 90), np.linspace(-3, 3, 60), np.linspace(0.005, 0.795, 40)
    a, b, c = (each[..., None] for each in np.ix_(*grids))
    density = pair_likelihood(
        0.1 + 0.9 * expit(a * (THETA - b)), c + (1 - c) * expit(2 * (THETA - 0.3))
    )
    prior = stats.lognorm(0.4, scale=np.exp(0.2)).pdf(a) * stats.norm(0.5).pdf(b)
    density *= (prior * stats.beta(2, 6).pdf(c))[..., 0]
    return fit, density, dict(zip([("a", "x"), ("b", "x"), ("c", "y")], grids, strict=True))


@pytest.mark.parametrize("kernel", ["hmc", "rwm", "pcn", "gibbs", "nuts"])
@pytest.mark.slow_except("hmc", "rwm")
def test_every_kernel_matches_numerical_integration(tiny, kernel):
    fit, density, grids = tiny
    posterior = irtjax.sample(fit, draws=4000, kernel=kernel, seed=1)
    assert list(posterior.summary().index) == list(grids)
    assert_matches(posterior, density, grids)
    assert_allclose(posterior.draws["b"][..., 1], 0.3, rtol=1e-6)


@pytest.mark.slow
def test_a_fit_without_priors_gets_the_documented_ones():
    posterior = irtjax.sample(irtjax.fit(PATTERNS, "rasch", counts="n"), draws=4000, seed=1)
    grids = np.linspace(-4, 3, 60), np.linspace(-4, 3, 60), np.exp(2 * np.linspace(-3, 2.2, 60))
    x, y, variance = (each[..., None] for each in np.ix_(*grids))
    density = pair_likelihood(*(expit(variance**0.5 * THETA - b) for b in (x, y)))
    density *= np.exp(-(x**2 + y**2) / 50 - np.log(variance) ** 2 / 8)[..., 0]
    labels = [("b", "x"), ("b", "y"), ("variance", "population")]
    assert_matches(posterior, density, dict(zip(labels, grids, strict=True)))
    assert posterior.priors["prior"].to_dict() == {
        "intercept": "Normal(0.0, 5.0)",
        "log_sd": "Normal(0.0, 1.0)",
    }


@pytest.mark.filterwarnings("ignore::irtjax.ConvergenceWarning")
@pytest.mark.slow
def test_simulation_based_calibration():
    random, ranks = np.random.default_rng(0), []
    priors = {"a": irtjax.LogNormal(0, 0.4), "b": irtjax.Normal(0, 0.7)}
    for seed in range(80):
        a, b = random.lognormal(0, 0.4, 4), random.normal(0, 0.7, 4)
        responses = 1 * (random.logistic(size=(60, 4)) < a * (random.normal(size=(60, 1)) - b))
        fit = irtjax.fit(responses, "2pl", priors=priors, se=False)
        draws = irtjax.sample(fit, draws=25, warmup=30, thin=2, seed=seed).draws
        ranks.append([(draws["a"] < a).mean(axis=(0, 1)), (draws["b"] < b).mean(axis=(0, 1))])
    for each in np.stack(ranks, axis=1):
        assert stats.chisquare(np.histogram(each, 5, (0, 1))[0]).pvalue > 0.01


@pytest.mark.parametrize(
    ("name", "model", "reading"),
    [
        ("sat12", "2pl", {"omitted": 8}),
        ("sat12", "3pl", {"omitted": 8}),
        ("science", "grm", {}),
        ("iqitems", "distractor-1", {"missing": 0}),
        ("iqitems", "distractor-4", {"missing": 0}),
    ],
)
@pytest.mark.slow_except("sat12-2pl")
def test_the_default_mixes_on_public_data(reference, name, model, reading):
    key = reference / "data" / f"{name}.key.csv"
    fit = irtjax.fit(
        reference / "data" / f"{name}.csv", model, key=key if key.exists() else None, **reading
    )
    posterior = irtjax.sample(fit, seed=0)
    summary = posterior.summary()
    assert len(summary) >= fit.n_parameters
    assert summary["rhat"].max() < 1.01 and summary["ess_bulk"].min() > 400
    for table in (
        fit.items.select_dtypes(float),
        fit.options.drop(columns=fit.items.columns, errors="ignore"),
    ):
        for column in table.filter(regex="(?<!_se)$"):
            assert posterior.labels[column].equals(table.index)
            middle = np.median(posterior.draws[column], axis=(0, 1))
            # Only roughly: integrating out the difficulties lowers a shared slope from its mode.
            assert np.median(abs(middle - table[column]) / table[f"{column}_se"].clip(1e-6)) < 3


@pytest.mark.slow
@pytest.mark.parametrize("model", [name for name in FAMILIES if name != "distractor"])
def test_the_default_mixes_on_every_family(reference, model):
    data = reference / "data"
    if FAMILIES[model].responses == "ordered":
        fit = irtjax.fit(
            data / "verbal.csv", model, items=pd.read_csv(data / "verbal.design.csv")["item"]
        )
    else:
        fit = irtjax.fit(data / "sat12.csv", model, key=data / "sat12.key.csv", omitted=8)
    assert irtjax.sample(fit, seed=0).converged


@pytest.fixture(scope="module")
def fit():
    return irtjax.fit(BINARY, "2pl")


@pytest.fixture(scope="module")
def posterior(fit):
    return irtjax.sample(fit, seed=0)


def test_a_seed_reproduces_a_run(fit, posterior):
    again, other = irtjax.sample(fit, seed=0), irtjax.sample(fit, seed=1)
    assert posterior.draws["a"].shape == (4, 1000, BINARY.shape[1])
    assert_array_equal(again.draws["b"], posterior.draws["b"])
    assert not np.isin(other.draws["b"], posterior.draws["b"]).any()
    assert_array_equal(again.abilities(draws=2), posterior.abilities(draws=2))
    assert len(np.unique(posterior.draws["a"][:, -1, 0])) == 4


@pytest.mark.slow
def test_weak_data_do_not_reverse_the_scale():
    noise = np.random.default_rng(3).integers(2, size=(25, BINARY.shape[1]))
    fit = irtjax.fit(np.where(np.arange(noise.shape[1]) < 2, BINARY[:25], noise))
    posterior = irtjax.sample(fit, seed=0)
    agreement = posterior.draws["a"] @ np.median(posterior.draws["a"], axis=(0, 1))
    assert posterior.converged and (agreement > 0).mean() > 0.97


def test_scores_and_waic_average_over_the_draws(posterior):
    a, b = (posterior.draws[name].reshape(4000, -1)[::200] for name in "ab")
    tables = [pd.DataFrame({"model": "2pl", "a": x, "b": y}) for x, y in zip(a, b, strict=True)]
    theta = oracle.joint(tables[0], BINARY)[0]
    joint = np.stack([oracle.joint(table, BINARY)[1] for table in tables])
    loglik = logsumexp(joint, axis=2)
    mass = np.exp(joint - loglik[..., None]).mean(axis=0)
    mean, sd = mass @ theta, np.sqrt(mass @ theta**2 - (mass @ theta) ** 2)
    assert_allclose(posterior.score(draws=20)[["theta", "se"]].T, [mean, sd], atol=1e-4)
    assert_allclose(posterior.score(BINARY.iloc[:3, ::-1], draws=20)["theta"], mean[:3], atol=1e-4)

    z = (posterior.abilities(draws=200).to_numpy() - mean[:, None]) / sd[:, None]
    assert_allclose([z.mean(), z.std()], [0, 1], atol=0.03)
    elpd = logsumexp(loglik, axis=0) - np.log(20) - loglik.var(axis=0)
    expected = [
        -2 * elpd.sum(),
        2 * elpd.std() * len(elpd) ** 0.5,
        elpd.sum(),
        loglik.var(axis=0).sum(),
    ]
    assert_allclose(posterior.waic(20), expected, rtol=1e-5)

    exported = posterior.to_arviz(log_likelihood=True)
    assert_allclose(exported["log_likelihood"]["responses"][0, 200], loglik[1], atol=1e-5)
    assert list(exported["posterior"]["item"].values) == list(BINARY.columns)
    assert_allclose(arviz.rhat(exported)["b"], posterior.summary().loc["b", "rhat"])


def test_chains_that_have_not_mixed_say_so_at_every_use(fit):
    with pytest.warns(ConvergenceWarning, match="not mixed.*Raise draws="):
        short = irtjax.sample(fit, draws=20, seed=0)
    assert not short.converged and "NOT CONVERGED" in repr(short)
    for use in (short.summary, short.score, short.waic, short.to_arviz, short.to_frame):
        with pytest.warns(ConvergenceWarning, match="not mixed"):
            use()


def test_a_saved_bank_is_sampled_with_its_data(fit, posterior, tmp_path):
    fit.save(tmp_path / "bank.json")
    again = irtjax.sample(irtjax.load(tmp_path / "bank.json"), data=BINARY, seed=2)
    gaps = (again.summary() - posterior.summary())["median"] / posterior.summary()["sd"]
    assert gaps.abs().max() < 0.15
    with pytest.raises(InputError, match="data="):
        irtjax.sample(tmp_path / "bank.json")
    with pytest.raises(InputError, match="other data"):
        irtjax.sample(tmp_path / "bank.json", data=BINARY[10:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "nut"}, "nuts"),
        ({"draws": 2}, "draws="),
        ({"chains": 0}, "chains="),
        ({"thin": 1.5}, "thin="),
        ({"warmup": -1}, "warmup="),
        ({"draws": 10**9}, "memory"),
    ],
)
def test_bad_options_are_refused(fit, options, message):
    with pytest.raises(InputError, match=message):
        irtjax.sample(fit, **options)


def test_the_command(run, posterior):
    done = run("sample binary.csv --seed 0 --csv --out drawn --replicates 50")
    assert done.exit_code == 0 and "Predictive checks on 50" in done.stderr
    assert_allclose(
        pd.read_csv(io.StringIO(done.stdout), index_col=[0, 1]), posterior.summary(), rtol=1e-6
    )
    draws = pd.read_csv("drawn/draws.csv")
    assert_allclose(
        draws[f"b[{BINARY.columns[1]}]"], posterior.draws["b"][..., 1].ravel(), atol=1e-6
    )
    assert len(pd.read_csv("drawn/check_squared.csv")) == BINARY.shape[1]
    short = run("sample binary.csv --draws 20")
    assert short.exit_code == 3 and "Raise --draws" in short.stderr


@pytest.mark.slow
def test_chains_are_spread_over_devices():
    script = """
import numpy as np, irtjax
from irtjax.sampling import chains
from tests.test_codes import BINARY
used, advance = set(), chains._advance
def watched(*arguments):
    found = advance(*arguments)
    used.update(found[0].position.devices())
    return found
chains._advance = watched
posterior = irtjax.sample(irtjax.fit(BINARY), chains=5, seed=0)
assert posterior.converged and len(used) == 3
assert len(np.unique(posterior.draws["a"][:, -1, 0])) == 5
"""
    devices = {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | devices)
