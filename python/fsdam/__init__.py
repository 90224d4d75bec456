"""Monotone nonlinear principal component analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fsdam.report.assumption import check_monotone
    from fsdam.report.results import bootstrap, cross_validate, stability
    from fsdam.support.messages import DataWarning, InputError, Notice, UnfinishedWarning

    from . import datasets, figures, plots
    from .estimators import FSDAM, MonotoneFactors, NonlinearPCA, PublishedFSDAM, load
    from .estimators.regression import regress

__version__ = "0.3.0"
__all__ = [
    "FSDAM",
    "DataWarning",
    "InputError",
    "MonotoneFactors",
    "NonlinearPCA",
    "Notice",
    "PublishedFSDAM",
    "UnfinishedWarning",
    "bootstrap",
    "check_monotone",
    "cross_validate",
    "datasets",
    "figures",
    "load",
    "plots",
    "regress",
    "stability",
]

# Names load on first use: scikit-learn, pandas and matplotlib would triple the start-up of a fit from R.
_HOMES = {
    **dict.fromkeys(["FSDAM", "MonotoneFactors", "NonlinearPCA", "PublishedFSDAM", "load"], ".estimators"),
    **dict.fromkeys(["DataWarning", "InputError", "Notice", "UnfinishedWarning"], ".support.messages"),
    "bootstrap": ".report.results",
    "check_monotone": ".report.assumption",
    "cross_validate": ".report.results",
    "regress": ".estimators.regression",
    "stability": ".report.results",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    return import_module(f".{name}", __name__)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
