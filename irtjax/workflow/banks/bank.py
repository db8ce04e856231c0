"""Calibrated items that can score people, with no data of their own."""

from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.atomic import write_atomically
from irtjax.data.export import to_csv
from irtjax.data.read import read_with
from irtjax.data.responses import Responses
from irtjax.errors import InputError, listing
from irtjax.families.base import by_item
from irtjax.model.curves import curves
from irtjax.model.items import Items
from irtjax.model.model import Model
from irtjax.model.population import Population
from irtjax.numerics.programs import on_host, program
from irtjax.workflow.arguments import generator, points_of
from irtjax.workflow.banks import writer
from irtjax.workflow.banks.record import Record
from irtjax.workflow.banks.tables import Reported, nested_index
from irtjax.workflow.display import Displayed, Part, Table, Text
from irtjax.workflow.exchange.writing import exported
from irtjax.workflow.persons import scoring
from irtjax.workflow.specification.categories import category_labels
from irtjax.workflow.specification.predictors import places_among

_log_density, _probabilities = program(Population.log_density), program(Items.probabilities)


class Bank(Displayed):
    """Item parameters, their codes and key, and the population that they were calibrated on."""

    def __init__(self, record: Record, data: Responses | None = None) -> None:
        self.record, self.data = record, data

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: `model`, `n`, the parameters with their standard errors, and `status`.

        Where items differ between groups, there is a row for each item and group.
        """
        return self._by_group("items") if self.record.variants else self._item_table()

    @cached_property
    def options(self) -> pd.DataFrame:
        """By item and option, the parameters of option models."""
        table = self._reported.options(self.record.codebook.names, self.labels)
        return self._by_group("options") if self.record.variants and len(table) else table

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
        """The `mean` and `variance` of ability, with standard errors that are 0 where fixed.

        It is by group, and by dimension where there are several. Under a regression, these are the
        mean at covariates of 0 and the residual variance.
        """
        if self.record.groups is not None:
            return self.record.groups.table(self.record.dimension_names)
        population, errors = self.record.population, self.record.population_errors
        row = {"mean": float(population.mean), "variance": float(population.variance)}
        if errors is not None:
            row |= {"mean_se": errors[0], "variance_se": errors[1]}
        return pd.DataFrame(row, pd.Index(["all"], name="group"))

    @property
    def latent_covariance(self) -> pd.DataFrame:
        """The covariance matrix of abilities in the reference group, given any covariates."""
        groups, names = self.record.groups, list(self.record.dimension_names)
        population = groups.mixture.of_group(groups.reference) if groups else self.record.population
        return pd.DataFrame(np.reshape(population.variance, (len(names), -1)), names, names)

    def group(self, name: Any) -> "Bank":
        """One group's items and population, with its persons if there are data."""
        groups, data = self.record.groups, self.data
        if groups is None or len(groups.names) < 2:
            raise InputError("This bank has no groups. Fit one to data that were read with group=.")
        (at,) = places_among(groups.names, [name], "group").tolist()
        if data is not None:
            data = data.take(np.flatnonzero(data.groups == groups.names[at]))
        return Bank(self.record.of_group(at), data)

    def slopes(self) -> pd.DataFrame:
        """By item and dimension; in the reference group, where items differ."""
        if self.record.dimensions is None:
            raise InputError("This bank has one dimension. Its slopes are in items.")
        names = self.record.dimensions.names
        return self._item_table()[[f"a_{name}" for name in names]].set_axis(names, axis=1)

    @on_host
    def density(self, theta: Any) -> pd.DataFrame:
        """That of ability: a row for each θ, and a column for each group at its mean covariates."""
        index, points = self._points(theta)
        groups = self.record.groups
        populations: dict[Any, Population] = {"all": self.record.population}
        if groups is not None:
            populations = {
                name: groups.mixture.of_group(at) for at, name in enumerate(groups.names)
            }
        found = {
            name: np.exp(_log_density(each, points))[: len(index)]
            for name, each in populations.items()
        }
        return pd.DataFrame(found, index).rename_axis(columns="group")

    @cached_property
    @on_host
    def model(self) -> Model:
        """The pytree that the functions of `irtjax.core` take."""
        record = self.record
        plain = record.dimensions is None
        effects = record.components.effects(record.items) if record.components and plain else None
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

        Several dimensions have `theta_<dimension>`, `se_<dimension>` and `cov_<one>_<other>`.

        Args:
            data: Responses, a path, a frame or an array. Items are matched by name, and read with
                the bank's codes, key and missing codes. A fit scores its own data by default.
            method: `eap`, `map`, `ml`, `wle`, or `eap-sum` for the EAP given the summed score. The
                default is `eap`, or `wle` after a conditional or joint fit.
            scale: The population's mean and SD on a reporting scale, such as `(500, 100)`. It adds
                `scaled`, `scaled_se`, and the `percentile` rank in that population.
            conditional: Take each person's prior from their group and covariates. By default it is
                the pooled population, so that the same answers get the same score.
            unseen: `"missing"` leaves out responses in a category that nobody used in the
                calibration. By default they are refused.
            reading: `missing`, `omitted` and the options of `irtjax.read` that name columns.
        """
        record, responses = self.record, self.responses(data, **reading)
        method = method or ("eap" if record.method == "mml" else "wle")
        table = scoring.score(record, responses, method, unseen, bool(conditional))
        return scoring.on_scale(table, record.population, scale)

    def plausible_values(
        self,
        data: Any = None,
        n: int = 10,
        seed: int | None = None,
        *,
        unseen: str = "refuse",
        **reading: Any,
    ) -> pd.DataFrame:
        """By person, `n` draws from their posterior given their group and covariates.

        The columns are `pv1`, `pv2`..., or `pv1_<dimension>`... Analyse each, and pass the results
        to `irtjax.combine`. The same `seed` gives the same draws on the same machine. The other
        arguments are those of `score`.
        """
        responses = self.responses(data, **reading)
        return scoring.plausible_values(self.record, responses, n, generator(seed), unseen)

    def responses(self, data: Any = None, **reading: Any) -> Responses:
        """`data` as the bank reads them, with its items, codes and key."""
        return read_with(
            self.record.codebook, self._own_data() if data is None else data, **reading
        )

    def probabilities(self, theta: Any) -> pd.DataFrame:
        """P(category | θ): a row for each θ, and a column for each item and category."""
        index, points = self._points(theta)
        chances = np.asarray(on_host(_probabilities)(self.plain(several=True).record.items, points))
        items, categories = np.nonzero(self.record.items.mask())
        columns = self.cell_index(items, categories, "category")
        return pd.DataFrame(chances[items, categories, : len(index)].T, index, columns)

    def information(self, theta: Any) -> pd.DataFrame:
        """Fisher information: a row for each θ, and a column for each item."""
        index, found = self._information(theta)
        return pd.DataFrame(found.T, index, pd.Index(self.record.codebook.names, name="item"))

    def test_information(self, theta: Any) -> pd.Series:
        """The information of all items together, by θ."""
        index, found = self._information(theta)
        return pd.Series(np.nansum(found, axis=0), index, name="information")

    def save(self, path: str | PathLike[str]) -> None:
        """Write the bank as JSON, atomically. It holds no person's data."""
        writer.write(self.record, path)

    def export(
        self, path: str | PathLike[str] | None = None, *, form: str = "ab", D: float = 1.0
    ) -> pd.DataFrame:
        """The parameters as one table for other programs, which `irtjax.load` also reads.

        Its last columns hold the key, the codes and the population, where the scores need them.

        Args:
            path: A CSV file to write it to, atomically.
            form: `ab` for slopes and difficulties, or `slope-intercept` for mirt's columns.
            D: The constant in its exponents, such as 1.702, by which the slopes are divided.
        """
        table = self.plain(several=True)._table_to_export(form, D)
        if path is not None:
            write_atomically(path, to_csv(table))
        return table

    def plain(self, several: bool = False) -> "Bank":
        """Itself, if it has one set of items and, unless `several` will do, one dimension."""
        if self.record.variants is not None:
            raise InputError(
                "These items differ between the groups. Take one group's: fit.group(name)."
            )
        if self.record.dimensions is not None and not several:
            raise InputError(
                "This needs one dimension, and the model has "
                f"{listing(self.record.dimensions.names)}. Fit each alone, with items=."
            )
        return self

    def require_variance(self, what: str) -> None:
        """Refuse, if the bank is from a table that left out the population's."""

    def moved(self, record: Record) -> "Bank":
        """The same bank on another scale."""
        return Bank(record)

    def cell_index(self, items: np.ndarray, categories: np.ndarray, name: str) -> pd.MultiIndex:
        """The names of these items' positions and categories."""
        names = [self.record.codebook.names[item] for item in items]
        labels = [self.labels[i].get(k, k) for i, k in zip(items, categories.tolist(), strict=True)]
        return pd.MultiIndex.from_arrays([names, labels], names=["item", name])

    def _parts(self) -> list[Part]:
        models = ", ".join(self.items["model"].unique())
        shown = self.items.drop(columns="n").filter(regex="(?<!_se)$").dropna(axis=1, how="all")
        return [
            Text([f"Bank({len(self.record.families):,} items: {models})"]),
            Table(shown, most=20),
        ]

    def _table_to_export(self, form: str, D: float) -> pd.DataFrame:
        return exported(self.record, self.items, self.options, form, D)

    def _own_data(self) -> Responses:
        if self.data is None:
            raise InputError("A bank holds no responses. Pass the ones to score as data=.")
        return self.data

    def _item_table(self) -> pd.DataFrame:
        record = self.record
        columns = {"model": by_item(record.families, "name"), "n": record.n_responses.copy()}
        columns |= self._reported.item_columns(record.dimensions.names if record.dimensions else ())
        columns["status"] = np.array(record.statuses)
        return pd.DataFrame(columns, pd.Index(record.codebook.names, name="item"), copy=False)

    def _by_group(self, table: str) -> pd.DataFrame:
        assert self.record.groups is not None
        names = self.record.groups.names
        parts = [getattr(Bank(self.record.of_group(at)), table) for at in range(len(names))]
        joined = pd.concat(parts, keys=names, names=["group"]).swaplevel(0, 1)
        joined = joined.iloc[
            np.argsort(pd.factorize(joined.index.get_level_values(0))[0], kind="stable")
        ]
        return joined.set_axis(nested_index(list(joined.index), joined.index.names))

    @cached_property
    def _reported(self) -> Reported:
        return Reported(self.record.items, self.record.covariances)

    @cached_property
    def labels(self) -> list[dict[int, Any]]:
        """What each item's categories are called."""
        record = self.record
        return list(
            map(
                category_labels,
                record.codebook.items,
                record.families,
                record.categories,
                strict=True,
            )
        )

    @on_host
    def _information(self, theta: Any) -> tuple[pd.Index, np.ndarray]:
        index, points = self.plain()._points(theta)
        found = curves(self.record.items, points[:, 0]).information
        return index, np.asarray(found)[:, : len(index)]

    def _points(self, theta: Any) -> tuple[pd.Index, np.ndarray]:
        """`[point, dimension]`, padded to a power of two so that one compilation serves many."""
        names = self.record.dimension_names
        values = points_of(theta, names)
        index = (
            pd.MultiIndex.from_arrays(values.T, names=names)
            if len(names) > 1
            else pd.Index(values[:, 0], name="theta")
        )
        spare = max(64, 2 ** (len(values) - 1).bit_length()) - len(values)
        return index, np.pad(values, ((0, spare), (0, 0)))
