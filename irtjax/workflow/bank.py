"""Calibrated items that can score people, with no data of their own."""

from functools import cached_property
from os import PathLike
from typing import Any

import jax
import numpy as np
import pandas as pd

from irtjax.data.read import read_with
from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.model.curves import Curves, curves
from irtjax.model.model import Model
from irtjax.numerics.programs import on_host
from irtjax.workflow import bank_writer, scoring
from irtjax.workflow.record import Record
from irtjax.workflow.specify import category_labels
from irtjax.workflow.tables import Reported


class Bank:
    """Item parameters, their codes and key, and the population that they were calibrated on."""

    def __init__(self, record: Record) -> None:
        self.record = record

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: `model`, `n`, the parameters with their standard errors, and `status`."""
        record = self.record
        columns = {
            "model": [family.name for family in record.families],
            "n": record.n_responses.copy(),
        }
        columns |= {**self._reported.item_columns(), "status": list(record.statuses)}
        return pd.DataFrame(columns, pd.Index(record.codebook.names, name="item"), copy=False)

    @cached_property
    def options(self) -> pd.DataFrame:
        """By item and option, the parameters of option models."""
        return self._reported.options(self.record.codebook.names, self.labels)

    @cached_property
    def shared(self) -> pd.DataFrame:
        """By parameter and level, what a family's items share, such as `("beta", "rotate")`."""
        return self._reported.shared(self.labels, self.record)

    @cached_property
    def structure(self) -> pd.DataFrame:
        """A componential model's table: `item`, `option` and a column for each operation."""
        record, components = self.record, self.record.components
        if components is None:
            raise InputError("Only a componential model has a structure. Fit one with structure=.")
        counts: Any = components.counts
        cells = np.nonzero(record.items.mask() & counts.any(axis=(1, 2))[:, None])
        index = self.cell_index(cells[0], cells[1], "option")
        return pd.DataFrame(counts[cells].astype(int), index, components.operations).reset_index()

    @cached_property
    def population(self) -> pd.DataFrame:
        """The `mean` and `variance` of ability, with standard errors that are 0 where fixed."""
        population, errors = self.record.population, self.record.population_errors
        row = {"mean": float(population.mean), "variance": float(population.variance)}
        if errors is not None:
            row |= {"mean_se": errors[0], "variance_se": errors[1]}
        return pd.DataFrame(row, pd.Index(["all"], name="group"))

    @property
    def latent_covariance(self) -> pd.DataFrame:
        """The covariance matrix of abilities."""
        return pd.DataFrame([[self.population["variance"].iloc[0]]], ["theta"], ["theta"])

    @cached_property
    @on_host
    def model(self) -> Model:
        """The pytree that the functions of `irtjax.core` take."""
        record = self.record
        effects = record.components.effects(record.items) if record.components else None
        return Model.of(record.items, record.population, record.categories, effects)

    def score(
        self,
        data: Any = None,
        method: str | None = None,
        *,
        scale: Any = None,
        conditional: bool = False,
        unseen: str = "refuse",
        **reading: Any,
    ) -> pd.DataFrame:
        """By person: `theta`, `se`, the number `n` of responses used, and `status`.

        Args:
            data: Responses, a path, a frame or an array. Items are matched by name, and read with
                the bank's codes, key and missing codes. A fit scores its own data by default.
            method: `eap`, `map`, `ml`, `wle`, or `eap-sum` for the EAP given the summed score. The
                default is `eap`, or `wle` after a conditional or joint fit.
            scale: The population's mean and SD on a reporting scale, such as `(500, 100)`. It adds
                `scaled`, `scaled_se`, and the `percentile` rank in that population.
            conditional: Use each person's own group as their prior. With one population it makes
                no difference.
            unseen: `"missing"` leaves out responses in a category that nobody used in the
                calibration. By default they are refused.
            reading: `missing`, `omitted` and the options of `irtjax.read` that name columns.
        """
        record, responses = self.record, self.responses(data, **reading)
        method = method or ("eap" if record.method == "mml" else "wle")
        table = scoring.score(
            record.items, record.population, record.categories, responses, method, unseen
        )
        return scoring.on_scale(table, record.population, scale)

    def responses(self, data: Any = None, **reading: Any) -> Responses:
        """`data` as the bank reads them, with its items, codes and key."""
        return read_with(
            self.record.codebook, self._own_data() if data is None else data, **reading
        )

    def probabilities(self, theta: Any) -> pd.DataFrame:
        """P(category | θ): a row for each θ, and a column for each item and category."""
        index, on_grid = self._curves(theta)
        items, categories = np.nonzero(self.record.items.mask())
        columns = self.cell_index(items, categories, "category")
        return pd.DataFrame(on_grid.probabilities[items, categories].T, index, columns)

    def information(self, theta: Any) -> pd.DataFrame:
        """Fisher information: a row for each θ, and a column for each item."""
        index, on_grid = self._curves(theta)
        return pd.DataFrame(
            on_grid.information.T, index, pd.Index(self.record.codebook.names, name="item")
        )

    def test_information(self, theta: Any) -> pd.Series:
        """The information of all items together, by θ."""
        return self.information(theta).sum(axis=1).rename("information")

    def save(self, path: str | PathLike[str]) -> None:
        """Write the bank as JSON, atomically. It holds no person's data."""
        bank_writer.write(self.record, path)

    def cell_index(self, items: np.ndarray, categories: np.ndarray, name: str) -> pd.MultiIndex:
        """The names of these items' positions and categories."""
        names = [self.record.codebook.names[item] for item in items]
        labels = [self.labels[i].get(k, k) for i, k in zip(items, categories.tolist(), strict=True)]
        return pd.MultiIndex.from_arrays([names, labels], names=["item", name])

    def __repr__(self) -> str:
        return (
            f"Bank({len(self.record.families):,} items: {', '.join(self.items['model'].unique())})"
        )

    def _own_data(self) -> Responses:
        raise InputError("A bank holds no responses. Pass the ones to score as data=.")

    @cached_property
    def _reported(self) -> Reported:
        return Reported(self.record.items, self.record.covariances)

    @cached_property
    def labels(self) -> list[dict[int, Any]]:
        """What each item's categories are called."""
        record = self.record
        return list(map(category_labels, record.codebook.items, record.families, record.categories))

    @on_host
    def _curves(self, theta: Any) -> tuple[pd.Index, Curves]:
        values = abilities(theta)
        # Padding to a power of two lets one compilation serve many lengths.
        padded = np.pad(values, (0, max(64, 2 ** (len(values) - 1).bit_length()) - len(values)))
        on_grid = jax.device_get(curves(self.record.items, padded))
        return pd.Index(values, name="theta"), jax.tree.map(
            lambda x: x[..., : len(values)], on_grid
        )


def abilities(theta: Any, name: str = "theta") -> np.ndarray:
    try:
        values = np.ravel(np.asarray(theta, float))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if not (len(values) and np.isfinite(values).all()):
        raise InputError(f"{name} must be one or more finite numbers.")
    return values
