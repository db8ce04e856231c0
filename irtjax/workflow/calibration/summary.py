"""A fit on one screen."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from irtjax.errors import listing
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.record import METHODS, Statistics
from irtjax.workflow.display import Facts, Notes, Part, Table

_MOST_ROWS = 10


def summary_parts(bank: Bank, statistics: Statistics, aic: float, bic: float) -> list[Part]:
    items, population, names = bank.items, bank.population, list(bank.record.codebook.names)
    with_priors = abs(statistics.log_posterior - statistics.loglik) > 1e-9
    method = (
        "Bayes modal estimation"
        if with_priors
        else f"{METHODS[statistics.method]} maximum likelihood"
    )
    outcome = "Converged" if statistics.converged else "NOT CONVERGED"
    facts = {
        "Model": f"{title_of(bank)}, by {method}",
        "Data": f"{statistics.n_persons:,} persons, {len(names):,} items, "
        f"{statistics.n_missing:,} missing responses",
        "Columns": _span(names),
        "Fit": f"log-likelihood {statistics.loglik:.2f}, "
        f"{statistics.n_parameters:,} parameters, AIC {aic:.1f}, BIC {bic:.1f}",
        "Estimation": f"{outcome} after {statistics.n_passes} passes"
        + f" on {statistics.n_nodes} nodes" * (statistics.method == "mml")
        + f" ({statistics.device})" * bool(statistics.device),
    }
    parts: list[Part] = []
    if len(population) == 1:
        mean, variance = (_with_error(population.iloc[0], name) for name in ("mean", "variance"))
        facts["Ability"] = f"mean {mean}, variance {variance}"
    else:
        single = population.index.nlevels > 1 and len(population.index.unique("group")) == 1
        parts += _short(population.droplevel("group") if single else population)
    # A slope on a dimension that an item is not on is no estimate.
    tables = [items.mask((items == 0) & items.columns.str.startswith("a_")), bank.options]
    if bank.record.components is not None:
        tables[1:1] = [bank.shared["estimate"].unstack("parameter").filter(regex="^(?!co)")]
    if len(spread := _spread(tables)):
        parts.append(Table(spread, "{:.2f}", least_width=7))
    if bank.record.design is not None:
        parts += _short(bank.shared.drop("tau", errors="ignore"))
    elif bank.record.groups is not None:
        parts += _short(
            bank.shared[bank.shared.index.get_level_values(0).str.match("co")], "{:.3g}"
        )
    if flagged := list(flags_of(items).items()):
        rest = [("", f"and {len(flagged) - _MOST_ROWS:,} more")] * (len(flagged) > _MOST_ROWS)
        parts.append(Facts(flagged[:_MOST_ROWS] + rest, "Items that need a look"))
    return [Facts(list(facts.items())), *parts, Notes(statistics.notes)]


def flags_of(items: pd.DataFrame) -> dict[str, str]:
    flagged = items.loc[items["status"] != "ok", "status"].items()
    return {f"{x[0]} in {x[1]}" if isinstance(x, tuple) else str(x): text for x, text in flagged}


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


def _short(table: pd.DataFrame, style: str = "{:.2f}") -> list[Table]:
    return [Table(table, style, 2 * _MOST_ROWS)] * (len(table) > 0)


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
