"""From a table in any known form to each item's model, and parameters in irtjax's own columns."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.labels import Name, by_position
from irtjax.errors import InputError, listing
from irtjax.families.base import Family
from irtjax.families.catalog import FAMILIES, as_family
from irtjax.workflow.exchange import tam
from irtjax.workflow.exchange.rows import Row, Rows
from irtjax.workflow.exchange.sheet import Sheet
from irtjax.workflow.specification.values import other_family

BINARY = ("rasch", "1pl", "2pl", "3pl", "4pl", "ogive")
ORDERED = ("pcm", "rsm", "gpcm", "grm")
MODELS = (*BINARY, *ORDERED, "nominal")
UNCALIBRATED = ("all right", "all wrong", "all in one category", "no responses")
UNIT_TOLERANCE = 0.005  # a slope of 1 may be printed as 0.588, with D = 1.7
_OTHER_NAMES = {"graded": "grm", "gr": "grm", "gpc": "gpcm", "pc": "pcm", "nrm": "nominal"}
_MODELS_OF = {
    "binary": BINARY + ORDERED,
    "ordered": ORDERED,
    "shifted": ORDERED[:3],
    "grm": ("grm",),
    "intercepts": ("grm",),
    "gpcm": (*ORDERED[:3], "nominal"),
    "nominal": ("nominal",),
}
_OWN_COLUMNS = r"[abcu]|intercept\d*|(b|tau|slope)\d+"
_PARAMETERS = rf"{_OWN_COLUMNS}|d|(a|ak|c|d|step|taucat|axsicat)\d+|xsi|D"


class Parameters:
    """`wanted` has the model that `model=` or the table names for each item, or None.

    Unless it is `exact`, a name holds only for the items of its kind.

    Attributes:
        is_foreign: Its columns are another program's, which no default of irtjax speaks for.
        is_exchangeable: Its models are ones that other programs have, with a row for each item.
    """

    def __init__(self, source: Any, model: Any = None, exact: bool = False) -> None:
        self.sheet = sheet = Sheet(source)
        self.is_foreign = _is_foreign(sheet)
        self._is_xsi = tam.is_xsi_table(sheet)
        if self._is_xsi:
            self.sheet = sheet = tam.steps_of_xsi(sheet)
        self._for_all = not exact and "model" not in sheet
        index = sheet.table.index
        if index.nlevels == 1 and index.has_duplicates and "group" not in sheet:
            raise InputError(
                f"The table has several rows for {listing(index[index.duplicated()].unique())}. "
                "Keep one for each item."
            )
        self.is_exchangeable = index.nlevels == 1 and index.is_unique
        self.wanted = self._wanted(model) if self.is_exchangeable else []
        self.is_exchangeable &= not sheet.matching("logit[cu]") and all(
            each is None or (each.name in MODELS and each == FAMILIES[each.name])
            for each in self.wanted
        )
        self.statuses = [
            next((x for x in UNCALIBRATED if text.startswith(x)), "ok")
            for text in sheet.texts("status")
        ]

    def table(self, D: Any = None, deviations: str | None = None) -> pd.DataFrame:
        """By item: `model`, and slopes and intercepts with D = 1."""
        sheet, wanted = self.sheet, [each.name if each else None for each in self.wanted]
        self._require_model(wanted)
        if tam.is_item_table(sheet):
            rows, dimensions = tam.item_rows(sheet)
        else:
            found = Rows(sheet, deviations, "rsm" in wanted)
            rows, dimensions = [found.at(at) for at in range(len(sheet))], found.dimensions
        given = zip(sheet.names, rows, self.statuses, strict=True)
        if empty := [x for x, row, status in given if row.is_empty and status == "ok"]:
            raise InputError(
                f"The table lacks parameters of {listing(empty)}. It needs columns such as a and "
                f"b, or a1 and d, and it has {listing(sheet.table.columns, 8)}."
            )
        D = self._scaling(D)
        if D != 1 and "ogive" in wanted:
            raise InputError("D= is for logistic models, not the ogive. Leave it out.")
        rows = [_scaled(row, D) for row in rows]
        is_rasch = all(_has_unit_slopes(row, 1e-7) for row in rows)
        made = []
        for name, row, choice in zip(sheet.names, rows, wanted, strict=True):
            model = _model(name, row, choice, is_rasch, self._for_all)
            made.append({"model": model} | _columns(name, row, model, dimensions))
        table = pd.DataFrame(made, pd.Index(sheet.names, name="item"))
        _require_shared_steps(table)
        return table

    def evident_families(self) -> dict[str, Family]:
        """By item name; none unless the table settles every item's."""
        try:
            return {str(x): FAMILIES[model] for x, model in self.table()["model"].items()}
        except InputError:
            return {}

    def _wanted(self, model: Any) -> list[Family | None]:
        names, listed = self.sheet.names, self.sheet.texts("model")
        chosen = by_position(model, names, "model=") if isinstance(model, Mapping) else None
        found = []
        for at, text in enumerate(listed):
            family = _family(model if chosen is None else chosen.get(at))
            is_plain = (
                family is not None and family == FAMILIES.get(family.name) and family.name in MODELS
            )
            if family is not None and is_plain and text and _family(text) != family:
                raise other_family("The table", names[at], text, family)
            found.append(family or _family(text or None))
        return found

    def _require_model(self, wanted: list[str | None]) -> None:
        if self._is_xsi and not set(wanted) <= {"rasch", "pcm", "rsm"}:
            raise InputError(
                "TAM's mod$xsi has no slopes. If the model has none either, pass model='rasch', "
                "'pcm' or 'rsm'. Otherwise write mod$item."
            )
        if self.sheet.written("a") == "alpha" and None in wanted:
            raise InputError(
                "TAM's mod$item_irt leaves out guessing and slopes by category. If the model has "
                "neither, name it with model=. Otherwise write mod$item."
            )

    def _scaling(self, D: Any) -> float:
        sheet, own = self.sheet, self.sheet.constant("D")
        if D is None and np.isnan(own) and sheet.written("a") not in ("", "a", "alpha", "dscrmn"):
            raise InputError(
                f"The table does not say whether its {sheet.headings['a']} goes with a constant D. "
                "Pass D=1.7 for NAEP, TIMSS and PISA, D=1.702 for the normal metric, or D=1 for "
                "the logistic one."
            )
        if D is not None and abs(own - scaling(D)) > 0:
            raise InputError(f"The table has D = {own:g} in a column. Leave out D=.")
        return scaling(D) if D is not None else 1.0 if np.isnan(own) else own


