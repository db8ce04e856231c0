"""The statistics that a report draws on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.model.collapse import booklets
from irtjax.model.stores import Sparse
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.diagnostics.dif import dif
from irtjax.workflow.diagnostics.fit_statistics import item_fit, person_fit, reliability
from irtjax.workflow.diagnostics.item_analysis import item_analysis
from irtjax.workflow.diagnostics.model_fit import model_fit
from irtjax.workflow.diagnostics.observed import Curves, sample_of
from irtjax.workflow.readings.measures import thresholds

# Flags need effects that samples of this size show clearly. S-X² costs a convolution for each set
# of items that anyone answered, and M2 a product of its margins.
_FOR_MODEL_FIT, _FOR_SCATTERED_GAPS = 5000, 15_000


class Review:
    """A table is None where the model or the data rule it out, and `caveats` says why.

    Where items differ between groups, `plain` and the statistics of fit are the reference group's.
    """

    def __init__(self, bank: Bank, data: Responses, scoring: dict[str, Any]) -> None:
        record = bank.record
        self.bank, self.data, self.caveats = bank, data, dict[str, str]()
        self.scores = bank.score(data, **scoring)
        self.plain, self.own = bank, data
        if record.groups is not None and record.variants is not None:
            self.plain = Bank(record, data).group(record.groups.names[record.groups.reference])
            self.own = self.plain.responses()
        own = self.own
        self.items, self.curves = self.plain.items, Curves(self.plain, own, reach=3)
        self.is_single, self.is_ordered = record.dimensions is None, self.curves.credits.max() > 1
        self.who = "persons" if self.is_ordered else "candidates"
        self.reliability = (
            reliability(bank, data, eap_only=True)["reliability"].filter(like="eap").dropna()
        )
        single = self.is_single and record.variants is None
        self.classical = self._try(
            "Classical statistics", item_analysis, data, bank if single else None
        )
        self.item_fit = self.model_fit = self.person_fit = self.thresholds = None
        if self.is_single:
            most = _FOR_SCATTERED_GAPS if _is_scattered(own) else len(own)
            self.item_fit = self._on_sample("Item fit", item_fit, most)
            self.model_fit = self._on_sample("Fit of the whole model", model_fit, _FOR_MODEL_FIT)
            self.thresholds = thresholds(self.plain) if self.is_ordered else None
        else:
            self.caveats["Map and fit"] = "Left out, since they need a model of one dimension"
        if single:
            self.person_fit = self._try("Person fit", person_fit, bank, data)
        self.dif = None
        if data.groups is not None:
            groups = record.groups
            reference = groups.names[groups.reference] if groups and len(groups.names) > 1 else None
            self.dif = self._try("DIF", lambda: dif(data, reference=reference, purify=True))

    @property
    def names(self) -> pd.Index:
        return self.items.index

    def _on_sample(self, title: str, function: Callable[..., Any], most: int) -> Any:
        if len(self.own) > most:
            self.caveats[title] = f"From {most:,} rows, drawn at random"
        return self._try(title, function, self.plain, sample_of(self.own, most))

    def _try(self, title: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except InputError as error:
            self.caveats[title] = f"Left out. {error}"
            return None


def _is_scattered(data: Responses) -> bool:
    if len(data) <= _FOR_SCATTERED_GAPS or isinstance(data.stored, Sparse) or not data.n_missing:
        return False
    return len(np.unique(booklets(data.stored))) > _FOR_SCATTERED_GAPS
