"""The statistics that a report draws on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.workflow.bank import Bank
from irtjax.workflow.dif import dif
from irtjax.workflow.fit_statistics import item_fit, person_fit, reliability
from irtjax.workflow.item_analysis import item_analysis
from irtjax.workflow.measures import thresholds
from irtjax.workflow.model_fit import model_fit
from irtjax.workflow.observed import Curves

MOST_FOR_MODEL_FIT = 10_000  # persons; more would only make small departures significant


class Review:
    """A table is None where the model or the data rule it out, and `left_out` says why.

    Where items differ between groups, `plain` and the statistics of fit are the reference group's.
    """

    def __init__(self, bank: Bank, data: Responses, scoring: dict[str, Any]) -> None:
        record = bank.record
        self.bank, self.data, self.left_out = bank, data, dict[str, str]()
        self.scores = bank.score(data, **scoring)
        self.plain, self.own = bank, data
        if record.groups is not None and record.variants is not None:
            self.plain = Bank(record, data).group(record.groups.names[record.groups.reference])
            self.own = self.plain.responses()
        own = self.own
        self.items, self.curves = self.plain.items, Curves(self.plain, own, reach=3)
        self.is_single, self.is_ordered = record.dimensions is None, self.curves.credits.max() > 1
        self.who = "persons" if self.is_ordered else "candidates"
        self.reliability = reliability(bank, data)["reliability"].filter(like="eap")
        single = self.is_single and record.variants is None
        self.classical = self._try(
            "Classical statistics", item_analysis, data, bank if single else None
        )
        self.item_fit = self._try("Item fit", item_fit, self.plain, own)
        self.thresholds = (
            self._try("Thresholds", thresholds, self.plain) if self.is_ordered else None
        )
        self.person_fit = self._try("Person fit", person_fit, bank, data)
        if len(own) > MOST_FOR_MODEL_FIT:
            own = own.take(np.random.default_rng(0).choice(len(own), MOST_FOR_MODEL_FIT, False))
        self.model_fit = self._try("Fit of the whole model", model_fit, self.plain, own)
        self.dif = None
        if data.groups is not None:
            groups = record.groups
            reference = groups.names[groups.reference] if groups and len(groups.names) > 1 else None
            self.dif = self._try("DIF", lambda: dif(data, reference=reference))

    @property
    def names(self) -> pd.Index:
        return self.items.index

    def _try(self, title: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except InputError as error:
            self.left_out[title] = str(error)
            return None
