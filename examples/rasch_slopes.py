"""Wu and Adams' demonstration that the Rasch model's slope of 1 is only a unit. SIMULATED data.

From *Applying the Rasch Model to Psycho-social Measurement*: 1,000 persons answer eleven items with
slope 1, and eleven with slope 2.
"""

import numpy as np
import pandas as pd

import irtjax

random = np.random.default_rng(0)
theta, b = random.normal(size=(1000, 1)), np.linspace(-2, 2, 11)
sets = {
    slope: pd.DataFrame(
        1 * (random.logistic(size=(1000, 11)) < slope * (theta - b)),
        columns=[f"slope{slope}_{number}" for number in range(1, 12)],
    )
    for slope in (1, 2)
}
fits = {f"slope {slope}": irtjax.fit(answers, "rasch") for slope, answers in sets.items()}
fits["together"] = irtjax.fit(pd.concat(sets.values(), axis=1), "rasch")
by_item = {name: irtjax.item_fit(fit) for name, fit in fits.items()}

summary = pd.DataFrame(
    {
        name: {
            "variance": fit.population["variance"].item(),
            "reliability": irtjax.reliability(fit).loc["eap", "reliability"],
            "SD of difficulties": fit.items["b"].std(),
            "items flagged": by_item[name]["flag"].sum(),
            "p of M2": irtjax.model_fit(fit).tests.loc["M2", "p"],
        }
        for name, fit in fits.items()
    }
)
print("The data are simulated. Each set fits alone, on a scale of its own; together they do not.\n")
print(summary.round(2), end="\n\n")
print(by_item["together"][["infit", "infit_t", "s_x2_p", "flag"]].round(2))
