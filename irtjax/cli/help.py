"""Help that puts examples first, and options and commands in sections."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from irtjax.cli.calibration import (
    constraint_options,
    estimation_options,
    population_options,
    rasch_options,
)
from irtjax.cli.forms import form_options
from irtjax.cli.mistakes import Choice
from irtjax.cli.options import conditioning_options, device_option, progress_option, together
from irtjax.cli.reading import coding_options, reading_options
from irtjax.cli.tables import table_options
from irtjax.errors import unknown

_LONGEST = 20  # options, past which --help explains the common ones and only lists the rest
_FIRST, _RESPONSES = "Options", "The responses"


def _flags(options: Callable[[Any], Any]) -> list[str]:
    return [each.opts[0] for each in click.command("")(options(lambda: None)).params]


# An option goes in the first section that has it. --help always explains those before the rest.
_COMMON = {
    _FIRST: ["--model", "--key", "--out"],
    _RESPONSES: [
        "--sheet",
        "--items",
        "--id",
        "--missing",
        "--omitted",
        "--categories",
        "--reverse",
        "--group",
    ],
    "A table of parameters": _flags(table_options),
}
_RARE = {
    "More on the responses": _flags(together(reading_options, coding_options)),
    "Priors and constraints": _flags(constraint_options),
    "Rasch designs": _flags(rasch_options),
    "Groups and dimensions": _flags(population_options),
    "Conditional scores": _flags(conditioning_options),
    "Operations": _flags(form_options),
    "Estimation": _flags(together(estimation_options, progress_option, device_option)),
}
# Without its companion, each of these means something else, and is one of a command's own options.
_COMPANIONS = dict.fromkeys(("--method", "--reference", "--invariant"), "--optimizer") | {
    "--seed": "--conditional",
}


class Command(click.Command):
    """Its `epilog` has an example on each line."""

    @classmethod
    def of(cls, plain: click.Command) -> "Command":
        params = list(plain.params)
        for each in params:
            if isinstance(each.type, click.Choice):
                each.type = Choice(each.type.choices, each.type.case_sensitive)
        if len(params) > _LONGEST:
            params.append(_help_all())
        return cls(
            plain.name, None, plain.callback, params, plain.help, plain.epilog, plain.short_help
        )

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        with formatter.section("Examples"):  # unwrapped, so that they can be copied
            for line in (self.epilog or "").strip().splitlines():
                formatter.write(f"  {line.strip()}\n")
        sections, is_long = self._sections(ctx), len(self.params) > _LONGEST
        listed = [x for x in sections if x in _RARE and is_long and not ctx.meta.get("help_all")]
        for title in (each for each in sections if each not in listed):
            with formatter.section(title):
                records = (each.get_help_record(ctx) for each in sections[title])
                formatter.write_dl([each for each in records if each], col_max=24)
        if listed:
            with formatter.section("More options, which --help-all explains"):
                width = formatter.width - max(map(len, listed)) - 8
                for title in listed:
                    flags = " ".join(each.opts[0] for each in sections[title])
                    for at, row in enumerate(textwrap.wrap(flags, width, break_on_hyphens=False)):
                        formatter.write(f"  {'' if at else title:{max(map(len, listed))}}  {row}\n")

    def _sections(self, ctx: click.Context) -> dict[str, list[click.Parameter]]:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        names = {each.opts[0] for each in options}
        own = {flag for flag, companion in _COMPANIONS.items() if companion not in names}
        known: dict[str, list[str]] = _COMMON | _RARE
        found: dict[str, list[click.Parameter]] = {title: [] for title in known}
        for option in options:
            flag = option.opts[0]
            titles = [title for title, flags in known.items() if flag in flags and flag not in own]
            found[titles[0] if titles and len(options) > _LONGEST else _FIRST].append(option)
        return {title: each for title, each in found.items() if each}


class Group(click.Group):
    """`sections` has the commands under their headings."""

    def __init__(
        self, *arguments: Any, sections: Mapping[str, Sequence[click.Command]], **settings: Any
    ) -> None:
        super().__init__(*arguments, **settings)
        self._sections = sections
        for commands in sections.values():
            for each in commands:
                self.add_command(Command.of(each))

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands and args[0][:1] != "-" and not ctx.resilient_parsing:
            ctx.fail(str(unknown("command", args[0], self.commands)))
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in self._sections.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{x.name:{width}}", x.get_short_help_str(66)) for x in commands]
                )
        click.Command.format_options(self, ctx, formatter)


def _help_all() -> click.Option:
    def show(context: click.Context, option: click.Parameter, wanted: bool) -> None:
        if wanted:
            context.meta["help_all"] = True
            click.echo(context.get_help())
            context.exit()

    return click.Option(
        ["--help-all"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=show,
        help="Explain every option.",
    )
