"""`irtjax fit`."""

import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.options import (
    INPUT,
    METHODS,
    listed,
    pairs,
    parse_priors,
    reading_options,
    values_or_files,
)
from irtjax.cli.running import NOT_CONVERGED, command, deliver, in_flags, protect
from irtjax.errors import ConvergenceWarning, InputError

_OUTPUTS = ("items.csv", "scores.csv", "options.csv", "shared.csv", "model.json")


@click.command(epilog="Example: irtjax fit exam.csv --key key.csv --model 2pl --out results")
@click.argument("file", type=INPUT)
@listed(
    "--model",
    "NAME",
    "rasch, 1pl, 2pl, 3pl, 4pl, ogive, pcm, rsm, gpcm, grm or nominal. Add ITEM=NAME for items "
    "that differ. By default, 2pl for right/wrong items.",
)
@click.option("--key", metavar="FILE", help="The right answers, in the columns item and key.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="A folder for the results."
)
@reading_options
@click.option("--not-reached", is_flag=True, help="A trailing run of omitted codes is missing.")
@click.option("--counts", metavar="COLUMN", help="The column of each row's frequency.")
@listed("--categories", "CODES", "The codes from lowest to highest.")
@listed("--reverse", "ITEMS", "Items whose codes run the other way.")
@listed("--recode", "CODE=SCORE", "Scores for codes, such as 2=1 to merge two categories.")
@click.option(
    "--priors", multiple=True, default=["auto"], help="auto, none, or such as 'c=beta(5,17)'."
)
@click.option("--fixed", multiple=True, help="Values to hold: a bank, a table, or such as c=0.25.")
@listed("--equal", "PARAMETERS", "Parameters that all items share.")
@click.option("--start", multiple=True, help="Starting values, in the forms of --fixed.")
@click.option("--method", type=click.Choice(["mml"], case_sensitive=False), default="mml")
@click.option(
    "--optimizer", type=click.Choice(["em", "newton", "lbfgs"], case_sensitive=False), default="em"
)
@click.option("--quadrature", default="auto", metavar="N", help="Use N Gauss-Hermite nodes.")
@click.option("--max-iter", default=1000, show_default=True, help="The most passes over the data.")
@click.option("--se/--no-se", default=True, help="Whether to compute standard errors.")
@click.option(
    "--scores", type=METHODS, default="eap", show_default=True, help="The method for scores.csv."
)
@click.option("--progress/--no-progress", default=None, help="By default, shown for long fits.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@command
def fit(file: Path, out: Path | None, scores: str, as_json: bool, **options: Any) -> None:
    """Calibrate the items in FILE and print a summary.

    With --out it writes items.csv, scores.csv and model.json, and options.csv or shared.csv where
    the model has such parameters.
    """
    fixed, start = (values_or_files(options.pop(name), f"{name}=") for name in ("fixed", "start"))
    if out is not None:
        protect([file, options["key"], *fixed, *start], [out / name for name in _OUTPUTS])
    options["recode"] = pairs(options["recode"], "recode=")
    settings = {
        name: options.pop(name)
        for name in ("method", "se", "equal", "optimizer", "max_iter", "progress")
    }
    priors, nodes, models = (
        parse_priors(options.pop("priors")),
        options.pop("quadrature"),
        options.pop("model") or [],
    )

    data = irtjax.read(file, **options)
    usual = [name for name in models if "=" not in name] or ["auto"]
    if len(usual) > 1:
        raise InputError("model= takes one name, and ITEM=NAME for the items that differ.")
    model = dict.fromkeys(map(str, data.items), usual[0]) | (
        pairs([m for m in models if "=" in m], "model=") or {}
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        quadrature = int(nodes) if nodes.isdecimal() else nodes
        result = irtjax.fit(
            data, model, priors=priors, fixed=fixed, start=start, quadrature=quadrature, **settings
        )
    click.echo(json.dumps(_summary(result), indent=2) if as_json else str(result))
    for warning in caught:
        click.echo(f"Warning: {in_flags(str(warning.message))}", err=True)
    if out is not None:
        _write(result, out, scores)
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


def _write(result: "irtjax.Fit", out: Path, method: str) -> None:
    from irtjax.data.delimited import to_csv

    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}.") from None
    tables = result.items, result.score(method=method), result.options, result.shared
    written = []
    for name, table in zip(_OUTPUTS, tables, strict=False):
        if len(table):
            deliver(to_csv(table), out / name)
            written.append(name)
    result.save(out / _OUTPUTS[-1])
    click.echo(f"\nWrote {', '.join(written)} and {_OUTPUTS[-1]} to {out}", err=True)
