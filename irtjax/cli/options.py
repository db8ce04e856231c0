"""Options that commands share, and the parsing of their text."""

import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click
lazy import jax

import irtjax
from irtjax.cli.mistakes import InputFile
from irtjax.errors import InputError

INPUT = InputFile()
OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)
METHODS = click.Choice(["eap", "map", "ml", "wle", "eap-sum"], case_sensitive=False)
ABILITIES = [step / 4 for step in range(-16, 17)]


def listed(name: str, metavar: str, help: str) -> Callable[[Any], Any]:
    """An option that takes values separated by commas, and may be repeated."""

    def split(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
        return [each.strip() for value in values for each in value.split(",")] or None

    return click.option(name, metavar=metavar, help=help, multiple=True, callback=split)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator."""
    return lambda function: reduce(lambda inner, option: option(inner), options[::-1], function)


conditioning_options = together(
    click.option(
        "--conditional", is_flag=True, help="Scores use each person's group and covariates."
    ),
    click.option(
        "--plausible-values", type=click.IntRange(1), metavar="N", help="Draw N for each person."
    ),
    click.option("--seed", type=int, help="The same seed gives the same plausible values."),
)
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV.")
folder_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="A folder for the results.",
)
priors_option = click.option(
    "--priors", multiple=True, default=["auto"], help="auto, none, or such as 'c=beta(5,17)'."
)
progress_option = click.option(
    "--progress/--no-progress", default=None, help="By default, shown for long work."
)


def _use_device(context: click.Context, option: click.Parameter, name: str | None) -> None:
    if name is None:
        return
    jax.config.update("jax_platforms", {"gpu": "cuda"}.get(name, name))
    try:
        jax.devices()
    except RuntimeError, AssertionError:
        raise click.BadParameter(
            "JAX finds no GPU. With an NVIDIA one, install irtjax[cuda]."
        ) from None


device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "gpu"], case_sensitive=False),
    callback=_use_device,
    expose_value=False,
    help="By default a GPU, if JAX finds one.",
)


def as_numbers(texts: list[str] | None, flag: str, kind: type = float) -> list[Any] | None:
    try:
        return texts and list(map(kind, texts))
    except ValueError:
        raise InputError(f"{flag} takes numbers and commas, not {','.join(texts or ())}.") from None


def pairs(texts: list[str] | None, flag: str) -> dict[str, str] | None:
    """`NAME=VALUE` texts as a mapping."""
    if wrong := [text for text in texts or () if "=" not in text]:
        raise InputError(f"{flag} takes NAME=VALUE, not {wrong[0]!r}.")
    return dict(text.rsplit("=", 1) for text in texts) if texts else None


def models_named(texts: list[str]) -> tuple[str | None, dict[str, str]]:
    """The one for all items, if any, and those of the items that differ."""
    usual = [each for each in texts if "=" not in each]
    if len(usual) > 1:
        raise InputError("model= takes one name, and ITEM=NAME for the items that differ.")
    by_item = pairs([each for each in texts if "=" in each], "model=")
    return next(iter(usual), None), by_item or {}


def values_or_files(texts: tuple[str, ...], flag: str) -> list[Any]:
    """Each is a file, or `NAME=VALUE` pairs."""
    return [
        text if "=" not in text or Path(text).exists() else pairs(text.split(","), flag)
        for text in texts
    ]


def sets_of_items(texts: tuple[str, ...], flag: str) -> Any:
    """A count, a file, or `NAME=ITEM,ITEM` for each set."""
    if len(texts) == 1 and (texts[0].isdecimal() or "=" not in texts[0] or Path(texts[0]).exists()):
        return int(texts[0]) if texts[0].isdecimal() else texts[0]
    return {
        name: items.split(",") for name, items in (pairs(list(texts), flag) or {}).items()
    } or None


def parse_priors(texts: tuple[str, ...]) -> Any:
    """`auto`, `none`, or densities such as `a=lognormal(0,0.5)`."""
    if len(texts) == 1 and texts[0].lower() in ("auto", "none"):
        return "auto" if texts[0].lower() == "auto" else None
    densities: dict[str, Any] = {
        "normal": irtjax.Normal,
        "lognormal": irtjax.LogNormal,
        "beta": irtjax.Beta,
    }
    number, priors = r"([-+]?(?:\d+\.?\d*|\.\d+))", {}
    for text in re.split(r"(?<=\)),", ",".join(texts).lower().replace(" ", "")):
        match = re.fullmatch(rf"(\w+)=({'|'.join(densities)})\({number},{number}\)", text)
        if match is None:
            raise InputError(
                f"priors= takes auto, none, or the form 'a=normal(1,2)', not {text!r}."
            )
        priors[match[1]] = densities[match[2]](float(match[3]), float(match[4]))
    return priors
