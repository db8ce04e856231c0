"""`irtjax.compare`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtjax.analysis import held_out as validation
from irtjax.analysis.nesting import highest_loglik
from irtjax.data.read import read_with
from irtjax.data.responses import Responses
from irtjax.errors import InputError, whole_number
from irtjax.model.chunks import MISSING
from irtjax.model.persons import Persons
from irtjax.numerics.programs import on_host
from irtjax.numerics.significance import chi_square_p
from irtjax.workflow.arguments import generator
from irtjax.workflow.banks.loading import is_bank_file, load
from irtjax.workflow.banks.record import Record
from irtjax.workflow.calibration.result import Fit
from irtjax.workflow.calibration.summary import distinct, title_of
from irtjax.workflow.persons.priors import by_prior
from irtjax.workflow.progress import ProgressBar
from irtjax.workflow.specification.categories import categorise
from irtjax.workflow.studies.nested_fits import place_of
from irtjax.workflow.studies.patterns import Patterns


class _Entrant:
    """A fit with its data."""

    def __init__(self, name: str, fit: Fit, data: Any) -> None:
        if fit.data is None and data is None:
            raise InputError(
                f"{name} is a saved bank, which holds no responses. Pass them as data=."
            )
        responses = fit.data or read_with(fit.record.codebook, data)
        self.name, self.fit, self.patterns = name, fit, Patterns.of(fit.record, responses)
        self.notes = [] if fit.converged else ["not converged"]
        self.persons = responses.persons
        # A bank does not know the sampling weights.
        if (
            fit.data is None
            and fit.record.method == "mml"
            and not fit.record.codebook.columns.others
        ):
            found = _log_likelihoods(
                fit.record, responses, categorise(responses, fit.record.categories)
            )
            slack = 0.05 + 5 * fit.statistics.integration_error
            if (
                abs(
                    (found * (1 if responses.counts is None else responses.counts)).sum()
                    - fit.loglik
                )
                > slack
            ):
                raise InputError(f"{name} was not fitted to data=. New persons go in held_out=.")

    @cached_property
    def highest(self) -> float:
        """The maximum of the likelihood, which a test needs in place of its value at a mode."""
        fit, origin = self.fit, self.fit.origin
        if origin is None or not origin.held.has_priors():
            return fit.loglik if fit.converged else np.nan
        if fit.record.method != "mml":
            return np.nan
        return highest_loglik(origin.held, origin.vector, fit.observations())

    def within(self, larger: "_Entrant") -> str:
        cells = self.patterns.cells_for(larger.patterns)
        return "apart" if cells is None else place_of(self.fit, larger.fit, cells)

    @property
    def has_folds(self) -> bool:
        record = self.fit.record
        return bool(
            self.fit.origin
            and record.method == "mml"
            and not (record.groups or self.persons.is_sample)
        )


def _log_likelihoods(record: Record, data: Responses, codes: np.ndarray) -> np.ndarray:
    """By person, given their group and covariates."""
    return np.nan_to_num(
        by_prior(record, data, codes, True, lambda part: Persons.of(*part).log_likelihoods())
    )


@on_host
def compare(
    *fits: Any,
    folds: int = 5,
    held_out: Any = None,
    data: Any = None,
    seed: int | None = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Fits of the same responses side by side, with a row for each.

    The columns are `n_parameters`, `loglik`, `aic` and `bic`; `held_out_loglik`, its
    `held_out_gap` from the best and that gap's standard error; and the likelihood-ratio test `lr`,
    `df`, `p` `against` the largest of the others that is nested in it. `note` says why a test is
    absent.

    Args:
        fits: Fits or saved banks; or a list of them, or a mapping from name to fit.
        folds: Cross-validate over so many random sets of persons. 0 skips it, as do fits with
            groups, covariates, dimensions, a shape, sampling weights or clusters.
        held_out: Responses of other persons, in place of cross-validation.
        data: The responses that saved banks were fitted to. Those get no tests and no folds.
        seed: Of the folds, which are the same for every fit.
        progress: Whether to show a progress bar; by default, for long work on a terminal.

    Raises:
        InputError: If the fits are of different data, such as scored and raw responses.
    """
    entrants = [_Entrant(name, fit, data) for name, fit in _named(fits).items()]
    if whole_number(folds, "folds=", 0) == 1:
        raise InputError("folds= must be 2 or more, or 0 for no cross-validation.")
    first = entrants[0]
    for other in entrants[1:]:
        if not first.patterns.matches(other.patterns):
            raise InputError(
                f"{first.name} and {other.name} are fits of different data, so their likelihoods "
                f"cannot be compared: {first.patterns.difference(other.patterns)}."
            )
        weights = [each.persons.weights for each in (first, other) if each.fit.data is not None]
        if (
            len(
                {
                    x if x is None else np.sort(x / x.sum()).astype(np.float32).tobytes()
                    for x in weights
                }
            )
            > 1
        ):
            raise InputError(
                f"{first.name} and {other.name} have different sampling weights, so their "
                "likelihoods cannot be compared."
            )
    names = ("n_parameters", "loglik", "aic", "bic")
    rows = [{name: getattr(each.fit, name) for name in names} for each in entrants]
    with ProgressBar(progress) as bar:
        found = None
        if held_out is not None:
            found = _on_other_persons(entrants, held_out)
        elif folds and all(each.has_folds for each in entrants):
            found = _cross_validated(
                entrants, validation.split(first.patterns.counts, folds, generator(seed)), bar
            )
        for at, (row, each) in enumerate(zip(rows, entrants, strict=True)):
            bar.show((1 + at / len(rows)) / 2, "Likelihood-ratio tests")
            row |= {} if found is None else _held_out_columns(*found, at)
            row |= {**_test(each, entrants), "note": "; ".join(each.notes)}
    return pd.DataFrame(rows, pd.Index([each.name for each in entrants], name="model"))


