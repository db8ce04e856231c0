"""`irtjax combine`."""

from pathlib import Path

import click

import irtjax
from irtjax.cli.options import INPUT, csv_option
from irtjax.cli.running import command, show


@click.command(
    short_help="Pool the analyses of plausible values.",
    epilog="irtjax combine estimates.csv",
)
@click.argument("file", type=INPUT)
@click.option("--df", default=float("inf"), help="The degrees of freedom of one analysis.")
@click.option("--level", default=0.95, show_default=True, help="Of the intervals.")
@csv_option
@command
def combine(file: Path, df: float, level: float, as_csv: bool) -> None:
    """Combine the analyses of plausible values in FILE by Rubin's rules.

    FILE has the columns parameter, estimate and se, and a row for each parameter and analysis.
    """
    show(irtjax.combine(file, df=df, level=level), as_csv)
