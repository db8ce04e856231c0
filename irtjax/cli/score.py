"""`irtjax score`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.options import INPUT, METHODS, conditioning_options, device_option, listed
from irtjax.cli.reading import reading_options
from irtjax.cli.running import command, deliver, protect


@click.command(epilog="Example: irtjax score results/model.json next_year.csv --method wle")
@click.argument("model", type=INPUT)
@click.argument("file", type=INPUT)
@click.option("--method", type=METHODS, help="By default eap, or wle for a bank from cml or jml.")
@listed("--scale", "MEAN,SD", "A reporting scale, such as 500,100. It adds percentile ranks.")
@click.option("--ranks", is_flag=True, help="Add each person's rank, with a 95% interval.")
@conditioning_options
@reading_options
@device_option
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
    from irtjax.data.export import to_csv

    protect([model, file], [out] if out else [])
    bank, count, seed = irtjax.load(model), options.pop("plausible_values"), options.pop("seed")
    settings = {name: options.pop(name) for name in ("method", "scale", "conditional", "unseen")}
    ranks, data = options.pop("ranks"), bank.responses(file, **options)
    table = irtjax.rank(bank, data, **settings) if ranks else bank.score(data, **settings)
    if count:
        values = bank.plausible_values(data, count, seed, unseen=settings["unseen"])
        table = table.assign(**{name: column.to_numpy() for name, column in values.items()})
    deliver(to_csv(table), out)
