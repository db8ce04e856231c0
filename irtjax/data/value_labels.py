"""The words that SPSS and Stata files attach to codes."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd

from irtjax.data.cells import Cells, Column
from irtjax.data.labels import Label, Name, is_letter, label, labels

ValueLabels = Mapping[Name, Mapping[Any, str]]


def in_words(column: pd.Series, texts: Mapping[Any, str]) -> pd.Series:
    """A group or the like by its labels, in the order of its codes, if each has its own."""
    index, codes = pd.factorize(column, sort=True)
    words = [texts.get(label(code)) for code in codes]
    if not all(words) or len(set(words)) < len(words):
        return column
    return pd.Series(pd.Categorical.from_codes(index, words), column.index, name=column.name)


def labelled_items(
    cells: Cells, value_labels: ValueLabels, options: Any, no_answer: Collection[Label]
) -> Cells:
    """Items keep their codes, which words put in order, unless `options` speak of their labels.

    So a key may give 2 or B, and an unmarked 9 for "no answer" is still found to be a stray.
    """
    spoken = {code for code in _codes_in(options) if isinstance(code, str)}

    def relabelled(column: Column) -> Column:
        if column.values is None or column.name not in value_labels:
            return column
        words = {code: label(text) for code, text in value_labels[column.name].items()}
        answers = labels([x for code, x in words.items() if {code, x}.isdisjoint(no_answer)])
        if spoken.isdisjoint(answers):
            words = {code: word for code, word in words.items() if word in no_answer}
            n_words = sum(isinstance(word, str) and not is_letter(word) for word in answers)
            column = column._replace(rated=n_words > 1 and not any(map(is_letter, answers)))
        values = [x if x in no_answer else words.get(x, x) for x in column.values or []]
        return column._replace(values=values)

    return cells._replace(columns=list(map(relabelled, cells.columns)))


def _codes_in(option: Any) -> Iterator[Label]:
    if isinstance(option, Mapping):
        option = [*option, *option.values()]
    if isinstance(option, list | tuple):
        for each in option:
            yield from _codes_in(each)
    else:
        yield from labels(option)
