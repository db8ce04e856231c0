"""A whole run of chains, which goes on until they have mixed. This runs on the host."""

import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from irtjax.estimators.driver import maximise
from irtjax.estimators.em import EM
from irtjax.estimators.run import Observations
from irtjax.model.chunks import Chunks
from irtjax.model.grids import NODE_COUNTS, need_for_integrals
from irtjax.model.likelihood import tabulate
from irtjax.model.problem import Problem
from irtjax.numerics.mixing import Mixing
from irtjax.numerics.quadrature import Grid, Stretch, fewest_nodes
from irtjax.sampling.approximation import Approximation
from irtjax.sampling.chains import BATCH, Chains
from irtjax.sampling.gibbs import Gibbs
from irtjax.sampling.samplers import Sampler
from irtjax.sampling.target import Target, direction_of
from irtjax.sampling.warmup import start, warm_up

MOST_RHAT, LEAST_ESS = 1.01, 400
MOST_ERROR = 0.03  # the SD over the draws of the grid's error in the log-likelihood
# Rounding in float32 must stay well under that error: in all of the work, or in the passes alone.
_ALL_SINGLE, _PASSES_SINGLE = 200_000, 1_500_000  # responses
_COUNTS = (32, *NODE_COUNTS)
_CHECKED_DRAWS = 48
_CAREFUL = 0.93  # the acceptance rate past which shorter steps gain nothing
_CALL_CELLS = 2e9  # responses x nodes x evaluations in one call, so that Ctrl-C works

Report = Callable[[float, str], None]


class Plan(NamedTuple):
    """With no `thin`, it doubles until the chains have mixed."""

    sampler: Sampler
    chains: int
    draws: int
    warmup: int
    thin: int | None


