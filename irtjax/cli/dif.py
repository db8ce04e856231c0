"""`irtjax dif`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.options import (
    INPUT,
    coding_options,
    csv_option,
    key_option,
    listed,
    pairs,
    reading_options,
)
from irtjax.cli.running import command, deliver, protect, show

_SHOWN = ["mh_chi2", "mh_p", "mh_odds_ratio", "smd", "ets_class", "contrast", "contrast_se", "flag"]


@click.command(epilog="Example: irtjax dif exam.csv --key key.csv --group gender --purify")
@click.argument("file", type=INPUT)
@key_option
@reading_options
@coding_options
@click.option("--reference", metavar="GROUP", help="By default, the first group in order.")
@click.option("--purify", is_flag=True, help="Take flagged items out of the matching score.")
@listed("--anchors", "ITEMS", "The items to match on; by default all.")
@csv_option
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="A CSV file for all columns."
)
@command
def dif(file: Path, as_csv: bool, out: Path | None, **options: Any) -> None:
    """Find the items in FILE that are harder for one --group, among persons of equal score."""
    from irtjax.data.delimited import to_csv
    from irtjax.workflow.summary import printable

    protect([file, options["key"]], [out] if out else [])
    options["recode"] = pairs(options["recode"], "recode=")
    table = irtjax.dif(file, **options)
    about = f"The reference group is {table.attrs['reference']}. An odds ratio over 1 favours it."
    click.echo(printable(about), err=True)
    show(table if as_csv else table[_SHOWN], as_csv)
    if out is not None:
        deliver(to_csv(table), out)
