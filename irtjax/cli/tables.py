"""The options of the commands that take a table of parameters in place of a saved bank."""

from pathlib import Path
from typing import Any

import click

from irtjax.cli.options import as_numbers, listed, models_named, together
from irtjax.cli.reading import key_option
lazy from irtjax.workflow.exchange.sheet import Sheet

table_options = together(
    click.option("--D", "D", type=float, help="The constant in its exponents, such as 1.702."),
    click.option(
        "--deviations",
        type=click.Choice(["subtract", "add"]),
        help="How its step deviations combine with an item's location.",
    ),
    listed("--mean", "NUMBERS", "Of ability in the population; by default 0."),
    listed("--variance", "NUMBERS", "Of ability; with several dimensions, the matrix by rows."),
)
bank_options = together(
    listed("--model", "NAME", "A table's model, such as grm, and ITEM=NAME for items that differ."),
    key_option,
    listed("--categories", "CODES", "A table's codes from lowest to highest; by default 0,1,2..."),
    listed("--reverse", "ITEMS", "A table's items whose codes run the other way."),
    table_options,
)


def take_told(options: dict[str, Any], source: Path) -> dict[str, Any]:
    """Remove the values of `bank_options`, and return them as `irtjax.load` takes them."""
    told = {x: options.pop(x) for x in ("key", "categories", "reverse", "D", "deviations")}
    for name in ("mean", "variance"):
        values = as_numbers(options.pop(name), f"{name}=")
        told[name] = values[0] if values and len(values) == 1 else values
    return told | {"model": _models(options.pop("model") or [], source)}


def _models(texts: list[str], source: Path) -> Any:
    usual, by_item = models_named(texts)
    if not by_item:
        return usual
    return dict.fromkeys(map(str, Sheet(source).names), usual) | by_item
