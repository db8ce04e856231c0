"""Structure tables: how many failures of each operation lead to each option."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.data.labels import Label, label
from irtjax.data.side_tables import as_table
from irtjax.errors import InputError, listing

_MOST_FAILURES = 100


class Structure(NamedTuple):
    """`rows[item][option]` has a count for each operation."""

    operations: tuple[str, ...]
    rows: dict[str, dict[Label, np.ndarray]]

    def without_operations(self, item: str) -> list[Label]:
        """The options that no failure leads to, as only the key may be."""
        return [option for option, counts in self.rows[item].items() if not counts.any()]


def read_structure(source: Any) -> Structure:
    """From a frame or a file. An empty cell counts 0."""
    table = as_table(pd.DataFrame(source) if isinstance(source, dict) else source, "structure=")
    if table.index.names != ["item", "option"] or table.columns.empty:
        raise InputError(
            "structure= needs the columns item and option, and one for each operation. It has "
            f"{listing([*filter(None, table.index.names), *table.columns])}."
        )
    operations = tuple(str(name).strip() for name in table.columns)
    if repeated := {name for name in operations if not name or operations.count(name) > 1}:
        raise InputError(f"structure= needs a name of its own for {listing(map(repr, repeated))}.")
    rows: dict[str, dict[Label, np.ndarray]] = {}
    for number, ((name, code), cells) in enumerate(
        zip(table.index, table.to_numpy(object), strict=True), 1
    ):
        item, option, counts = str(name).strip(), label(code), list(map(label, cells))
        if label(name) is None and option is None and not any(counts):
            continue
        if not item or pd.isna(name) or option is None:
            raise InputError(f"structure=: row {number} lacks its item or its option.")
        if option in rows.setdefault(item, {}):
            raise InputError(f"structure=: option {option} of {item} has more than one row.")
        for operation, count in zip(operations, counts, strict=True):
            if problem := _fault(count):
                raise InputError(
                    f"structure=: option {option} of {item} has {problem} ({count}) under "
                    f"{operation}. Each cell counts failures: 0, 1, 2... Remove any column that is "
                    "not an operation."
                )
        rows[item][option] = np.array([count or 0 for count in counts], np.int8)
    if not rows:
        raise InputError("structure= has no rows.")
    return Structure(operations, rows)


def _fault(count: Label | None) -> str | None:
    if isinstance(count, str):
        return "text"
    if count is not None and count < 0:
        return "a negative count"
    if isinstance(count, float):
        return "a fraction"
    return f"a count over {_MOST_FAILURES}" if (count or 0) > _MOST_FAILURES else None
