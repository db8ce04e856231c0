"""TAM's `mod$item` and `mod$xsi`. Its `mod$item_irt` reads as a published table does."""

import re

import numpy as np
import pandas as pd

from irtjax.errors import InputError
from irtjax.workflow.exchange.rows import Row
from irtjax.workflow.exchange.sheet import Sheet, given


def is_item_table(sheet: Sheet) -> bool:
    return "axsicat1" in sheet and "bcat1dim1" in sheet


def item_rows(sheet: Sheet) -> tuple[list[Row], list[str]]:
    """The logit of category k is B_k θ - AXsi_k. Also the names of dimensions, if several."""
    count, guessing = len(sheet.matching(r"bcat1dim\d+")), sheet.numbers("c")
    loadings = np.stack([sheet.vectors("bcat", suffix=f"dim{d + 1}") for d in range(count)], 2)
    rows: list[Row] = []
    for name, slopes, sums, c in zip(
        sheet.names, loadings, sheet.vectors("axsicat"), guessing, strict=True
    ):
        intercepts = np.append(0, -given(sums))
        slopes, ladder = slopes[: max(1, len(intercepts) - 1)], np.arange(len(intercepts))
        if len(intercepts) < 3:
            rows.append(Row("binary", slopes[0], intercepts[1:], c))
        elif np.allclose(slopes, ladder[1:, None] * slopes[0], atol=0.005):
            rows.append(Row.of_lines(slopes[0], ladder, intercepts)._replace(c=c))
        elif count == 1:
            rows.append(Row.of_lines(np.ones(1), np.append(0, slopes), intercepts)._replace(c=c))
        else:
            raise InputError(f"{name} has a slope for each category, which needs one dimension.")
    return rows, [f"Dim{d + 1}" for d in range(count)] * (count > 1)


def is_xsi_table(sheet: Sheet) -> bool:
    return "xsi" in sheet and "sexsi" in sheet


def steps_of_xsi(sheet: Sheet) -> Sheet:
    """A row for each item, with its difficulty or those of its steps."""
    locations, shared = dict[str, float](), list[float]()
    parts: dict[str, dict[str, list[float]]] = {"Cat": {}, "step": {}}
    for name, value in zip(map(str, sheet.names), sheet.numbers("xsi"), strict=True):
        if re.search(r":|^step\d+$", name):
            raise InputError(
                f"TAM's parameter {name} belongs to a design that mod$xsi does not show. Write "
                "mod$item instead."
            )
        if re.fullmatch(r"Cat\d+", name):
            shared.append(value)
        elif match := re.fullmatch(r"(.+)_(Cat|step)\d+", name):
            parts[match[2]].setdefault(match[1], []).append(value)
        else:
            locations[name] = value
    steps = parts["Cat"]
    for name, location in locations.items():
        # TAM leaves out the last deviation, since they sum to 0.
        deviations = parts["step"].get(name, shared)
        steps[name] = [location + each for each in (*deviations, -sum(deviations))]
    rows = [
        {"b": each[0]} if len(each) == 1 else {f"b{k}": b for k, b in enumerate(each, 1)}
        for each in steps.values()
    ]
    return Sheet(pd.DataFrame(rows, pd.Index(list(steps), name="item")))
