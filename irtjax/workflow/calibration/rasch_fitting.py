"""Fits by conditional or joint maximum likelihood, with the population fitted afterwards."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irtjax.errors import InputError, listing
from irtjax.estimators.affine import Estimate
from irtjax.estimators.by_score import MOST_STEPS, Conditional, Joint, above_lowest
from irtjax.estimators.covariance import Covariance, covariance, from_matrix
from irtjax.estimators.driver import Solution, maximise
from irtjax.estimators.em import EM
from irtjax.estimators.rasch import LogOdds
from irtjax.model.parameter_map import POPULATION_SLOTS
from irtjax.model.priors import prior_weights
from irtjax.model.problem import Problem
from irtjax.model.score_cells import ScoreCells, plain_credits
from irtjax.model.stores import dense
from irtjax.workflow.banks.record import Record
from irtjax.workflow.calibration.notes import sets_in_words, unanchored_sets
from irtjax.workflow.specification.setup import Setup


class ScoreFit(NamedTuple):
    solution: Solution
    covariance: Covariance | None
    n_parameters: int
    n_persons: int | None
    notes: list[str]

    def amend(self, record: Record, method: str) -> Record:
        usual = record.statistics
        assert usual is not None
        statistics = replace(
            usual,
            n_parameters=self.n_parameters,
            n_persons=self.n_persons or usual.n_persons,
            notes=(*usual.notes, *self.notes),
            method=method,
        )
        return replace(record, statistics=statistics)


def fit_by_scores(setup: Setup, method: str, se: bool, correct: bool, max_iter: int) -> ScoreFit:
    problem, data, mask = setup.problem, setup.data, setup.problem.items.mask()
    log_odds = _log_odds(setup, method)
    cells = ScoreCells.of(dense(data.codes), plain_credits(mask))
    likelihood = (Conditional if method == "cml" else Joint)(
        cells, cells.counts(data.weights), data.totals, mask
    )
    if not (n_informative := round(likelihood.counts.sum())):
        raise InputError(
            f"Every person has the lowest or the highest possible score, which method='{method}' "
            "cannot use. Use method='mml'."
        )
    found = log_odds.maximise(likelihood, problem.priors.densities is None, max_iter)
    n_parameters, notes = len(found.x) - len(log_odds.constraints), []
    notes += ["The items' steps sum to 0."] * len(log_odds.constraints)
    if method == "jml":
        n_parameters += n_informative
        notes.append(f"The fit is of the {n_informative:,} persons whose scores are not extreme.")
        length = likelihood.totals.sum() / n_informative
        if correct and not log_odds.offset.any():
            factor = 1 - 1 / length
            found = found._replace(x=found.x * factor, covariance=found.covariance * factor**2)
            notes.append(f"To correct their bias, the estimates were multiplied by {factor:.4f}.")
        elif correct:
            notes.append("With fixed values, the estimates are not corrected for their bias.")

    vector = np.nan_to_num(setup.given)
    vector[log_odds.free], vector[-POPULATION_SLOTS:] = found.x, np.nan
    population = np.arange(vector.size) >= vector.size - POPULATION_SLOTS
    solution = maximise(_with_free(problem, population), vector, data, optimizer=EM())
    whole = _with_free(problem, log_odds.free | population)
    spread = _covariance(whole, solution, found) if se else None
    flat = np.zeros(vector.size)
    flat[log_odds.free] = found.held | found.unbounded
    solution.divergence.items = (
        replace(problem.map, design=abs(problem.map.design)).values(flat) != 0
    ).any(axis=1)
    if problem.priors.densities is None:
        weights = prior_weights(problem.items, problem.map) * solution.divergence.items[:, None]
        whole = replace(whole, priors=replace(whole.priors, weights=weights))
    solution = solution._replace(
        problem=whole,
        loglik=found.loglik,
        log_posterior=found.loglik,
        stationary=found.converged and solution.stationary,
        n_passes=found.n_passes,
    )
    return ScoreFit(
        solution, spread, n_parameters, n_informative if method == "jml" else None, notes
    )


def _log_odds(setup: Setup, method: str) -> LogOdds:
    problem = setup.problem
    if problem.priors.densities:
        raise InputError(f"method='{method}' takes no priors=. Use method='mml'.")
    if (n_steps := above_lowest(problem.items.mask()).sum()) > MOST_STEPS:
        raise InputError(
            f"method='{method}' takes up to {MOST_STEPS:,} steps, not {n_steps:,}. Use 'mml'."
        )
    if not problem.map.free[:-POPULATION_SLOTS].any():
        raise InputError(f"Every item is fixed, so method='{method}' has nothing to estimate.")
    if (log_odds := LogOdds.of(problem, setup.given)) is None:
        names = listing(dict.fromkeys(block.family.title for block in problem.items.blocks))
        raise InputError(f"method='{method}' needs model='rasch', 'pcm' or 'rsm', not {names}.")
    if sets := unanchored_sets(setup):
        raise InputError(
            f"No person links these sets of items: {sets_in_words(sets, setup.responses)}, so "
            f"method='{method}' cannot put them on one scale. Fit each with items=, anchor each "
            "with fixed=, or use method='mml' if those who took them are one population."
        )
    return log_odds


def _with_free(problem: Problem, free: np.ndarray) -> Problem:
    return replace(problem, map=replace(problem.map, free=free))


def _covariance(whole: Problem, population_fit: Solution, found: Estimate) -> Covariance:
    """The population's errors take the items as known."""
    places = whole.map.places()
    inner = whole.map.free[places] & (np.arange(len(places)) < len(places) - POPULATION_SLOTS)
    matrix, tail = np.zeros((len(places), len(places))), slice(-POPULATION_SLOTS, None)
    matrix[np.ix_(inner, inner)] = found.covariance
    matrix[tail, tail] = covariance(population_fit).border[tail, tail]
    return from_matrix(whole, population_fit.vector, matrix, np.zeros(whole.map.free.size))
