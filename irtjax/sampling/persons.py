"""What each person's responses say, over the draws of the item parameters. Memory does not grow
with the number of draws.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from irtjax.model.chunks import Chunks
from irtjax.model.likelihood import draw_nodes, joint_terms, normalise
from irtjax.model.posteriors import moments
from irtjax.model.problem import Problem
from irtjax.numerics.cores import for_each
from irtjax.numerics.programs import on_host, program
from irtjax.numerics.quadrature import Grid
from irtjax.numerics.selection import random_keys
from irtjax.sampling.driver import Draws
from irtjax.sampling.target import abilities_at, table_at


def scores(draws: Draws, codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean and SD of ability, by the law of total variance."""
    first = second = np.zeros(codes.shape[1])
    for mean, sd in _by_draw(_moments, draws, codes, count, fineness=1.5):
        first, second = first + mean / count, second + (mean**2 + sd**2) / count
    return first, np.sqrt(np.maximum(second - np.square(first), 0))


def abilities(draws: Draws, codes: np.ndarray, count: int, random: np.random.Generator) -> Any:
    """`[draw, person]`. The fine grid leaves the variance too large by under 0.5%."""
    return np.stack(list(_by_draw(_abilities, draws, codes, count, fineness=6, random=random)))


def log_likelihoods(draws: Draws, codes: np.ndarray, count: int) -> Iterator[np.ndarray]:
    return _by_draw(_log_likelihoods, draws, codes, count, fineness=1.5)


def predictive_density(
    draws: Draws, codes: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The log of each person's mean likelihood, and the variance of their log-likelihood."""
    each = log_likelihoods(draws, codes, count)
    first = log_total = next(each)
    total, squares = 0 * first, 0 * first
    for loglik in each:
        log_total = np.logaddexp(log_total, loglik)
        total, squares = total + loglik - first, squares + (loglik - first) ** 2
    return log_total - np.log(count), squares / count - (total / count) ** 2


def _by_draw(
    function: Callable,
    draws: Draws,
    codes: np.ndarray,
    count: int,
    fineness: float,
    random: np.random.Generator | None = None,
) -> Iterator[Any]:
    # The totals only set the layout here.
    data = on_host(Chunks.whole)(codes, None, draws.problem.items.mask().astype(float))
    shared = on_host(jax.device_put)((draws.problem, draws.grid(fineness), data))
    keys = random_keys(random or np.random.default_rng(0), count)
    arguments = zip(draws.spread(count), keys, strict=True)
    for found in for_each(lambda each: function(*shared, *each), arguments):
        yield jax.tree.map(lambda padded: padded[: codes.shape[1]], found)


def _over_persons(summary: Callable[..., Any]) -> Callable[..., Any]:
    """A program that gives `summary(posterior, loglik, theta, key)` for every person."""

    @program
    def run(problem: Problem, grid: Grid, data: Chunks, vector: Array, key: Array) -> Any:
        terms, _ = joint_terms(replace(table_at(problem, grid, vector), linear=False), data)
        theta = abilities_at(problem, grid, vector)[:, 0]
        return data.map(
            lambda codes, key: summary(
                *normalise(terms.at_nodes(data.features, codes)), theta, key
            ),
            key,
        )

    return run


def _within_cells(posterior: Array, loglik: Array, theta: Array, key: Array) -> Array:
    node_key, key = jax.random.split(key)
    place = draw_nodes(node_key, posterior) + jax.random.uniform(key, loglik.shape) - 0.5
    return jnp.interp(place, jnp.arange(len(theta)), theta)


_moments = _over_persons(lambda posterior, loglik, theta, key: moments(posterior, theta))
_log_likelihoods = _over_persons(lambda posterior, loglik, theta, key: loglik)
_abilities = _over_persons(_within_cells)
