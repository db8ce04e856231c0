"""`irtjax compare`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.calibration import Calibration, calibration_options
from irtjax.cli.forms import in_form
from irtjax.cli.options import INPUT, csv_option
from irtjax.cli.running import NOT_CONVERGED, command, show
from irtjax.errors import InputError


@click.command(
    short_help="Fit several models to the same responses and compare them.",
    epilog="""
    irtjax compare exam.csv --key key.csv --model rasch,2pl,3pl
    irtjax compare exam.csv old/model.json --key key.csv --model nominal --folds 0
    """,
)
@calibration_options("Name several.")
@click.argument("banks", type=INPUT, nargs=-1)
@click.option("--folds", default=5, show_default=True, help="For cross-validation; 0 skips it.")
@click.option("--held-out", type=INPUT, help="Other persons' responses, in place of folds.")
@click.option("--seed", default=0, show_default=True, help="Of the folds.")
@csv_option
@command
def compare(
    banks: tuple[Path, ...],
    folds: int,
    held_out: Path | None,
    seed: int,
    as_csv: bool,
    **options: Any,
) -> None:
    """Fit several models to FILE and compare them, along with any BANKS that were fitted to it.

    With --structure, each distractor or open-response model appears without it, with it, and with
    each order of interactions up to --interactions.
    """
    calibration = Calibration(options)
    names, form = calibration.names or ["distractor"] * bool(calibration.form), calibration.form
    if len(names) + len(banks) == 0:
        raise InputError("Name the models to compare with model=, or give saved banks.")
    structured = "structure" in form
    plain = {
        name: value
        for name, value in form.items()
        if not structured or name not in ("structure", "interactions")
    }
    models = in_form(names, plain)
    for order in range(form.get("interactions", 0) + 1) if structured else ():
        made = in_form(names, form | {"interactions": order})
        models += [each for each in made if getattr(each, "componential", False)]
    fits = [calibration.fit(model, se=False) for model in models]
    data = calibration.data if fits or calibration.has_reading_options else calibration.file
    table = irtjax.compare(
        [*fits, *banks],
        folds=folds,
        held_out=held_out,
        data=data,
        seed=seed,
        progress=calibration.settings["progress"],
    )
    show(table, as_csv)
    if not all(each.converged for each in fits):
        raise SystemExit(NOT_CONVERGED)
