"""From covariates to the columns of a latent regression."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data import formulas
from irtjax.data.labels import Name, label
from irtjax.data.responses import Responses
from irtjax.data.sources import as_groups
from irtjax.errors import InputError, listing, unknown

MOST_PREDICTORS = 500
_FAR = 6.0  # SDs from 0, past which a column is measured from its mean


@dataclass(frozen=True, eq=False)
class Predictors:
    """`levels` are each variable's categories, or None for numbers; `state` is the formula's.

    The engine sees each column less its `origin`, over its `scale`.
    """

    levels: dict[str, list[Name] | None]
    formula: str | None
    state: dict[str, Any]
    names: tuple[str, ...] = ()
    origins: Any = None
    scales: Any = None

    @classmethod
    def of(
        cls, data: Responses, formula: str | None, rows: np.ndarray
    ) -> tuple["Predictors", np.ndarray]:
        """With the `[predictor, person]` matrix, which is 0 outside the `rows` that count."""
        frame = _covariates(data)
        used, marked = formulas.variables(formula) if formula else (list(frame), [])
        if absent := [name for name in used if name not in frame]:
            raise InputError(f"formula=: {unknown('covariate', absent[0], frame)}")
        levels = {name: _levels(frame[name][rows], name, name in marked) for name in used}
        if sum(len(each or "..") - 1 for each in levels.values()) > MOST_PREDICTORS:
            raise _too_many(levels)
        blank = cls(levels, formula, {})
        names, columns = blank._columns(data, rows)
        if len(names) > MOST_PREDICTORS:
            raise _too_many(levels)
        means = columns.mean(axis=1)
        sds = np.sqrt(
            [np.square(column - mean).mean() for column, mean in zip(columns, means, strict=True)]
        )
        if (flat := sds <= 1e-12 * abs(means)).any():
            raise InputError(
                f"The covariate {listing(np.array(names)[flat])} is the same for every person, so "
                "it has no coefficient. Leave it out of covariates=."
            )
        origins = np.where(abs(means) > _FAR * sds, means, 0)
        found = replace(blank, names=names, origins=origins, scales=sds)
        return found, found._scaled(columns, rows)

    def matrix(self, data: Responses, rows: np.ndarray) -> np.ndarray:
        """The same for other persons."""
        if absent := [name for name in self.levels if name not in _covariates(data, self.levels)]:
            raise InputError(
                f"The data lack the covariate {listing(absent)}. Pass it in covariates=."
            )
        names, columns = self._columns(data, rows)
        if names != self.names:
            raise InputError(f"The covariates give {listing(names)}, not {listing(self.names)}.")
        return self._scaled(columns, rows)

    def known(self, data: Responses) -> np.ndarray:
        """Which persons have every covariate."""
        frame = _covariates(data, self.levels)
        return frame[[name for name in self.levels if name in frame]].notna().all(axis=1).to_numpy()

    def _columns(self, data: Responses, rows: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        given, ids = _covariates(data), data.ids[rows]
        given = given if rows.all() else given[rows]
        typed = {
            name: _typed(given[name], name, levels, ids) for name, levels in self.levels.items()
        }
        frame = pd.DataFrame(typed, copy=False)
        if self.formula:
            frame = formulas.evaluate(self.formula, frame, self.state)
        elif any(self.levels.values()):
            parts = (_indicators(name, frame[name], levels) for name, levels in self.levels.items())
            frame = pd.concat(parts, axis=1)
        columns = np.array([each.to_numpy(float) for _, each in frame.items()])
        if not (finite := np.isfinite(columns)).all():
            at, row = np.argwhere(~finite)[0]
            raise InputError(
                f"The covariate {frame.columns[at]} is not finite for person {ids[row]}."
            )
        return tuple(frame.columns), columns

    def _scaled(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        columns -= self.origins[:, None]
        columns /= self.scales[:, None]
        if rows.all():
            return columns
        matrix = np.zeros((len(columns), len(rows)))
        matrix[:, rows] = columns
        return matrix


def _covariates(data: Responses, wanted: Any = ()) -> pd.DataFrame:
    if data.persons.covariates is None:
        which = f"the covariates {listing(wanted)}" if wanted else "covariates"
        raise InputError(f"This needs {which}, and the data have none. Name them in covariates=.")
    return data.persons.covariates


def _levels(values: pd.Series, name: str, marked: bool) -> list[Name] | None:
    if values.dtype == object and not marked:
        word = next(cell for cell in values.dropna() if isinstance(label(cell), str))
        raise InputError(
            f"The covariate {name} mixes numbers with words such as {word!r}. Leave a missing cell "
            f"empty. If these are categories, write covariates='~ C({name})'."
        )
    if values.dtype.kind == "f" and not marked:
        return None
    cells = values.map(label) if values.dtype.kind == "f" else values
    levels = as_groups(cells, from_file=False).categories.tolist()
    if len(levels) < 2:
        raise InputError(f"The covariate {name} is the same for every person. Leave it out.")
    return [int(each) if isinstance(each, float) and each.is_integer() else each for each in levels]


def _typed(values: pd.Series, name: str, levels: list[Name] | None, ids: pd.Index) -> Any:
    if (gaps := values.isna().to_numpy()).any():
        raise InputError(
            f"The covariate {name} is missing for {gaps.sum():,} of the persons, such as "
            f"{ids[gaps.argmax()]}. Fill it in, make the gap a category of its own, or leave out "
            "those rows."
        )
    if levels is None:
        if values.dtype.kind != "f":
            raise InputError(f"The covariate {name} must be numbers, as it was in the calibration.")
        return values.to_numpy()
    index, seen = pd.factorize(values)
    places = places_among(levels, seen, f"category of {name}")
    return pd.Categorical.from_codes(places[index], pd.Index(levels, dtype=object))


def places_among(known: Any, found: Any, kind: str) -> np.ndarray:
    """Where each label stands among those of a calibration: as written, or else as it reads."""
    exact, loose = ({read(name): at for at, name in enumerate(known)} for read in (str, label))
    places = [exact.get(str(name), loose.get(label(name), -1)) for name in found]
    if -1 in places:
        raise unknown(kind, list(found)[places.index(-1)], known)
    return np.array(places, int)


def _indicators(name: str, values: pd.Series, levels: list[Name] | None) -> Any:
    """The first category is the one that the others are compared with."""
    if levels is None:
        return values
    return pd.get_dummies(values, drop_first=True).rename(columns=lambda level: f"{name}[{level}]")


def _too_many(levels: dict[str, list[Name] | None]) -> InputError:
    name = max(levels, key=lambda name: len(levels[name] or ()))
    cause = f" {name} alone has {len(levels[name] or ()):,} categories." * bool(levels[name])
    return InputError(f"A regression takes up to {MOST_PREDICTORS} columns.{cause}")
