"""Simulate the reasoning test in this folder. No real person's answers are in it.

Its design follows the test that Revuelta's dissertation analyses, whose data are not public. Each
item shows one to four figures with instructions, and most end by reordering the figures. The
operations' names and all parameter values are made up.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import irtjax

# name: (alpha, beta)
ON_A_FIGURE = {
    "turn_over": (1.3, -0.9),
    "turn_sideways": (1.5, -0.4),
    "omit_this": (1.7, -1.5),
    "omit_last": (1.6, -0.8),
    "interchange": (1.9, 0.1),
    "cancel_next": (1.4, 0.4),
    "cancel_last": (2.0, 0.8),
}
AT_THE_END = {"reverse": (1.2, -1.1), "swap_halves": (1.6, -0.2), "swap_pairs": (1.8, 0.5)}
INTERACTIONS = {"turn_over:turn_sideways": 0.4, "interchange:reverse": 0.5}
OPERATIONS, OPTIONS = ON_A_FIGURE | AT_THE_END, list("ABCDE")

random, rows, content = np.random.default_rng(2), [], {}
designs = [(1, None)] * 6 + [(n, None) for n in (2, 3, 3, 4)]
designs += [(n, "reverse") for n in (2, 3, 4) * 8] + [(4, "swap_halves"), (4, "swap_pairs")] * 8
for number, at in enumerate(random.permutation(len(designs)), 1):
    item, (figures, ending) = f"R{number:02}", designs[at]
    if figures == 1:
        steps = ["turn_over", "turn_sideways", random.choice(["turn_over", "turn_sideways"])]
    else:
        steps = list(
            random.choice(list(ON_A_FIGURE), max(figures, 3 - bool(ending)), replace=False)
        )
    needs = np.array([[*steps, ending].count(name) for name in OPERATIONS])
    # A distractor is the result of one or two slips, and every operation has some distractor.
    slips = np.array([each for each in product(*map(range, needs + 1)) if 1 <= sum(each) <= 2])
    while True:
        chosen = slips[random.choice(len(slips), 4, replace=False)]
        if (chosen.any(axis=0) == (needs > 0)).all():
            break
    counts = random.permutation(np.vstack([0 * needs, chosen]))
    rows += [(item, option, *row) for option, row in zip(OPTIONS, counts, strict=True)]
    content[item] = {"figures": figures, **dict(zip(OPERATIONS, needs, strict=True))}

structure = pd.DataFrame(rows, columns=["item", "option", *OPERATIONS])
alpha, beta = ({name: pair[k] for name, pair in OPERATIONS.items()} for k in (0, 1))
truth = irtjax.bank(
    [{"alpha": alpha, "beta": beta, "gamma": 0}, {"gamma": INTERACTIONS}],
    irtjax.Distractor(structure=structure, interactions=1),
)
answers = irtjax.simulate(truth, 1200, seed=1)

here = Path(__file__).parent
answers.to_csv(here / "reasoning.csv", index=False)
structure.to_csv(here / "reasoning.structure.csv", index=False)
pd.DataFrame(content).T.rename_axis("item").to_csv(here / "reasoning.content.csv")
key = pd.Series({item: right[0] for item, right in answers.attrs["key"].items()}, name="key")
key.rename_axis("item").to_csv(here / "reasoning.key.csv")