def _named(given: tuple) -> dict[str, Fit]:
    one = given[0] if len(given) == 1 and isinstance(given[0], Mapping | list | tuple) else given
    fits: list[Any] = [
        load(x) if is_bank_file(x) else x
        for x in (one.values() if isinstance(one, Mapping) else one)
    ]
    if not fits or not all(isinstance(each, Fit) for each in fits):
        raise InputError("compare takes the results of irtjax.fit, or the banks that they saved.")
    if {each.record.method for each in fits} not in ({"mml"}, {"cml"}):
        raise InputError(
            "Likelihoods can be compared only if all fits have method='mml', or all 'cml'."
        )
    return dict(
        zip(
            distinct(map(str, one) if isinstance(one, Mapping) else map(title_of, fits)),
            fits,
            strict=True,
        )
    )


def _test(larger: _Entrant, entrants: list[_Entrant]) -> dict[str, Any]:
    size, reasons = larger.fit.n_parameters, []
    smaller = [each for each in entrants if each.fit.n_parameters < size]
    if larger.persons.is_sample:
        reasons.append("it does not hold under sampling weights or clusters")
    elif larger.fit.record.groups and larger.fit.record.groups.latent.smooth:
        reasons.append("a prior holds its shape")
    for each in sorted([] if reasons else smaller, key=lambda each: -each.fit.n_parameters):
        if (place := each.within(larger)) == "boundary":
            reasons.append(f"{each.name} lies on its boundary")
        elif place == "inside" and np.isnan(larger.highest):
            reasons.append("its likelihood has no finite maximum")
            break
        elif place == "inside" and np.isnan(each.highest):
            reasons.append(f"the likelihood of {each.name} has no finite maximum")
        elif place == "inside" and larger.highest < each.highest - 0.01:
            reasons.append(f"it stopped at a mode below that of {each.name}")
        elif place == "inside":
            lr, df = max(0, 2 * (larger.highest - each.highest)), size - each.fit.n_parameters
            return {"against": each.name, "lr": lr, "df": df, "p": float(chi_square_p(lr, df))}
    if smaller:
        usual = "no other is nested in it" if larger.fit.origin else "it is a saved bank"
        larger.notes.append(f"no test: {reasons[0] if reasons else usual}")
    return {"against": "", "lr": np.nan, "df": np.nan, "p": np.nan}


def _cross_validated(
    entrants: list[_Entrant], folds: np.ndarray, bar: ProgressBar
) -> tuple[np.ndarray, np.ndarray]:
    logliks = []
    for at, each in enumerate(entrants):
        bar.show(at / len(entrants) / 2, "Cross-validation")
        origin, _ = each.fit.evidence("Cross-validation")
        found, converged = validation.cross_validate(
            origin.held, origin.vector, each.patterns.codes, folds
        )
        logliks.append(found[folds > 0])
        each.notes += [] if converged else ["a fold did not converge"]
    return np.array(logliks), folds[folds > 0]


def _on_other_persons(entrants: list[_Entrant], source: Any) -> tuple[np.ndarray, np.ndarray]:
    """A response that any of the fits has no parameters for is left out for all."""
    records = [each.fit.record for each in entrants]
    read = [read_with(record.codebook, source) for record in records]
    coded = [
        categorise(data, record.categories) for data, record in zip(read, records, strict=True)
    ]
    lacking: dict[str, Any] = {}
    for each, codes in zip(entrants, coded, strict=True):
        for name, row in zip(each.patterns.names, codes, strict=True):
            lacking[name] = lacking.get(name, False) | (row == MISSING)
    logliks = [
        _log_likelihoods(
            record,
            data,
            np.where([lacking[name] for name in each.patterns.names], np.int8(MISSING), codes),
        )
        for each, record, data, codes in zip(entrants, records, read, coded, strict=True)
    ]
    counts = source.counts if isinstance(source, Responses) else None
    return np.array(logliks), np.ones(len(read[0])) if counts is None else counts


def _held_out_columns(logliks: np.ndarray, counts: np.ndarray, at: int) -> dict[str, float]:
    gaps = logliks[at] - logliks[(logliks @ counts).argmax()]
    spread = np.square(gaps - np.average(gaps, weights=counts)) @ counts
    return {
        "held_out_loglik": logliks[at] @ counts,
        "held_out_gap": gaps @ counts,
        "held_out_gap_se": spread**0.5,
    }
