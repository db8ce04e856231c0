"""An estimator of your own in the benchmark: python -m benchmarks small --add THIS_FILE"""

import irtjax
from benchmarks.programs import Program


class TwentyOneNodes(Program):
    name = "21 Hermite nodes"
    models = ("2pl",)

    def fit(self, responses, model):
        items = irtjax.fit(responses, model, missing=-1, quadrature=21, se=False).items
        return {"a": items["a"], "d": -items["a"] * items["b"]}
