"""`irtjax profile`."""

from typing import Any

import click

import irtjax
from irtjax.cli.calibration import Calibration, calibration_options
from irtjax.cli.options import as_numbers, csv_option, listed
from irtjax.cli.running import NOT_CONVERGED, command, show, working


@click.command(
    short_help="Trace the likelihood along one parameter.",
    epilog="""
    irtjax profile exam.csv a --key key.csv --item Q3
    irtjax profile exam.csv beta --key key.csv --model distractor --item Q3 --option B
    """,
)
@calibration_options()
@click.argument("parameter")
@click.option("--item", help="The parameter's item, unless all items share it.")
@click.option("--option", help="Its option, if it has one for each.")
@click.option("--level", help="Its operation or interaction, in a componential model.")
@listed("--values", "NUMBERS", "Where to evaluate; by default within five standard errors.")
@click.option("--refit/--no-refit", default=True, help="Whether the other parameters follow.")
@csv_option
@command
def profile(parameter: str, values: list[str] | None, as_csv: bool, **options: Any) -> None:
    """Fit FILE, and print the log-likelihood and log-posterior along one PARAMETER."""
    where = {name: options.pop(name) for name in ("item", "option", "level", "refit")}
    at, calibration = as_numbers(values, "values="), Calibration(options)
    result = calibration.fit(calibration.model())
    with working("Profiling"):
        table = irtjax.profile(result, parameter, values=at, **where)
    show(table, as_csv)
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)
