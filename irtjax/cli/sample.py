"""`irtjax sample`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.calibration import Calibration, calibration_options
from irtjax.cli.options import csv_option, folder_option, listed
from irtjax.cli.running import (
    NOT_CONVERGED,
    command,
    protect,
    show,
    tell,
    write_folder,
)

_KERNELS = click.Choice(["auto", "hmc", "rwm", "pcn", "gibbs", "nuts"], case_sensitive=False)
_CHECKS = ("unconditional", "conditional", "squared", "paired", "scores", "test", "groups")
_OUTPUTS = ("summary.csv", "draws.csv", "scores.csv", *(f"check_{name}.csv" for name in _CHECKS))


@click.command(
    short_help="Draw from the posterior, and run predictive checks.",
    epilog="irtjax sample exam.csv --key key.csv --model 3pl --out posterior",
)
@calibration_options()
@click.option("--draws", default=1000, show_default=True, help="How many to keep from each chain.")
@click.option("--chains", default=4, show_default=True, help="How many run in parallel.")
@click.option("--kernel", type=_KERNELS, default="auto", help="By default, hmc.")
@click.option("--warmup", type=int, help="Iterations of tuning.")
@click.option("--thin", type=int, help="Iterations for each draw; by default, enough to mix.")
@click.option("--seed", type=int, help="The same seed gives the same draws.")
@click.option("--check/--no-check", default=True, help="Whether to run the predictive checks.")
@click.option(
    "--replicates", type=click.IntRange(20), default=500, show_default=True, help="For the checks."
)
@click.option("--groups", type=click.IntRange(2), help="Score groups in the checks.")
@listed("--pairs", "ITEMS", "The items whose pairs are checked.")
@click.option(
    "--abilities",
    type=click.Choice(["population", "posterior"]),
    default="population",
    show_default=True,
    help="Where the abilities in a replicate come from.",
)
@folder_option
@csv_option
@command
def sample(out: Path | None, as_csv: bool, check: bool, **options: Any) -> None:
    """Fit the items in FILE, draw from their posterior, and check the model against the data.

    With --out it writes summary.csv, draws.csv, scores.csv and a check_*.csv for each check.
    """
    sampling = {name: options.pop(name) for name in ("draws", "chains", "kernel", "warmup", "seed")}
    sampling["thin"] = "auto" if (thin := options.pop("thin")) is None else thin
    checking = {name: options.pop(name) for name in ("replicates", "groups", "pairs", "abilities")}
    progress, calibration = options["progress"], Calibration(options)
    protect(calibration.inputs, out, _OUTPUTS)
    posterior = irtjax.sample(
        calibration.fit(calibration.model(), se=False), **sampling, progress=progress
    )
    tell(posterior, err=as_csv)
    click.echo(err=as_csv)
    show(summary := posterior.summary(), as_csv)
    if out is not None:
        contents = summary, posterior.to_frame(), posterior.score()
        write_folder(out, dict(zip(_OUTPUTS, contents, strict=False)))
    if check and posterior.converged:
        checks = posterior.check(**checking, progress=progress)
        click.echo(err=as_csv)
        tell(checks, err=as_csv)
        if out is not None:
            write_folder(out, {f"check_{name}.csv": getattr(checks, name) for name in _CHECKS})
    if not posterior.converged:
        raise SystemExit(NOT_CONVERGED)
