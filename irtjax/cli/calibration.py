"""What the commands that fit a file share."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import click

import irtjax
from irtjax.cli.cache import hurry
from irtjax.cli.forms import MODELS, form_options, in_form, take_form
from irtjax.cli.options import (
    INPUT,
    device_option,
    listed,
    models_named,
    pairs,
    parse_priors,
    priors_option,
    progress_option,
    sets_of_items,
    together,
    values_or_files,
)
from irtjax.cli.reading import coding_options, key_option, reading_options
from irtjax.cli.running import protect, working

_BY_ITEM = "Add ITEM=NAME for items that differ. By default, 2pl for right/wrong items."

population_options = together(
    click.option(
        "--reference", metavar="GROUP", help="The group that sets the scale; by default the first."
    ),
    listed("--invariant", "ITEMS", "The items that are equal across groups; by default all."),
    click.option("--pooled", is_flag=True, help="One population, although there is a --group."),
    click.option(
        "--formula", metavar="TEXT", help="Of the latent regression, such as '~ age * sex'."
    ),
    click.option(
        "--distribution",
        type=click.Choice(["normal", "smooth"]),
        default="normal",
        help="Of ability.",
    ),
    click.option(
        "--dimensions",
        multiple=True,
        metavar="N|FILE|NAME=ITEMS",
        help="A count to explore, a table of item and dimension, or each dimension with its items.",
    ),
    click.option("--correlated/--no-correlated", default=True, help="Whether the dimensions are."),
    click.option(
        "--testlets", multiple=True, metavar="FILE|NAME=ITEMS", help="Items that share a passage."
    ),
    click.option(
        "--rotation", default="auto", metavar="NAME", help="oblimin, varimax, quartimax or none."
    ),
)
constraint_options = together(
    priors_option,
    click.option(
        "--fixed", multiple=True, help="Values to hold: a bank, a table, or such as c=0.25."
    ),
    listed("--equal", "PARAMETERS", "Parameters that all items share."),
    click.option("--start", multiple=True, help="Starting values, in the forms of --fixed."),
)
rasch_options = together(
    click.option(
        "--method",
        type=click.Choice(["mml", "cml", "jml"], case_sensitive=False),
        default="mml",
        help="Marginal, conditional or joint maximum likelihood; by default mml.",
    ),
    click.option("--correct-bias/--no-correct-bias", default=True, help="Of the estimates of jml."),
    click.option("--design", type=INPUT, help="A table by item, for the LLTM or facets."),
    click.option(
        "--steps", metavar="FACET", help="The facet whose levels have their own thresholds."
    ),
)
estimation_options = together(
    click.option(
        "--optimizer",
        type=click.Choice(["em", "newton", "lbfgs"], case_sensitive=False),
        default="em",
        help="By default em. All reach the same optimum.",
    ),
    click.option("--quadrature", default="auto", metavar="N", help="Use N Gauss-Hermite nodes."),
    click.option(
        "--max-iter", default=1000, show_default=True, help="The most passes over the data."
    ),
    click.option(
        "--checkpoint", metavar="FILE", help="Keep the fit's place there, and go on from it."
    ),
    click.option(
        "--starts",
        default="auto",
        metavar="N",
        help="Search for a higher mode until N starts find none.",
    ),
)


def calibration_options(about_models: str = _BY_ITEM) -> Callable[[Any], Any]:
    return together(
        click.argument("file", type=INPUT),
        listed("--model", "NAME", f"{MODELS} {about_models}"),
        key_option,
        form_options,
        reading_options,
        coding_options,
        constraint_options,
        rasch_options,
        population_options,
        estimation_options,
        progress_option,
        device_option,
    )


class Calibration:
    """The values of `calibration_options`, sorted into those for reading and those for fitting."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.file, self.names, self.form = (
            options.pop("file"),
            options.pop("model") or [],
            take_form(options),
        )
        self.settings = settings = {
            name: options.pop(name)
            for name in ("method", "equal", "optimizer", "max_iter", "progress", "checkpoint")
        }
        settings |= {name: options.pop(name) for name in ("design", "steps", "correct_bias")}
        for name in (
            "reference",
            "invariant",
            "pooled",
            "formula",
            "distribution",
            "correlated",
            "rotation",
        ):
            settings[name] = options.pop(name)
        for name in ("dimensions", "testlets"):
            settings[name] = sets_of_items(options.pop(name), f"{name}=")
        if settings["formula"] and not options["covariates"]:
            options["covariates"] = "~" + settings["formula"].split("~")[-1]
        settings["priors"] = parse_priors(options.pop("priors"))
        for name in ("fixed", "start"):
            settings[name] = values_or_files(options.pop(name), f"{name}=")
        for name in ("quadrature", "starts"):
            text = options.pop(name)
            settings[name] = int(text) if text.isdecimal() else text
        self.inputs = [
            self.file,
            options["key"],
            *(settings[name] for name in ("design", "dimensions", "testlets")),
            self.form.get("structure"),
            *settings["fixed"],
            *settings["start"],
        ]
        if settings["checkpoint"]:
            protect(self.inputs, Path(settings["checkpoint"]))
        # A typo need not wait for the data.
        in_form([name.rsplit("=")[-1] for name in self.names], {})
        self._reading: dict[str, Any] = options | {"recode": pairs(options["recode"], "recode=")}
        self.has_reading_options = any(options.values())

    @cached_property
    def data(self) -> "irtjax.Responses":
        with working("Reading the responses"):
            return irtjax.read(self.file, **self._reading)

    def model(self) -> dict[str, Any]:
        """The one model that the names describe, by item."""
        usual, by_item = models_named(self.names)
        usual = usual or ("distractor" if self.form and not self.names else "auto")
        names = dict.fromkeys(map(str, self.data.items), usual) | by_item
        distinct = list(dict.fromkeys(names.values()))
        families = dict(zip(distinct, in_form(distinct, self.form), strict=True))
        return {item: families[name] for item, name in names.items()}

    def fit_once(self, se: bool = True) -> "irtjax.Fit":
        """For a command that does no long work afterwards."""
        hurry(self.data, self.settings["dimensions"] or self.settings["testlets"])
        return self.fit(self.model(), se)

    def fit(self, model: Any, se: bool = True) -> "irtjax.Fit":
        return irtjax.fit(self.data, model, se=se, **self.settings)
