"""The log-likelihood of persons whom a fit has not seen. This runs on the host."""

import numpy as np

from irtjax.estimators.driver import maximise
from irtjax.estimators.em import EM
from irtjax.estimators.run import Observations
from irtjax.model.items import Items
from irtjax.model.persons import Persons
from irtjax.model.population import Population
from irtjax.model.problem import Problem


def of_persons(items: Items, population: Population, codes: np.ndarray) -> np.ndarray:
    """For each column of `[item, person]` categories."""
    return Persons.of(items, population, codes).log_likelihoods()


def split(counts: np.ndarray, n_folds: int, random: np.random.Generator) -> np.ndarray:
    """`[fold, pattern]`: how many of each pattern's persons are held out in each fold."""
    return random.multinomial(counts.round().astype(int), np.full(n_folds, 1 / n_folds)).T


def cross_validate(
    problem: Problem, vector: np.ndarray, codes: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, bool]:
    """`[fold, pattern]` log-likelihoods under the other folds' fit, and whether all converged."""
    found, converged = np.zeros(folds.shape), True
    for row, held in zip(found, folds, strict=True):
        rest = folds.sum(axis=0) - held
        if held.any() and rest.any():
            data = Observations.of(
                codes[:, rest > 0], 1.0 * rest[rest > 0], problem.items.n_categories
            )
            fitted = maximise(problem, vector, data, optimizer=EM())
            row[held > 0] = of_persons(fitted.items, fitted.population, codes[:, held > 0])
            converged &= fitted.stationary
    return found, converged
