"""`python -m irtjax`."""

from irtjax.cli import main

main(prog_name="irtjax")
