"""Every estimate of ability against brute force on a very fine grid."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from scipy.special import softmax

import irtjax
from tests import oracle

STEP = 0.002
THETA = np.arange(-14, 14, STEP)


def patterns(table, seed):
    """Typical persons, random answerers and both extremes, some with gaps."""
    random = np.random.default_rng(seed)
    typical = oracle.draw(table, random.normal(0, 1.5, 60), random)
    erratic = typical.apply(random.permutation)
    frame = pd.concat([typical, erratic, typical.agg(["min", "max"])], ignore_index=True)
    return pd.concat([frame, frame.mask(random.random(frame.shape) < 0.4)], ignore_index=True)


def peaks(heights):
    """The highest point of each row, and the curvature there."""
    at, rows = heights.argmax(axis=1).clip(1, len(THETA) - 2), np.arange(len(heights))
    before, top, after = (heights[rows, at + k] for k in (-1, 0, 1))
    bend = np.minimum(before - 2 * top + after, -1e-300)
    return THETA[at] + STEP * (before - after) / (2 * bend), -bend / STEP**2


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl", "4pl", "ogive", "gpcm", "grm", "nominal"])
def test_pattern_scores(model):
    table = oracle.true_items(model)
    bank, frame = irtjax.bank(table, mean=0.3, variance=1.5), patterns(table, 1)
    loglik = oracle.conditional(table, frame, THETA)
    log_joint = loglik - (THETA - 0.3) ** 2 / 3

    posterior = softmax(log_joint, axis=1)
    mean = posterior @ THETA
    expected = np.c_[mean, np.sqrt(posterior @ THETA**2 - mean**2)]
    assert_allclose(bank.score(frame)[["theta", "se"]], expected, atol=2e-4)

    mode, curvature = peaks(log_joint)
    assert_allclose(
        bank.score(frame, "map")[["theta", "se"]], np.c_[mode, curvature**-0.5], atol=1e-3
    )

    found, (mode, curvature) = bank.score(frame, "ml"), peaks(loglik)
    finite = loglik.max(axis=1) > loglik[:, [0, -1]].max(axis=1) + 1e-6
    assert_allclose(found["theta"][finite], mode[finite], atol=5e-4)
    assert_allclose(found["se"][finite], curvature[finite] ** -0.5, rtol=3e-3)
    assert_allclose(found["theta"][~finite], np.sign(mode[~finite]) * np.inf)
    assert set(found["status"][~finite]) == {"no finite estimate"}

    near = abs(THETA) < 7
    curves = np.array([oracle.curves(row, THETA) for _, row in table.iterrows()])
    first = np.gradient(curves, STEP, axis=-1)
    seen, ratio = frame.notna().to_numpy(), (first / curves.clip(1e-300))[..., near]
    information = seen @ (ratio * first[..., near]).sum(axis=1)
    warm = seen @ (ratio * np.gradient(first, STEP, axis=-1)[..., near]).sum(axis=1)
    weighted = np.full_like(loglik, -1e9)
    weighted[:, near] = loglik[:, near] + cumulative_trapezoid(
        warm / information / 2, dx=STEP, initial=0
    )
    found, (mode, _) = bank.score(frame, "wle"), peaks(weighted)
    assert_allclose(found["theta"], mode, atol=5e-4)
    at_mode = [np.interp(m, THETA[near], row) for m, row in zip(mode, information, strict=True)]
    assert_allclose(found["se"], np.power(at_mode, -0.5), rtol=1e-3)


def test_rasch_estimates_have_closed_forms_on_equal_items():
    n = 400
    bank, right = irtjax.bank({"b": [3.0] * n}, "rasch"), np.array([0, 1, 17, 200, 399, 400])
    responses = np.arange(n) < right[:, None]
    wle = 3 + np.log((right + 0.5) / (n - right + 0.5))
    assert_allclose(bank.score(responses, "wle")["theta"], wle, atol=1e-4)
    ml = [-np.inf, *(3 + np.log(right[1:-1] / (n - right[1:-1]))), np.inf]
    assert_allclose(bank.score(responses, "ml")["theta"], ml, atol=1e-4)
    log_joint = right[:, None] * THETA - n * np.logaddexp(0, THETA - 3) - THETA**2 / 2
    for method in ("eap", "eap-sum"):
        assert_allclose(
            bank.score(responses, method)["theta"], softmax(log_joint, 1) @ THETA, atol=1e-4
        )


def test_summed_score_eap_pools_the_patterns_of_the_items_answered():
    table = oracle.true_items("grm", 4, categories=3)
    frame = pd.DataFrame(product([np.nan, 0, 1, 2], repeat=4), columns=table.index)[1:]
    theta, log_joint = oracle.joint(table, frame)
    alike = [frame.sum(axis=1).to_numpy(), frame.isna().to_numpy() @ [1, 2, 4, 8]]
    pooled = pd.DataFrame(np.exp(log_joint)).groupby(alike).transform("sum")
    found = irtjax.bank(table).score(frame, "eap-sum")
    assert_allclose(found["theta"], pooled @ theta / pooled.sum(axis=1), atol=1e-5)
