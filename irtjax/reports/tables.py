"""The report's tables, with headings in words and cells as text."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.reports.review import Review

_HEADINGS = {
    "n": "Responses",
    "item_rest": "Item–rest r",
    "a": "Slope a",
    "b": "Difficulty b",
    "c": "Guessing c",
    "u": "Ceiling u",
    "se": "SE",
    "theta": "Ability θ",
    "scaled_se": "Scaled SE",
    "mean_ability": "Mean ability",
    "point_biserial": "r",
    "percent": "%",
    "thurstonian": "Threshold",
    "mh_p": "p",
    "mh_delta": "Delta",
    "smd": "Score difference",
    "ets_class": "ETS class",
    "rmsea": "RMSEA",
    "df": "df",
    "p": "p",
    "id": "ID",
}
_FORMATS = {"facility": "{:.0%}", "percentile": "{:.1f}"}
_FORMATS |= dict.fromkeys(("p", "mh_p", "rmsea"), "{:.3f}")
_FORMATS |= dict.fromkeys(("percent", "scaled", "scaled_se"), "{:.0f}")


class Table(NamedTuple):
    """The first cell of a row names it."""

    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        """Columns that hold nothing are left out."""
        labels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
        columns = [each for _, each in frame.dropna(axis=1, how="all").items()]
        cells = [[str(label) for label in each] for each in labels] + list(map(_cells, columns))
        return cls(
            [heading(each.name) for each in (*labels, *columns)],
            [False] * len(labels) + [each.dtype.kind in "fiu" for each in columns],
            list(zip(*cells, strict=True)),
        )


def heading(name: Any) -> str:
    name = "id" if name is None else str(name)
    if name in _HEADINGS or name[:1] in "ab" and name[1:2] in "0123456789_":
        return _HEADINGS.get(name, name.replace("_", " ").replace(" se", " SE"))
    return (name[:1].upper() + name[1:]).replace("_se", " SE").replace("_", " ")


def items(review: Review, findings: pd.DataFrame) -> pd.DataFrame:
    """Only the difficulty keeps its standard error. The panels have the others."""
    kinds = findings.dropna(subset="item").drop_duplicates(["item", "kind"])
    flags = kinds.groupby("item", sort=False)["kind"].agg(", ".join).reindex(review.names)
    parts = [flags.rename("attention"), review.items["n"]]
    if review.items["model"].nunique() > 1:
        parts.insert(1, review.items["model"])
    if review.classical is not None:
        classical = review.classical.items
        parts += [
            classical["key"],
            classical["mean" if review.is_ordered else "facility"],
            classical["item_rest"],
        ]
    parts.append(parameters(review).filter(regex="^b_se$|(?<!_se)$"))
    if review.item_fit is not None:
        parts.append(review.item_fit[["infit", "outfit"]])
    return pd.concat(parts, axis=1)


def parameters(review: Review) -> pd.DataFrame:
    """Without the slope where the model makes it 1."""
    table = review.items.drop(columns=["model", "n", "status"])
    unit = "a" in table and (table["a"].dropna() == 1).all()
    return table.drop(columns=["a", "a_se"] if unit else [], errors="ignore")


def scores(review: Review) -> pd.DataFrame:
    data, found = review.data, review.scores
    columns: dict[str, Any] = {}
    if data.groups is not None:
        columns["group"] = np.asarray(data.groups, object)
    if data.counts is not None:
        columns["count"] = data.counts
    columns["n"] = found["n"].to_numpy()
    if review.classical is not None:
        columns["score"] = review.classical.persons["score"].to_numpy()
    columns |= {
        name: each.to_numpy() for name, each in found.filter(regex="^(theta|se|scaled)").items()
    }
    if "theta" in found:
        columns["percentile"] = _percentiles(columns["theta"], data.counts)
    note = found["status"].astype(object).where(found["status"] != "ok").to_numpy(copy=True)
    if review.person_fit is not None:
        note[review.person_fit["flag"].to_numpy()] = "unlikely pattern"
    return pd.DataFrame(columns | {"note": note}, found.index)


def _percentiles(theta: np.ndarray, counts: np.ndarray | None) -> np.ndarray:
    """The share of the persons below, with half of those who are level."""
    place, levels = pd.factorize(theta.round(8), sort=True)
    sizes = np.bincount(place + 1, counts, len(levels) + 1)[1:]
    return np.append(100 * (sizes.cumsum() - sizes / 2) / sizes.sum(), np.nan)[place]


def _cells(column: pd.Series) -> list[str]:
    form = _FORMATS.get(str(column.name), "{:z.2f}") if column.dtype.kind == "f" else "{}"
    if column.dtype.kind == "b":
        return ["yes" * each for each in column]
    return [
        "" if absent else form.format(each)
        for each, absent in zip(column, column.isna(), strict=True)
    ]
