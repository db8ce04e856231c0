"""A table of text, as a file gives it. A pandas column for each item would take longer to make."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irtjax.data.cells import MOST_CODES, Cells, Column, factorise
from irtjax.data.frames import LazyFrame
from irtjax.data.labels import Name, label
from irtjax.model.chunks import MISSING

_GROUP_CELLS, _MOST_SHARED = 2**17, 16


class TextFrame(LazyFrame):
    """It has a pyarrow chunked array for each column, of strings or a dictionary of them."""

    def __init__(self, arrays: list[Any], columns: Sequence[Name]) -> None:
        super().__init__(pd.RangeIndex(len(arrays[0]) if arrays else 0), columns)
        self._arrays = arrays

    def cells(self) -> Cells:
        index, names, spelled = (
            np.empty(self.shape[::-1], np.int8),
            self.columns.tolist(),
            cache(label),
        )

        def encode(first: int, stop: int) -> list[Column]:
            """Neighbours share one list of values, where it is short."""
            arrays = (_plain(self._arrays[place]) for place in self.places[first:stop])
            places, texts = _encoded(pa.concat_arrays([x for a in arrays for x in a.chunks]))
            if stop > first + 1 and len(texts) > _MOST_SHARED:
                middle = (first + stop) // 2
                return encode(first, middle) + encode(middle, stop)
            if len(texts) == len(self) > MOST_CODES:
                index[first] = MISSING
                return [Column(names[first], None, distinct=True)]
            if len(texts) > MOST_CODES:
                return [factorise(names[first], self.column(self.places[first]), index[first])]
            index[first:stop] = places.reshape(stop - first, -1)
            values = list(map(spelled, texts.to_pylist()))
            return [Column(name, values) for name in names[first:stop]]

        step = max(1, _GROUP_CELLS // len(self))
        groups = (encode(at, min(at + step, len(names))) for at in range(0, len(names), step))
        return Cells.counted([column for group in groups for column in group], index)

    def column(self, place: int) -> pd.Series:
        return self._arrays[place].to_pandas().rename(None)

    def without_text(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows in which every cell is blank."""
        for array in self._arrays:
            if len(rows):
                rows = rows[are_blank(array.take(rows))]
        return rows


def are_blank(texts: Any) -> np.ndarray:
    return pc.equal(pc.utf8_trim_whitespace(_plain(texts)), "").to_numpy()


def _plain(texts: Any) -> Any:
    return texts.cast(pa.string()) if pa.types.is_dictionary(texts.type) else texts


def _encoded(texts: Any) -> tuple[np.ndarray, Any]:
    """Each cell's place among the distinct texts, and those. Single characters need no hashing."""
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1)
    if (lengths := np.diff(offsets)).max() != 1:
        found = texts.dictionary_encode()
        return found.indices.to_numpy(), found.dictionary
    codes = given = np.frombuffer(texts.buffers()[2], np.uint8, offsets[-1])
    if len(given) < len(texts):
        codes = np.full(len(texts), ord(" "), np.uint8)
        codes[lengths > 0] = given
    distinct = bytes(sorted(pa.array(codes).unique().to_pylist()))
    places = codes.tobytes().translate(bytes.maketrans(distinct, bytes(range(len(distinct)))))
    return np.frombuffer(places, np.int8), pa.array(list(distinct.decode()))
