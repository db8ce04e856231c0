"""One contract over the option models, and the search for their highest mode."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit, softmax
from scipy.stats import norm

import irtjax
from tests import option_oracle as oracle
from tests.test_codes import RATINGS

THETA = np.array([-1000, -30, -2, 0, 0.7, 30, 1000])


def documented_log_prior(model, items):
    def total(name, mean, sd, form=lambda x: x, once=False):
        values = np.concatenate(
            [np.ravel(form(item[name])) for item in items[: 1 if once else None]]
        )
        values = values[~np.isnan(values)]
        return norm.logpdf(values[:1] if once and name == "alpha" else values, mean, sd).sum()

    if model.startswith("distractor"):
        prior = total("beta", 0, 2) + total("alpha", 0.4, 0.6, np.log, once=model[-1] in "13")
        return prior + (total("delta", 0, 1, np.log) if model[-1] in "34" else 0)
    if model in ("nedelsky", "nested-logit-3pl"):
        place = "zeta" if model == "nedelsky" else "b"
        prior = total("a", 1, 2) + sum(
            np.nansum(norm.logpdf(x["a"] * x[place], 0, 5)) for x in items
        )
        if model == "nedelsky":
            return prior
        return prior + total("c", -1.4, 1, logit) + total("slope", 0, 2) + total("intercept", 0, 5)
    if model in ("open-response", "nested-logit"):
        return 0
    prior = total("slope", 0, 2) + total("intercept", 0, 2)
    prior += total("guess_slope", -1.5, 1) + total("guess_intercept", 0, 2)
    if model == "samejima":
        return prior
    return prior + total(
        "lambda", 0, 0.25, lambda x: np.log(x) - np.log(x).mean(), "shared" in model
    )


@pytest.mark.parametrize("model", oracle.MODELS)
@pytest.mark.slow_except("distractor-4")
def test_contract(model, compilations, tmp_path):
    truth, key, frame = oracle.simulated(model, 4000, missing=0.1)
    fit = irtjax.fit(frame, model, key=key, starts=1)
    assert fit.converged
    assert set(fit.items["status"]) == {"ok"}
    items = oracle.items_of(fit, key, 4)

    def log_posterior(share):
        """On the line from the estimates to the truth."""
        mixed = [
            {name: ours[name] + share * (true[name] - ours[name]) for name in true}
            | {"key": true["key"]}
            for ours, true in zip(items, truth, strict=True)
        ]
        table = np.array([oracle.curves(model, item, oracle.NODES) for item in mixed])
        return oracle.logliks(table, frame).sum(), documented_log_prior(model, mixed)

    loglik, prior = log_posterior(0)
    assert (fit.loglik, fit.log_posterior) == pytest.approx((loglik, loglik + prior), abs=0.002)
    assert abs(sum(log_posterior(1e-4)) - sum(log_posterior(-1e-4))) / 2e-4 < 0.05
    for ours, true, name in zip(items, truth, frame, strict=True):
        for parameter in set(true) - {"key"}:
            off = np.nan_to_num(ours[parameter] - true[parameter])
            assert (abs(off) <= 4.5 * np.nan_to_num(ours[f"{parameter}_se"]) + 1e-12).all()
        assert_allclose(
            fit.probabilities(THETA)[name].T, oracle.curves(model, ours, THETA), atol=1e-12
        )

    def extremes(params):
        return fit.model.with_params(params).items.table(np.array([[-1000.0], [1000.0]])).sum()

    found = jax.jit(jax.value_and_grad(extremes))(fit.model.params)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))

    fit.save(tmp_path / "bank.json")
    loaded = irtjax.load(tmp_path / "bank.json")
    for table in ("items", "options", "shared"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table))
    assert str(loaded) == str(fit)
    tables = [fit.options, fit.items][: 1 if model.startswith(("distractor", "open")) else 2]
    rebuilt = irtjax.bank(tables, model, key=key)
    assert_allclose(rebuilt.score(frame)["theta"], fit.score()["theta"], atol=1e-9)

    compilations.clear()
    other = [(right + 1) % 4 for right in key]
    again = irtjax.fit((frame[:3500] + 1) % 4, model, key=other, starts=1)
    assert again.options.shape == fit.options.shape
    assert compilations == []


def public(reference, name):
    files = (reference / "data" / f"{name}{suffix}.csv" for suffix in ("", ".key"))
    return irtjax.read(next(files), key=next(files), missing={"sat12": 8, "iqitems": 0}[name])


def best_of_random_starts(data, model, fit, count=20):
    """The starts owe nothing to the data but the key."""
    random, heights = np.random.default_rng(7), []
    keys = {
        name: item.labels[item.key[0]]
        for name, item in zip(data.items, data.codebook.items, strict=True)
    }
    for _ in range(count):
        options = pd.DataFrame(index=fit.options.index)
        size, start = len(options), []
        if model.startswith("distractor"):
            options["beta"], options["delta"] = (
                random.normal(0, 2, size),
                random.lognormal(0, 1, size),
            )
            options["alpha"] = random.lognormal(0.4, 0.6, size)
        elif model == "nedelsky":
            options["zeta"] = random.normal(0, 1.5, size)
            start = [{"a": random.normal(1, 0.7, len(data.items))}]
        else:
            is_key = np.array([keys[item] == option for item, option in options.index])
            options["slope"] = random.normal(1.5 * is_key, 1.2)
            options["intercept"] = random.normal(0, 1.2, size)
            n = len(data.items)
            start = [
                {
                    "guess_slope": random.normal(-1.5, 0.7, n),
                    "guess_intercept": random.normal(0, 1, n),
                }
            ]
        found = irtjax.fit(data, model, start=[options, *start], se=False)
        heights.append(found.log_posterior)
    return max(heights), min(heights)


@pytest.mark.parametrize(
    ("name", "number", "prototype"),
    [
        (name, number, loglik)
        for name, logliks in (
            ("sat12", [-19373.5, -19134.6, -18918.9, -18841.6]),
            ("iqitems", [-30332.4, -29922.4, -29893.2, -29569.0]),
        )
        for number, loglik in zip("1234", logliks, strict=True)
    ],
)
@pytest.mark.slow
def test_the_distractor_models_reach_the_best_mode(reference, name, number, prototype):
    data, model = public(reference, name), f"distractor-{number}"
    fit = irtjax.fit(data, model, se=False)
    assert fit.converged
    # The prototype's figures are a guide. One item of iqitems has a slope of 23 under model 4.
    assert fit.loglik == pytest.approx(
        prototype, abs=3 if (name, number) == ("iqitems", "4") else 0.15
    )
    assert fit.log_posterior > best_of_random_starts(data, model, fit)[0] - 0.002


@pytest.mark.slow
@pytest.mark.parametrize("model", ["samejima", "thissen-steinberg"])
def test_the_search_finds_the_best_of_several_modes(reference, model):
    data = public(reference, "iqitems")
    fit = irtjax.fit(data, model, se=False)
    best, worst = best_of_random_starts(data, model, fit)
    assert fit.log_posterior > best - 0.002 > worst + 0.1
    assert fit.log_posterior > irtjax.fit(data, model, starts=1, se=False).log_posterior + 0.1
    assert not any("falls" in note for note in fit.notes)


@pytest.mark.slow
def test_the_search_covers_a_weak_item_in_a_small_sample(reference):
    frame = pd.read_csv(reference / "data" / "sat12.csv").sample(frac=0.6, random_state=4)
    data = irtjax.read(frame, key=reference / "data" / "sat12.key.csv", missing=8)
    fit, single = (irtjax.fit(data, "nedelsky", se=False, starts=n) for n in ("auto", 1))
    assert fit.log_posterior > best_of_random_starts(data, "nedelsky", fit)[0] - 0.002
    assert fit.log_posterior > single.log_posterior + 1


@pytest.mark.parametrize("model", ["grm", "rsm"])
@pytest.mark.slow
def test_a_search_leaves_a_single_mode_as_it_is(model):
    one, many = (irtjax.fit(RATINGS, model, starts=n) for n in (1, 4))
    assert many.statistics.n_passes > 3 * one.statistics.n_passes
    assert_allclose(many.items["b1"], one.items["b1"], atol=1e-4)


def test_a_folded_scale_is_noted():
    _, key, frame = oracle.simulated("thissen-steinberg", 4000, missing=0.1)
    rows = [
        (name, k, softmax(4.0 * (np.arange(4) == right))[k])
        for name, right in zip(frame, key, strict=True)
        for k in range(4)
    ]
    guessers_are_right = pd.DataFrame(rows, columns=["item", "option", "lambda"])
    held = [guessers_are_right, {"guess_slope": -4, "guess_intercept": -4}]
    fit = irtjax.fit(frame, "thissen-steinberg", key=key, fixed=held, starts=1, se=False)
    assert any("expected test score falls" in note for note in fit.notes)


@pytest.mark.slow
def test_a_misfitting_model_does_not_cycle():
    options = pd.DataFrame(
        [(f"q{i}", k) for i in range(50) for k in range(1, 5)], columns=["item", "option"]
    )
    random = np.random.default_rng(0)
    options["alpha"], options["beta"] = random.lognormal(0.3, 0.3, 200), random.normal(size=200)
    options["delta"] = random.lognormal(0, 0.6, 200)
    frame = irtjax.simulate(options, 20_000, model="distractor", key=[0] * 50, seed=1)
    assert irtjax.fit(frame, "distractor-1", se=False).statistics.n_passes < 25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "and a key, which q1, q2"),
        ({"key": ["0|1", *[0] * 9]}, "several for q1"),
        ({"key": [0] * 10, "starts": 0}, "starts="),
        ({"key": [0] * 10, "fixed": {"delta": -1}}, "delta cannot be -1"),
        ({"key": [0] * 10, "fixed": {"q1": {"beta": {7: 0}}}}, "q1 has no option 7"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(irtjax.InputError, match=message):
        irtjax.fit(oracle.simulated("distractor-4", 200)[2], "distractor", **options)


@pytest.mark.slow
def test_constraints_turn_one_form_into_another():
    _, key, frame = oracle.simulated("distractor-4", 4000, missing=0.1)
    data = irtjax.read(frame, key=key)
    held, second = (
        irtjax.fit(data, "distractor", fixed={"delta": 1}),
        irtjax.fit(data, "distractor-2"),
    )
    assert_allclose(held.options, second.options[held.options.columns], atol=1e-3)

    shared = irtjax.fit(data, "distractor-1", priors=None)
    unit = irtjax.fit(data, irtjax.Distractor("fixed", asymptotes=False), priors=None)
    assert unit.loglik == pytest.approx(shared.loglik, abs=1e-3)
    alpha = shared.shared.loc[("alpha", "all"), "estimate"]
    assert unit.population["variance"].item() == pytest.approx(alpha**2, rel=1e-3)

    with pytest.raises(irtjax.InputError, match="key of q1"):
        irtjax.fit(frame, "distractor-2", key=[1, *key[1:]], fixed=second)
    with pytest.raises(irtjax.InputError, match="distractor-2.*distractor-4"):
        irtjax.fit(data, "distractor", fixed=second)
