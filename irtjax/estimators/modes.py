"""Searching a posterior that has several modes. This runs on the host.

Modes differ as a whole, in how they order people, and then item by item. With many items hardly
any random start gets each of them right, so after every start each item takes whichever of its two
solutions is better. Every second start keeps some of the best items, which hold the order. The
exchange of items is for one normal population whose responses are one matrix.
"""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from irtjax.estimators.run import Report, Run
from irtjax.families.parameter import Parameter
from irtjax.model.chunks import Chunks
from irtjax.model.items import Block
from irtjax.model.likelihood import joint_terms, normalise, tabulate
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards
from irtjax.numerics.programs import einsum, program
from irtjax.numerics.quadrature import Grid, finest

_NEAR = 2e-3  # a decrement that tells modes apart
_MOST_PASSES = 80
_WIDENING = 2.5  # of typical values, for a random start


def highest_mode(run: Run, first: np.ndarray, n_starts: int, report: Report) -> np.ndarray:
    """The best of the maximum that `run` has reached and those from around the start `first`."""
    problem, random = run.problem, np.random.default_rng(0)
    best, height = np.asarray(run.state.best.vector), float(run.state.best.objective)

    def improves(start: np.ndarray) -> tuple[bool, np.ndarray]:
        nonlocal best, height
        found = run.scout(start, _MOST_PASSES, _NEAR)
        reached = run.stay_at(found)
        report(run.n_passes, float(run.state.best.loglik), np.inf)
        if better := reached > height + 10 * _NEAR:
            best, height = found, reached
        return better, found

    def own_slots(items: np.ndarray) -> np.ndarray:
        slots = np.zeros(best.size, bool)
        problem.map.split(slots).own[items] = True
        return slots

    # Halfway to the families' defaults, or most starts would lead back to the first mode.
    centre, free = first.copy(), problem.map.split(problem.map.free).own
    own = problem.map.split(centre).own
    own += (problem.items.by_slot(lambda _, parameter: parameter.start) - own) * free / 2
    quiet = 0
    for turn in range(5 * n_starts):
        if quiet >= n_starts:
            break
        old, start = best, centre + _scatter(problem, random)
        if turn % 2:
            start = np.where(own_slots(random.random(problem.items.n_items) < 0.7), start, old)
        better, found = improves(start)
        quiet = 0 if better else quiet + 1
        if not isinstance(run.data, Shards):
            continue
        other = old if better else found
        gains = run.data.total(partial(_gains, problem, best, other, finest(run.nodes.grid)))
        gains = np.add(gains, _log_priors(problem, other)) - np.asarray(_log_priors(problem, best))
        if (wanted := gains > 10 * _NEAR).any():
            quiet *= not improves(np.where(own_slots(wanted), other, best))[0]
    return best


def _scatter(problem: Problem, random: np.random.Generator) -> np.ndarray:
    """A random move of the free parameters, in proportion to the spread of their typical values."""

    def move(block: Block, p: Parameter) -> np.ndarray:
        # Steps move together, so that they stay in order.
        size = 1 if p.per == "step" else p.size(block.constants)
        return random.normal(0, _WIDENING * p.spread, (len(block.columns), size))

    by_item, design = problem.items.by_slot(move), np.asarray(problem.map.design)
    first_use = (design != 0).reshape(by_item.size, -1).argmax(axis=0)
    still = np.zeros(problem.map.n_population)
    return np.concatenate([by_item.ravel(), by_item.ravel()[first_use], still]) * problem.map.free


@program
def _gains(
    problem: Problem, vector: Array, other: Array, grid: Grid, data: Chunks
) -> Float[Array, " item"]:
    """What the log-likelihood would gain if one item alone took its parameters from `other`."""
    table, rival = (tabulate(*problem.model_at(each), grid) for each in (vector, other))
    ratios = jnp.exp(jnp.minimum(rival.log_prob - table.log_prob, 300))
    terms, _ = joint_terms(table, data)

    def chunk(codes: Array, weights: Array) -> Array:
        posterior, _ = normalise(terms.at_nodes(data.features, codes, table.theta))
        every = einsum("ikq,qn->kin", ratios, posterior)
        own = jnp.select([codes == k for k in range(len(every))], list(every), 1.0)
        return (jnp.log(own) * weights).sum(axis=1)

    return data.total(chunk)


@program
def _log_priors(problem: Problem, vector: Array) -> Float[Array, " item"]:
    return problem.items.map(problem.log_prior, *problem.by_item(vector))
