"""`irtjax simulate`."""

from pathlib import Path

import click

import irtjax
from irtjax.cli.options import INPUT
from irtjax.cli.running import command, deliver, protect


@click.command(epilog="Example: irtjax simulate results/model.json --n 5000 --seed 1")
@click.argument("source", type=INPUT)
@click.option("--n", "-n", default=1000, show_default=True, help="The number of persons.")
@click.option("--model", metavar="NAME", help="The model, if SOURCE is a table that names none.")
@click.option("--seed", type=int, help="The same seed gives the same responses.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="In place of stdout.")
@command
def simulate(source: Path, n: int, model: str | None, seed: int | None, out: Path | None) -> None:
    """Simulate responses from SOURCE, a saved bank or a CSV of item parameters, and print CSV."""
    from irtjax.data.delimited import to_csv

    protect([source], [out] if out else [])
    deliver(to_csv(irtjax.simulate(source, n, model=model, seed=seed)), out)
