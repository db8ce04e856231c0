"""The options that choose a form of the distractor and open-response models."""

from dataclasses import fields, replace
from typing import Any

import click

from irtjax.cli.options import INPUT, together
from irtjax.errors import InputError
lazy from irtjax.families.catalog import as_family
lazy from irtjax.families.operations import OperationFamily

MODELS = (
    "rasch, 1pl, 2pl, 3pl, 4pl, ogive, pcm, rsm, gpcm, grm, nominal, nested-logit, "
    "nested-logit-3pl, samejima, thissen-steinberg, thissen-steinberg-shared, nedelsky, "
    "distractor, distractor-1 to distractor-4, or open-response."
)
form_options = together(
    click.option("--structure", type=INPUT, help="The operations behind each option."),
    click.option(
        "--interactions",
        type=int,
        metavar="ORDER",
        help="1 for pairs of operations, 2 for triples too.",
    ),
    click.option(
        "--slopes", type=click.Choice(["free", "shared", "fixed"]), help="Of the operations."
    ),
    click.option("--asymptotes/--no-asymptotes", default=None, help="Whether delta is free."),
)


def take_form(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the form's options, and return those that were given."""
    given = {
        name: options.pop(name) for name in ("structure", "interactions", "slopes", "asymptotes")
    }
    return {name: value for name, value in given.items() if value is not None}


def in_form(names: list[str], form: dict[str, Any]) -> list[Any]:
    """The families of these names, in the form asked for wherever it applies."""
    made: dict[str, Any] = {}
    names = [name.strip().lower() for name in names or ["distractor"] * bool(form)]
    for name in names:
        family = name if name == "auto" else as_family(name)
        if isinstance(family, OperationFamily):
            # Without a number, the distractor model's δ follows whether it has a structure.
            settings: dict[str, Any] = ({"asymptotes": None} if name == "distractor" else {}) | form
            if strange := set(settings) - {field.name for field in fields(family)}:
                raise InputError(f"{strange.pop()}= does not apply to {name}.")
            family = replace(family, **settings)
        made.setdefault(name, family)
    if form and not any(isinstance(family, OperationFamily) for family in made.values()):
        raise InputError(f"{next(iter(form))}= is for model=distractor or open-response.")
    return [made[name] for name in names]
