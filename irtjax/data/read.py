"""The one way in for data."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.cells import Cells, Column, remap, tally
from irtjax.data.codebook import Codebook
from irtjax.data.formats.files import reading
from irtjax.data.judge import judge
from irtjax.data.key_rows import refuse_unmarked_key
from irtjax.data.keying import key_of, key_of_bank
from irtjax.data.labels import Label, labels
from irtjax.data.layout import Known, Layout
from irtjax.data.responses import Responses
from irtjax.data.shares import among_all, cells_of_all
from irtjax.data.table import Table
from irtjax.data.value_labels import labelled_items
from irtjax.errors import InputError, listing
from irtjax.model.model import OMITTED
from irtjax.numerics.processes import together


def read(
    source: Any,
    *,
    items: Any = None,
    id: Any = None,
    counts: Any = None,
    group: Any = None,
    covariates: Any = None,
    weights: Any = None,
    cluster: Any = None,
    key: Any = None,
    missing: Any = None,
    omitted: Any = None,
    not_reached: bool = False,
    categories: Any = None,
    reverse: Any = None,
    recode: Mapping[Any, Any] | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    layout: str | None = None,
    facets: Any = None,
    duplicates: str | None = None,
    distributed: bool = False,
) -> Responses:
    """Read and check responses, with a row for each person or for each response.

    Args:
        source: A DataFrame, an array, a scipy sparse array whose stored entries are the responses,
            or the path of a text, Excel, Parquet, SPSS, Stata, SAS, JSON Lines or .npy file.
        items: The item columns, where `"Q1:Q20"` is a run; by default all others. For an array,
            their positions or names. For answer strings, their column or positions (`"7-26"`).
        id: The column of person IDs, its positions in fixed-width lines, or the IDs. By default,
            a column of distinct values.
        counts: The column that says how many persons gave each row's pattern, or the counts.
        group: The column of each person's group, or the groups. A fit gives each a population.
        covariates: For a latent regression: columns, a formula such as `"~ age * sex"`, or values.
        weights: The column of sampling weights, or the weights. Their scale does not matter.
        cluster: The column of each person's school or other sampled unit, or those units.
        key: The right answers: a file or table, a mapping, a sequence, a string such as `"BADC"`,
            or the ID of the row or the name of the sheet that holds them. By default, a row KEY.
        missing: Codes that mean no response, besides empty cells, NA and NaN.
        omitted: Codes for a skipped item. They are scored wrong, and missing for option models.
        not_reached: Treat the omissions after a person's last answer as missing.
        categories: The codes from lowest to highest, for all items or by item.
        reverse: Items whose codes run the other way.
        recode: A mapping from code to score, for all items or by item. Other codes are kept.
        header: Whether a file's first row holds names, where that is not evident.
        sheet: The name of a workbook's sheet, where several could hold the responses.
        layout: `wide`, `long`, or `fixed` for answer strings, where the source does not show it.
        facets: Columns such as the rater, by which a person has several rows.
        duplicates: Keep the `first` or `last` of long rows for one person and item.
        distributed: `source` is this process's share of the persons, and every process of
            `jax.distributed` makes the same call. A fit of the result is to all the shares.

    Raises:
        InputError: With the cause and the remedy, for anything that cannot be read safely.
    """
    about_persons = covariates, weights, cluster
    where = Layout(
        items, id, counts, group, header, layout, facets, duplicates, *about_persons, sheet
    )
    if isinstance(source, Responses):
        coding = (
            key,
            missing,
            omitted,
            categories,
            reverse,
            recode,
            not_reached or distributed or None,
        )
        _refuse_second_reading((*where, *coding))
        return source
    missing, omitted = _no_answer_codes(missing, omitted)
    if not isinstance(not_reached, bool | np.bool_) or (not_reached and not omitted):
        raise InputError("not_reached=True needs omitted=, the code whose trailing run is missing.")
    opening = partial(_table, source, where, key, omitted)
    table = together(opening) if distributed else opening()
    if key is None and isinstance(source, pd.DataFrame) and "key" in source.attrs:
        key = {
            name: right for name, right in source.attrs["key"].items() if name in table.names
        } or None
    keys = key_of(table, key, source, missing + omitted)
    if table.value_labels:
        spoken = [keys, categories, recode]
        table.cells = labelled_items(table.cells, table.value_labels, spoken, missing + omitted)
    if table.key_row is None:
        refuse_unmarked_key(table.cells, table.ids, keys)
    judged = judge(
        cells_of_all(table.cells) if distributed else table.cells,
        missing + omitted,
        keys,
        categories,
        reverse,
        recode,
    )
    codebook = Codebook(
        table.names, judged, missing, omitted, bool(not_reached), table.id_name, table.columns
    )
    encoded = codebook.encode(table.cells, list(range(len(judged))), table.counts)
    about: tuple = (
        tuple(table.notes),
        tuple(table.unused),
        table.groups,
        table.facets,
        table.persons,
    )
    data = Responses(*encoded, codebook, table.ids, table.counts, *about)
    return among_all(data) if distributed else data


def read_with(
    codebook: Codebook,
    source: Any,
    *,
    missing: Any = None,
    omitted: Any = None,
    key: Any = None,
    **layout: Any,
) -> Responses:
    """Read by a bank's codebook. Items are matched by name, and absent ones are missing.

    `key` can only name a row that holds the key, and is to be left out.
    """
    where = Layout(**layout)
    rows: Responses | Table
    if isinstance(source, Responses):
        _refuse_second_reading((*where, missing, omitted, key))
        if source.codebook == codebook:
            return source
        codebook = replace(codebook, omitted=source.codebook.omitted or codebook.omitted)
        cells, rows = _as_written(source, codebook), source
    else:
        missing, omitted = _no_answer_codes(missing, omitted)
        codebook = replace(
            codebook,
            missing=(*(code for code in codebook.missing if code not in omitted), *missing),
            omitted=(*(code for code in codebook.omitted if code not in missing), *omitted),
        )
        bank = Known(codebook.names, codebook.id_name, codebook.columns)
        rows = _table(source, where, key, codebook.omitted, bank)
        cells, keys = rows.cells, key_of_bank(rows, key, codebook)
        if rows.value_labels:
            spoken = [item.lookup for item in codebook.items]
            no_answer = codebook.missing + codebook.omitted
            cells = labelled_items(cells, rows.value_labels, spoken, no_answer)
        if rows.key_row is None:
            refuse_unmarked_key(cells, rows.ids, keys)
    known = codebook.positions()
    if strangers := [column.name for column in cells.columns if str(column.name) not in known]:
        raise InputError(
            f"The bank has no item {listing(strangers)}. Name the columns to score with items=, "
            "and the IDs with id=."
        )
    encoded = codebook.encode(
        cells, [known[str(column.name)] for column in cells.columns], rows.counts
    )
    about: dict[str, Any] = {"groups": rows.groups, "persons": rows.persons}
    return Responses(*encoded, codebook, rows.ids, rows.counts, tuple(rows.notes), **about)


def _table(source: Any, *options: Any) -> Table:
    """A streamed file is still being read while its table is made."""
    with reading(source, OSError) if isinstance(source, str | PathLike) else nullcontext():
        return Table(source, *options)


def _refuse_second_reading(options: Sequence[Any]) -> None:
    if any(option is not None for option in options):
        raise InputError("These responses are read already. Give the options to irtjax.read.")


def _no_answer_codes(missing: Any, omitted: Any) -> tuple[tuple[Label, ...], tuple[Label, ...]]:
    if isinstance(missing, Mapping) or isinstance(omitted, Mapping):
        raise InputError(
            "missing= and omitted= hold for all items. By item, use recode= with None."
        )
    missing, omitted = tuple(labels(missing)), tuple(labels(omitted))
    if both := set(missing) & set(omitted):
        raise InputError(f"The code {listing(both)} is in both missing= and omitted=.")
    return missing, omitted


def _as_written(data: Responses, codebook: Codebook) -> Cells:
    """Responses that were read by another codebook, back in the codes of their source."""
    omitted, known, columns = next(iter(codebook.omitted), None), codebook.positions(), []
    width = data.codebook.width
    for name, item in zip(data.items, data.codebook.items, strict=True):
        theirs = codebook.items[known[str(name)]].lookup if str(name) in known else {}
        written: list[Label | None] = []
        for codes, shown in zip(item.written(), item.labels, strict=True):
            if len({theirs[code] for code in codes if code in theirs}) > 1:
                raise InputError(f"recode= merged codes of {name} that the bank keeps apart.")
            written.append(next((code for code in codes if code in theirs), shown))
        columns.append(Column(name, [*written, *[None] * (width - len(written)), omitted]))
    to_the_end = np.full((len(columns), 1), width)
    indices = remap(data.stored, to_the_end, to_the_end > 0, OMITTED)
    return Cells(columns, indices, tally(indices, width + 1))
