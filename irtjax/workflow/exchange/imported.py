"""A bank from a table, which refuses the scores that depend on what the table left out."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from irtjax.data.responses import Responses
from irtjax.errors import InputError
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.record import Record
from irtjax.workflow.persons.scoring import uses_population
from irtjax.workflow.specification.categories import FIRST_CODE


class ImportedBank(Bank):
    """If `strict`, it also refuses ratings that leave open whether its assumed codes are theirs."""

    def __init__(
        self, record: Record, codes_assumed: bool, lacks_variance: bool, strict: bool
    ) -> None:
        super().__init__(record)
        self._codes_assumed, self._lacks_variance, self._strict = (
            codes_assumed,
            lacks_variance,
            strict,
        )

    def score(self, data: Any = None, method: str | None = None, **options: Any) -> pd.DataFrame:
        if uses_population(method, options.get("scale")):
            self.require_variance("This score")
        return super().score(data, method, **options)

    def plausible_values(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        self.require_variance("A plausible value")
        return super().plausible_values(*arguments, **options)

    def save(self, path: str | PathLike[str]) -> None:
        self.require_variance("A saved bank")
        super().save(path)

    def _table_to_export(self, form: str, D: float) -> pd.DataFrame:
        table = super()._table_to_export(form, D)
        unknown = ["categories"] * self._codes_assumed
        if self._lacks_variance:
            unknown += list(table.filter(regex="^(mean|variance|(mean|cov)_.*)$"))
        return table.drop(columns=unknown, errors="ignore")

    def responses(self, data: Any = None, **reading: Any) -> Responses:
        try:
            found = super().responses(data, **reading)
        except InputError as error:
            if not (self._codes_assumed and "but its codes are" in str(error)):
                raise
            raise InputError(
                f"{error} If it is an answer, the table of parameters does not list it: give "
                "the bank its codes with categories=, and any right answers with key=."
            ) from None
        mask, keyed = self.record.items.mask(), [bool(x.key) for x in found.codebook.items]
        tally = found.tally[~np.array(keyed), FIRST_CODE:]
        if (
            self._codes_assumed
            and self._strict
            and mask.shape[1] > 2
            and tally.any()
            and not tally[:, 0].any()
        ):
            raise InputError(
                "No response is 0, so the codes could start from 0 or from 1. Give the bank its "
                "codes from lowest to highest with categories=."
            )
        return found

    def moved(self, record: Record) -> Bank:
        return ImportedBank(record, self._codes_assumed, self._lacks_variance, self._strict)

    def require_variance(self, what: str) -> None:
        if self._lacks_variance:
            raise InputError(
                f"{what} needs the population's variance, which this model leaves free and the "
                "table does not give. Pass variance= with the table: mirt has it in coef(mod, "
                "simplify=TRUE)$cov, and TAM in mod$variance. Scores by ml and wle need none."
            )