class Draws(NamedTuple):
    """`[chain, draw]` flat vectors, with the rule for ability that they were drawn under."""

    problem: Problem
    vectors: np.ndarray
    log_density: np.ndarray
    stretch: Stretch
    n_nodes: int
    integration_error: float
    thin: int
    acceptance: np.ndarray
    seconds: dict[str, float]

    def grid(self, fineness: float = 1.0) -> Grid:
        return self.stretch.grid(round(fineness * self.n_nodes))

    def spread(self, count: int) -> np.ndarray:
        """`count` vectors from all chains, as far apart as they can be."""
        pooled = self.vectors.reshape(-1, self.vectors.shape[-1])
        return pooled[np.arange(count) * len(pooled) // count]


def have_mixed(mixing: Mixing) -> np.ndarray:
    return (mixing.rhat < MOST_RHAT) & (np.minimum(mixing.ess_bulk, mixing.ess_tail) > LEAST_ESS)


def could_thin(mixing: Mixing, n_kept: int) -> bool:
    """Whether the draws are correlated enough that longer gaps between them would help."""
    return not mixing.least_ess > 0.6 * n_kept


class Sampling:
    """`problem` is proper, and `near` is near its mode."""

    def __init__(
        self,
        problem: Problem,
        near: np.ndarray,
        data: Observations,
        plan: Plan,
        random: np.random.Generator,
        report: Report,
    ) -> None:
        self._plan, self._report, self._started = plan, report, time.perf_counter()
        report(0, "Finding the mode")
        mode = maximise(problem, near, data, optimizer=EM(), max_iter=200)
        stretch, count = fewest_nodes(*need_for_integrals(mode.items, mode.population))
        mean, sd = float(mode.population.mean), float(mode.population.variance) ** 0.5
        self._stretch = stretch._replace(
            centre=(stretch.centre - mean) / sd, width=stretch.width / sd
        )
        self._n_nodes = next((n for n in _COUNTS if n >= 0.85 * count), _COUNTS[-1])
        if isinstance(plan.sampler, Gibbs):
            chunks = Chunks.by_person(data.codes, data.weights, data.totals, plan.chains)
        else:
            chunks = Chunks.whole(*mode.distinct, data.totals, plan.chains)
        self._cells = int(chunks.n_used) * chunks.codes.shape[-1] * data.totals.size
        like = np.zeros((), np.float32 if data.totals.sum() < _PASSES_SINGLE else float)
        direction = direction_of(tabulate(mode.items, mode.population, mode.grid), data.totals)
        direction *= not problem.priors.densities  # a user's own priors are taken as they are
        grid = self._stretch.grid(self._n_nodes)
        target = Target(problem, grid, jax.device_get(chunks), like, direction)
        single = bool(data.totals.sum() < _ALL_SINGLE)
        self._chains = Chains(plan.sampler, target, plan.chains, single, random)
        self._tuning = start(self._chains, Approximation.at_mode(problem, mode), random)

    def run(self, measure: Callable[[np.ndarray], Mixing]) -> Draws:
        """`measure` gives the diagnostics of `[chain, draw]` vectors. Its last call is final."""
        plan, chains = self._plan, self._chains
        self._warm_up(plan.warmup)
        warm, thin, kept = time.perf_counter(), plan.thin or 1, list[tuple]()
        while True:
            kept += self._draw(plan.draws - sum(z.shape[1] for z, _ in kept), thin)
            z, log_density = (np.concatenate(each, axis=1) for each in zip(*kept, strict=True))
            if self._refine(z):
                kept = []
                continue
            vectors = chains.normal.vector(z)
            mixing = measure(vectors)
            if plan.thin or not self._goes_on(mixing, thin):
                break
            thin, kept = 2 * thin, [(z[:, ::-2][:, ::-1], log_density[:, ::-2][:, ::-1])]
            if plan.sampler.uses_gradient and self._acceptance.min() < _CAREFUL:
                # Trajectories that mix slowly are mostly kept out of, or held in, a narrow region.
                # If a chain was held for long, all so far counts as warm-up.
                self._tuning = self._tuning._replace(step=0.65 * self._tuning.step)
                kept *= bool(mixing.least_ess > LEAST_ESS / 4)
        seconds = {"warmup": warm - self._started, "sampling": time.perf_counter() - warm}
        rule = self._stretch, self._n_nodes, self._error
        return Draws(
            chains.target.problem, vectors, log_density, *rule, thin, self._acceptance, seconds
        )

    def _warm_up(self, iterations: int) -> None:
        done = 0

        def tick(count: int) -> None:
            nonlocal done
            done += count
            self._report(done / iterations, "Warm-up")

        self._tuning = warm_up(self._chains, self._tuning, iterations, tick)
        batch = self._chains.advance(self._tuning, -(-_CHECKED_DRAWS // self._plan.chains))
        self._evaluations = batch.evaluations.max()
        while self._refine(batch.states.position):
            pass

    def _draw(self, count: int, thin: int) -> list[tuple[np.ndarray, np.ndarray]]:
        work = self._cells * self._n_nodes * thin * self._evaluations
        size, batches = int(np.clip(_CALL_CELLS // work, 1, BATCH)), []
        lengths = np.diff([*range(0, count, size), count])
        for done, length in zip(lengths.cumsum(), lengths, strict=True):
            batches.append(self._chains.advance(self._tuning, length, thin))
            self._report(done / count, "Sampling" + f", keeping 1 in {thin}" * (thin > 1))
        self._acceptance = np.average([each.acceptance for each in batches], 0, lengths)
        self._evaluations = np.average([each.evaluations.max() for each in batches], 0, lengths)
        return [(each.states.position, each.states.log_density) for each in batches]

    def _goes_on(self, mixing: Mixing, thin: int) -> bool:
        """Not if the effective size shows that the work allowed would not be enough."""
        plan, least = self._plan, mixing.least_ess
        room, n_kept = plan.sampler.patience / (thin * self._evaluations), plan.chains * plan.draws
        hopeless = room < 2 or (room <= 4 and least * room < min(LEAST_ESS, n_kept) / 8)
        return not (have_mixed(mixing).all() or hopeless) and could_thin(mixing, n_kept)

    def _refine(self, z: np.ndarray) -> bool:
        """Take more nodes if draws need them. Half a step along, the error changes its sign."""
        chains, shifted = self._chains, self._stretch.grid(self._n_nodes, shift=0.5)
        columns = np.linspace(0, z.shape[1] - 1, -(-_CHECKED_DRAWS // chains.count)).astype(int)
        gaps = [
            chains.evaluate(z[:, at]).log_density - chains.evaluate(z[:, at], shifted).log_density
            for at in np.unique(columns)
        ]
        self._error = float(np.std(gaps) / 2)
        if self._error <= MOST_ERROR or self._n_nodes == _COUNTS[-1]:
            return False
        self._n_nodes = _COUNTS[_COUNTS.index(self._n_nodes) + 1]
        chains.use_grid(self._stretch.grid(self._n_nodes))
        chains.place(chains.normal, chains.state.position)
        return True
