"""`irtjax.recovery`."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtjax.analysis.replications import Study, replicate
from irtjax.data.labels import as_list
from irtjax.errors import ConvergenceWarning, InputError, whole_number
from irtjax.estimators.covariance import DENSE_LIMIT, fits_densely
from irtjax.estimators.traced import pose
from irtjax.families.base import Family
from irtjax.families.catalog import as_family
from irtjax.model.priors import Priors
from irtjax.numerics.intervals import half_width
from irtjax.numerics.programs import on_host
from irtjax.numerics.selection import random_keys
from irtjax.workflow.arguments import generator
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.banks.made_up import made_up
from irtjax.workflow.banks.tables import nested_index
from irtjax.workflow.calibration.result import Fit
from irtjax.workflow.calibration.summary import distinct, title_of
from irtjax.workflow.display import Displayed, Part, Table, Text
from irtjax.workflow.progress import ProgressBar
from irtjax.workflow.specification.setup import undetermined
from irtjax.workflow.studies.replicated import Replicated

_LEVELS = ["model", "n", "parameter", "item", "level"]


class Recovery(Displayed):
    """A simulation study.

    Its tables leave out fits that did not converge, and items whose estimate a sample left infinite
    or undefined. `estimated` is the share that remains.

    Attributes:
        true: By model, sample size, kind of parameter, item and level.
        estimates: The same rows, and a column for each replication.
        errors: Their standard errors.
        banks: The true items of each model.
    """

    def __init__(
        self,
        true: pd.Series,
        estimates: np.ndarray,
        errors: np.ndarray,
        z: float,
        banks: dict[str, Bank],
    ) -> None:
        self.true, self.banks, self._z = true, banks, z
        columns = pd.RangeIndex(estimates.shape[1], name="replication")
        self.estimates, self.errors = (
            pd.DataFrame(x, true.index, columns) for x in (estimates, errors)
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """By model, sample size and kind of parameter: `bias`, `rmsd`, `se` and `coverage`."""
        return self._table(_LEVELS[:3])

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The same by parameter, with its `true` value and its estimates' `mean` and `sd`."""
        table = self._table(_LEVELS).drop(columns="count").set_axis(self.true.index)
        spread = {
            "true": self.true,
            "mean": self.estimates.mean(axis=1),
            "sd": self.estimates.std(axis=1),
        }
        return table.assign(**spread)[[*spread, *table]]

    def _parts(self) -> list[Part]:
        title = f"Simulated data, {self.estimates.shape[1]:,} replications"
        return [Text([title]), Table(self.summary)]

    def _table(self, levels: list[str]) -> pd.DataFrame:
        off, errors = (
            self.estimates.to_numpy() - self.true.to_numpy()[:, None],
            self.errors.to_numpy(),
        )
        cells = {
            "kept": ~np.isnan(off),
            "off": off,
            "squares": off**2,
            "with_se": ~np.isnan(errors),
            "variances": errors**2,
            "covered": abs(off) <= self._z * errors,
        }
        by_row = {"count": 1, **{name: np.nansum(x, axis=1) for name, x in cells.items()}}
        sums = pd.DataFrame(by_row, self.true.index).groupby(levels, sort=False).sum()
        columns = {
            "count": sums["count"],
            "bias": sums["off"] / sums["kept"],
            "rmsd": (sums["squares"] / sums["kept"]) ** 0.5,
            "se": (sums["variances"] / sums["with_se"]) ** 0.5,
            "coverage": sums["covered"] / sums["with_se"],
            "estimated": sums["kept"] / sums["count"] / off.shape[1],
        }
        return pd.DataFrame(columns).drop(
            columns=[] if sums["with_se"].any() else ["se", "coverage"]
        )


