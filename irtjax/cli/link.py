"""`irtjax link`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.options import INPUT, csv_option, folder_option, listed
from irtjax.cli.running import command, protect, show, tell, write_folder
lazy from irtjax.workflow.exchange.parameters import by_way_of_a_bank
lazy from irtjax.workflow.exchange.writing import with_context

_METHODS = click.Choice(
    ["mean-mean", "mean-sigma", "haebara", "stocking-lord"], case_sensitive=False
)
_OUTPUTS = ("constants.csv", "anchors.csv", "equating.csv", "linked.csv", "linked.json")


@click.command(
    short_help="Put one bank on the scale of another.",
    epilog="""
    irtjax link 2026/model.json 2027/model.json --purify --out linked
    irtjax link old.csv new.csv --model grm --method haebara
    """,
)
@click.argument("old", type=INPUT)
@click.argument("new", type=INPUT)
@click.option("--method", type=_METHODS, default="stocking-lord", show_default=True)
@listed("--anchors", "ITEMS", "The items to link by; by default all that the two share.")
@click.option("--purify", is_flag=True, help="Leave out the anchors that have drifted.")
@click.option("--model", metavar="NAME", help="The model of a table of parameters.")
@folder_option
@csv_option
@command
def link(old: Path, new: Path, out: Path | None, as_csv: bool, **options: Any) -> None:
    """Put the bank NEW on the scale of OLD. Either may be a CSV of parameters.

    With --out it writes constants.csv, anchors.csv, equating.csv, and the new items on the old
    scale as linked.csv and the bank linked.json.
    """
    protect([old, new], out, _OUTPUTS)
    found = irtjax.link(old, new, **options)
    tell(found, err=as_csv)
    if as_csv:
        show(found.constants, as_csv)
    if out is not None:
        with by_way_of_a_bank():
            found.bank.require_variance("The linked bank")
        items = with_context(found.bank.record, found.bank.items, found.bank.options)
        contents = found.constants, found.anchors, found.equating, items, found.bank
        write_folder(out, dict(zip(_OUTPUTS, contents, strict=True)))
