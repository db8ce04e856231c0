"""What irtjax raises and warns, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class InputError(ValueError):
    """Input that cannot be used as it is. The message names the cause and the remedy."""


class ConvergenceWarning(UserWarning):
    """A fit fell short of the maximum, or chains have not mixed. The message names the remedy."""


def listing(values: Iterable[object], most: int = 6) -> str:
    """The first few of `values`, for a message."""
    texts = [str(value) for value in values]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def whole_number(value: object, option: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = [str(each) for each in known]
    close = nearest(name, names)
    hint = f"Choose from {listing(names, 12)}." if close is None else f"Did you mean {close!r}?"
    return InputError(f"There is no {kind} {name!r}. {hint}")


def nearest(name: object, known: Iterable[str]) -> str | None:
    """In any letter case, if one is near."""
    folded = {each.casefold(): each for each in known}
    close = get_close_matches(str(name).casefold(), folded, n=1)
    return folded[close[0]] if close else None
