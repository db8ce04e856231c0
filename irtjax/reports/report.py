"""`irtjax.report`."""

import os
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from irtjax.data.atomic import write_atomically
from irtjax.data.export import to_csv
from irtjax.errors import InputError
from irtjax.reports import panels, tables
from irtjax.reports.findings import KINDS, findings
from irtjax.reports.method import method
from irtjax.reports.pictures import pictures
from irtjax.reports.review import Review
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.loading import as_loaded, is_bank_file
from irtjax.workflow.calibration.fitting import fit
from irtjax.workflow.calibration.summary import title_of
from irtjax.workflow.display import Text, as_text
from irtjax.workflow.persons.scoring import method_name

_MOST_ROWS, _MOST_CSV_BYTES, _MOST_SAID = 2000, 7_000_000, 8


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """One HTML page that needs no other file.

    Attributes:
        html: The page.
        findings: What needs attention, from the most serious down: its `kind`, any `item`, and the
            `finding` in words.
        fit: The fit or bank that it is about.
    """

    html: str
    findings: pd.DataFrame
    fit: Bank

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page, atomically."""
        write_atomically(path, self.html)

    def __repr__(self) -> str:
        lines = []
        for kind, rows in _by_kind(self.findings):
            lines += ["", kind.title]
            for item, text in rows[:_MOST_SAID]:
                said = text if item is None else f"{item}: {text}"
                lines += textwrap.wrap(said, 96, initial_indent="  ", subsequent_indent="    ")
            lines += [f"  and {len(rows) - _MOST_SAID:,} more"] * (len(rows) > _MOST_SAID)
        return as_text([Text(lines[1:] or ["Nothing needs attention."])])

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" width="100%" height="640"></iframe>'


def report(
    source: Any,
    out: str | PathLike[str] | None = None,
    *,
    data: Any = None,
    title: str | None = None,
    scores: str | bool = True,
    scale: Any = None,
    **options: Any,
) -> Report:
    """What needs attention, the item–person map, the items, the scores and the method, on one page.

    Args:
        source: A fit; a bank or its path, with `data`; or responses, which are then fitted.
        out: The HTML file to write.
        data: The responses to judge a fit or bank on; by default its own.
        title: The heading; by default the name of the file of responses.
        scores: A method of `Fit.score`, True for its default, or False to list nobody's score.
        scale: As in `Fit.score`.
        options: Those of `irtjax.fit` for responses, or those of `Fit.score` for `data`.
    """
    for each in (source, data, *options.values()):
        if out is not None and _is_file(each) and _is_file(out) and Path(out).samefile(each):
            raise InputError(f"The output {out} would overwrite an input. Choose another out=.")
    if isinstance(source, Bank) or is_bank_file(source):
        bank = as_loaded(source)
        reading = {name: x for name, x in options.items() if name not in ("unseen", "conditional")}
        responses, scoring = bank.responses(data, **reading), options.keys() - reading
    elif data is not None:
        raise InputError("data= goes with a fit or a bank. Pass the responses to fit first.")
    else:
        bank = fit(data := source, **options)
        responses, scoring = bank.responses(), set()
    title = title or (Path(data).name if _is_file(data) else None)
    chosen = {name: options[name] for name in scoring} | {"scale": scale}
    result = build(bank, responses, title, scores, chosen, options | {"scale": scale})
    if out is not None:
        result.save(out)
    return result


def build(
    bank: Bank,
    data: Any,
    title: str | None,
    scores: str | bool,
    scoring: dict[str, Any],
    settings: Mapping[str, Any],
) -> Report:
    """`settings` are only shown."""
    usual = "eap" if bank.record.method == "mml" else "wle"
    name = method_name(scores) if isinstance(scores, str) else usual
    review = Review(bank, data, scoring | {"method": name})
    found, statistics = findings(review), bank.record.statistics
    shown = list(panels.panels(review, found))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"as_table": tables.Table.of, "grouped": "{:,}".format}
    page = environment.get_template("report.html").render(
        title=title or "Test report",
        date=date.today().isoformat(),
        model=title_of(bank),
        review=review,
        attention=_by_kind(found),
        most_said=_MOST_SAID,
        pictures=pictures(review),
        items=tables.items(review, found),
        panels=shown,
        anchors={str(each.name): f"item-{each.position + 1}" for each in shown},
        chart=panels,
        ticks=panels.ticks(review),
        scores=_scores(review) if scores else None,
        method=list(method(review, name, settings)),
        notes=statistics.notes if statistics else (),
    )
    return Report(page, found, bank)


def _by_kind(found: pd.DataFrame) -> list[tuple[Any, list]]:
    rows = {
        name: each[["item", "finding"]].to_numpy().tolist() for name, each in found.groupby("kind")
    }
    return [(kind, rows[kind.name]) for kind in KINDS if kind.name in rows]


def _scores(review: Review) -> dict[str, Any]:
    """The first rows for the page, and all as CSV while they are small enough."""
    table, text = tables.scores(review), bytearray()
    for block in to_csv(
        table.round({"percentile": 1}).round(3).rename_axis(table.index.name or "id")
    ):
        if len(text := text + block) > _MOST_CSV_BYTES:
            text = bytearray()
            break
    return {"first": table[:_MOST_ROWS], "count": len(table), "csv": text.decode()}


def _is_file(value: Any) -> bool:
    return isinstance(value, str | PathLike) and os.access(value, os.F_OK)
