"""Tables too large or too wide for a DataFrame, with the little of one that reading needs."""

import abc
import copy
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow.parquet

from irtjax.data.cells import MOST_CODES, Cells, Column, remap
from irtjax.data.labels import Label, Name
from irtjax.model.stores import Streamed, block_slices
from irtjax.numerics.cores import in_order
from irtjax.numerics.spill import Spill


class LazyFrame(abc.ABC):
    """`frame[name]` reads one column, and `frame[names]` is another such frame."""

    def __init__(self, index: pd.Index, columns: Any) -> None:
        self.index, self.columns, self.places = index, pd.Index(columns), list(range(len(columns)))

    @abc.abstractmethod
    def cells(self) -> Cells: ...

    @abc.abstractmethod
    def column(self, place: int) -> pd.Series: ...

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), len(self.columns)

    def __len__(self) -> int:
        return len(self.index)

    def __iter__(self) -> Iterator[Name]:
        return iter(self.columns)

    def __getitem__(self, names: Any) -> Any:
        if not isinstance(names, list):
            return self.column(self.places[self.columns.get_loc(names)]).rename(names)
        chosen = copy.copy(self)
        chosen.columns = pd.Index(names)
        chosen.places = [self.places[at] for at in self.columns.get_indexer(names)]
        return chosen


class CellFrame(LazyFrame):
    """Cells that were listed one by one."""

    def __init__(self, cells: Cells, index: pd.Index) -> None:
        super().__init__(index, [column.name for column in cells.columns])
        self._cells = cells

    def cells(self) -> Cells:
        return self._cells.take(self.places)

    def column(self, place: int) -> pd.Series:
        values = np.array([*(self._cells.columns[place].values or []), None], object)
        return pd.Series(values[self._cells.indices[place]])


class StreamedFrame(LazyFrame):
    """Read once, a block of rows at a time, into a byte for each cell on disk."""

    @abc.abstractmethod
    def blocks(self) -> Iterator[Any]:
        """What `frame_of` takes."""

    @abc.abstractmethod
    def frame_of(self, block: Any) -> pd.DataFrame: ...

    def cells(self) -> Cells:
        known: list[dict[Label | None, int]] = [{} for _ in self.places]
        spill, parts, columns = Spill(), [], list[Column]()
        counts = np.zeros((len(known), MOST_CODES), int)
        overflows = np.zeros(len(known), bool)
        for block in in_order(lambda each: Cells.of(self.frame_of(each)), self.blocks()):
            table, columns = np.zeros(block.counts.shape, int), block.columns
            for row, (column, places) in enumerate(zip(columns, known, strict=True)):
                values = [] if overflows[row] else column.values or []
                table[row, : len(values)] = [places.setdefault(x, len(places)) for x in values]
                overflows[row] |= column.values is None or len(places) > MOST_CODES
            table[overflows] = 0
            np.add.at(counts, (np.arange(len(known))[:, None], table), block.counts)
            parts.append(
                spill.keep(remap(block.indices, table, (block.counts > 0) & ~overflows[:, None]))
            )
        columns = [
            # Only the whole column shows whether it is the ID.
            Cells.of(self[name].to_frame()).columns[0]._replace(values=None)
            if overflow
            else Column(name, list(places), column.ordered)
            for name, places, column, overflow in zip(self, known, columns, overflows, strict=True)
        ]
        width = max(len(column.values or [0]) for column in columns)
        return Cells(columns, Streamed(parts), counts[:, :width])


class MappedFrame(StreamedFrame):
    def __init__(self, array: np.memmap) -> None:
        super().__init__(pd.RangeIndex(len(array)), pd.RangeIndex(array.shape[1]))
        self._array = array

    def blocks(self) -> Iterator[slice]:
        return iter(block_slices(*self._array.shape[::-1]))

    def frame_of(self, block: slice) -> pd.DataFrame:
        every = self.places == list(range(self._array.shape[1]))
        return pd.DataFrame(
            self._copied((block, slice(None) if every else self.places)), copy=False
        )

    def column(self, place: int) -> pd.Series:
        return pd.Series(np.concatenate([self._copied((at, place)) for at in self.blocks()]))

    def _copied(self, at: Any) -> np.ndarray:
        """The pages that were read are given back, unless they may hold private changes."""
        values = np.array(self._array[at])
        pages: Any = self._array
        while isinstance(pages, np.ndarray):
            pages = pages.base
        if (
            isinstance(pages, mmap.mmap)
            and self._array.mode != "c"
            and hasattr(mmap, "MADV_DONTNEED")
        ):
            pages.madvise(mmap.MADV_DONTNEED)
        return values


class ParquetFrame(StreamedFrame):
    def __init__(self, source: Any) -> None:
        self._file = pyarrow.parquet.ParquetFile(source, pre_buffer=False, buffer_size=2**16)
        schema = self._file.schema_arrow
        self._fields = [name for name in schema.names if not name.startswith("__index_level_")]
        super().__init__(pd.RangeIndex(self._file.metadata.num_rows), self._fields)
        labels = (schema.pandas_metadata or {}).get("index_columns", [])
        if labels := [name for name in labels if isinstance(name, str)]:
            self.index = self._file.read(labels).to_pandas().index
            self._fields = [name for name in self._fields if name not in labels]
            super().__init__(self.index, self._fields)

    def whole(self) -> pd.DataFrame:
        (table := self._file.read()).validate(full=True)
        return table.to_pandas(self_destruct=True, split_blocks=len(self._fields) < 16)

    def blocks(self) -> Iterator[Any]:
        rows = block_slices(len(self.places), len(self))[0].stop
        return self._file.iter_batches(rows, columns=[self._fields[at] for at in self.places])

    def frame_of(self, block: Any) -> pd.DataFrame:
        return block.select([self._fields[at] for at in self.places]).to_pandas(
            ignore_metadata=True
        )

    def column(self, place: int) -> pd.Series:
        return self._file.read([self._fields[place]]).column(0).to_pandas()
