"""The command line. JAX and pandas load only once a command runs."""

import click

import irtjax
from irtjax.cli.combine import combine
from irtjax.cli.compare import compare
from irtjax.cli.dif import dif
from irtjax.cli.explain import explain
from irtjax.cli.fit import fit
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
    commands=[
        *(report, fit, score, sample, simulate, compare, recovery),
        *(review, dif, link, combine, predict, explain, interpret, profile),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(irtjax.__version__)
def main() -> None:
    """Item response theory: from raw responses to item parameters and scores.

    Results go to stdout and messages to stderr. The exit code is 0 when done, 2 for bad input and
    3 if a fit has not converged or chains have not mixed.
    """
