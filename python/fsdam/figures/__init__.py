"""The numbers behind every plot, which `fsdam.plots` and the R package only draw.

Components count from 1, as in their names. Variables are given by name or by position. A figure's `note` is its
caption: it says what was left out, and what was done to the rest.
"""

from .covariates import CovariateMap, covariate_map
from .fits import CorrelationMap, Errors, History, correlation_map, errors, history
from .groups import Group, Groups
from .markers import MARKS, Curves, Scatter, curves, scatter
from .regression import Coefficients, StudyRows, Trajectories, coefficients, trajectories
from .rows import Biplot, Scores, biplot, scores
from .samples import Diagnosis, diagnosis
from .ticks import Axis

__all__ = [
    "MARKS",
    "Axis",
    "Biplot",
    "Coefficients",
    "CorrelationMap",
    "CovariateMap",
    "Curves",
    "Diagnosis",
    "Errors",
    "Group",
    "Groups",
    "History",
    "Scatter",
    "Scores",
    "StudyRows",
    "Trajectories",
    "biplot",
    "coefficients",
    "correlation_map",
    "covariate_map",
    "curves",
    "diagnosis",
    "errors",
    "history",
    "scatter",
    "scores",
    "trajectories",
]
