"""The steps of a regression. R evaluates its own formulas, and keeps the `state` between the steps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fsdam import figures
from fsdam.model.fitted import Model
from fsdam.regression import estimates as estimating
from fsdam.regression import fitting, forecasting, scales
from fsdam.regression.design import Design, formula_columns
from fsdam.regression.estimates import Estimates
from fsdam.regression.forecasting import Beliefs
from fsdam.report.regression import RegressionPage
from fsdam.tables import filling
from fsdam.tables.source import Source

from .values import described

Parts = dict[str, Any]


def columns(X: Source, names: list[str], known: Parts | None = None) -> Parts:
    found = formula_columns(X, names, None if known is None else {name: known[name] or None for name in names})
    return {name: {"values": values, "labels": labels and list(labels)} for name, (values, labels) in found.items()}


def fit(
    model: Model,
    X: Source,
    fixed: Parts,
    variables: list[str],
    level: float,
    random: Parts | None = None,
    subject: str | None = None,
    sample_weight: Any = None,
    summary: bool = False,
) -> Parts:
    formulas = fitting.Formulas(Design(**fixed), Design(**random) if random else None, subject, variables)
    fitted = fitting.fit(model, X, formulas, sample_weight, level)
    found = RegressionPage(
        **vars(fitted), scales=scales.compare(fitted, X, formulas, sample_weight) if summary else None
    )
    return {
        **{name: getattr(found, name) for name in ("coefficients", "terms", "variances", "converged")},
        **{name: getattr(found, name).to_numpy() for name in ("scores", "standard_errors", "agreement")},
        "covariance": found.estimates.covariance.reshape(len(found.coefficients), -1),
        "model": described(found.refitted),
        "display": found.page(),
        "in_doubt": scales.in_doubt(found),
        "scales": found.scales and found.scales.tests,
        "state": {"estimates": found.estimates, "beliefs": found.beliefs},
    }


def _estimates(parts: Parts) -> Estimates:
    """R gives back a list of one text as that text."""
    texts: Parts = {name: np.ravel(parts[name]).tolist() for name in ("names", "terms", "subjects")}
    return Estimates(**(parts | texts))


def coefficients(estimates: Parts, level: float) -> Any:
    return estimating.coefficient_table(_estimates(estimates), level)


def predict(estimates: Parts, fixed: Parts, level: float, X: Source | None = None, random: Parts | None = None) -> Any:
    return estimating.predict(_estimates(estimates), X, Design(**fixed), Design(**random) if random else None, level)


def impute(model: Model, X: Source, beliefs: Parts) -> filling.Changes:
    return filling.changes(*forecasting.impute(model, X, Beliefs(**beliefs)))


def figure(
    estimates: Parts,
    beliefs: Parts,
    level: float,
    X: Source,
    scores: np.ndarray,
    design_at: Callable[..., np.ndarray],
    along: str | None = None,
    by: str | None = None,
) -> Any:
    if along is None and by is None:
        return figures.coefficients(_estimates(estimates), level)
    rows = figures.StudyRows(X, list(X.names or ()), scores, Beliefs(**beliefs))
    return figures.trajectories(_estimates(estimates), level, rows, along, by, design_at)
