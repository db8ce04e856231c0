"""`irtjax dif`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.options import (
    INPUT,
    OUTPUT,
    csv_option,
    listed,
    pairs,
    parse_priors,
    priors_option,
    progress_option,
)
from irtjax.cli.reading import coding_options, key_option, reading_options
from irtjax.cli.running import command, deliver, protect, show
lazy from irtjax.data.export import to_csv
lazy from irtjax.workflow.display import printable

_SHOWN = ["mh_chi2", "mh_p", "mh_odds_ratio", "smd", "ets_class", "contrast", "contrast_se", "flag"]


@click.command(
    short_help="Find items that are harder for one group.",
    epilog="""
    irtjax dif exam.csv --key key.csv --group gender --purify
    irtjax dif exam.csv --key key.csv --group school --method lr --out dif.csv
    """,
)
@click.argument("file", type=INPUT)
@key_option
@reading_options
@coding_options
@click.option(
    "--method",
    type=click.Choice(["mh", "lr", "wald"], case_sensitive=False),
    default="mh",
    help="Mantel-Haenszel, or likelihood-ratio or Wald tests in a model.",
)
@click.option(
    "--model", metavar="NAME", help="For lr and wald; by default 2pl for right/wrong items."
)
@priors_option
@click.option("--reference", metavar="GROUP", help="By default, the first group in order.")
@click.option("--purify", is_flag=True, help="Take flagged items out of the anchors.")
@listed("--anchors", "ITEMS", "The items that are taken to have no DIF; by default all.")
@listed("--invariant", "ITEMS", "The same as --anchors.")
@csv_option
@click.option("--out", type=OUTPUT, help="A CSV file for all columns.")
@progress_option
@command
def dif(file: Path, as_csv: bool, out: Path | None, **options: Any) -> None:
    """Find the items in FILE that are harder for one --group, among persons of equal ability."""
    protect([file, options["key"]], out)
    options["recode"] = pairs(options["recode"], "recode=")
    table = irtjax.dif(file, **options | {"priors": parse_priors(options["priors"])})
    sign = "An odds ratio over 1" if "smd" in table else "A negative gap"
    click.echo(
        printable(f"The reference group is {table.attrs['reference']}. {sign} favours it."),
        err=True,
    )
    show(table[_SHOWN] if "smd" in table and not as_csv else table, as_csv)
    if out is not None:
        deliver(to_csv(table), out)
