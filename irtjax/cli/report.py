"""`irtjax report`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from irtjax.cli.calibration import Calibration, calibration_options
from irtjax.cli.options import METHODS, as_numbers, listed
from irtjax.cli.running import NOT_CONVERGED, command, protect, working
lazy from irtjax.reports.report import build


@click.command(
    short_help="Write a page on a test: the items to fix, and everyone's score.",
    epilog="""
    irtjax report exam.xlsx --key key.csv --out report.html
    irtjax report exam.csv --key key.csv --omitted - --group gender --title "Spring exam"
    irtjax report essays.csv --model pcm --scale 500,100
    """,
)
@calibration_options()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The page to write.",
)
@click.option("--title", metavar="TEXT", help="Its heading; by default the name of FILE.")
@click.option(
    "--scores",
    type=click.Choice([*METHODS.choices, "none"], case_sensitive=False),
    help="The scoring method: eap, or wle after cml or jml. With none, nobody's score is listed.",
)
@listed("--scale", "MEAN,SD", "A reporting scale for the scores, such as 500,100.")
@command
def report(out: Path, title: str | None, scores: str | None, **options: Any) -> None:
    """Write a page on the test in FILE: the items to fix, and everyone's score.

    The page is one HTML file that works offline and prints. What needs attention is printed too.
    """
    source = click.get_current_context().get_parameter_source
    settings = {name: x for name, x in options.items() if source(name) != ParameterSource.DEFAULT}
    scale = as_numbers(options.pop("scale"), "scale=")
    calibration = Calibration(options)
    protect(calibration.inputs, out)
    fit = calibration.fit_once()
    shown = scores != "none" and (scores or True)
    with working("Writing the report"):
        title = title or calibration.file.name
        page = build(fit, fit.data, title, shown, {"scale": scale}, settings)
        page.save(out)
    click.echo(str(page))
    click.echo(f"\nWrote {out}", err=True)
    if not fit.converged:
        raise SystemExit(NOT_CONVERGED)
