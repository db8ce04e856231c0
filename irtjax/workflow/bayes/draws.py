"""Draws in their reported form, laid out like the columns of a fit's tables."""

from collections.abc import Iterator

import jax
import numpy as np
import pandas as pd

from irtjax.model.problem import Problem
from irtjax.model.reporting import report_draws
from irtjax.numerics.cores import for_each
from irtjax.numerics.mixing import Mixing, mixing
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.tables import Reported, nested_index

_TOGETHER = 250  # draws in one call


class ReportedDraws:
    """`measure` fills in `draws`, and the `index` and `mixing` of the quantities that vary.

    `labels` names the last axis of each array that has one.
    """

    def __init__(self, bank: Bank, problem: Problem) -> None:
        self._problem, self._design = problem, bank.record.design
        self._columns = dict(_columns(bank))
        self.labels = {name: column.index for name, column in self._columns.items()}

    def measure(self, vectors: np.ndarray) -> Mixing:
        flat = self._flat(vectors.reshape(-1, vectors.shape[-1])).reshape(*vectors.shape[:2], -1)
        self.draws = {
            name: flat[..., column.fillna(-1).to_numpy(int)]
            for name, column in self._columns.items()
        }
        rows: list[tuple] = [
            (name, *(label if isinstance(label, tuple) else (label, "")), name, at)
            for name, index in self.labels.items()
            for at, label in enumerate(index)
        ]
        moves = np.concatenate([_moves(each) for each in self.draws.values()])
        rows = [row for row, kept in zip(rows, moves, strict=True) if kept]
        for name, at, free in zip(
            ("mean", "variance"), (-3, -2), self._problem.map.free[-2:], strict=True
        ):
            if free:
                self.draws[name] = flat[..., at]
                rows.append((name, "population", "", name, ...))
        depth = 2 + any(row[2] != "" for row in rows)
        self.index = nested_index(
            [row[:depth] for row in rows], ["parameter", "item", "option"][:depth]
        )
        self._where = [row[3:] for row in rows]
        self.mixing = mixing(self.varying())
        return self.mixing

    def names(self) -> list[str]:
        return [f"{name}[{' '.join(map(str, rest)).strip()}]" for name, *rest in self.index]

    def varying(self) -> np.ndarray:
        """`[chain, draw, row of index]`."""
        rows = [
            self.draws[name] if at is ... else self.draws[name][..., at] for name, at in self._where
        ]
        return np.moveaxis(np.stack(rows), 0, -1)

    def _flat(self, vectors: np.ndarray) -> np.ndarray:
        """Every quantity in the order of `Reported`, the effects, the population, and a NaN."""
        padded = np.resize(vectors, (-(-len(vectors) // _TOGETHER), _TOGETHER, vectors.shape[1]))
        parts = for_each(lambda part: report_draws(self._problem, part), padded, "quick")
        blocks, *rest = jax.tree.map(lambda *each: np.concatenate(each)[: len(vectors)], *parts)
        if self._design is not None and self._design.loadings is not None:
            rest[0] = rest[0] @ self._design.loadings.T
        pieces = []
        for block, (own, derived) in zip(self._problem.items.blocks, blocks, strict=True):
            pieces += [*(own[..., at] for _, at in block.slots()), *derived.values()]
        pieces += [*jax.tree.leaves(rest), np.full(len(vectors), np.nan)]
        return np.hstack([piece.reshape(len(vectors), piece[0].size) for piece in pieces])


def _columns(bank: Bank) -> Iterator[tuple[str, pd.Series]]:
    """The bank's tables, with each estimate replaced by its place among the flat quantities."""
    record, first = bank.record, 0
    reported = Reported(record.items, None)
    for q in reported.quantities:
        places = first + np.arange(q.estimates.size).reshape(q.estimates.shape)
        q.estimates[...], first = (
            np.where(np.isnan(q.estimates), np.nan, places),
            first + places.size,
        )
    names = pd.Index(record.codebook.names, name="item")
    by_item = reported.item_columns()
    own = [*pd.DataFrame(by_item, names).items()]
    own += [
        ("option_" * (name in by_item) + name, column)
        for name, column in reported.options(names, bank.labels).items()
    ]
    yield from own
    shared, effects = (
        reported.shared(bank.labels, record)["estimate"],
        record.components or record.design,
    )
    n_effects = len(effects.labels) if effects else 0
    shared.iloc[len(shared) - n_effects :] = first + np.arange(n_effects)
    taken, listed = {name for name, _ in own}, pd.concat([column for _, column in own]).to_numpy()
    for name, column in shared[~shared.isin(listed)].groupby("parameter", sort=False):
        yield "shared_" * (name in taken) + name, column.droplevel("parameter")


def _moves(draws: np.ndarray) -> np.ndarray:
    """Fixed values can differ by rounding, as a difficulty does under a free slope."""
    return np.ptp(draws, axis=(0, 1)) > 1e-9 * abs(draws[0, 0])
