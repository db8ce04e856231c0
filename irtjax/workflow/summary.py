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
    items, population, names = bank.items, bank.population, list(bank.record.codebook.names)
    with_priors = abs(statistics.log_posterior - statistics.loglik) > 1e-9
    method = (
        "Bayes modal estimation"
        if with_priors
        else f"{METHODS[statistics.method]} maximum likelihood"
    )
    outcome = "Converged" if statistics.converged else "NOT CONVERGED"
    lines = [
        f"Model       {title_of(bank)}, by {method}",
        f"Data        {statistics.n_persons:,} persons, {len(names):,} items, "
        f"{statistics.n_missing:,} missing responses",
        f"Columns     {_span(names)}",
        f"Fit         log-likelihood {statistics.loglik:.2f}, "
        f"{statistics.n_parameters:,} parameters, AIC {aic:.1f}, BIC {bic:.1f}",
        f"Estimation  {outcome} after {statistics.n_passes} passes"
        + f" on {statistics.n_nodes} nodes" * (statistics.method == "mml")
        + f" ({statistics.device})" * bool(statistics.device),
    ]
    if len(population) == 1:
        mean, variance = (_with_error(population.iloc[0], name) for name in ("mean", "variance"))
        lines.append(f"Ability     mean {mean}, variance {variance}")
    else:
        single = population.index.nlevels > 1 and len(population.index.unique("group")) == 1
        lines += _short(population.droplevel("group") if single else population)
    # A slope on a dimension that an item is not on is no estimate.
    tables = [items.mask((items == 0) & items.columns.str.startswith("a_")), bank.options]
    if bank.record.components is not None:
        tables[1:1] = [bank.shared["estimate"].unstack("parameter").filter(regex="^(?!co)")]
    spread = _spread(tables)
    if len(spread):
        lines += ["", spread.to_string(float_format="{:.2f}".format, col_space=8)]
    if bank.record.design is not None:
        lines += _short(bank.shared.drop("tau", errors="ignore"))
    elif bank.record.groups is not None:
        lines += _short(
            bank.shared[bank.shared.index.get_level_values(0).str.match("co")], "{:.3g}"
        )
    flagged = items.loc[items["status"] != "ok", "status"]
    if len(flagged):
        labels = [
            f"{x[0]} in {x[1]}" if isinstance(x, tuple) else str(x)
            for x in flagged.index[:_MOST_ROWS]
        ]
        lines += ["", "Items that need a look"]
        lines += [
            f"  {name:{max(map(len, labels))}}  {status}"
            for name, status in zip(labels, flagged, strict=False)
        ]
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


def _short(table: pd.DataFrame, style: str = "{:.2f}") -> list[str]:
    shown, rest = table[: 2 * _MOST_ROWS], len(table) - 2 * _MOST_ROWS
    lines = [
        "",
        shown.to_string(float_format=style.format),
        *[f"and {rest:,} more"] * (rest > 0),
    ]
    return lines if len(table) else []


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
    return pd.DataFrame.from_dict(rows, "index", columns=["lowest", "median", "highest"])[
        :_MOST_ROWS
    ]
