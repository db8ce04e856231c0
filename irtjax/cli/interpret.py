"""`irtjax interpret`."""

from pathlib import Path

import click

import irtjax
from irtjax.cli.options import ABILITIES, INPUT, as_numbers, listed
from irtjax.cli.running import command, show
from irtjax.errors import InputError

_READINGS = [
    "option-curves",
    "operation-curves",
    "closest-3pl",
    "inverse-probability",
    "inverse-odds",
]


@click.command(
    short_help="Print the curves of an option model, or their inverses.",
    epilog="irtjax interpret results/model.json inverse-probability --at 0.5,0.8",
)
@click.argument("model", type=INPUT)
@click.argument("reading", type=click.Choice(_READINGS), metavar="READING")
@listed("--at", "NUMBERS", "Abilities for curves, probabilities or odds for the inverses.")
@click.option("--item", help="For operation-curves, those of one item, with its interactions.")
@command
def interpret(model: Path, reading: str, at: list[str] | None, item: str | None) -> None:
    """Print a READING of the bank MODEL as CSV.

    \b
    option-curves        each option's probability, with an interval
    operation-curves     the chance that each operation succeeds
    closest-3pl          the 3PL that is closest to each key's curve
    inverse-probability  the ability at which the key has a probability
    inverse-odds         the ability at which a distractor has odds against the key
    """
    bank, values = irtjax.load(model), as_numbers(at, "at=")
    if item is not None and reading != "operation-curves":
        raise InputError("item= goes with operation-curves alone.")
    if reading == "closest-3pl":
        table = irtjax.closest_3pl(bank)
    elif reading == "option-curves":
        table = irtjax.option_curves(bank, values or ABILITIES)
    else:
        wide = {
            "operation-curves": lambda: irtjax.operation_curves(bank, values or ABILITIES, item),
            "inverse-probability": lambda: irtjax.inverse_probability(bank, values or 0.5),
            "inverse-odds": lambda: irtjax.inverse_odds(bank, values or 0.5),
        }[reading]()
        name = "probability" if reading == "operation-curves" else "theta"
        table = wide.T.stack(future_stack=True).to_frame(name)
    show(table, as_csv=True)
