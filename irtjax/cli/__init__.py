"""The command line. JAX and pandas load only once a command runs."""

import click

import irtjax
from irtjax.cli.bank import bank
from irtjax.cli.combine import combine
from irtjax.cli.compare import compare
from irtjax.cli.dif import dif
from irtjax.cli.explain import explain
from irtjax.cli.fit import fit
from irtjax.cli.help import Group
from irtjax.cli.interpret import interpret
from irtjax.cli.link import link
from irtjax.cli.predict import predict
from irtjax.cli.profile import profile
from irtjax.cli.recovery import recovery
from irtjax.cli.report import report
from irtjax.cli.review import review
from irtjax.cli.sample import sample
from irtjax.cli.score import score
from irtjax.cli.simulate import simulate


@click.group(
    cls=Group,
    sections={
        "Exams and surveys": [report, fit, score, review, dif],
        "Item banks": [bank, link, simulate],
        "Studies": [compare, recovery, sample, profile, combine],
        "Options and operations": [predict, explain, interpret],
    },
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Results go to stdout and messages to stderr. The exit code is 0 when done, 2 for bad "
    "input and 3 if a fit has not converged or chains have not mixed.",
)
@click.version_option(irtjax.__version__)
def main() -> None:
    """Item response theory: from raw responses to item parameters and scores.

    \b
    Start with a report on your test, which opens in any browser:
      irtjax report exam.xlsx --key key.csv --out report.html

    irtjax COMMAND --help has examples of each command.
    """
