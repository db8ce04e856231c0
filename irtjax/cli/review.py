"""`irtjax review`."""

from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.calibration import Calibration, calibration_options
from irtjax.cli.options import folder_option
from irtjax.cli.running import (
    NOT_CONVERGED,
    command,
    protect,
    show,
    tell,
    working,
    write_folder,
)

_OUTPUTS = (
    *("item_analysis.csv", "option_analysis.csv", "item_fit.csv", "person_fit.csv"),
    *("reliability.csv", "model_fit.csv", "pairs.csv", "thresholds.csv", "score_table.csv"),
)


@click.command(
    short_help="Print item statistics, item fit and reliability.",
    epilog="irtjax review exam.csv --key key.csv --model rasch --out review",
)
@calibration_options()
@folder_option
@command
def review(out: Path | None, **options: Any) -> None:
    """Fit the items in FILE, and print their classical statistics, fit and reliability.

    With --out it writes those tables, and person fit, thresholds and the score table.
    """
    calibration = Calibration(options)
    protect(calibration.inputs, out, _OUTPUTS)
    fit = calibration.fit_once()
    with working("Item and model fit"):
        classical, by_item = irtjax.item_analysis(fit), irtjax.item_fit(fit)
        whole, reliability = irtjax.model_fit(fit), irtjax.reliability(fit)
    tell(classical)
    click.echo()
    for table in (by_item, reliability):
        show(table, as_csv=False)
        click.echo()
    tell(whole)
    if out is not None:
        with working("Person fit"):
            by_person = irtjax.person_fit(fit)
        contents = classical.items, classical.options, by_item, by_person, reliability
        rest = whole.tests, whole.pairs, irtjax.thresholds(fit), irtjax.score_table(fit)
        write_folder(out, dict(zip(_OUTPUTS, (*contents, *rest), strict=True)))
    if not fit.converged:
        raise SystemExit(NOT_CONVERGED)
