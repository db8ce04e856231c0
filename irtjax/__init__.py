"""Item response theory in JAX. Names load on first use, so importing this loads nothing heavy."""

lazy import irtjax.core as core
lazy import irtjax.plot as plot
lazy from irtjax.data.read import read
lazy from irtjax.data.responses import Responses
lazy from irtjax.errors import ConvergenceWarning, InputError
lazy from irtjax.families.base import DivideByTotal, Family
lazy from irtjax.families.distractor import Distractor
lazy from irtjax.families.open_response import OpenResponse
lazy from irtjax.families.parameter import Location, Parameter, Positive, Probability
lazy from irtjax.numerics.priors import Beta, LogNormal, Normal
lazy from irtjax.reports.report import Report, report
lazy from irtjax.workflow.banks.bank import Bank
lazy from irtjax.workflow.banks.known import bank
lazy from irtjax.workflow.banks.loading import load
lazy from irtjax.workflow.bayes.checks import Check
lazy from irtjax.workflow.bayes.posterior import Posterior
lazy from irtjax.workflow.bayes.sampling import sample
lazy from irtjax.workflow.calibration.fitting import fit
lazy from irtjax.workflow.calibration.result import Fit
lazy from irtjax.workflow.diagnostics.dif import dif
lazy from irtjax.workflow.diagnostics.fit_statistics import item_fit, person_fit, reliability
lazy from irtjax.workflow.diagnostics.item_analysis import ItemAnalysis, item_analysis
lazy from irtjax.workflow.diagnostics.model_fit import ModelFit, model_fit
lazy from irtjax.workflow.persons.combining import combine
lazy from irtjax.workflow.persons.ranking import rank
lazy from irtjax.workflow.persons.simulation import simulate
lazy from irtjax.workflow.readings.explanation import Explanation, explain
lazy from irtjax.workflow.readings.interpretation import (
    closest_3pl,
    inverse_odds,
    inverse_probability,
    operation_curves,
    option_curves,
)
lazy from irtjax.workflow.readings.linking import Link, link
lazy from irtjax.workflow.readings.measures import (
    connectedness,
    score_table,
    sum_as_pcm,
    thresholds,
)
lazy from irtjax.workflow.readings.prediction import predict
lazy from irtjax.workflow.readings.rescaling import rescale
lazy from irtjax.workflow.studies.comparison import compare
lazy from irtjax.workflow.studies.profiles import profile
lazy from irtjax.workflow.studies.recovery import Recovery, recovery

__version__ = "0.1.0"
__all__ = [
    "Bank",
    "Beta",
    "Check",
    "ConvergenceWarning",
    "Distractor",
    "DivideByTotal",
    "Explanation",
    "Family",
    "Fit",
    "InputError",
    "ItemAnalysis",
    "Link",
    "Location",
    "LogNormal",
    "ModelFit",
    "Normal",
    "OpenResponse",
    "Parameter",
    "Positive",
    "Posterior",
    "Probability",
    "Recovery",
    "Report",
    "Responses",
    "bank",
    "closest_3pl",
    "combine",
    "compare",
    "connectedness",
    "core",
    "dif",
    "explain",
    "fit",
    "inverse_odds",
    "inverse_probability",
    "item_analysis",
    "item_fit",
    "link",
    "load",
    "model_fit",
    "operation_curves",
    "option_curves",
    "person_fit",
    "plot",
    "predict",
    "profile",
    "rank",
    "read",
    "recovery",
    "reliability",
    "report",
    "rescale",
    "sample",
    "score_table",
    "simulate",
    "sum_as_pcm",
    "thresholds",
]
