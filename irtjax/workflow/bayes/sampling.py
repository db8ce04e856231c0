"""`irtjax.sample`."""

import warnings
from dataclasses import replace
from typing import Any

from irtjax.errors import ConvergenceWarning, InputError, unknown, whole_number
from irtjax.numerics.programs import on_host
from irtjax.sampling.driver import Plan, Sampling
from irtjax.sampling.gibbs import Gibbs
from irtjax.sampling.samplers import CrankNicolson, Hamiltonian, NoUTurn, RandomWalk
from irtjax.workflow.arguments import generator
from irtjax.workflow.bayes.draws import ReportedDraws
from irtjax.workflow.bayes.posterior import Posterior
from irtjax.workflow.calibration.refitting import with_data
from irtjax.workflow.progress import ProgressBar

_SAMPLERS = {
    "hmc": Hamiltonian(),
    "rwm": RandomWalk(),
    "pcn": CrankNicolson(),
    "gibbs": Gibbs(),
    "nuts": NoUTurn(),
}
_MOST_VALUES = 250_000_000  # chains x draws x slots


@on_host
def sample(
    fit: Any,
    draws: int = 1000,
    chains: int = 4,
    kernel: str = "auto",
    seed: int | None = None,
    *,
    warmup: int | None = None,
    thin: int | str = "auto",
    data: Any = None,
    progress: bool | None = None,
) -> Posterior:
    """Draw from the posterior of the item parameters, with ability integrated out.

    The fit's priors and constraints apply. A parameter with no prior gets its family's weak one.

    Args:
        fit: A result of `irtjax.fit`; or a bank, with `data`.
        draws: How many to keep from each chain.
        chains: How many run in parallel.
        kernel: `hmc` (the default), `rwm`, `pcn`, `gibbs` or `nuts`.
        seed: The same seed gives the same draws on the same machine.
        warmup: Iterations of tuning; by default 300 to 5,000, by the kernel.
        thin: Iterations for each kept draw. `auto` doubles it until the chains have mixed.
        data: The responses that a saved bank was calibrated on.
        progress: Whether to show a progress bar; by default, for long runs on a terminal.

    Warns:
        ConvergenceWarning: If the chains have not mixed. `converged` is then False.
    """
    name = "hmc" if str(kernel).lower() == "auto" else str(kernel).lower()
    if name not in _SAMPLERS:
        raise unknown("kernel", kernel, ["auto", *_SAMPLERS])
    sampler, random = _SAMPLERS[name], generator(seed)
    plan = Plan(
        sampler,
        whole_number(chains, "chains="),
        whole_number(draws, "draws=", 4),
        sampler.warmup if warmup is None else whole_number(warmup, "warmup=", 0),
        None if thin == "auto" else whole_number(thin, "thin="),
    )
    fit = with_data(fit, data, "Sampling")
    origin, _ = fit.evidence("Sampling")
    # Priors that were learnt from the items count as the fit's own.
    problem = (
        origin.posed
        if origin.held.priors.densities is None
        else replace(origin.posed, priors=origin.held.priors)
    ).proper()
    if not problem.map.free.any():
        raise InputError("Every parameter is fixed, so there is nothing to sample.")
    if plan.chains * plan.draws * origin.vector.size > _MOST_VALUES:
        raise InputError(
            f"chains= times draws= can be at most {_MOST_VALUES // origin.vector.size:,} for this "
            "model, so that they fit in memory. For a longer run, raise thin=."
        )
    reported = ReportedDraws(fit, problem)
    with ProgressBar(progress) as bar:
        sampling = Sampling(problem, origin.vector, fit.observations(), plan, random, bar.show)
        found = sampling.run(reported.measure)
    posterior = Posterior(fit, name, plan, found, reported, int(random.integers(2**63)))
    if not posterior.converged:
        warnings.warn(posterior.notes[0], ConvergenceWarning, stacklevel=4)
    return posterior
