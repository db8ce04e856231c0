"""Simulated 2PL tests with groups, covariates or dimensions, and their likelihood by brute force.

`about` is each person's group, their covariates, or each item's dimension. Estimates are `a`, `d`,
and by design: `mean` and `variance` by group; `beta`; `specific` slopes; or `covariance`.
"""

import numpy as np
from scipy.special import log_expit, logsumexp, softmax

DESIGNS = ("groups", "regression", "bifactor", "dimensions", "dif_lr")
N_GROUPS, N_COVARIATES, BLOCK = 20, 20, 10


def simulate(workload, seed):
    random, design = np.random.default_rng(seed), workload.task
    n_persons, n_items = workload.persons, workload.items
    a, b = random.lognormal(0.2, 0.3, n_items), random.normal(size=n_items)
    theta, extra, about = random.normal(size=(n_persons, 1)), 0, np.arange(n_items) // BLOCK
    own = random.normal(size=(n_persons, about[-1] + 1))[:, about]
    if design == "groups":
        about = np.arange(n_persons) % N_GROUPS
        mean, sd = random.normal(0, 0.5, N_GROUPS), random.lognormal(0, 0.15, N_GROUPS)
        theta = mean[about, None] + sd[about, None] * theta
    elif design == "regression":
        about = random.normal(size=(n_persons, N_COVARIATES))
        theta += about @ random.normal(0, 0.15, (N_COVARIATES, 1))
    elif design == "dif_lr":
        about = np.arange(n_persons) % 2
        theta, extra = (
            theta - 0.3 * about[:, None],
            -0.5 * about[:, None] * (np.arange(n_items) < 3),
        )
    elif design == "bifactor":
        extra = random.lognormal(-0.2, 0.3, n_items) * own
    else:
        theta = (theta + own) / np.sqrt(2)
    z = a * (theta - b) + extra
    return (random.logistic(size=z.shape) < z).astype(np.int8), about


def loglik(design, responses, about, found):
    found = {name: np.array(values) for name, values in found.items()}
    return sum(
        _of_persons(
            design, responses[rows], about[rows] if len(about) == len(responses) else about, found
        ).sum()
        for rows in np.array_split(np.arange(len(responses)), 1 + len(responses) // 1000)
    )


def _of_persons(design, responses, about, found):
    def given(z, items=slice(None)):
        return responses[:, items] @ z + log_expit(-z).sum(axis=0)

    theta = (
        np.linspace(-9, 9, 181) if design in ("groups", "regression") else np.linspace(-6, 6, 41)
    )
    z = found["a"][:, None] * theta + found["d"][:, None]
    if design in ("groups", "regression"):
        mean = found["mean"][about] if design == "groups" else about @ found["beta"]
        variance = found["variance"][about, None] if design == "groups" else 1
        prior = -((theta - mean[:, None]) ** 2) / variance / 2
        return logsumexp(given(z) + prior, axis=1) - logsumexp(prior, axis=1)
    blocks, normal = [about == each for each in np.unique(about)], softmax(-(theta**2) / 2)
    if design == "bifactor":
        z = (z[..., None] + found["specific"][:, None, None] * theta).reshape(len(z), -1)
        parts = [np.exp(given(z[each], each)).reshape(-1, 41, 41) @ normal for each in blocks]
        return np.log(np.prod(parts, axis=0) @ normal)
    nodes = np.stack(np.meshgrid(*[theta] * 3, indexing="ij"), axis=-1)
    weights = softmax(-(nodes @ np.linalg.inv(found["covariance"]) * nodes).sum(axis=-1) / 2)
    parts = [np.exp(given(z[each], each)) for each in blocks]
    return np.log(np.einsum("ni,ijk,nj,nk->n", parts[0], weights, *parts[1:], optimize=True))