def foreign(source: Any) -> Parameters | None:
    """A table with a row for each item, if it is in another program's columns."""
    sheet = Sheet(source)
    # Option models have an alpha and a beta too, and TAM's table has both.
    spelled = {sheet.written(name) for name in sheet.matching(_PARAMETERS)}
    if not _is_foreign(sheet) or spelled < {"alpha", "beta"} or not _has_plain_models(sheet):
        return None
    found = Parameters(sheet.table)
    return found if found.is_exchangeable else None


@contextmanager
def by_way_of_a_bank() -> Iterator[None]:
    """Around the reading of a table by a function that lacks the options of `irtjax.bank`."""
    try:
        yield
    except InputError as error:
        if not re.search(r"\b(D|deviations|categories|variance)=", str(error)):
            raise
        raise InputError(f"{error} Give that to irtjax.bank, and use the bank here.") from None


def scaling(D: Any) -> float:
    if not isinstance(D, Real) or not 0 < float(D) < np.inf:
        raise InputError(f"D= must be a positive number, such as 1 or 1.702, not {D!r}.")
    return float(D)


def _has_plain_models(sheet: Sheet) -> bool:
    return {text.lower() for text in sheet.texts("model")} <= {"", *MODELS, *_OTHER_NAMES}


def _is_foreign(sheet: Sheet) -> bool:
    own = [name for name in sheet.matching(_OWN_COLUMNS) if sheet.headings[name] == name]
    return len(own) < len(sheet.matching(_PARAMETERS))


def _family(model: Any) -> Family | None:
    if isinstance(model, str):
        model = None if model.lower() == "auto" else _OTHER_NAMES.get(model.lower(), model)
    return None if model is None else as_family(model)


def _scaled(row: Row, D: float) -> Row:
    is_implied = D != 1 and len(row.intercepts) and np.isnan(row.slopes).all()
    slopes = np.full(1, D) if is_implied else D * row.slopes
    lines = row.lines and (D * row.lines[0], D * row.lines[1])
    return row._replace(slopes=slopes, intercepts=D * row.intercepts, lines=lines)


