"""Validated responses."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.background import Persons
from irtjax.data.cells import tally
from irtjax.data.codebook import Codebook
from irtjax.data.labels import Name
from irtjax.data.sources import as_groups
from irtjax.errors import InputError
from irtjax.model.chunks import MISSING
from irtjax.model.model import OMITTED
from irtjax.model.stores import Codes, dense


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """What `irtjax.read` returns: persons' answers, and what their codes mean.

    Attributes:
        tally: `[item, code + 2]`: how many persons gave each code.
        ids: A label for each row.
        counts: How many persons each row stands for, or None if one each.
        notes: What was assumed in reading.
        unused: The columns that `items=` left out. A key or a structure may name them.
        groups: Each row's group, or None.
        facets: For long data with facets, what each item is made of.
        persons: Any `covariates`, sampling `weights` and `clusters`.
        elsewhere: For distributed data, the persons in other processes. `tally` includes them.
    """

    stored: Codes
    tally: np.ndarray
    codebook: Codebook
    ids: pd.Index
    counts: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    unused: tuple[Name, ...] = ()
    groups: pd.Categorical | None = None
    facets: pd.DataFrame | None = None
    persons: Persons = Persons()
    elsewhere: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.stored, np.ndarray):
            self.stored.flags.writeable = False

    @property
    def by_item(self) -> np.ndarray:
        """`codes` with a row for each item. Sparse and streamed data build it on request."""
        return dense(self.stored)

    @property
    def codes(self) -> np.ndarray:
        """`[person, item]`: each answer's place among the item's codes; -1 missing, -2 omitted.

        A key is not applied here. The model applies it, since option models need the options.
        """
        return self.by_item.T

    @property
    def items(self) -> list[Name]:
        """The item names, in the order of the columns of `codes`."""
        return list(self.codebook.names)

    @property
    def n_persons(self) -> int:
        """With each row counted as often as `counts` says, and those of other processes."""
        own = len(self.ids) if self.counts is None else self.counts.sum()
        return round(own + (self.elsewhere or 0))

    @property
    def n_missing(self) -> int:
        """The responses that are missing. Omitted ones are not among them."""
        return round(self.tally[:, MISSING - OMITTED].sum())

    def with_groups(self, groups: Any) -> "Responses":
        """The same responses, with a group for each row."""
        if np.ndim(groups) != 1 or len(groups) != len(self):
            raise InputError(
                f"These responses are read already, so group= takes a value for each of "
                f"{len(self):,} rows. To name a column, pass group= to irtjax.read."
            )
        return replace(self, groups=as_groups(pd.Series(groups), from_file=False))

    def take(self, rows: np.ndarray) -> "Responses":
        """The persons at these positions."""
        rows = np.arange(len(self))[rows]
        codes, counts = (
            self.stored.take(rows, axis=1),
            None if self.counts is None else self.counts[rows],
        )
        return replace(
            self,
            stored=codes,
            elsewhere=None,
            tally=tally(codes, self.tally.shape[1], counts, OMITTED),
            ids=self.ids[rows],
            counts=counts,
            groups=None if self.groups is None else self.groups[rows].remove_unused_categories(),
            persons=self.persons.take(rows),
        )

    def own_share(self) -> "Responses":
        """The persons in this process."""
        if self.elsewhere is None:
            return self
        own = tally(self.stored, self.tally.shape[1], self.counts, OMITTED)
        return replace(self, tally=own, elsewhere=None)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        size = f"{self.n_persons:,} persons x {len(self.items):,} items"
        return f"Responses({size}, {self.n_missing:,} missing)"
