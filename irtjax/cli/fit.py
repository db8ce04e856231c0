"""`irtjax fit`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.calibration import Calibration, calibration_options
from irtjax.cli.options import METHODS, conditioning_options, folder_option
from irtjax.cli.running import (
    NOT_CONVERGED,
    command,
    in_flags,
    protect,
    tell,
    working,
    write_folder,
)
from irtjax.errors import InputError
lazy from irtjax.workflow.calibration.summary import flags_of
lazy from irtjax.workflow.exchange.writing import with_context

_OUTPUTS = (
    "items.csv",
    "scores.csv",
    "options.csv",
    "shared.csv",
    "population.csv",
    "plausible_values.csv",
    "model.json",
)


@click.command(
    short_help="Calibrate items, and write their parameters, scores and a bank.",
    epilog="""
    irtjax fit exam.csv --key key.csv --model 2pl --out results
    irtjax fit survey.xlsx --model grm --reverse Q3,Q7 --missing 9
    irtjax fit exam.csv --key key.csv --model rasch --group school --json
    """,
)
@calibration_options()
@folder_option
@click.option("--se/--no-se", default=True, help="Whether to compute standard errors.")
@click.option(
    "--scores", type=METHODS, help="The method for scores.csv: eap, or wle after cml or jml."
)
@conditioning_options
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@command
def fit(out: Path | None, scores: str, as_json: bool, se: bool, **options: Any) -> None:
    """Calibrate the items in FILE and print a summary.

    With --out it writes items.csv, scores.csv and model.json; and options.csv, shared.csv,
    population.csv and plausible_values.csv where they apply.
    """
    conditional, count, seed = (
        options.pop(name) for name in ("conditional", "plausible_values", "seed")
    )
    if count and out is None:
        raise InputError("--plausible-values go to a file, so they need out=.")
    calibration = Calibration(options)
    protect(calibration.inputs, out, _OUTPUTS)
    result = calibration.fit_once(se)
    if as_json:
        click.echo(json.dumps(_summary(result), indent=2))
    else:
        tell(result)
    if out is not None:
        population = result.population if result.record.groups else None
        with working("Scoring"):
            values = result.plausible_values(n=count, seed=seed) if count else None
            persons = result.score(method=scores, conditional=conditional)
        tables = with_context(result.record, result.items, result.options), persons, result.options
        contents = zip(_OUTPUTS, (*tables, result.shared, population, values, result), strict=True)
        write_folder(out, {name: each for name, each in contents if each is not None})
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)


def _summary(result: "irtjax.Fit") -> dict[str, Any]:
    items, population = result.items, result.population
    rows = population.iloc[0] if len(population) == 1 else population.reset_index()
    return {
        "model": ", ".join(items["model"].unique()),
        "n_items": len(result.record.families),
        **asdict(result.statistics),
        "notes": list(map(in_flags, result.notes)),
        "aic": result.aic,
        "bic": result.bic,
        "population": json.loads(
            rows.to_json(orient="index" if len(population) == 1 else "records")
        ),
        "flagged": flags_of(items),
    }