def _has_unit_slopes(row: Row, tolerance: float) -> bool:
    """The first that it has, since a testlet's or a specific dimension's may follow."""
    slopes = row.slopes[np.nan_to_num(row.slopes) != 0] if len(row.slopes) > 1 else row.slopes
    return row.kind != "nominal" and not (abs(slopes[:1] - 1) > tolerance).any()


def _model(name: Name, row: Row, wanted: str | None, is_rasch: bool, for_all: bool) -> str:
    """`for_all` lets the columns of an item of another kind speak for it."""
    needs = "4pl" if row.u < 1 else "3pl" if abs(row.c) > 0 else None
    single = len(row.intercepts) < 2 and row.kind != "nominal"
    if needs and not single:
        raise InputError(f"{name} has both steps and an asymptote, as no model of irtjax has.")
    if for_all and wanted and not row.is_empty:
        if row.kind == "binary" and wanted not in BINARY:
            wanted = "rasch" if wanted in ("pcm", "rsm") else None
        elif row.kind == "nominal" and wanted in ORDERED:
            wanted = None
        elif not single and wanted in BINARY:
            wanted = "pcm" if wanted == "rasch" else None
    if wanted is None and row.kind in ("ordered", "shifted", "intercepts") and not single:
        raise InputError(
            f"The steps of {name} could be those of a graded or of a partial credit model. Pass "
            "model='grm' or model='gpcm', or name each item's in a column called model."
        )
    if wanted is None:
        if row.kind in ("grm", "nominal"):
            return row.kind
        if row.kind == "binary" or needs:
            return needs or ("rasch" if is_rasch else "2pl")
        return "pcm" if is_rasch else "gpcm"
    allowed = (*_MODELS_OF["binary" if single else row.kind], *["nominal"] * bool(row.lines))
    if needs:
        allowed = (needs, "4pl")
    if wanted not in allowed and not row.is_empty:
        raise InputError(
            f"The parameters of {name} are those of {' or '.join(dict.fromkeys(allowed))}, not of "
            f"{wanted}. Change model=, or leave it out."
        )
    if FAMILIES[wanted].sets_unit and not _has_unit_slopes(row, UNIT_TOLERANCE):
        raise InputError(
            f"{name} has the slope {np.nansum(row.slopes):.4g} on the logistic metric, and under "
            f"{wanted} that is 1. Change model= or D=."
        )
    return wanted


def _columns(name: Name, row: Row, model: str, dimensions: list[str]) -> dict[str, float]:
    def numbered(stem: str, values: np.ndarray) -> dict[str, float]:
        return {f"{stem}{k}": value for k, value in enumerate(values, 1)}

    if model == "nominal":
        if dimensions:
            raise InputError(f"{name} is nominal, and a table gives such items one dimension only.")
        return (
            numbered("slope", row.lines[0]) | numbered("intercept", row.lines[1])
            if row.lines
            else {}
        )
    slopes = dict(zip([f"a_{each}" for each in dimensions] or ["a"], row.slopes, strict=True))
    if not len(row.intercepts):
        return slopes
    if model == "rsm":
        location = np.nanmean(row.intercepts)
        return slopes | {"intercept": location} | numbered("tau", location - row.intercepts)
    if model in ORDERED:
        return slopes | numbered("intercept", row.intercepts)
    asymptotes = {"3pl": {"c": row.c}, "4pl": {"c": row.c, "u": row.u}}.get(model, {})
    return slopes | {"intercept": row.intercepts[0]} | asymptotes


def _require_shared_steps(table: pd.DataFrame) -> None:
    """Among the items that have the same steps."""
    steps = table.filter(regex=r"^tau\d").dropna(how="all")
    for _, rows in steps.groupby([str(each) for each in steps.isna().to_numpy().tolist()]):
        if (differ := (abs(rows - rows.iloc[0]) > 0.02).any(axis=1)).any():
            raise InputError(
                f"Under the rsm all items have the same step deviations, but those of "
                f"{listing(rows.index[differ])} differ from {rows.index[0]}'s. Pass model='pcm'."
            )
