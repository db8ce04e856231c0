"""What `irtjax.sample` returns."""

import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from irtjax.errors import ConvergenceWarning, whole_number
from irtjax.model.chunks import MISSING, expanded
from irtjax.model.stores import dense
from irtjax.numerics.intervals import half_width
from irtjax.sampling import persons
from irtjax.sampling.driver import Draws, Plan
from irtjax.workflow.arguments import generator
from irtjax.workflow.bayes import checks
from irtjax.workflow.bayes.draws import ReportedDraws
from irtjax.workflow.bayes.posterior_notes import prior_table, shortfall
from irtjax.workflow.calibration.result import Fit
from irtjax.workflow.calibration.summary import title_of
from irtjax.workflow.display import Displayed, Facts, Notes, Part
from irtjax.workflow.persons import scoring


class Posterior(Displayed):
    """Draws of the item parameters, and what follows from them.

    Attributes:
        draws: By name, arrays `[chain, draw, row]` whose rows are those of that column in the
            fit's `items`, `options` or `shared`. A free `mean` or `variance` is `[chain, draw]`.
        labels: By name, the index of those rows.
        converged: Whether every R-hat is under 1.01 and every effective sample size over 400.
        priors: The density on each parameter, and whether it was `given` or is the `default`.
        notes: Why the chains have not converged, if so.
        kernel: The kernel that was used.
        thin: The iterations for each kept draw.
        acceptance: Each chain's rate.
        seconds: The time of `warmup`, which includes compilation, and of `sampling`.
    """

    def __init__(
        self, fit: Fit, kernel: str, plan: Plan, found: Draws, reported: ReportedDraws, seed: int
    ) -> None:
        self.fit, self.kernel, self.thin = fit, kernel, found.thin
        self.draws, self.labels = reported.draws, reported.labels
        self.acceptance, self.seconds = found.acceptance, found.seconds
        self.notes = shortfall(kernel, plan, found, reported)
        self.converged, self.priors = not self.notes, prior_table(found.problem)
        self._found, self._reported, self._seed = found, reported, seed

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """For each parameter that varies: `mean`, `sd`, `median`, the central interval from
        `lower` to `upper`, and the rank-normalised `rhat`, `ess_bulk` and `ess_tail`.
        """
        half_width(level)
        self._warn_unless_converged()
        values, tail = self._reported.varying(), (1 - level) / 2
        median, lower, upper = np.quantile(values, [0.5, tail, 1 - tail], axis=(0, 1))
        columns = {"mean": values.mean(axis=(0, 1)), "sd": values.std(axis=(0, 1), ddof=1)}
        columns |= {"median": median, "lower": lower, "upper": upper}
        return pd.DataFrame(columns | self._reported.mixing._asdict(), self._reported.index)

    def to_frame(self) -> pd.DataFrame:
        """By chain and draw, with a column such as `a[Q1]` for each row of the summary."""
        self._warn_unless_converged()
        values = self._reported.varying()
        index = pd.MultiIndex.from_product(map(range, values.shape[:2]), names=["chain", "draw"])
        return pd.DataFrame(values.reshape(len(index), -1), index, self._reported.names())

    def score(
        self, data: Any = None, *, draws: int = 200, unseen: str = "refuse", **reading: Any
    ) -> pd.DataFrame:
        """EAP scores as from `Fit.score`, with the uncertainty of the items in `theta` and `se`."""
        responses = self.fit.responses(data, **reading)
        codes = dense(scoring.known_codes(responses, self.fit.record.categories, unseen))
        found = persons.scores(self._found, codes, self._at_most(draws))
        return scoring.by_person(responses, codes, dict(zip(("theta", "se"), found, strict=True)))

    def abilities(
        self,
        data: Any = None,
        *,
        draws: int = 100,
        seed: int | None = None,
        unseen: str = "refuse",
        **reading: Any,
    ) -> pd.DataFrame:
        """Draws of ability by person. Each column is under one draw of the items."""
        responses = self.fit.responses(data, **reading)
        codes = dense(scoring.known_codes(responses, self.fit.record.categories, unseen))
        self._at_most(draws)
        found = persons.abilities(self._found, codes, draws, self._generator(seed))
        return pd.DataFrame(found.T, responses.ids, pd.RangeIndex(draws, name="draw"))

    def waic(self, draws: int = 1000) -> pd.Series:
        """The widely applicable information criterion, for a new person (Watanabe, 2010).

        `waic` is -2 `elpd`, on the scale of AIC, with the standard error `se`. `p_waic` is the
        effective number of parameters.
        """
        data = self.fit.observations()
        lppd, penalty = persons.predictive_density(self._found, data.codes, self._at_most(draws))
        weights = (data.codes != MISSING).any(axis=0) * (
            1.0 if data.weights is None else data.weights
        )
        elpd = weights @ (lppd - penalty)
        se = 2 * np.sqrt(weights @ (lppd - penalty - elpd / weights.sum()) ** 2)
        return pd.Series({"waic": -2 * elpd, "se": se, "elpd": elpd, "p_waic": weights @ penalty})

    def check(
        self,
        statistic: Callable[..., Any] | None = None,
        *,
        replicates: int = 500,
        groups: int | None = None,
        pairs: Any = None,
        abilities: str = "population",
        seed: int | None = None,
        progress: bool | None = None,
    ) -> checks.Check:
        """Posterior predictive checks: does the model reproduce the data?

        Args:
            statistic: Your own `statistic(codes, model)`, which returns a number or an array.
                `codes` is a JAX array `[person, item]` of categories, with -1 for missing, and
                `model` is the draw as `irtjax.core` takes it.
            replicates: How many data sets to simulate, each with the data's missing cells.
            groups: How many score groups; by default 3 to 8, by the number of persons.
            pairs: The items whose pairs are checked; by default all, in a test of up to 300.
            abilities: Replicates are of new persons from the `population`. Pass `posterior` to
                keep each person's ability, where it decided which items they answered.
            seed: By default it follows from that of the chains.
            progress: Whether to show a progress bar; by default, for long runs on a terminal.
        """
        self._warn_unless_converged()
        options = replicates, groups, pairs, abilities, self._generator(seed), progress
        return checks.check(self.fit, self._found, statistic, *options)

    def to_arviz(self, log_likelihood: bool = False) -> Any:
        """The draws for ArviZ, and on request every person's marginal `log_likelihood` at each."""
        try:
            import arviz
        except ImportError:
            raise ImportError('to_arviz needs ArviZ: pip install "irtjax[arviz]"') from None
        self._warn_unless_converged()
        groups = {"posterior": self.draws, "sample_stats": {"lp": self._found.log_density}}
        if log_likelihood:
            data, shape = self.fit.observations(), self._found.log_density.shape
            rows = persons.log_likelihoods(self._found, data.codes, shape[0] * shape[1])
            groups["log_likelihood"] = {
                "responses": expanded(np.stack(list(rows)), data.weights).reshape(*shape, -1)
            }
        dims = {
            name: [f"{name}_level" if index.name == "level" else index.names[-1]]
            for name, index in self.labels.items()
        }
        coords = {
            dims[name][0]: [
                ": ".join(map(str, each)) if index.nlevels > 1 else str(each) for each in index
            ]
            for name, index in self.labels.items()
        }
        naming = {"coords": coords, "dims": dims | {"responses": ["person"]}}
        # ArviZ 1, which needs Python 3.12, takes the groups as one argument.
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(**groups, **naming)
        return arviz.from_dict(groups, **naming)

    def _parts(self) -> list[Part]:
        mixing, (chains, draws) = self._reported.mixing, self._found.log_density.shape
        facts = {
            "Model": f"{title_of(self.fit)}, {len(mixing.rhat):,} quantities",
            "Draws": f"{chains:,} chains of {draws:,} by {self.kernel}"
            + f", keeping 1 in {self.thin}" * (self.thin > 1)
            + f", {self.acceptance.mean():.0%} accepted",
            "Mixing": f"{'Converged' if self.converged else 'NOT CONVERGED'}: R-hat at most "
            f"{mixing.rhat.max():.3f}, ESS at least {mixing.ess_bulk.min():,.0f} (bulk) and "
            f"{mixing.ess_tail.min():,.0f} (tail)",
        }
        priors = ", ".join(
            f"{name}~{prior}".replace(" ", "") for name, prior in self.priors["prior"].items()
        )
        rows = [("" if at else "Priors", row) for at, row in enumerate(textwrap.wrap(priors, 84))]
        return [Facts([*facts.items(), *rows]), Notes(self.notes)]

    def _at_most(self, draws: int) -> int:
        self._warn_unless_converged(depth=4)
        return min(whole_number(draws, "draws="), self._found.log_density.size)

    def _generator(self, seed: int | None) -> np.random.Generator:
        return generator(self._seed if seed is None else seed)

    def _warn_unless_converged(self, depth: int = 3) -> None:
        if not self.converged:
            warnings.warn(self.notes[0], ConvergenceWarning, stacklevel=depth)
