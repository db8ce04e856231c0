"""`irtjax.explain`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import chdtrc, stdtr, stdtrit

from irtjax.analysis.regression import random_effects, weighted
from irtjax.data.labels import as_list, label, numbers
from irtjax.data.side_tables import as_table
from irtjax.errors import InputError, listing, unknown
from irtjax.numerics.intervals import half_width
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.loading import is_bank_file, load
from irtjax.workflow.display import Displayed, Notes, Part, Table, Text
from irtjax.workflow.specification.components import dependent_columns


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Displayed):
    """A regression of an item parameter on content.

    Attributes:
        coefficients: By term: `estimate`, `se`, `t`, `p`, `lower` and `upper`.
        items: The `estimate` and `se` of each item used, its `fitted` value and its `residual`.
        residual_sd: Of the true values around the regression, errors of estimation apart.
        r_squared: The share of the true values' variance that the content explains.
        p_residual: Of the test that nothing is left but errors of estimation.
        left_out: Items with no estimate or no standard error.
    """

    parameter: str
    coefficients: pd.DataFrame
    items: pd.DataFrame
    residual_sd: float
    r_squared: float
    p_residual: float
    left_out: list[str]

    def _parts(self) -> list[Part]:
        fit = (
            f"{self.parameter} of {len(self.items):,} items: R² {self.r_squared:.2f}, "
            f"residual SD {self.residual_sd:.3f} (p = {self.p_residual:.3f})"
        )
        notes = [f"Left out, with no estimate or error: {listing(self.left_out)}"]
        return [Text([fit]), Table(self.coefficients), Notes(notes * bool(self.left_out))]


def explain(
    fit: Any, content: Any, *, variables: Any = None, parameter: str = "b", level: float = 0.95
) -> Explanation:
    """Regress the items' difficulties on their content, allowing for their standard errors.

    Each estimate has its own error plus a residual, whose variance is found by restricted maximum
    likelihood. Tests use the t distribution and Knapp and Hartung's scale, if that is above 1.

    Args:
        fit: A fit, a bank, a table by item with `b` and `b_se`, or the path of one.
        content: A table by item, or its path. Text is categorical, against its first value.
        variables: The columns to use; by default all.
        parameter: Another column of `fit.items` to explain.
        level: Of the intervals.
    """
    half_width(level)
    y, errors = _estimates(fit, parameter)
    usable = y.notna() & (errors > 0)
    design = _design(content, variables, list(y.index[usable]))
    x, values, variances = design.to_numpy(), y[usable].to_numpy(), errors[usable].to_numpy() ** 2
    if (df := len(x) - x.shape[1]) < 1:
        raise InputError(
            f"{x.shape[1]} coefficients need more than {len(x)} items. Use fewer variables=."
        )
    if (dependent := dependent_columns(x)).any():
        raise InputError(
            f"The terms {listing(design.columns[dependent], 12)} are linearly dependent over these "
            "items. Leave one out with variables=."
        )
    found, total = random_effects(values, variances, x), random_effects(values, variances, x[:, :1])
    se = np.sqrt(np.diag(found.covariance) * max(1, found.weighted_squares / df))
    t, reach = found.coefficients / se, stdtrit(df, (1 + level) / 2) * se
    columns = {"estimate": found.coefficients, "se": se, "t": t, "p": 2 * stdtr(df, -abs(t))}
    columns |= {"lower": found.coefficients - reach, "upper": found.coefficients + reach}
    fitted = x @ found.coefficients
    by_item = {
        "estimate": values,
        "se": variances**0.5,
        "fitted": fitted,
        "residual": values - fitted,
    }
    left = found.residual_variance / total.residual_variance if total.residual_variance else np.nan
    return Explanation(
        parameter,
        pd.DataFrame(columns, design.columns.rename("term")),
        pd.DataFrame(by_item, y.index[usable]),
        found.residual_variance**0.5,
        float(np.clip(1 - left, 0, 1)),
        float(chdtrc(df, weighted(values, variances, x, 0).weighted_squares)),
        list(y.index[~usable]),
    )


def _estimates(source: Any, parameter: str) -> tuple[pd.Series, pd.Series]:
    source = load(source) if is_bank_file(source) else source
    table = source.items if isinstance(source, Bank) else as_table(source)
    if parameter not in table:
        raise unknown("item parameter", parameter, table.columns)
    if f"{parameter}_se" not in table:
        raise InputError(f"There are no standard errors of {parameter}. Fit with se=True.")
    y, errors = (
        pd.Series(numbers(table[c], c), table.index) for c in (parameter, f"{parameter}_se")
    )
    return y, errors


def _design(content: Any, variables: Any, names: list[Any]) -> pd.DataFrame:
    table = as_table(
        pd.DataFrame(content) if isinstance(content, dict | pd.Series) else content, "content"
    )
    table = table.set_axis([str(name).strip() for name in table.index])
    wanted = list(map(str, names))
    if lacking := [name for name in wanted if name not in table.index]:
        raise InputError(
            f"The content has no row for {listing(lacking)}. Name rows in a column item."
        )
    if table.index.has_duplicates:
        raise InputError(f"The content repeats {listing(table.index[table.index.duplicated()])}.")
    terms: dict[str, Any] = {"intercept": np.ones(len(names))}
    for variable in as_list(variables) or table.columns:
        if variable not in table:
            raise unknown("content variable", variable, table.columns)
        column = table.loc[wanted, variable]
        cells = column.astype(object).map(label)
        if cells.isna().any():
            raise InputError(
                f"The content lacks {variable} for {listing(cells.index[cells.isna()])}."
            )
        is_text = np.array([isinstance(cell, str) for cell in cells])
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = list(map(label, column.cat.remove_unused_categories().cat.categories))
        elif 2 * is_text.sum() >= len(cells):
            levels = sorted(set(cells), key=lambda cell: str(cell).casefold())
        else:
            terms[str(variable)] = numbers(column, f"The content variable {variable}")
            continue
        written = dict(zip(cells, column, strict=True))
        terms |= {
            f"{variable}[{written[each]}]": 1.0 * np.array([cell == each for cell in cells])
            for each in levels[1:]
        }
    return pd.DataFrame(terms)
