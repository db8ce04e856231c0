"""`irtjax explain`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.options import INPUT, csv_option, listed
from irtjax.cli.running import command, show, tell


@click.command(
    short_help="Regress item difficulties on item content.",
    epilog="irtjax explain results/model.json content.csv",
)
@click.argument("model", type=INPUT)
@click.argument("content", type=INPUT)
@listed("--variables", "COLUMNS", "The columns of CONTENT to use; by default all.")
@click.option("--parameter", default="b", show_default=True, help="What to explain.")
@click.option("--level", default=0.95, show_default=True, help="Of the intervals.")
@csv_option
@command
def explain(model: Path, content: Path, as_csv: bool, **options: Any) -> None:
    """Regress the difficulties in MODEL, a bank or its items.csv, on the table CONTENT."""
    result = irtjax.explain(model, content, **options)
    if as_csv:
        show(result.coefficients, as_csv)
    else:
        tell(result)
