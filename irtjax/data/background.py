"""What a table says of its persons besides their responses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data import formulas
from irtjax.data.labels import Name, as_list, label
from irtjax.data.sources import as_groups
from irtjax.errors import InputError


class Columns(NamedTuple):
    """Those that a calibration did not take for items. Its bank knows them again in new data."""

    group: Name | None = None
    covariates: tuple[Name, ...] = ()
    others: tuple[Name, ...] = ()


@dataclass(frozen=True, eq=False)
class Persons:
    """By row. A covariate is numbers, a categorical, or objects if it mixes numbers and words."""

    covariates: pd.DataFrame | None = None
    formula: str | None = None
    weights: np.ndarray | None = None
    clusters: np.ndarray | None = None

    @property
    def is_sample(self) -> bool:
        """Whether persons were not drawn one by one with equal chances."""
        return self.weights is not None or self.clusters is not None

    def take(self, rows: np.ndarray) -> "Persons":
        covariates = None if self.covariates is None else self.covariates.iloc[rows]
        weights, clusters = (x if x is None else x[rows] for x in (self.weights, self.clusters))
        return Persons(covariates, self.formula, weights, clusters)


def covariate_sources(given: Any, frame: pd.DataFrame) -> tuple[dict[str, Any], str | None]:
    """By name, each covariate's column or values; and the formula, if `given` is one."""
    if (
        isinstance(given, str)
        and given.strip() not in map(str, frame)
        and set(given) & set("~+*:(")
    ):
        return {name: name for name in formulas.variables(given)[0]}, given
    if isinstance(given, pd.DataFrame | Mapping):
        return {str(name): values for name, values in given.items()}, None
    if np.ndim(given) == 2:
        return {f"x{at + 1}": column for at, column in enumerate(np.asarray(given).T)}, None
    listed = as_list(given) if np.size(given) < len(frame) else []
    if listed or np.ndim(given) == 0 or not len(given):
        return {str(name).strip(): name for name in listed or as_list(given)}, None
    if isinstance(given, list | tuple) and all(str(name) in map(str, frame) for name in given):
        return {str(name): name for name in given}, None
    return {str(getattr(given, "name", None) or "x1"): given}, None


def as_covariate(values: pd.Series, from_file: bool) -> Any:
    if isinstance(values.dtype, pd.CategoricalDtype) and not from_file:
        return as_groups(values, from_file)
    numbers, words = _numbers(values)
    if not words.any():
        return numbers
    levels = as_groups(values, from_file)
    return levels if np.isnan(numbers).all() else np.asarray(levels, object)


def as_weights(values: pd.Series) -> np.ndarray:
    weights, _ = _numbers(values)
    if (wrong := ~(weights >= 0) | np.isinf(weights)).any():
        shown = label(values.iloc[wrong.argmax()])
        raise InputError(
            f"weights= must be numbers from 0 up, but row {wrong.argmax() + 1} has "
            f"{'nothing' if shown is None else shown}."
        )
    if not weights.any():
        raise InputError("weights= are all 0.")
    return weights


def as_clusters(values: pd.Series, from_file: bool) -> np.ndarray:
    """Numbers from 0."""
    codes = as_groups(values, from_file).codes.astype(np.intp)
    if codes.min() < 0:
        raise InputError(
            f"cluster= must name every person's, but row {codes.argmin() + 1} has none."
        )
    return codes


def _numbers(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The cells with all their digits, NaN unless they are numbers; and which are words."""
    if pd.api.types.is_numeric_dtype(values.dtype):
        return values.to_numpy(float, na_value=np.nan), np.zeros(len(values), bool)
    index, distinct = pd.factorize(values)
    texts = pd.Series(np.asarray(distinct, object)).astype(str).str.strip()
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
    whole, grouped = (
        texts.str.fullmatch(x).to_numpy(bool) for x in (r"\d+", r"[1-9]\d{0,2}[.,]\d{3}")
    )
    # Beside 987, a cell such as 1,234 has a thousands separator and no decimals.
    mixed = whole.any() and grouped.any() and (whole | grouped | np.isnan(numbers)).all()
    if mixed and np.median(numbers[whole]) > 3 * np.median(numbers[grouped]):
        raise InputError(
            f"{values.name or 'A column'} has numbers such as {texts[grouped].iloc[0]} and "
            f"{texts[whole].iloc[0]}. Save it with no thousands separators."
        )
    numbers = np.append(numbers, np.nan)
    words = np.zeros(len(numbers), bool)
    for at in np.flatnonzero(np.isnan(numbers[:-1])):
        spelled = label(distinct[at])
        words[at] = isinstance(spelled, str)
        numbers[at] = np.nan if words[at] or spelled is None else spelled
    return numbers[index], words[index]
