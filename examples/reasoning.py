"""An analysis of a reasoning test in the steps of Revuelta's dissertation, on SIMULATED data.

The original responses are not public. `make_reasoning.py` made these, and has the true values.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import irtjax

HERE = Path(__file__).parent
pd.set_option("display.precision", 2, "display.width", 160, "display.max_columns", 20)

answers = pd.read_csv(HERE / "reasoning.csv")
structure = pd.read_csv(HERE / "reasoning.structure.csv")
key = HERE / "reasoning.key.csv"
old, new = list(answers.columns[:40]), list(answers.columns[40:])


def shares(frame):
    """The proportion of persons who chose each option."""
    return frame.melt(var_name="item", value_name="option").value_counts().sort_index() / len(frame)


print("The data are simulated.\n\n1. Model 1: each distractor has its own difficulty\n")
model_1 = irtjax.fit(answers, irtjax.Distractor("shared", asymptotes=False), key=key)
print(model_1)

print("\n2. Which content makes an item hard?\n")
content = pd.read_csv(HERE / "reasoning.content.csv")
print(irtjax.explain(model_1, content, variables="figures"), end="\n\n")
explanation = irtjax.explain(model_1, content.drop(columns="figures"))
print(explanation)

print("\n3. Ten operations in place of 160 distractors, on the first 40 items\n")
data = irtjax.read(answers, items=old, key=key)
fits = {
    "model 1": irtjax.fit(data, "distractor-1"),
    "componential": irtjax.fit(data, irtjax.Distractor(structure=structure)),
    "interactions": irtjax.fit(data, irtjax.Distractor(structure=structure, interactions=1)),
}
comparison = irtjax.compare(fits)
print(comparison.drop(columns="note"), end="\n\n")
best = fits["interactions"]
print(best.shared.loc[["alpha", "beta"]].unstack("parameter").swaplevel(axis=1).sort_index(axis=1))
gamma = best.shared.loc["gamma"]
clear = gamma[abs(gamma["estimate"]) > 3.2 * gamma["se"]]
print(f"\nOf {len(gamma)} interactions, these stand out:\n{clear}")

print("\n4. Observed and simulated frequencies of the options\n")
observed = shares(answers[old])
frequencies = pd.DataFrame(
    {name: shares(irtjax.simulate(fit, 50_000, seed=0)) for name, fit in fits.items()}
)
noise = np.sqrt(frequencies * (1 - frequencies) / len(answers))
misfit = (frequencies.rsub(observed, axis=0) / noise).pow(2).mean().pow(0.5)
print(frequencies.assign(observed=observed).loc[old[:2]])
print(f"\nRoot mean square residual, in standard errors:\n{misfit.to_string()}")

print("\n5. Ten items that the fit has not seen, from their structure alone\n")
predicted = irtjax.predict(best, structure[structure["item"].isin(new)])
tables = {"predicted": predicted.items, "model 1": model_1.items.loc[new]}
difficulties = pd.concat({name: table[["b", "b_se"]] for name, table in tables.items()}, axis=1)
print(difficulties)
off = (shares(irtjax.simulate(predicted, 50_000, seed=0)) - shares(answers[new])).abs()
print(f"\nPredicted shares of the options are off by {off.mean():.3f} on average.")
scores = predicted.score(answers[new])
agreement = scores["theta"].corr(best.score()["theta"])
print(f"Scores on the new items correlate {agreement:.2f} with those on the other 40.")

print("\n6. The LLTM as a baseline: right or wrong, with the same operations\n")
design = structure.drop(columns="option").groupby("item").max().loc[old] > 0
lltm = irtjax.fit(data, "rasch", design=design)
print(lltm.shared, irtjax.model_fit(lltm), sep="\n\n")
lltm_check = irtjax.sample(lltm, draws=400, seed=0).check(replicates=200)
hardest = lltm.items["b"].nlargest(10).index
guessing = lltm_check.conditional.xs((1, 1), level=["option", "group"]).loc[hardest].sum()
print(
    f"\nOn the ten hardest items, it expects {guessing['expected']:.0f} right answers from the "
    f"lowest score group. There are {guessing['observed']:.0f}, since people guess."
)

print("\n7. Posterior predictive checks, without and with the interactions")
checks = {}
for name in ("componential", "interactions"):
    posterior = irtjax.sample(fits[name], draws=400, seed=0)
    checks[name] = posterior.check(replicates=200)
    print(f"\n{posterior}\n{checks[name]}")
