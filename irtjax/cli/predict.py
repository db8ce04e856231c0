"""`irtjax predict`."""

from pathlib import Path

import click

import irtjax
from irtjax.cli.options import ABILITIES, INPUT, csv_option, folder_option
from irtjax.cli.reading import key_option
from irtjax.cli.running import command, protect, show, write_folder

_OUTPUTS = ("items.csv", "curves.csv", "model.json")


@click.command(
    short_help="Predict new items from the operations that they need.",
    epilog="irtjax predict results/model.json new_items.csv --out predicted",
)
@click.argument("model", type=INPUT)
@click.argument("structure", type=INPUT)
@key_option
@folder_option
@csv_option
@command
def predict(model: Path, structure: Path, key: str | None, out: Path | None, as_csv: bool) -> None:
    """Predict the new items in STRUCTURE from the componential bank MODEL.

    With --out it writes items.csv, the option curves in curves.csv, and model.json, a bank that
    irtjax score takes.
    """
    protect([model, structure, key], out, _OUTPUTS)
    bank = irtjax.predict(irtjax.load(model), structure, key=key)
    show(bank.items.drop(columns=["model", "n"]), as_csv)
    if out is not None:
        contents = bank.items, irtjax.option_curves(bank, ABILITIES), bank
        write_folder(out, dict(zip(_OUTPUTS, contents, strict=True)))
