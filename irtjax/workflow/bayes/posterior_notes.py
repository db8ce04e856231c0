"""What a posterior rests on, and why it may not be one yet."""

import numpy as np
import pandas as pd

from irtjax.errors import listing
from irtjax.model.problem import LOG_SD_PRIOR, Problem
from irtjax.sampling.driver import (
    LEAST_ESS,
    MOST_ERROR,
    MOST_RHAT,
    Draws,
    Plan,
    could_thin,
    have_mixed,
)
from irtjax.sampling.target import MEAN_PRIOR
from irtjax.workflow.bayes.draws import ReportedDraws


def prior_table(problem: Problem) -> pd.DataFrame:
    priors, rows = problem.priors, []
    declared = [
        p
        for block in problem.items.blocks
        for p, at in block.slots()
        if p.per != "operation" and priors.weights[block.columns, at].any()
    ]
    declared += [p for p, at in problem.map.runs() if priors.effect_weights[at].any()]
    for p in declared:
        for prior, of_report in priors.on(p):
            name = p.reported_name if of_report else p.name
            rows.append(
                (name, repr(prior), "given" if name in (priors.densities or {}) else "default")
            )
    population = ("mean", repr(MEAN_PRIOR), "default"), ("log_sd", repr(LOG_SD_PRIOR), "default")
    rows += [row for row, free in zip(population, problem.map.free[-2:], strict=True) if free]
    return pd.DataFrame(
        dict.fromkeys(rows).keys(), columns=["parameter", "prior", "source"]
    ).set_index("parameter")


def shortfall(kernel: str, plan: Plan, found: Draws, reported: ReportedDraws) -> list[str]:
    mixing, notes = reported.mixing, []
    if not (mixed := have_mixed(mixing)).all():
        worst = [at for at in np.argsort(-np.nan_to_num(mixing.rhat, nan=np.inf)) if not mixed[at]]
        names = listing(np.array(reported.names())[worst], 3)
        notes.append(
            f"The chains have not mixed, so these draws are not the posterior. R-hat reaches "
            f"{mixing.rhat.max():.3f} and the effective sample size falls to "
            f"{mixing.least_ess:.0f}; they must be under "
            f"{MOST_RHAT} and over {LEAST_ESS}. The worst are {names}. "
            + _remedy(kernel, plan, reported)
        )
    if not found.integration_error <= MOST_ERROR:
        notes.append(
            f"Some draws are too steep for {found.n_nodes} nodes, which leave an error of "
            f"{found.integration_error:.2g} in the log-likelihood. Fit with tighter priors=."
        )
    return notes


def _remedy(kernel: str, plan: Plan, reported: ReportedDraws) -> str:
    n_kept = plan.chains * plan.draws
    if n_kept < 2 * LEAST_ESS or not could_thin(reported.mixing, n_kept):
        return "Raise draws=."
    if plan.thin:
        return "Raise thin=, or leave it out."
    if kernel not in ("hmc", "nuts"):
        return "Leave kernel= at its default, or raise draws=."
    return "The posterior may have several modes. Raise draws= and warmup=, or tighten priors=."
