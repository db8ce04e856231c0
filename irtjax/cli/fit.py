"""`irtjax fit`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.calibration import Calibration, calibration_options
from irtjax.cli.options import METHODS, folder_option
from irtjax.cli.running import NOT_CONVERGED, command, protect, write_folder

_OUTPUTS = ("items.csv", "scores.csv", "options.csv", "shared.csv", "model.json")


@click.command(epilog="Example: irtjax fit exam.csv --key key.csv --model 2pl --out results")
@calibration_options("Add ITEM=NAME for items that differ. By default, 2pl for right/wrong items.")
@folder_option
@click.option("--se/--no-se", default=True, help="Whether to compute standard errors.")
@click.option(
    "--scores", type=METHODS, help="The method for scores.csv: eap, or wle after cml or jml."
)
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@command
def fit(out: Path | None, scores: str, as_json: bool, se: bool, **options: Any) -> None:
    """Calibrate the items in FILE and print a summary.

    With --out it writes items.csv, scores.csv and model.json, and options.csv or shared.csv where
    the model has such parameters.
    """
    calibration = Calibration(options)
    protect(calibration.inputs, [out / name for name in _OUTPUTS] if out else [])
    result = calibration.fit(calibration.model(), se)
    click.echo(json.dumps(_summary(result), indent=2) if as_json else str(result))
    if out is not None:
        contents = result.items, result.score(method=scores), result.options, result.shared, result
        write_folder(out, dict(zip(_OUTPUTS, contents, strict=True)))
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)


def _summary(result: "irtjax.Fit") -> dict[str, Any]:
    items = result.items
    return {
        "model": ", ".join(items["model"].unique()),
        "n_items": len(items),
        **asdict(result.statistics),
        "aic": result.aic,
        "bic": result.bic,
        "population": json.loads(result.population.iloc[0].to_json()),
        "flagged": items.loc[items["status"] != "ok", "status"].to_dict(),
    }
