"""`irtjax simulate`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.forms import form_options, in_form, take_form
from irtjax.cli.options import INPUT
from irtjax.cli.reading import key_option
from irtjax.cli.running import command, deliver, protect


@click.command(epilog="Example: irtjax simulate results/model.json --n 5000 --seed 1")
@click.argument("source", type=INPUT)
@click.option("--n", "-n", default=1000, show_default=True, help="The number of persons.")
@click.option("--model", metavar="NAME", help="The model, if SOURCE is a table that names none.")
@key_option
@form_options
@click.option("--seed", type=int, help="The same seed gives the same responses.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="In place of stdout.")
@command
def simulate(source: Path, n: int, model: str | None, out: Path | None, **options: Any) -> None:
    """Simulate responses from SOURCE, a saved bank or a CSV of parameters, and print CSV."""
    from irtjax.data.export import to_csv

    protect([source, options["key"], options["structure"]], [out] if out else [])
    families = in_form([model] if model else [], take_form(options))
    deliver(to_csv(irtjax.simulate(source, n, model=next(iter(families), None), **options)), out)
