"""Agreeing on the items and their codes, where each process reads a share of the persons."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from irtjax.data.cells import Cells
from irtjax.data.labels import label
from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.numerics import processes


def cells_of_all(cells: Cells) -> Cells:
    """The codes that occur in any share, with their counts. It holds no responses."""
    own: list[Any] = []
    for at, (name, values, *_) in enumerate(cells.columns):
        seen = cells.seen(at)
        own.append([name, values and [(x, seen.get(x, 0)) for x in values if x is not None]])
    shares = processes.gather_json(own)
    if len({tuple(name for name, _ in share) for share in shares}) > 1:
        raise InputError(
            "With distributed=True every process needs the same items in the same order. Name "
            "them in items=."
        )
    columns, counts = [], []
    for column, parts in zip(cells.columns, zip(*shares, strict=True), strict=True):
        found = Counter[Any]()
        for _, pairs in parts:
            found.update({label(code): count for code, count in pairs or []})
        too_many = any(pairs is None for _, pairs in parts)
        columns.append(column._replace(values=None if too_many else list(found)))
        counts.append(list(found.values()))
    width = max(map(len, counts))
    return Cells(columns, None, np.array([row + [0] * (width - len(row)) for row in counts]))


def among_all(data: Responses) -> Responses:
    tally, n_persons = processes.total((data.tally, data.n_persons))
    return replace(data, tally=tally, elsewhere=float(n_persons) - data.n_persons)
