"""The textbook formulas in NumPy, on reported parameters. No code is shared with irtjax."""

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, ndtr, softmax

BINARY = ("rasch", "1pl", "2pl", "3pl", "4pl", "ogive")
MODELS = (*BINARY, "pcm", "rsm", "gpcm", "grm", "nominal")


def vector(row, name):
    return np.array([row[f"{name}{k}"] for k in range(1, 20) if pd.notna(row.get(f"{name}{k}"))])


def curves(row, theta):
    """`[category, node]` probabilities of one row of a table of items."""
    model, theta = row["model"], np.asarray(theta, float)
    if model == "nominal":
        z = np.outer(vector(row, "slope"), theta) + vector(row, "intercept")[:, None]
        return softmax(z, axis=0)
    if model in BINARY:
        c, u = (row[name] if pd.notna(row.get(name)) else v for name, v in (("c", 0), ("u", 1)))
        link, z = ndtr if model == "ogive" else expit, row["a"] * (theta - row["b"])
        return np.stack([1 - u + (u - c) * link(-z), c + (u - c) * link(z)])
    z = row["a"] * (theta - vector(row, "b")[:, None])
    if model == "grm":
        return -np.diff(np.vstack([theta * 0 + 1, expit(z), theta * 0]), axis=0)
    return softmax(np.vstack([theta * 0, z.cumsum(axis=0)]), axis=0)


def table_of(fit):
    """A fit's items, with any option parameters as the columns slope1, intercept1..."""
    table = fit.items.copy()
    for name, options in fit.options.groupby("item") if len(fit.options) else ():
        for parameter in ("slope", "intercept"):
            for k, value in enumerate(options[parameter], 1):
                table.loc[name, f"{parameter}{k}"] = value
    return table


def conditional(table, responses, theta):
    """`[person, node]` log-likelihoods. Negative and NaN responses are missing."""
    responses = np.nan_to_num(np.asarray(responses, float), nan=-1).astype(int)
    total = np.zeros((len(responses), len(theta)))
    for (_, row), column in zip(table.iterrows(), responses.T, strict=True):
        log_prob = np.log(np.maximum(curves(row, theta), 1e-300))
        total += np.vstack([log_prob, 0 * theta])[np.maximum(column, -1)]
    return total


def joint(table, responses, mean=0.0, variance=1.0, nodes=401):
    z = np.linspace(-9, 9, nodes)
    theta = mean + np.sqrt(variance) * z
    return theta, conditional(table, responses, theta) - z**2 / 2 - logsumexp(-(z**2) / 2)


def loglik(table, responses, mean=0.0, variance=1.0, nodes=401):
    return logsumexp(joint(table, responses, mean, variance, nodes)[1], axis=1).sum()


def loglik_of(fit, responses, nodes=401):
    return loglik(table_of(fit), responses, *fit.population.iloc[0][["mean", "variance"]], nodes)


def draw(table, theta, random):
    ladders = (curves(row, theta).cumsum(axis=0)[:-1] for _, row in table.iterrows())
    columns = [(random.random(len(theta)) > ladder).sum(axis=0) for ladder in ladders]
    return pd.DataFrame(np.transpose(columns), columns=table.index)


def true_items(model, n_items=12, seed=0, categories=4):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"model": model}, [f"q{i + 1}" for i in range(n_items)])
    location = random.permutation(np.linspace(-1.2, 1.2, n_items))
    if model == "nominal":
        slopes = np.linspace(-1, 1, categories) * random.uniform(0.6, 1.4, (n_items, 1))
        intercepts = random.normal(0, 0.5, slopes.shape)
        for name, values in (("slope", slopes), ("intercept", intercepts)):
            for k, column in enumerate((values - values.mean(axis=1, keepdims=True)).T, 1):
                table[f"{name}{k}"] = column
        return table
    common = {"rasch": 1.0, "pcm": 1.0, "rsm": 1.0, "1pl": 1.4}
    scale = {"ogive": 0.6, "3pl": 1.4, "4pl": 1.4}.get(model, 1)
    table["a"] = common.get(model, scale * random.uniform(0.9, 1.8, n_items))
    if model in BINARY:
        table["b"] = location
        return table.assign(**{"3pl": {"c": 0.2}, "4pl": {"c": 0.2, "u": 0.95}}.get(model, {}))
    for k, step in enumerate(np.linspace(-0.9, 0.9, categories - 1), 1):
        table[f"b{k}"] = location / 2 + step + (model != "rsm") * random.uniform(-0.2, 0.2, n_items)
    return table


def simulated(model, n_persons=800, n_items=12, seed=0, missing=0.0, sd=1.0):
    """True items, and simulated responses to them."""
    table, random = true_items(model, n_items), np.random.default_rng(seed)
    frame = draw(table, random.normal(0, sd, n_persons), random)
    return table, frame.mask(random.random(frame.shape) < missing) if missing else frame
