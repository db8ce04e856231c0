"""`irtjax.bank`."""

from typing import Any

from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.loading import as_loaded, is_bank_file
from irtjax.workflow.banks.table_bank import Told, bank_of
from irtjax.workflow.exchange.parameters import by_way_of_a_bank


def bank(
    items: Any,
    model: Any = None,
    *,
    key: Any = None,
    mean: Any = None,
    variance: Any = None,
    D: float | None = None,
    deviations: str | None = None,
    categories: Any = None,
    reverse: Any = None,
) -> Bank:
    """A bank from known parameters, for scoring or simulating.

    Args:
        items: A table, its path or a mapping of columns: `fit.items`, a table from R's mirt or
            TAM, or a published one. Columns `a_<dimension>` and `intercept1`... give several
            dimensions. Option models take tables such as `fit.options` and `fit.shared`, or a list
            of them. A componential model takes its items from its structure, and a mapping by
            operation.
        model: As in `irtjax.fit`. By default the table's `model` column, or what its columns show.
        key: The right answers, for responses that are raw options.
        mean: Of ability in the population; by default the table's, or 0.
        variance: Of ability; by default the table's, or 1. In several dimensions, a matrix.
        D: The constant in the table's exponents, as in D a (θ - b); by default its own, or 1.
        deviations: Whether to `"subtract"` step deviations from a location, or `"add"` them.
        categories: The codes from lowest to highest, for all items or by item. By default, 0, 1...
        reverse: Items whose codes run the other way.
    """
    return bank_of(items, Told(model, key, mean, variance, D, deviations, categories, reverse))


def as_bank(source: Any, model: Any = None, key: Any = None, several: bool = False) -> Bank:
    """From a bank, the path of a saved one, or what `bank` takes. See `Bank.plain`."""
    if isinstance(source, Bank) or is_bank_file(source):
        return as_loaded(source).plain(several)
    with by_way_of_a_bank():
        return bank(source, model, key=key).plain(several)
