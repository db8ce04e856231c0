"""The option models' formulas in NumPy, on reported parameters. No code is shared with irtjax.

An item is a dict: `key`, its scalars, and arrays by option that are NaN where there is no entry.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logsumexp, softmax

MODELS = (
    *("distractor-1", "distractor-2", "distractor-3", "distractor-4", "open-response"),
    *("nested-logit", "nested-logit-3pl", "nedelsky"),
    *("samejima", "thissen-steinberg", "thissen-steinberg-shared"),
)
NODES = np.linspace(-7, 7, 141)


def curves(model, item, theta):
    """`[option, node]`."""
    theta, key = np.asarray(theta, float), item["key"]
    p = {name: np.asarray(value, float)[..., None] for name, value in item.items()}
    if model.startswith("distractor"):
        log_psi = np.log(p["delta"]) + log_expit(-p["alpha"] * (theta - p["beta"]))
        return softmax(np.nan_to_num(log_psi), axis=0)
    if model == "open-response":
        return softmax(np.nan_to_num(-p["alpha"] * (theta - p["beta"])), axis=0)
    if model == "nedelsky":
        return by_enumeration(p["a"] * (theta - p["zeta"]), key)
    z = p["slope"] * theta + p["intercept"]
    if model.startswith("nested"):
        right = p.get("c", 0) + (1 - p.get("c", 0)) * expit(p["a"] * (theta - p["b"]))
        found = (1 - right) * softmax(np.nan_to_num(z, nan=-np.inf), axis=0)
        found[key] = right
        return found
    hidden = softmax(np.vstack([z, p["guess_slope"] * theta + p["guess_intercept"]]), axis=0)
    return hidden[:-1] + p.get("lambda", 1 / len(z)) * hidden[-1]


def by_enumeration(z, key):
    """Nedelsky's model as a sum over the sets of options that are left."""
    found = np.zeros(z.shape)
    for left in map(np.array, product([False, True], repeat=len(z))):
        if left[key]:
            chance = np.delete(expit(np.where(left[:, None], -z, z)), key, axis=0).prod(axis=0)
            found[left] += chance / left.sum()
    return found


def items_of(bank, key, n_options):
    found = []
    for (name, row), right in zip(bank.items.iterrows(), key, strict=True):
        options = bank.options.loc[name].reindex(range(n_options))
        scalars = {column: row[column] for column in row.index[2:-1]}
        both = scalars | {c: options[c].to_numpy() for c in options if options[c].notna().any()}
        found.append({"key": right, **{c: x for c, x in both.items() if not np.isnan(x).all()}})
    return found


def componential(structure, alpha, beta, gamma, theta, delta=None, open_response=False):
    """`[item, option, node]`. `gamma` is by the set of operations, and `delta` by row."""
    names, found = list(structure.columns[2:]), []
    for _, rows in structure.groupby("item", sort=False):
        counts = rows[names].to_numpy()
        used = [name for name in names if rows[name].any()]
        sets = [each for size in range(2, 5) for each in combinations(used, size)]
        harder = [sum(gamma.get(frozenset(s), 0) for s in sets if name in s) for name in names]
        z = np.array([alpha[c] * (theta - beta[c] - h) for c, h in zip(names, harder, strict=True)])
        log_psi = counts @ log_expit(-z)
        if open_response:
            log_psi += (counts.max(axis=0) - counts) @ log_expit(z)
        if delta is not None:
            log_psi += np.log(delta[rows.index])[:, None]
        found.append(softmax(log_psi, axis=0))
    return np.array(found)


def logliks(table, responses):
    """By person, from `[item, option, NODES]` probabilities. NaN responses are missing."""
    codes = np.nan_to_num(np.asarray(responses, float), nan=-1).astype(int)
    log_table = np.log(np.pad(table, ((0, 0), (0, 1), (0, 0)), constant_values=1).clip(1e-300))
    joint = sum(item[column] for item, column in zip(log_table, codes.T, strict=True))
    return logsumexp(joint + np.log(softmax(-(NODES**2) / 2)), axis=1)


def draw(table, names, random):
    """Responses from `[item, option, person]` probabilities."""
    uniform = random.random((len(table), 1, table.shape[2]))
    return pd.DataFrame((uniform > table.cumsum(axis=1)[:, :-1]).sum(axis=1).T, columns=names)


def true_items(model, n_items=10, n_options=4, seed=0):
    random, items = np.random.default_rng(seed), []
    for number in range(n_items):
        key, u = number % n_options, random.uniform
        wrong = np.where(np.arange(n_options) == key, np.nan, 1)
        item = {"key": key}
        if model.startswith(("distractor", "open")):
            alpha = 1.6 if model[-1] in "13" else u(1, 2.2, n_options)
            item |= {"alpha": alpha * wrong, "beta": u(-1.3, 0.5, n_options) * wrong}
            if model != "open-response":
                item["delta"] = (u(0.5, 1.8, n_options) if model[-1] in "34" else 1) * wrong
        elif model == "nedelsky":
            item |= {"a": u(1, 2.2), "zeta": u(-1.5, 0.5, n_options) * wrong}
        else:
            nested = model.startswith("nested")
            slope = (
                u(-0.6, 0.6, n_options) * wrong
                if nested
                else u(-0.4, 0.4, n_options) + 2 * np.isnan(wrong)
            )
            intercept = u(-0.6, 0.6, n_options) * (wrong if nested else 1)
            item |= {
                "slope": slope - np.nanmean(slope),
                "intercept": intercept - np.nanmean(intercept),
            }
            if nested:
                item |= {"a": u(1.2, 2), "b": u(-1, 1)} | ({"c": 0.2} if "3pl" in model else {})
            else:
                item |= {"guess_slope": u(-2, -1), "guess_intercept": u(-0.5, 0.5)}
            if model.startswith("thissen"):
                item["lambda"] = softmax(np.linspace(-0.2, 0.2, n_options))
        items.append(item)
    return items


def simulated(model, n_persons, seed=0, missing=0.0):
    """True items, their key, and simulated responses."""
    items, random = true_items(model), np.random.default_rng(seed)
    theta = random.normal(size=n_persons)
    table = np.array([curves(model, item, theta) for item in items])
    frame = draw(table, [f"q{i + 1}" for i in range(len(items))], random)
    return items, [item["key"] for item in items], frame.mask(random.random(frame.shape) < missing)


def random_structure(n_items=14, seed=0):
    """Items of four options that need two or three of the operations p to s. The key's row is 0."""
    random, rows = np.random.default_rng(seed), []
    sets = [*combinations(range(4), 2), *combinations(range(4), 3)]
    for item in range(n_items):
        operations, counts = sets[item % len(sets)], np.zeros((4, 4), int)
        counts[[1, 2, 3], np.resize(operations, 3)] = 1
        counts[3, random.choice(operations)] += 1
        rows += [(f"q{item + 1}", k, *row) for k, row in enumerate(np.roll(counts, item, axis=0))]
    return pd.DataFrame(rows, columns=["item", "option", *"pqrs"])
