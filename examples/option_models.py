"""Compare every option model on one test, and show what the wrong options add.

python examples/option_models.py RESPONSES KEY [MISSING_CODE]
"""

import sys

import pandas as pd

import irtjax

MODELS = (
    *("distractor-1", "distractor-2", "distractor-3", "distractor-4", "nominal", "nested-logit"),
    *("nested-logit-3pl", "nedelsky", "samejima", "thissen-steinberg-shared", "thissen-steinberg"),
)

responses, key, *missing = sys.argv[1:]
data = irtjax.read(responses, key=key, missing=missing)
fits = {model: irtjax.fit(data, model, se=False) for model in MODELS}
table = irtjax.compare(fits)
print(table.loc[:, :"held_out_gap_se"].round(1).to_string())

theta, scored = [-2.5, -2, -1.5, -1, 0, 1, 2], irtjax.fit(data, "3pl", se=False)
errors = pd.DataFrame(
    {
        name: fit.test_information(theta) ** -0.5
        for name, fit in (("3pl", scored), ("distractor-4", fits["distractor-4"]))
    }
)
errors["information ratio"] = (errors["3pl"] / errors["distractor-4"]) ** 2
print(f"\nStandard error of ability\n{errors.round(2).T.to_string()}")
