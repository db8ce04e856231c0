"""`irtjax score`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.options import INPUT, METHODS, listed, reading_options
from irtjax.cli.running import command, deliver, protect


@click.command(epilog="Example: irtjax score results/model.json next_year.csv --method wle")
@click.argument("model", type=INPUT)
@click.argument("file", type=INPUT)
@click.option("--method", type=METHODS, help="By default eap, or wle for a bank from cml or jml.")
@listed("--scale", "MEAN,SD", "A reporting scale, such as 500,100. It adds percentile ranks.")
@reading_options
@click.option(
    "--unseen",
    type=click.Choice(["refuse", "missing"]),
    default="refuse",
    show_default=True,
    help="What to do with a category that nobody used in the calibration.",
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="In place of stdout.")
@command
def score(model: Path, file: Path, out: Path | None, **options: Any) -> None:
    """Score the persons in FILE with the saved bank MODEL, and print CSV."""
    from irtjax.data.delimited import to_csv

    protect([model, file], [out] if out else [])
    deliver(to_csv(irtjax.load(model).score(file, **options)), out)
