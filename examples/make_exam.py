"""Write exam.csv and exam.key.csv: a simulated multiple-choice exam. No real person is in it.

There are 500 candidates and 20 questions with options A to D. A dash is a skipped question. The
key of Q13 is wrong on purpose.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

random = np.random.default_rng(7)
n_persons, n_items = 500, 20
theta = random.normal(size=(n_persons, 1))
a, b = random.lognormal(0.2, 0.25, n_items), random.normal(-0.3, 0.9, n_items)
right = random.random((n_persons, n_items)) < expit(a * (theta - b))
key = random.integers(4, size=n_items)
chosen = np.where(right, key, (key + random.integers(1, 4, right.shape)) % 4)

letters, names = np.array(list("ABCD")), [f"Q{number:02}" for number in range(1, n_items + 1)]
skipped = ~right & (random.random(right.shape) < 0.03)
ids = pd.Index([f"sim{number:03}" for number in range(1, n_persons + 1)], name="candidate")
key[12] = (key[12] + 1) % 4

folder = Path(__file__).parent
pd.DataFrame(np.where(skipped, "-", letters[chosen]), ids, names).to_csv(folder / "exam.csv")
pd.DataFrame({"item": names, "key": letters[key]}).to_csv(folder / "exam.key.csv", index=False)
