"""The 2PL under groups, covariates and dimensions, by brute force from a fit's own tables."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import log_expit

ITEMS = [f"q{number}" for number in range(1, 13)]


def responses_to(ability, seed=0):
    """Simulated answers to 12 items, for `[person, 1 or item]` abilities; with the true a and b."""
    random = np.random.default_rng(seed)
    a, b = np.linspace(1, 2, 12), np.tile([-1, 0.3, 1, -0.3], 3)
    z = a * (ability - b)
    return pd.DataFrame(1 * (random.logistic(size=z.shape) < z), columns=ITEMS), a, b


def product_grid(n_dimensions, count):
    return np.array(list(itertools.product(np.linspace(-6, 6, count), repeat=n_dimensions)))


def log_joint(frame, slopes, intercepts, means, variance, nodes):
    """`[person, node]`, for `[item, dimension]` slopes and `[person, dimension]` means."""
    z, x = slopes @ nodes.T + intercepts[:, None], frame.to_numpy(float)
    precision = np.linalg.inv(np.atleast_2d(variance))
    prior = means @ precision @ nodes.T - (nodes @ precision * nodes).sum(axis=1) / 2
    answers = (x == 1) @ log_expit(z) + (x == 0) @ log_expit(-z)
    return answers + prior - np.log(np.exp(prior).sum(axis=1, keepdims=True))


def derivatives(function, point, weights, step=1e-4):
    """Each person's gradient of `function`, and the Hessian of its weighted sum."""
    moves = step * np.eye(len(point))
    up, down = (np.array([function(point + sign * move) for move in moves]) for sign in (1, -1))
    here, sides, hessian = function(point) @ weights, (up + down) @ weights, np.zeros(moves.shape)
    for i, j in zip(*np.tril_indices(len(point)), strict=True):
        both = sum(function(point + sign * (moves[i] + moves[j])) @ weights for sign in (1, -1))
        hessian[i, j] = hessian[j, i] = (both - sides[i] - sides[j] + 2 * here) / (2 * step**2)
    return (up - down).T / (2 * step), hessian
