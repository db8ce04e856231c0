"""`irtjax bank`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.options import INPUT, OUTPUT
from irtjax.cli.running import command, deliver, protect
from irtjax.cli.tables import bank_options, take_told
from irtjax.errors import InputError
lazy from irtjax.data.export import to_csv
lazy from irtjax.workflow.banks.loading import is_bank_file


@click.command(
    short_help="Bring item parameters in from a table, or write them out.",
    epilog="""
    irtjax bank mirt.csv --key key.csv --out bank.json
    irtjax bank timss.csv --model gpcm --D 1.7 --deviations subtract --out bank.json
    irtjax bank results/model.json --form slope-intercept --out mirt.csv
    irtjax bank results/model.json --D 1.702 --out params.csv
    """,
)
@click.argument("source", type=INPUT)
@click.option("--out", type=OUTPUT, help="A .json bank or a .csv table, in place of stdout.")
@click.option(
    "--form",
    type=click.Choice(["ab", "slope-intercept"]),
    help="Of the table that is written: a and b by default, or mirt's columns.",
)
@click.option("--to-D", "to_D", type=float, help="The constant D of the table that is written.")
@click.option("--group", metavar="NAME", help="Take this group's items and population.")
@bank_options
@command
def bank(
    source: Path,
    out: Path | None,
    form: str | None,
    to_D: float | None,
    group: str | None,
    **options: Any,
) -> None:
    """Convert SOURCE, a saved bank or a table of parameters, into either.

    --D is the constant of the table that is read. If SOURCE is a saved bank, it is that of the
    table that is written.
    """
    protect([source, options["key"]], out)
    if is_bank_file(source) and to_D is None:
        to_D, options["D"] = options["D"], None
    suffix = out.suffix.lower() if out else ""
    if suffix not in ("", ".csv", ".json"):
        raise InputError(f"out= takes a .json or a .csv file, not {out}.")
    if suffix == ".json" and (form or to_D):
        raise InputError("A .json bank has one form, with D = 1. For another, write a .csv table.")
    found = irtjax.load(source, **take_told(options, source))
    found = found if group is None else found.group(group)
    if out is not None and suffix == ".json":
        found.save(out)
    else:
        deliver(to_csv(found.export(form=form or "ab", D=1 if to_D is None else to_D)), out)
    if out is not None:
        models = ", ".join(found.items["model"].unique())
        click.echo(f"Wrote {len(found.record.families):,} items ({models}) to {out}", err=True)
