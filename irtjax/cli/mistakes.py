"""Suggestions for a mistyped choice or file."""

from pathlib import Path
from typing import Any

import click

from irtjax.errors import nearest, unknown


class Choice(click.Choice):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return str(unknown("choice", value, self.choices))


class InputFile(click.Path):
    def __init__(self) -> None:
        super().__init__(exists=True, dir_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if hint := file_suggestion(value):
            self.fail(f"There is no file {str(value)!r}. {hint}", param, ctx)
        return super().convert(value, param, ctx)


def file_suggestion(path: str | Path) -> str:
    """For a path that does not exist: the nearest name at the first place where it goes astray."""
    try:
        wrong = [each for each in (Path(path), *Path(path).parents) if not each.exists()]
        beside = list(wrong[-1].parent.iterdir()) if wrong else []
    except OSError, ValueError:
        return ""
    by_name = {each.name: str(each / Path(path).relative_to(wrong[-1])) for each in beside}
    close = nearest(wrong[-1].name, by_name) if wrong else None
    return "" if close is None else f"Did you mean {by_name[close]!r}?"
