"""A fit on one screen."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from irtjax.errors import listing
from irtjax.workflow.bank import Bank
from irtjax.workflow.record import METHODS, Statistics

_WIDTH, _MOST_ROWS = 96, 10


def summary_text(bank: Bank, statistics: Statistics, aic: float, bic: float) -> str:
    items, population = bank.items, bank.population.iloc[0]
    with_priors = abs(statistics.log_posterior - statistics.loglik) > 1e-9
    method = (
        "Bayes modal estimation"
        if with_priors
        else f"{METHODS[statistics.method]} maximum likelihood"
    )
    outcome = "Converged" if statistics.converged else "NOT CONVERGED"
    lines = [
        f"Model       {title_of(bank)}, by {method}",
        f"Data        {statistics.n_persons:,} persons, {len(items):,} items, "
        f"{statistics.n_missing:,} missing responses",
        f"Columns     {_span(list(items.index))}",
        f"Fit         log-likelihood {statistics.loglik:.2f}, "
        f"{statistics.n_parameters:,} parameters, AIC {aic:.1f}, BIC {bic:.1f}",
        f"Estimation  {outcome} after {statistics.n_passes} passes"
        + f" on {statistics.n_nodes} nodes" * (statistics.method == "mml"),
        f"Ability     mean {_with_error(population, 'mean')}, "
        f"variance {_with_error(population, 'variance')}",
    ]
    tables = [items, bank.options]
    if bank.record.components is not None:
        tables[1:1] = [bank.shared["estimate"].unstack("parameter")]
    spread = _spread(tables)
    if len(spread):
        lines += ["", spread.to_string(float_format="{:.2f}".format, col_space=8)]
    if bank.record.design is not None:
        effects = bank.shared.drop("tau", errors="ignore")[: 2 * _MOST_ROWS]
        lines += ["", effects.to_string(float_format="{:.2f}".format)] * (len(effects) > 0)
    flagged = items.loc[items["status"] != "ok", "status"]
    if len(flagged):
        width = max(len(str(name)) for name in flagged.index[:_MOST_ROWS])
        lines += ["", "Items that need a look"]
        lines += [f"  {name!s:{width}}  {status}" for name, status in flagged[:_MOST_ROWS].items()]
        lines += [f"  and {len(flagged) - _MOST_ROWS:,} more"] * (len(flagged) > _MOST_ROWS)
    return screen(lines, statistics.notes)


def screen(lines: list[str], notes: Sequence[str]) -> str:
    lines = lines + ["", "Notes"] * bool(notes)
    for note in notes:
        lines += textwrap.wrap(note, _WIDTH, initial_indent="  - ", subsequent_indent="    ")
    return "\n".join(map(printable, "\n".join(lines).split("\n")))


def title_of(bank: Bank) -> str:
    models = Counter(family.title for family in bank.record.families)
    mixed = ", ".join(f"{n} {name}" for name, n in models.items())
    return mixed if len(models) > 1 else next(iter(models))


def distinct(titles: Iterable[str]) -> list[str]:
    """With a number after each that has come before."""
    seen, found = Counter[str](), []
    for title in titles:
        seen[title] += 1
        found.append(title if seen[title] == 1 else f"{title} ({seen[title]})")
    return found


def printable(line: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def _span(names: list) -> str:
    return (
        listing(names, 10)
        if len(names) <= 10
        else f"{listing(names[:4])} ... {listing(names[-3:])}"
    )


def _with_error(row: pd.Series, name: str) -> str:
    error = row.get(f"{name}_se", 0)
    return (
        f"{row[name]:.3f} (SE {error:.3f})" if error else f"{row[name]:.3f}".rstrip("0").rstrip(".")
    )


def _spread(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The lowest, median and highest of each kind of parameter."""
    rows = {
        name: (column.min(), column.median(), column.max())
        for table in tables
        for name, column in table.select_dtypes(float).items()
        if not name.endswith("_se") and column.notna().any()
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["lowest", "median", "highest"])[:8]
