"""Values that a user gives for the effects of a componential model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.labels import numbers
from irtjax.errors import InputError, unknown
from irtjax.workflow.specification.components import Components, level_key


class EffectValues:
    """`vector` follows the components' labels, on the scale of estimation, with NaN for none."""

    def __init__(self, components: Components | None, option: str) -> None:
        self._labels, self._option = components.labels if components else [], option
        self.family = components.family if components else None
        self.names = {name for p, _ in self._labels for name in (p.name, p.reported_name)}
        self.vector = np.full(len(self._labels), np.nan)

    def add(self, name: str, value: Any) -> None:
        """One value for all levels, or a mapping by level."""
        kind = {
            level_key(level): (at, p, level)
            for at, (p, level) in enumerate(self._labels)
            if name in (p.name, p.reported_name)
        }
        if not isinstance(value, Mapping | pd.Series):
            if np.ndim(value):
                raise InputError(
                    f"{self._option}: {name} takes one value, or a mapping by operation."
                )
            value = {level: value for *_, level in kind.values()}
        given = dict(value)
        for level, number in zip(
            given, numbers(given.values(), f"{self._option}: {name}"), strict=True
        ):
            if level_key(level) not in kind:
                known = (level for *_, level in kind.values())
                raise InputError(f"{self._option}: {unknown(f'{name} of', level, known)}")
            at, p, _ = kind[level_key(level)]
            self.vector[at] = p.form.invert(number, {}) if p.form and name != p.name else number
            if np.isnan(self.vector[at]) and not np.isnan(number):
                raise InputError(f"{self._option}: {name} cannot be {number}.")

    def of_kind(self, name: str) -> np.ndarray:
        return self.vector[[p.name == name for p, _ in self._labels]]

    def add_fitted(self, other: Components) -> None:
        """The effects that another fit has in common with these."""
        assert other.estimates is not None
        found = other.positions(self._labels)
        self.vector[found >= 0] = other.estimates[found[found >= 0]]
