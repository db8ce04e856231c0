"""`irtjax simulate`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.forms import form_options, in_form, take_form
from irtjax.cli.options import INPUT, OUTPUT
from irtjax.cli.running import command, deliver, protect, working
from irtjax.cli.tables import bank_options, take_told
lazy from irtjax.data.export import to_csv


@click.command(
    short_help="Simulate responses from a bank or a table of parameters.",
    epilog="""
    irtjax simulate results/model.json --n 5000 --seed 1 --out new.csv
    irtjax simulate params.csv --model gpcm --D 1.7
    """,
)
@click.argument("source", type=INPUT)
@click.option("--n", "-n", default=1000, show_default=True, help="The number of persons.")
@bank_options
@form_options
@click.option("--seed", type=int, help="The same seed gives the same responses.")
@click.option("--out", type=OUTPUT, help="A CSV file, in place of stdout.")
@command
def simulate(source: Path, n: int, seed: int | None, out: Path | None, **options: Any) -> None:
    """Simulate responses from SOURCE, a saved bank or a table of parameters, and print CSV."""
    protect([source, options["key"], options["structure"]], out)
    names, form, told = options["model"] or [], take_form(options), take_told(options, source)
    if form:
        told["model"] = in_form(names, form)[0]
    with working("Simulating"):
        responses = irtjax.simulate(irtjax.load(source, **told), n, seed=seed)
    deliver(to_csv(responses), out)
