"""What is known of where things are in a source, from the user and from a bank."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from irtjax.data.background import Columns
from irtjax.data.labels import Name


class Layout(NamedTuple):
    """The options of `read` that say where things are in the source."""

    items: Any = None
    id: Any = None
    counts: Any = None
    group: Any = None
    header: bool | None = None
    layout: str | None = None
    facets: Any = None
    duplicates: str | None = None
    covariates: Any = None
    weights: Any = None
    cluster: Any = None
    sheet: Any = None


class Known(NamedTuple):
    """The columns that a bank knows. Its `items` are never an ID, and name unnamed columns."""

    items: Sequence[Name] = ()
    id: Name | None = None
    columns: Columns = Columns()
