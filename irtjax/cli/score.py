"""`irtjax score`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.cache import hurry
from irtjax.cli.options import (
    INPUT,
    METHODS,
    OUTPUT,
    conditioning_options,
    device_option,
    listed,
)
from irtjax.cli.reading import reading_options
from irtjax.cli.running import command, deliver, in_flags, protect, working
from irtjax.cli.tables import bank_options, take_told
lazy from irtjax.data.export import to_csv
lazy from irtjax.workflow.banks.loading import is_bank_file


@click.command(
    short_help="Score persons with a saved bank or a table of parameters.",
    epilog="""
    irtjax score results/model.json next_year.csv --out scores.csv
    irtjax score results/model.json next_year.csv --method wle --scale 500,100
    irtjax score params.csv survey.csv --model grm --D 1.702 --categories 1,2,3,4,5
    """,
)
@click.argument("source", type=INPUT, metavar="BANK")
@click.argument("file", type=INPUT)
@click.option("--method", type=METHODS, help="By default eap, or wle for a bank from cml or jml.")
@listed("--scale", "MEAN,SD", "A reporting scale, such as 500,100. It adds percentile ranks.")
@click.option("--ranks", is_flag=True, help="Add each person's rank, with a 95% interval.")
@bank_options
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
@click.option("--out", type=OUTPUT, help="A CSV file, in place of stdout.")
@command
def score(source: Path, file: Path, out: Path | None, **options: Any) -> None:
    """Score the persons in FILE, and print CSV.

    BANK is a saved bank, or a table of parameters: irtjax's own, mirt's, TAM's or a published one.
    """
    protect([source, file, options["key"]], out)
    count, seed, ranks = (options.pop(name) for name in ("plausible_values", "seed", "ranks"))
    settings = {name: options.pop(name) for name in ("method", "scale", "conditional", "unseen")}
    with working("Scoring"):
        # A saved bank has its key, so --key can only name a row to leave out.
        key_row = options["key"] if is_bank_file(source) else None
        told: dict[str, Any] = take_told(options, source) | ({"key": None} if key_row else {})
        bank = irtjax.load(source, **told)
        data = bank.responses(file, key=key_row, **options)
        hurry(data, len(bank.record.dimension_names))
        table = irtjax.rank(bank, data, **settings) if ranks else bank.score(data, **settings)
        if count:
            values = bank.plausible_values(data, count, seed, unseen=settings["unseen"])
            table = table.assign(**{name: column.to_numpy() for name, column in values.items()})
    for note in data.notes:
        click.echo(in_flags(note), err=True)
    deliver(to_csv(table), out)
