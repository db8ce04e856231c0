"""The programs that run in Python. Each is imported only in the process that times it."""

from typing import ClassVar

import numpy as np
from scipy.special import log_expit, logit, softmax

ALL_MODELS = ("rasch", "2pl", "3pl", "grm", "gpcm", "nominal")
REPLICATIONS = 100
TASKS = (
    "se",
    "eap",
    "wle",
    "recovery",
    "recovery_se",
    "cml",
    "item_analysis",
    "item_fit",
    "dif",
    "m2",
)


def halves(responses):
    """Two groups of persons, for DIF."""
    return np.arange(len(responses)) % 2


class Program:
    """An estimator to time. Subclass it in a file of your own, and pass that file to `--add`.

    `fit` is timed. `estimates` turns its result into the form that `benchmarks.exact` describes.
    The other `TASKS` are optional; each takes that result and the responses.
    """

    name: ClassVar[str]
    models: ClassVar[tuple[str, ...]] = ALL_MODELS
    is_peer = False

    def fit(self, responses, model):
        raise NotImplementedError

    def estimates(self, result, model):
        return result

    def log_prior(self, model):
        """None, or a function from estimates to each item's log prior, up to a constant."""
        return

    def recovery(self, result, responses, fit=None):
        """Simulate samples from the 2PL in `result`, and fit each."""
        found, random = self.estimates(result, "2pl"), np.random.default_rng(0)
        for _ in range(REPLICATIONS):
            z = found["a"] * random.normal(size=(len(responses), 1)) + np.ravel(found["d"])
            (fit or self.fit)((random.logistic(size=z.shape) < z).astype(np.int8), "2pl")


class Irtjax(Program):
    name, models = "irtjax", (*ALL_MODELS, "distractor")

    def fit(self, responses, model):
        import irtjax

        key = [responses.max()] * responses.shape[1] if model == "distractor" else None
        result = irtjax.fit(irtjax.read(responses, missing=-1, key=key), model, se=False)
        return result, result.options if model in ("nominal", "distractor") else result.items

    def estimates(self, result, model):
        fit, table = result
        if model == "distractor":
            alpha, beta, delta = (
                table[name].unstack().loc[fit.items.index].to_numpy()
                for name in ("alpha", "beta", "delta")
            )
            return {"a": np.log(alpha), "d": beta, "log_delta": np.log(delta)}
        if model == "nominal":
            return {
                "a": table["slope"].unstack().loc[fit.items.index],
                "d": table["intercept"].unstack().loc[fit.items.index],
            }
        a = table["a"].to_numpy()
        b = table.filter(regex=r"^b\d+$" if model in ("grm", "gpcm") else "^b$").to_numpy()
        found = {"a": a * fit.population["variance"].item() ** 0.5, "d": -a[:, None] * b}
        return found | ({"logit_c": logit(table["c"].to_numpy())} if model == "3pl" else {})

    def log_prior(self, model):
        def documented(e):
            return -0.5 * (
                ((e["a"] - 1) / 2) ** 2 + (e["d"].ravel() / 5) ** 2 + (e["logit_c"] + 1.4) ** 2
            )

        def of_distractors(e):
            return -0.5 * (
                ((e["a"] - 0.4) / 0.6) ** 2 + (e["d"] / 2) ** 2 + e["log_delta"] ** 2
            ).sum(1)

        return {"3pl": documented, "distractor": of_distractors}.get(model)

    def recovery(self, result, responses, se=False):
        import irtjax

        return irtjax.recovery(result[0], len(responses), REPLICATIONS, se=se, seed=0).summary

    def recovery_se(self, result, responses):
        return self.recovery(result, responses, se=True)

    def se(self, result, responses):
        """irtjax has no public call for errors alone, so this repeats that step of a fit."""
        from unittest.mock import patch

        from irtjax.numerics.programs import on_host
        from irtjax.workflow.banks import tables
        from irtjax.workflow.calibration import fitting

        if not hasattr(self, "solution"):
            with patch.object(fitting, "covariance", wraps=fitting.covariance) as step:
                fitting.fit(responses, "2pl")
            self.solution = step.call_args.args[0]
        spread = on_host(fitting.covariance)(self.solution)
        return tables.Reported(self.solution.items, spread.by_item).item_columns()

    def eap(self, result, responses):
        return result[0].score(responses, method="eap")

    def wle(self, result, responses):
        return result[0].score(responses, method="wle")

    def cml(self, result, responses):
        import irtjax

        return irtjax.fit(responses, "rasch", method="cml").items

    def item_analysis(self, result, responses):
        import irtjax

        return irtjax.item_analysis(result[0].data)

    def item_fit(self, result, responses):
        import irtjax

        return irtjax.item_fit(result[0])

    def dif(self, result, responses):
        import irtjax

        return irtjax.dif(result[0].data, halves(responses))

    def m2(self, result, responses):
        import irtjax

        return irtjax.model_fit(result[0])


