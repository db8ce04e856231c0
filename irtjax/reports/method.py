"""How the figures of a report were made."""

from collections.abc import Iterator, Mapping
from math import isfinite
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any

import irtjax
from irtjax.errors import listing
from irtjax.reports.review import Review
from irtjax.workflow.banks.record import METHODS
from irtjax.workflow.calibration.summary import title_of

_SCORES = {
    "eap": "The mean of the posterior (EAP), with its SD as the standard error",
    "map": "The mode of the posterior (MAP)",
    "ml": "Maximum likelihood",
    "wle": "Warm's weighted likelihood (WLE)",
    "eap-sum": "The mean of the posterior given the summed score",
}


def method(review: Review, scores: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    record, data = review.bank.record, review.data
    yield "Model", f"{title_of(review.bank)}, on the logistic metric (D = 1)"
    if (fit := record.statistics) is None:
        yield "Estimation", "None: the item parameters were given"
    else:
        priors = ", with priors" if abs(fit.log_posterior - fit.loglik) > 1e-9 else ""
        how = f"{METHODS[fit.method].capitalize()} maximum likelihood{priors}"
        outcome = "Converged" if fit.converged else "Not converged"
        nodes = f" on {fit.n_nodes:,} nodes" * (fit.method == "mml")
        yield "Estimation", f"{how}, from {fit.n_persons:,} persons"
        yield "Convergence", f"{outcome} after {fit.n_passes} passes{nodes}"
        yield "Log-likelihood", f"{fit.loglik:,.2f}, with {fit.n_parameters:,} parameters"
    yield (
        "Responses",
        f"{data.n_persons:,} persons, {len(data.items):,} items, {data.n_missing:,} missing",
    )
    for title, codes in (("Missing", data.codebook.missing), ("Omitted", data.codebook.omitted)):
        if codes:
            yield f"{title} codes", listing(codes, 20)
    yield "Abilities", _SCORES[scores]
    reliabilities = [
        f"{x:.2f} ({name.upper().replace('_', ', ', 1)})" for name, x in review.reliability.items()
    ]
    if review.classical is not None and isfinite(review.classical.alpha):
        reliabilities.append(f"{review.classical.alpha:.2f} (Cronbach's alpha)")
    yield "Reliability", ", ".join(reliabilities) or "Unknown"
    if review.plain is not review.bank:
        yield (
            "Groups",
            "Items differ between them. Parameters and item fit are the reference group's",
        )
    if data.persons.weights is not None:
        yield (
            "Weights",
            "They enter the estimates and the points in the panels, and no other statistic",
        )
    yield from review.caveats.items()
    if given := [f"{name} = {_shown(x)}" for name, x in settings.items() if x is not None]:
        yield "Settings", "; ".join(given)
    yield "Program", f"irtjax {irtjax.__version__}"


def _shown(value: Any) -> str:
    """A file shows without its folder, and a column's values not at all."""
    if isinstance(value, PathLike) or isinstance(value, str) and Path(value).suffix[1:].isalpha():
        return Path(value).name
    if isinstance(value, str | Number):
        return str(value)
    if isinstance(value, list | tuple) and len(value) <= 12:
        return ", ".join(map(_shown, value))
    return "as given"
