"""`irtjax recovery`."""

from io import BytesIO
from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.forms import MODELS, form_options, in_form, take_form
from irtjax.cli.options import (
    INPUT,
    as_numbers,
    csv_option,
    folder_option,
    listed,
    parse_priors,
    priors_option,
    progress_option,
)
from irtjax.cli.reading import key_option
from irtjax.cli.running import command, protect, show, write_folder
from irtjax.errors import InputError

_OUTPUTS = ("recovery.csv", "parameters.csv", "recovery.png")


@click.command(
    short_help="Simulate and refit, to see how well parameters come back.",
    epilog="""
    irtjax recovery --model 2pl,3pl --n 500,2000 --out study
    irtjax recovery results/model.json --n 300 --replications 200
    """,
)
@click.argument("sources", type=INPUT, nargs=-1)
@listed("--model", "NAME", f"{MODELS} Without SOURCES, items are made up for each.")
@listed("--n", "SIZES", "Numbers of persons; 1000 by default.")
@click.option("--replications", default=100, show_default=True, help="Samples of each size.")
@click.option("--items", default=20, show_default=True, help="How many items to make up.")
@click.option("--options", default=4, show_default=True, help="Their options or categories.")
@key_option
@form_options
@priors_option
@click.option("--se/--no-se", default=True, help="Whether to compute standard errors and coverage.")
@click.option("--level", default=0.95, show_default=True, help="Of the intervals.")
@click.option("--seed", type=int, help="The same seed gives the same study.")
@folder_option
@csv_option
@progress_option
@command
def recovery(sources: tuple[Path, ...], out: Path | None, as_csv: bool, **options: Any) -> None:
    """Simulate and refit many samples, and print bias, RMSD and coverage by kind of parameter.

    The truth is each of SOURCES, a saved bank or a CSV of parameters, or else made up. With --out
    it writes recovery.csv, parameters.csv and the plot recovery.png.
    """
    protect(
        [*sources, options["key"], options["structure"]],
        out,
        _OUTPUTS,
    )
    models = in_form(options.pop("model") or [], take_form(options))
    if sources and len(models) > 1:
        raise InputError("With a table of parameters, model= takes one name.")
    options |= {
        "n": as_numbers(options["n"], "n=", int) or 1000,
        "priors": parse_priors(options["priors"]),
    }
    study = irtjax.recovery(
        list(sources) or models, model=models[0] if sources and models else None, **options
    )
    show(study.summary, as_csv)
    if out is not None:
        picture = BytesIO()
        irtjax.plot.recovery(study)[0, 0].figure.savefig(picture, format="png", dpi=110)
        contents = study.summary, study.parameters, picture.getvalue()
        write_folder(out, dict(zip(_OUTPUTS, contents, strict=True)))
