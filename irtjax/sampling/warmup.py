"""Starting the chains, and tuning their steps and their approximation. This runs on the host."""

from collections.abc import Callable

import numpy as np

from irtjax.errors import InputError
from irtjax.sampling.approximation import Approximation
from irtjax.sampling.chains import BATCH, Chains
from irtjax.sampling.kernels import State
from irtjax.sampling.samplers import Tuning

_DISPERSION = 1.25  # of the starts, in SDs of the approximation
_LENGTH = 1.9  # of a trajectory; past a quarter turn, successive draws tend to opposite sides
_WINDOWS = (0.15, 0.2, 0.4, 0.25)  # the approximation is refitted between them
_ADJUSTMENTS = 15  # of the step, in each window
_MOST_REFITTED = 4096  # draws


def start(chains: Chains, normal: Approximation, random: np.random.Generator) -> Tuning:
    """Dispersed draws from the approximation, pulled in until they lie within the support."""
    z = _DISPERSION * random.normal(size=(chains.count, normal.size))
    for _ in range(40):
        chains.place(normal, z)
        outside = ~np.isfinite(chains.state.log_density)
        if not outside.any():
            return Tuning(chains.sampler.first_step(normal.size), _LENGTH)
        z[outside] *= 0.7
    raise InputError("The posterior density is not finite around its mode, so no chain can start.")


def warm_up(chains: Chains, tuning: Tuning, iterations: int, tick: Callable[[int], None]) -> Tuning:
    """All chains share one tuning. `tick` gets the number of iterations since its last call."""
    sampler = chains.sampler
    for window, share in enumerate(_WINDOWS if iterations else ()):
        lengths = np.diff(np.linspace(0, share * iterations, _ADJUSTMENTS + 1).round().astype(int))
        steps, states = [tuning.step], []
        for count, length in enumerate(lengths[lengths > 0]):
            thin = -(-length // max(1, min(BATCH, _MOST_REFITTED // _ADJUSTMENTS // chains.count)))
            batch = chains.advance(tuning, length // thin, thin)
            change = 3 * (count + 3) ** -0.6 * (batch.acceptance.mean() - sampler.acceptance)
            steps.append(min(tuning.step * np.exp(change), sampler.longest_step))
            tuning = tuning._replace(step=steps[-1])
            states.append(batch.states)
            tick(length)
        tuning = tuning._replace(step=np.exp(np.log(steps[len(steps) // 2 :]).mean()))
        if sampler.uses_gradient and states and window < len(_WINDOWS) - 1:
            tuning = tuning._replace(length=_refit(chains, states))
    return tuning


def _refit(chains: Chains, states: list[State]) -> float:
    """Refit the approximation, and give the length of trajectory that its widest part needs."""
    old = chains.normal
    z = np.concatenate([each.position for each in states], axis=1).reshape(-1, old.size)
    gradients = np.concatenate([each.gradient for each in states], axis=1).reshape(z.shape)
    new = old.refitted(z, gradients)
    chains.place(new, new.standardise(old.vector(chains.state.position.astype(float))))
    spread = np.quantile(new.standardise(old.vector(z)).std(axis=0), 0.98)
    return _LENGTH * np.clip(spread - 0.1, 1, 3) ** 1.4
