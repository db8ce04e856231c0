"""Simulated tests, and the speed that irtjax aims for on each."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from benchmarks.exact import probabilities


class Workload(NamedTuple):
    """`task` is `fit` (standard errors off), `sample`, one of `designs.DESIGNS`, or one of
    `programs.TASKS`. `se` is the errors alone, and `recovery` is 100 samples, simulated and
    refitted. `against` is the model that peers fit, where they lack this one.
    """

    model: str
    persons: int
    items: int
    target: float | str
    categories: int = 2
    booklets: int = 1
    task: str = "fit"
    against: str | None = None


WORKLOADS = {
    "small": Workload("2pl", 2_000, 30, target=2),
    "rasch": Workload("rasch", 200_000, 60, target=80),
    "2pl": Workload("2pl", 100_000, 100, target=30),
    "3pl": Workload("3pl", 50_000, 60, target=8),
    "grm": Workload("grm", 50_000, 40, target=20, categories=5),
    "nominal": Workload("nominal", 20_000, 50, target=40, categories=5),
    "booklets": Workload("gpcm", 100_000, 150, target=40, categories=3, booklets=10),
    "wide": Workload("2pl", 500, 5_000, target=10),
    "se": Workload("2pl", 20_000, 100, target=5, task="se"),
    "eap": Workload("2pl", 100_000, 100, target=3, task="eap"),
    "wle": Workload("2pl", 100_000, 100, target=20, task="wle"),
    "distractor": Workload("distractor", 20_000, 50, target=10, categories=5, against="nominal"),
    "recovery": Workload("2pl", 1_000, 20, target=5, task="recovery"),
    "recovery-se": Workload("2pl", 1_000, 20, target=5, task="recovery_se"),
    "cml": Workload("rasch", 200_000, 60, target=50, task="cml"),
    "item-analysis": Workload("2pl", 100_000, 100, target=10, task="item_analysis"),
    "item-fit": Workload("2pl", 100_000, 100, target=10, task="item_fit"),
    "dif": Workload("2pl", 100_000, 100, target=10, task="dif"),
    "m2": Workload("2pl", 100_000, 100, target="under 2 GB", task="m2"),
    "groups": Workload("2pl", 100_000, 60, target=20, task="groups"),
    "regression": Workload("2pl", 100_000, 40, target=20, task="regression"),
    "bifactor": Workload("2pl", 20_000, 40, target=20, task="bifactor"),
    "dimensions": Workload("2pl", 20_000, 30, target=10, task="dimensions"),
    "dif-lr": Workload("2pl", 5_000, 30, target=20, task="dif_lr"),
    "mcmc-2pl": Workload("2pl", 2_000, 30, target="10 and 30", task="sample"),
    "mcmc-3pl": Workload("3pl", 2_000, 30, target="5 after warm-up", task="sample"),
}
HEADLINE = ("small", "rasch", "2pl", "3pl", "grm", "nominal", "booklets", "wide")


def simulate(workload, seed):
    """int8 responses, with -1 where an item is not in a person's booklet."""
    random = np.random.default_rng(seed)
    model, n_persons, n_items = workload[:3]
    a = np.ones(n_items) if model == "rasch" else random.lognormal(0.2, 0.3, n_items)
    b = np.sort(random.normal(size=(n_items, workload.categories - 1)), axis=1)
    b += 0.05 * np.arange(b.shape[1])  # so that every category occurs
    truth = {"a": a, "d": -a[:, None] * b, "logit_c": logit(random.beta(5, 17, n_items))}
    if model == "nominal":
        shape = n_items, workload.categories
        truth = {
            "a": 0.7 * a[:, None] * np.sort(random.normal(size=shape)),
            "d": random.normal(size=shape),
        }
    if model == "distractor":
        shape = n_items, workload.categories - 1
        truth = {"a": random.normal(0.4, 0.3, shape), "d": random.normal(-0.5, 1, shape)}
        truth["log_delta"] = random.normal(0, 0.5, shape)
    responses = np.empty((n_persons, n_items), np.int8)
    for part in np.array_split(responses, 1 + responses.size // 10**6):
        ladder = probabilities(model, truth, random.normal(size=len(part))).cumsum(axis=1)[:, :-1]
        part[:] = (random.random((n_items, 1, len(part))) > ladder).sum(axis=1).T
    if workload.booklets > 1:
        # Each booklet holds two neighbouring blocks of items.
        block = np.arange(n_items) * workload.booklets // n_items
        booklet = random.integers(workload.booklets, size=(n_persons, 1))
        responses[(block - booklet) % workload.booklets > 1] = -1
    return responses
