"""The built-in families by name."""

from irtjax.errors import unknown
from irtjax.families.base import Family
from irtjax.families.distractor import Distractor
from irtjax.families.four_pl import FourPL
from irtjax.families.gpcm import GPCM
from irtjax.families.grm import GRM
from irtjax.families.nedelsky import Nedelsky
from irtjax.families.nested_logit import NestedLogit, NestedLogit3PL
from irtjax.families.nominal import Nominal
from irtjax.families.ogive import Ogive
from irtjax.families.one_pl import OnePL
from irtjax.families.open_response import OpenResponse
from irtjax.families.pcm import PCM
from irtjax.families.rasch import Rasch
from irtjax.families.rsm import RSM
from irtjax.families.samejima import Samejima
from irtjax.families.thissen_steinberg import SharedThissenSteinberg, ThissenSteinberg
from irtjax.families.three_pl import ThreePL
from irtjax.families.two_pl import TwoPL

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        *(Rasch(), OnePL(), TwoPL(), ThreePL(), FourPL(), Ogive()),
        *(PCM(), RSM(), GPCM(), GRM(), Nominal(), NestedLogit(), NestedLogit3PL()),
        *(Samejima(), ThissenSteinberg(), SharedThissenSteinberg(), Nedelsky()),
        *(Distractor(), OpenResponse()),
    )
} | {
    family.title: family
    for family in (
        Distractor(slopes, asymptotes)
        for asymptotes in (False, True)
        for slopes in ("shared", "free")
    )
}


def as_family(model: object) -> Family:
    """The family that a name, a class or a family stands for."""
    if isinstance(model, type) and issubclass(model, Family):
        return model()
    if isinstance(model, Family):
        return model
    name = str(model).strip().lower()
    if name not in FAMILIES:
        raise unknown("model", model, FAMILIES)
    return FAMILIES[name]
