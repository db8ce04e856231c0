"""`irtjax.simulate`."""

from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from irtjax.errors import InputError
from irtjax.model import model as traceable
from irtjax.model.population import Population
from irtjax.numerics.cores import for_each
from irtjax.numerics.programs import on_host, program
from irtjax.numerics.selection import random_keys
from irtjax.workflow.arguments import generator, points_of
from irtjax.workflow.banks.known import as_bank
from irtjax.workflow.banks.record import Record

_CELLS = 2**19  # persons x items in one call, so that one compilation serves every sample size
_draw, _from_normal = program(traceable.simulate), program(Population.from_normal)


@on_host
def simulate(
    source: Any,
    n: int | None = None,
    *,
    theta: Any = None,
    model: Any = None,
    key: Any = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Simulated responses, written in the bank's own codes, so that it can score them.

    Items with a key get raw options. Under a right/wrong model the wrong ones are equally likely.
    The key is kept in the frame's `attrs`, where `irtjax.read` finds it.

    Args:
        source: A fit, a bank, the path of a saved one, or a table that `irtjax.bank` takes.
        n: How many persons to draw from the bank's population.
        theta: Their abilities, in place of `n`.
        model: The model of a table of parameters.
        key: The right answers, for a table of option parameters.
        seed: The same seed gives the same responses.
    """
    source = as_bank(source, model, key, several=True)
    if (n is None) == (theta is None) or (n is not None and (not isinstance(n, Integral) or n < 1)):
        raise InputError("Give either n, a number of persons from 1 up, or their abilities theta=.")
    record, random = source.record, generator(seed)
    names, rows = record.dimension_names, int(np.clip(_CELLS // len(record.families), 1, 4096))
    theta = (
        _draw_abilities(record, int(n or 0), random) if theta is None else points_of(theta, names)
    )
    parts = np.pad(theta, ((0, -len(theta) % rows), (0, 0))).reshape(-1, rows, len(names))
    keys = random_keys(random, len(parts))
    model, build = source.model, "thorough" if len(parts) > 4 else "quick"
    drawn = for_each(lambda pair: _draw(model, *pair), zip(keys, parts, strict=True), build)
    codes = np.concatenate(list(drawn))

    columns, answers, as_array = {}, {}, cache(_narrow)
    for name, item, row in zip(
        record.codebook.names, record.codebook.items, codes[: len(theta)].T.copy(), strict=True
    ):
        written = [str(each[0]) if isinstance(each[0], str) else each[0] for each in item.written()]
        if row.min() < 0:
            row = row * np.nan
        elif written != list(range(len(written))):
            row = as_array(*written).take(row)
        columns[name] = row
        if item.key:
            answers[name] = [written[place] for place in item.key]
    frame = pd.DataFrame(columns, pd.RangeIndex(len(theta), name="id"), copy=False)
    frame.attrs.update({"key": answers} if answers else {})
    return frame


def _draw_abilities(record: Record, n: int, random: np.random.Generator) -> np.ndarray:
    population = record.population
    z = random.standard_normal((n, population.n_dimensions))
    if population.n_dimensions == 1 and population.shape is None:
        return population.mean + np.sqrt(population.variance) * z
    return np.asarray(_from_normal(population, z))


def _narrow(*codes: Any) -> np.ndarray:
    values = pd.Series(codes).to_numpy()
    small = values.dtype.kind == "i" and abs(values).max() < 128
    return values.astype(np.int8) if small else values
