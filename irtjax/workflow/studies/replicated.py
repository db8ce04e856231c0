"""The estimates of many replications in their reported form, beside the truth."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from irtjax.analysis.replications import Replication, Study
from irtjax.model.items import Items
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.tables import Reported, effect_scales

_TOGETHER = 50  # replications that are reported as one long test
Row = tuple[tuple[str, Any, Any], np.ndarray, np.ndarray]


class Replicated:
    """Collects replications. Each row is a parameter: its kind, item and level."""

    def __init__(self, bank: Bank, study: Study) -> None:
        self._bank, self._study = bank, study
        self._waiting: list[Replication] = []
        self._parts: list[np.ndarray] = []

    def add(self, replication: Replication) -> None:
        if replication.information is not None:
            replication = replication._replace(
                information=replication.information._replace(joint=None)
            )
        self._waiting.append(replication)
        if len(self._waiting) == _TOGETHER:
            self._report()

    def arrays(self) -> tuple[list[tuple], np.ndarray, np.ndarray, np.ndarray]:
        """The labels, true values, estimates and errors of the parameters that were estimated."""
        if self._waiting:
            self._report()
        estimates, errors = np.concatenate(self._parts, axis=-1)
        constant = np.isclose(estimates, self._true[:, None], rtol=1e-9, atol=1e-12) | np.isnan(
            estimates
        )
        kept = ~np.isnan(self._true) & (~constant.all(axis=1) | np.isnan(estimates).all(axis=1))
        labels = [label for label, keep in zip(self._labels, kept, strict=True) if keep]
        return labels, self._true[kept], estimates[kept], errors[kept]

    def _report(self) -> None:
        done, self._waiting = self._waiting, []
        self._labels, *columns = zip(*self._of_items(done), *self._of_border(done), strict=True)
        values, errors = map(np.array, columns)
        self._true, values, errors = values[:, 0], values[:, 1:], errors[:, 1:]
        values[:, [not each.converged for each in done]] = np.nan
        self._parts.append(np.stack([values, np.where(np.isnan(values), np.nan, errors)]))

    def _of_items(self, done: list[Replication]) -> Iterator[Row]:
        """The truth comes first, and fills the spare places so that the shape is always one."""
        items, names, size = self._study.items, self._bank.record.codebook.names, len(done) + 1
        values = np.tile(items.host_values(), (_TOGETHER + 1, 1, 1))
        values[1:size] = [each.values for each in done]
        proper = np.array([np.ones(len(names), bool), *(each.proper for each in done)])
        covariances = None
        if self._study.places is not None:
            covariances = np.zeros((*values.shape, values.shape[-1]))
            covariances[1:size] = [each.information.by_item for each in done]
            covariances = np.concatenate(covariances)
        reported = Reported(_repeated(items).with_values(np.concatenate(values)), covariances)
        shared = {q.name for q in reported.quantities if q.shared}
        for q in reported.quantities:
            if q.per == "operation" or (q.name in shared and not q.shared):
                continue
            columns = q.columns[: len(q.columns) // len(values)]
            found, errors = (
                x.reshape(len(values), len(columns), -1)[:size]
                for x in (q.estimates, q.estimates * np.nan if q.errors is None else q.errors)
            )
            found = np.where(proper[:, columns, None] | q.shared, found, np.nan)
            kind = f"{q.name} by step" if q.per == "step" and not q.shared else q.name
            rows = [np.isnan(found[0]).sum(axis=1).argmin()] if q.shared else range(len(columns))
            for row, k in ((row, k) for row in rows for k in range(found.shape[2])):
                levels = {"category": self._bank.labels[columns[row]].get(k), "step": k + 1}
                label = (
                    kind,
                    "shared" if q.shared else names[columns[row]],
                    levels.get(q.per or "", "all"),
                )
                yield label, found[:, row, k], errors[:, row, k]

    def _of_border(self, done: list[Replication]) -> Iterator[Row]:
        record, parameter_map = self._bank.record, self._study.problem.map
        borders = np.array([self._study.problem.border(each.vector) for each in done])
        spreads = np.full((len(done) + 1, borders.shape[1]), np.nan)
        if self._study.places is not None:
            spreads[1:] = [abs(np.diag(each.information.border)) ** 0.5 for each in done]
        if components := record.components:
            effects = [components.estimates, *map(parameter_map.effects, borders)]
            values, slopes = np.stack(
                [effect_scales(replace(components, estimates=x)) for x in effects], -1
            )
            errors = slopes * parameter_map.effects(spreads.T)
            for (p, level), *pair in zip(components.labels, values, errors, strict=True):
                yield (p.reported_name, "shared", level), pair[0], pair[1]
        variances = np.append(record.population.variance, np.exp(2 * borders[:, -1]))
        yield (
            ("mean", "population", "all"),
            np.append(record.population.mean, borders[:, -2]),
            spreads[:, -2],
        )
        yield ("variance", "population", "all"), variances, 2 * variances * spreads[:, -1]


def _repeated(items: Items) -> Items:
    shifts = items.n_items * np.arange(_TOGETHER + 1, dtype=np.int32)[:, None]
    return Items(
        tuple(
            replace(
                jax.tree.map(lambda x: np.concatenate([x] * len(shifts)), block),
                columns=(block.columns + shifts).ravel(),
            )
            for block in items.blocks
        )
    )
