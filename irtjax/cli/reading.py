"""The options of `irtjax.read`."""

from typing import Any

import click

from irtjax.cli.options import listed, together


def _columns_or_formula(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> Any:
    if len(values) == 1 and ("~" in values[0] or "," not in values[0]):
        return values[0]
    return [each.strip() for value in values for each in value.split(",")] or None


# Those that apply both to calibration and to scoring with a bank.
reading_options = together(
    click.option("--sheet", metavar="NAME", help="The workbook's sheet that holds the responses."),
    listed("--items", "COLUMNS", "Such as Q1,Q2 or Q1:Q20, or positions 7-26; by default all."),
    click.option("--id", metavar="COLUMN", help="The column of person IDs, or positions 1-5."),
    listed("--missing", "CODES", "Codes for no response, besides empty cells and NA."),
    listed("--omitted", "CODES", "Codes for a skipped item, which is scored wrong."),
    click.option("--header/--no-header", default=None, help="Whether the first row has names."),
    click.option("--group", metavar="COLUMN", help="The column of each person's group."),
    click.option(
        "--covariates",
        metavar="COLUMNS",
        multiple=True,
        callback=_columns_or_formula,
        help="For a latent regression: columns, or a formula such as '~ age * sex'.",
    ),
    click.option("--weights", metavar="COLUMN", help="The column of sampling weights."),
    click.option(
        "--cluster", metavar="COLUMN", help="The column of schools or other sampled units."
    ),
    click.option(
        "--layout",
        type=click.Choice(["wide", "long", "fixed"]),
        help="Long has a row for each response, and fixed a string of answers for each person.",
    ),
    listed("--facets", "COLUMNS", "Columns such as the rater, by which a person has several rows."),
    click.option(
        "--duplicates",
        type=click.Choice(["first", "last"]),
        help="Which of repeated long rows to keep.",
    ),
)
coding_options = together(
    click.option("--not-reached", is_flag=True, help="A trailing run of omitted codes is missing."),
    click.option("--counts", metavar="COLUMN", help="The column of each row's frequency."),
    listed("--categories", "CODES", "The codes from lowest to highest."),
    listed("--reverse", "ITEMS", "Items whose codes run the other way."),
    listed("--recode", "CODE=SCORE", "Scores for codes, such as 2=1 to merge two categories."),
)
key_option = click.option(
    "--key",
    metavar="FILE",
    help="The right answers: a file, a string such as BADC, or the row or sheet with them.",
)