class ThetaIrt(Program):
    name, models, is_peer = "theta-irt", ("rasch", "2pl", "3pl"), True

    def fit(self, responses, model):
        import theta

        return theta.fit(responses, "1PL" if model == "rasch" else model.upper())

    def estimates(self, result, model):
        found = {"a": result.a * np.ones(len(result.b)), "d": -result.a * result.b}
        return found | ({"logit_c": logit(result.c)} if model == "3pl" else {})

    def log_prior(self, model):
        def beta_2_8(e):
            return log_expit(e["logit_c"]) + 7 * log_expit(-e["logit_c"])

        return beta_2_8 if model == "3pl" else None

    def se(self, result, responses):
        return result.standard_errors(responses)

    def recovery_se(self, result, responses):
        self.recovery(result, responses, lambda x, model: self.se(self.fit(x, model), x))

    def eap(self, result, responses):
        return np.asarray(result.score(responses, method="EAP"))


class PyMirt(Program):
    name, is_peer = "PyPI mirt", True
    settings: ClassVar[dict] = {}

    def fit(self, responses, model):
        import mirt

        name = {"rasch": "1PL", "nominal": "NRM"}.get(model, model.upper())
        return mirt.fit_mirt(responses, name, compute_standard_errors=False, **self.settings)

    def estimates(self, result, model):
        found = result.model.parameters
        if model == "nominal":
            return {"a": found["slopes"], "d": found["intercepts"]}
        a = found["discrimination"]
        b = next(found[name] for name in ("difficulty", "thresholds", "steps") if name in found)
        estimates = {"a": a, "d": -a[:, None] * b.reshape(len(a), -1)}
        return estimates | (
            {"logit_c": logit(found["guessing"].clip(1e-9))} if model == "3pl" else {}
        )

    def se(self, result, responses):
        from mirt.estimation.quadrature import GaussHermiteQuadrature
        from mirt.estimation.standard_errors import compute_oakes_se

        rule = GaussHermiteQuadrature(21)
        # Its fit ends with these posteriors in hand, so only the first call pays for them.
        if not hasattr(self, "posterior"):
            joint = result.model.log_likelihood_batch(responses, rule.nodes) + np.log(rule.weights)
            self.posterior = softmax(joint, axis=1)
        return compute_oakes_se(result.model, responses, self.posterior, rule)

    def recovery_se(self, result, responses):
        import mirt

        self.recovery(result, responses, lambda x, _: mirt.fit_mirt(x, "2PL", **self.settings))

    def eap(self, result, responses):
        import mirt

        return mirt.fscores(result, responses, method="EAP")

    def wle(self, result, responses):
        import mirt

        return mirt.fscores(result, responses, method="WLE")

    def item_analysis(self, result, responses):
        import mirt

        return mirt.traditional(responses)

    def item_fit(self, result, responses):
        import mirt

        return mirt.itemfit(result, responses, statistics=["infit", "outfit", "S_X2"])

    def dif(self, result, responses):
        """It has no Mantel–Haenszel test. SIBTEST is its other one that matches on the score."""
        import mirt

        return mirt.sibtest_items(responses, halves(responses))


class PyMirtAccelerated(PyMirt):
    name = "PyPI mirt, SQUAREM"
    settings: ClassVar[dict] = {"n_quadpts": 61, "accelerate": "squarem"}
    se = eap = wle = item_analysis = item_fit = dif = None
