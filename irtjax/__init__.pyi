from . import core as core
from .data.read import read as read
from .data.responses import Responses as Responses
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import InputError as InputError
from .families.base import DivideByTotal as DivideByTotal
from .families.base import Family as Family
from .families.distractor import Distractor as Distractor
from .families.open_response import OpenResponse as OpenResponse
from .families.parameter import Location as Location
from .families.parameter import Parameter as Parameter
from .families.parameter import Positive as Positive
from .families.parameter import Probability as Probability
from .numerics.priors import Beta as Beta
from .numerics.priors import LogNormal as LogNormal
from .numerics.priors import Normal as Normal
from .workflow.bank import Bank as Bank
from .workflow.fitting import fit as fit
from .workflow.known import bank as bank
from .workflow.loading import load as load
from .workflow.result import Fit as Fit
from .workflow.simulation import simulate as simulate

__version__: str
