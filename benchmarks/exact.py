"""The likelihood by brute force in NumPy, on a fine grid. It shares no code with irtjax.

Estimates are a mapping of arrays by item, in slope-intercept form for N(0, 1) ability:

    rasch, 2pl   a, d           logit P(1) = a θ + d; under rasch, a is the SD of ability
    3pl          a, d, logit_c
    grm          a, d[k]        logit P(X > k) = a θ + d[k]
    gpcm         a, d[k]        log P(k + 1) / P(k) = a θ + d[k]
    nominal      a[k], d[k]     P(k) is proportional to exp(a[k] θ + d[k])
    distractor   a[k], d[k], log_delta[k]   log α, β and log δ; the key is the last option
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax


def probabilities(model, estimates, theta):
    """`[item, category, node]`."""
    a, d = (np.asarray(estimates[name], float).reshape(len(estimates["d"]), -1, 1) for name in "ad")
    z = a * theta + d
    if model == "distractor":
        psi = np.exp(estimates["log_delta"])[..., None] * expit(np.exp(a) * (d - theta))
        return np.concatenate([psi, np.ones_like(psi[:, :1])], axis=1) / (
            1 + psi.sum(1, keepdims=True)
        )
    if model == "nominal":
        return softmax(z, axis=1)
    if model == "gpcm":
        return softmax(np.concatenate([0 * z[:, :1], z.cumsum(axis=1)], axis=1), axis=1)
    c = expit(estimates["logit_c"])[:, None, None] if model == "3pl" else 0
    above, below = c + (1 - c) * expit(z), (1 - c) * expit(-z)
    return np.concatenate([below[:, :1], -np.diff(above, axis=1), above[:, -1:]], axis=1)


class Likelihood:
    """The marginal likelihood of `[person, item]` responses, with -1 for missing."""

    def __init__(self, model, responses):
        self.model, self.responses = model, responses
        answers = (responses >= 0).sum(axis=1).max() * responses.max()
        self.theta = np.arange(-8, 8.01, min(0.125, 1.2 / np.sqrt(answers)))

    def log_table(self, estimates):
        return np.log(np.maximum(probabilities(self.model, estimates, self.theta), 1e-300))

    def chunks(self, estimates):
        """For each chunk of persons: their indicators, log-likelihoods and posteriors."""
        table = self.log_table(estimates)
        log_prior = np.log(softmax(-(self.theta**2) / 2))
        for first in range(0, len(self.responses), 2000):
            chosen = self.responses[first : first + 2000, :, None] == np.arange(table.shape[1])
            chosen = chosen.reshape(len(chosen), -1).astype(float)
            joint = chosen @ table.reshape(-1, len(self.theta)) + log_prior
            peak = joint.max(axis=1, keepdims=True)
            scaled = np.exp(np.maximum(joint - peak, -200))
            total = scaled.sum(axis=1, keepdims=True)
            yield chosen, (peak + np.log(total)).ravel(), scaled / total

    def value(self, estimates, log_prior=None):
        prior = log_prior(estimates).sum() if log_prior else 0
        return sum(loglik.sum() for _, loglik, _ in self.chunks(estimates)) + prior

    def maximum(self, start, log_prior=None):
        """The highest log-posterior that SciPy's L-BFGS can reach from `start`."""
        names = list(start)
        parts = [np.asarray(start[name], float).reshape(len(start["d"]), -1) for name in names]
        first, edges = np.hstack(parts), np.cumsum([part.shape[1] for part in parts])[:-1]
        scale = ((self.responses >= 0).sum(axis=0).mean() / 10) ** -0.5

        def estimates_at(matrix):
            columns = zip(names, np.split(matrix, edges, axis=1), strict=True)
            return {name: values.reshape(np.shape(start[name])) for name, values in columns}

        def loss(move):
            matrix, loglik, counts = first + scale * move.reshape(first.shape), 0, 0
            for chosen, logliks, posterior in self.chunks(estimates_at(matrix)):
                loglik, counts = loglik + logliks.sum(), counts + chosen.T @ posterior

            def by_item(matrix):
                table = self.log_table(estimates_at(matrix))
                prior = log_prior(estimates_at(matrix)) if log_prior else 0
                return (counts.reshape(table.shape) * table).sum(axis=(1, 2)) + prior

            # Items separate given the expected counts, so one difference serves a whole column.
            steps = 1e-5 * np.eye(first.shape[1])
            gradient = (
                np.stack([by_item(matrix + h) - by_item(matrix - h) for h in steps], 1) / 2e-5
            )
            if self.model == "rasch":
                gradient[:, names.index("a")] = gradient[:, names.index("a")].mean()
            prior = log_prior(estimates_at(matrix)).sum() if log_prior else 0
            return -(loglik + prior), -scale * gradient.ravel()

        options = {"maxiter": 300, "maxcor": 30, "ftol": 0, "gtol": 5e-4}
        return -minimize(
            loss, np.zeros(first.size), jac=True, method="L-BFGS-B", options=options
        ).fun
