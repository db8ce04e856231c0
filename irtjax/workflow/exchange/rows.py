"""What the numbers in each row of a table mean: irtjax's columns, mirt's, and published ones."""

from typing import NamedTuple

import numpy as np

from irtjax.errors import InputError, listing, unknown
from irtjax.workflow.exchange.sheet import Sheet, given

NOTHING = np.zeros(0)
_SIGNS = {"add": 1, "subtract": -1}
_ROUNDING = 0.03  # of a sum or product of values that were printed with two decimals


class Row(NamedTuple):
    """One item as slopes by dimension and intercepts by step, before any constant D.

    `kind` is `binary`, `grm`, `gpcm` or `nominal`. Where the columns do not show the model of an
    item with steps, it is `ordered`, `shifted` or `intercepts`, by how those are written. `lines`
    are the slopes and intercepts by category, if the table has those.
    """

    kind: str
    slopes: np.ndarray
    intercepts: np.ndarray
    c: float = np.nan
    u: float = np.nan
    lines: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def is_empty(self) -> bool:
        return not (len(self.intercepts) or self.lines)

    @classmethod
    def of_lines(cls, slopes: np.ndarray, scores: np.ndarray, intercepts: np.ndarray) -> "Row":
        """From category logits `scores * slopes @ θ + intercepts`, NaN for unused categories."""
        used, lines = np.flatnonzero(~np.isnan(intercepts)), (slopes[0] * scores, intercepts)
        if not np.allclose(np.diff(scores[used]), np.diff(used), atol=1e-6):
            return cls("nominal", slopes, NOTHING, lines=lines)
        steps = np.full(len(intercepts) - 1, np.nan)
        steps[used[1:] - 1] = np.diff(intercepts[used]) / np.diff(used)
        return cls("gpcm", slopes, steps, lines=lines)


