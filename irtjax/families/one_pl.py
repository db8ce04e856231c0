"""The one-parameter logistic model."""

from dataclasses import replace

from irtjax.families.parameter import INTERCEPT, SLOPE
from irtjax.families.two_pl import TwoPL


class OnePL(TwoPL):
    """The 2PL with one slope for all items."""

    name = "1pl"
    parameters = (replace(SLOPE, shared=True), INTERCEPT)