@on_host
def recovery(
    source: Any,
    n: Any = 1000,
    replications: int = 100,
    *,
    model: Any = None,
    key: Any = None,
    items: int = 20,
    options: int = 4,
    priors: Any = "auto",
    se: bool = True,
    level: float = 0.95,
    seed: int | None = None,
    progress: bool | None = None,
) -> Recovery:
    """Simulate many samples from known items, refit each, and compare estimates with the truth.

    Args:
        source: The truth: a fit, or anything that `irtjax.simulate` takes. A model's name or a
            family makes up items. A list, or a mapping by name, runs several.
        n: The number of persons, or a list of them.
        replications: How many samples of each size.
        model: The model of a table of parameters.
        key: The right answers, for a table of option parameters or a structure.
        items: How many items to make up.
        options: How many options or categories they have, unless they are right or wrong.
        priors: As in `irtjax.fit`. Under `auto` a fit keeps its own, as it does its constraints.
        se: Whether to compute standard errors and the coverage of intervals.
        level: Of the intervals, which are the estimate plus or minus so many standard errors.
        seed: The same seed gives the same study.
        progress: Whether to show a progress bar; by default, for long studies on a terminal.
    """
    sizes = list(dict.fromkeys(whole_number(size, "n=", 2) for size in as_list(n) or [n]))
    count, z, random = (
        whole_number(replications, "replications="),
        half_width(level),
        generator(seed),
    )
    shape = whole_number(items, "items=", 2), whole_number(options, "options=", 2)
    several = source if isinstance(source, list | tuple) else [source]
    if isinstance(source, Mapping) and all(
        isinstance(x, Bank | Family | str) for x in source.values()
    ):
        several = list(source.values())
    else:
        source = None
    if not several:
        raise InputError("Give a model, a fit or a bank to simulate from.")
    found = [
        made_up(as_family(each), *shape, key, random)
        if _is_model(each)
        else as_bank(each, model, key)
        for each in several
    ]
    banks = dict(
        zip(distinct(map(str, source) if source else map(title_of, found)), found, strict=True)
    )

    if any(each.record.groups for each in found):
        raise InputError(
            "recovery simulates one normal population. Fit with pooled=True, or pass a table of "
            "the items."
        )

    rows, parts, n_failed = [], list[list[np.ndarray]](), 0
    with ProgressBar(progress, "Compiling, and fitting the first samples") as bar:
        for name, bank in banks.items():
            study = _study(bank, priors, se)
            for size in sizes:
                done = Replicated(bank, study)
                keys = random_keys(random, count)
                for number, each in enumerate(replicate(study, size, max(sizes), keys), 1):
                    done.add(each)
                    n_failed += not each.converged
                    share = (len(parts) + number / count) / len(banks) / len(sizes)
                    bar.show(share, f"{size:,} persons, replication {number}")
                labels, *arrays = done.arrays()
                rows += [(name, size, *label) for label in labels]
                parts.append(arrays)
    if n_failed:
        message = (
            f"{n_failed:,} of the fits did not converge and are left out. Raise n=, or add priors=."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    true, estimates, errors = map(np.concatenate, zip(*parts, strict=True))
    index = nested_index(rows, _LEVELS)
    order = np.lexsort(index.codes[::-1])
    return Recovery(
        pd.Series(true, index, name="true").iloc[order], estimates[order], errors[order], z, banks
    )


def _is_model(source: Any) -> bool:
    """Names have no dot or slash, and paths do."""
    return isinstance(source, Family | type) or (
        isinstance(source, str) and not set(source) & set("./\\")
    )


def _study(bank: Bank, priors: Any, se: bool) -> Study:
    record = bank.record
    if record.method != "mml":
        raise InputError(
            "recovery refits by method='mml'. Pass such a fit, or this one's items table."
        )
    if isinstance(bank, Fit) and bank.origin is not None:
        problem, given = (
            bank.origin.posed,
            np.where(bank.origin.posed.map.free, np.nan, bank.origin.given),
        )
        if priors != "auto":
            problem = replace(problem, priors=Priors.of(problem.items, problem.map, priors))
    else:
        effects = record.components.effects(record.items) if record.components else None
        problem, given = pose(
            record.items, effects, priors, record.population, record.items.sets_unit
        )
    if undetermined(problem) and not problem.has_priors():
        raise InputError(
            f"{title_of(bank)} is not identified on so few items. Use more, or priors=."
        )
    if se and not fits_densely(problem):
        raise InputError(f"Coverage takes at most {DENSE_LIMIT:,} parameters. Pass se=False.")
    return Study.of(record.items, record.population, problem, given, se)