class Rows:
    """`dimensions` names the columns of slopes, if there are several."""

    def __init__(self, sheet: Sheet, deviations: str | None, is_rsm: bool) -> None:
        if deviations is not None and deviations not in _SIGNS:
            raise unknown("value of deviations=", deviations, _SIGNS)
        if odd := sheet.matching(r"s|logs|(log)?rho1|t1|xi1|omega"):
            raise InputError(
                f"The column {sheet.headings[odd[0]]} belongs to a model that irtjax does not "
                "have. If it is no parameter, remove it."
            )
        self._sheet, self._sign = sheet, _SIGNS.get(deviations or "")
        self._scalars = {
            name: sheet.numbers(name) for name in ("a", "b", "c", "u", "d", "intercept")
        }
        self._vectors = {
            name: sheet.vectors(name, first)
            for first, names in enumerate([["ak"], ["a", "b", "c", "d", "step", "tau", "taucat"]])
            for name in names
        }
        self._vectors |= {name: sheet.vectors(name) for name in ("slope", "intercept")}
        self._lowest, self._adds_tau = sheet.numbers("d0"), is_rsm
        self._slopes, self.dimensions = self._slopes_by_dimension()
        # Steps average to the item's location, and deviations from it to 0.
        self._deviate = {name: self._sum_to_zero(name) for name in ("b", "step")}

    def at(self, place: int) -> Row:
        x = {name: column[place] for name, column in self._scalars.items()}
        v = {name: given(rows[place]) for name, rows in self._vectors.items()}
        name, slopes, has_location = self._sheet.names[place], self._slopes[place], x["b"] == x["b"]
        by_category = len(v["slope"]) or (len(v["a"]) > 1 and len(v["c"]) > 1)
        if by_category and np.isnan([x["a"], x["b"], x["d"]]).all():
            pair = (v["slope"], v["intercept"]) if len(v["slope"]) else (v["a"], v["c"])
            return Row("nominal", np.full(1, np.nan), NOTHING, lines=pair)
        if len(v["c"]) or (x["d"] == x["d"] and len(v["d"])):
            raise InputError(
                f"The parameters of {name} are in no form that irtjax reads. It takes the columns "
                "a and b, b1, b2..., or mirt's a1 and d, d1, d2..."
            )
        if x["c"] < 0 and "a2" in self._sheet:
            raise InputError(
                f"mirt gave the asymptote of {name} as a logit. With several dimensions, write "
                "its table without IRTpars=TRUE."
            )
        if len(v["ak"]):
            intercepts = np.append(self._lowest[place], v["d"])
            if not np.array_equal(np.isnan(v["ak"]), np.isnan(intercepts)):
                raise InputError(f"{name} needs a d for each of ak0, ak1... The table lacks some.")
            return Row.of_lines(slopes, v["ak"], intercepts)
        if self._lowest[place] == self._lowest[place] and not has_location:
            intercepts = np.append(self._lowest[place], v["d"])
            return Row.of_lines(slopes, np.arange(len(intercepts)), intercepts)
        if len(v["d"]) and not has_location:
            kind = "grm" if "a1" in self._sheet else "intercepts"
            return Row(kind, slopes, v["d"], x["c"], x["u"])
        if len(v["intercept"]):
            return Row("ordered", slopes, v["intercept"], x["c"], x["u"])
        if len(steps := self._steps(name, x["b"], v)):
            if "a1" in self._sheet and self._sheet.written("c") == "c" and x["c"] == x["c"]:
                return self._shifted(name, slopes, steps, x["c"])
            kind = "gpcm" if len(v["taucat"]) else "ordered"
            return Row(kind, slopes, -self._slope(name, slopes) * steps, x["c"], x["u"])
        return Row("binary", slopes, given([self._intercept(name, slopes, x)]), x["c"], x["u"])

    def _intercept(self, name: object, slopes: np.ndarray, x: dict[str, float]) -> float:
        if np.isnan(x["b"]) or not np.isnan(x["intercept"]):
            return x["d"] if np.isnan(x["intercept"]) else x["intercept"]
        intercept = -self._slope(name, slopes) * x["b"]
        if abs(intercept - x["d"]) > _ROUNDING * (1 + abs(intercept)):
            raise InputError(
                f"{name} has both b and d, and d is not its intercept. If d is the upper "
                "asymptote, call that column u."
            )
        return intercept

    def _steps(self, name: object, location: float, v: dict[str, np.ndarray]) -> np.ndarray:
        """The difficulties of an item's steps, however they are written."""
        stem = next((x for x in ("b", "step", "d", "tau", "taucat") if len(v[x])), None)
        if stem is None:
            return NOTHING
        values, sign = v[stem], self._sign
        if stem in self._deviate and (np.isnan(location) or not (sign or self._deviate[stem])):
            if stem == "b" or not abs(np.nanmean(values) - location) > _ROUNDING:
                return values
        elif stem == "taucat" or (stem == "tau" and self._adds_tau):
            sign = sign or 1
        if sign is None:
            first = self._sheet.headings[f"{stem}1"]
            raise InputError(
                f"The steps of {name} could be its location minus {first}... or plus them. Pass "
                "deviations='subtract', as for NAEP, TIMSS, PISA and PARSCALE, or "
                "deviations='add', as for ConQuest and Winsteps."
            )
        if values[-1] == 0:
            raise InputError(
                f"The last step deviation of {name} is exactly 0, so it could be a step or a "
                "filler. Leave the cell empty if there is no such step, or else write 1e-9."
            )
        return location + sign * values

    def _shifted(self, name: object, slopes: np.ndarray, steps: np.ndarray, shift: float) -> Row:
        """mirt's rsm and gpcmIRT. Its two graded rating scale models have the same columns."""
        if shift and self._slope(name, slopes) != 1:
            raise InputError(
                f"{name} has mirt's columns for a graded rating scale model, which irtjax does "
                "not read. Fit it in mirt with itemtype 'graded'."
            )
        return Row("shifted", slopes, -self._slope(name, slopes) * (steps - shift))

    def _slope(self, name: object, slopes: np.ndarray) -> float:
        """The one that a difficulty goes with: 1 if the table has none."""
        if np.count_nonzero(np.nan_to_num(slopes)) > 1:
            raise InputError(
                f"{name} has slopes on several dimensions, so it needs intercepts in place of b."
            )
        return 1.0 if np.isnan(slopes).all() else float(np.nansum(slopes))

    def _sum_to_zero(self, stem: str) -> bool:
        values, locations = self._vectors[stem], self._scalars["b"]
        rows = ((~np.isnan(values)).sum(axis=1) > 1) & ~np.isnan(locations)
        centred = (abs(np.nansum(values[rows], axis=1)) < _ROUNDING).all()
        return bool(centred and (abs(locations[rows]) > _ROUNDING).any())

    def _slopes_by_dimension(self) -> tuple[np.ndarray, list[str]]:
        sheet, single, numbered = self._sheet, self._scalars["a"], self._vectors["a"].copy()
        named = sheet.matching(r"a_(?!(.*_)?se$).*")
        if len(named) > 1 and "a" not in sheet:
            return np.column_stack(list(map(sheet.numbers, named))), [x[2:] for x in named]
        # Beside c1, c2..., mirt's a1, a2... are the slopes of a nominal item's categories.
        numbered[~np.isnan(self._vectors["c"]).all(axis=1)] = np.nan
        count = len(given(np.fmax.reduce(numbered, axis=0)))
        if count > 1 and np.isnan(single).all():
            return numbered[:, :count], [f"F{k + 1}" for k in range(count)]
        if count > 1:
            slopes = (sheet.headings[name] for name in sheet.matching(r"a\d*"))
            raise InputError(f"The table has the slopes {listing(slopes)}. Keep a, or a1, a2...")
        return (np.where(np.isnan(single), numbered[:, 0], single) if count else single)[
            :, None
        ], []
