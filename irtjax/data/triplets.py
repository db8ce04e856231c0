"""Responses that come one by one, each with its person and its item, as cells."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse

from irtjax.data.cells import MOST_CODES, Cells, Column, tally
from irtjax.data.frames import CellFrame
from irtjax.data.labels import Name, label
from irtjax.errors import InputError
from irtjax.model import stores
from irtjax.model.chunks import MISSING


def frame_of_triplets(
    person: np.ndarray,
    item: np.ndarray,
    responses: pd.Series,
    people: pd.Index,
    names: Sequence[Name],
    duplicates: str | None,
    repeated: Callable[[Any, Name], InputError],
) -> CellFrame:
    """`repeated` is the error for a person's second response to an item."""
    ordered = isinstance(responses.dtype, pd.CategoricalDtype) and responses.cat.ordered
    codes, values = labelled(responses, ordered)
    if codes.min(initial=0) < 0:
        person, item, codes = (each[codes >= 0] for each in (person, item, codes))
    shape = len(people), len(names)
    by_item: list[Any] = [values] * len(names)
    if len(values) > MOST_CODES:
        codes, by_item = _numbered_by_item(item, codes, values, len(names))
    entries = codes.astype(np.int8) - np.int8(MISSING)
    matrix = sparse.csr_array((entries, (person, item)), shape)
    if matrix.nnz < len(codes):
        again = pd.Index(person.astype(np.int64) * len(names) + item).duplicated(
            duplicates or "first"
        )
        if duplicates is None:
            raise repeated(people[person[again.argmax()]], names[item[again.argmax()]])
        matrix = sparse.csr_array((entries[~again], (person[~again], item[~again])), shape)
    stored: Any = stores.Sparse(matrix)
    stored = stored if stores.is_sparse(matrix.nnz, stored.size) else stored[:, :]
    columns = [Column(name, own, ordered) for name, own in zip(names, by_item, strict=True)]
    return CellFrame(
        Cells(columns, stored, tally(stored, min(max(len(values), 1), MOST_CODES))), people
    )


def frame_of_sparse(array: Any) -> CellFrame:
    """From a scipy array. Its stored zeros are responses, and all else is missing."""
    if array.ndim != 2 or array.format in ("dia", "bsr"):
        raise InputError("A sparse array needs persons by items, in a format such as COO or CSR.")
    listed = array.tocoo()
    if listed.nnz and (listed.data == listed.data[0]).all():
        raise InputError(
            f"Every entry of the sparse array is {listed.data[0]}. What is not stored is missing, "
            "so store the zeros of wrong answers too, or code wrong as 1 and right as 2."
        )

    def repeated(row: Any, column: Name) -> InputError:
        return InputError(f"The sparse array has two entries in row {row}, column {column}.")

    rows, columns = pd.RangeIndex(array.shape[0]), range(array.shape[1])
    return frame_of_triplets(
        listed.row, listed.col, pd.Series(listed.data, copy=False), rows, columns, None, repeated
    )


def labelled(column: pd.Series, ordered: bool = False) -> tuple[np.ndarray, list[Any]]:
    """Each cell's place among the distinct labels, or -1 if it is empty; and those labels."""
    index, values = (
        (column.cat.codes.to_numpy(), column.cat.categories) if ordered else pd.factorize(column)
    )
    known: dict[Any, int] = {}
    labels = map(label, values.tolist())
    places = [-1 if each is None else known.setdefault(each, len(known)) for each in labels]
    return np.array([*places, -1], np.min_scalar_type(-len(places) - 1))[index], list(known)


def _numbered_by_item(
    item: np.ndarray, codes: np.ndarray, values: list[Any], n_items: int
) -> tuple[np.ndarray, list[Any]]:
    """Where items have words of their own. One that has too many has no values."""
    pairs, pair = np.unique(item.astype(np.int64) * len(values) + codes, return_inverse=True)
    starts = np.searchsorted(pairs // len(values), np.arange(n_items + 1))
    own = np.split(pairs % len(values), starts[1:-1])
    by_item = [[values[at] for at in each] if len(each) <= MOST_CODES else None for each in own]
    return (pair - starts[item]) % MOST_CODES, by_item
