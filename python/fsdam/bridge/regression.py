"""The steps of a regression. R evaluates its own formulas, and keeps the `state` between the steps."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fsdam import figures
from fsdam.model.fitted import Model
from fsdam.regression import estimates as estimating
from fsdam.regression import fitting, forecasting, scales
from fsdam.regression.design import Design, formula_columns
from fsdam.regression.estimates import Estimates
from fsdam.regression.fitting import Formulas
from fsdam.regression.forecasting import Beliefs
from fsdam.report.regression import RegressionPage
from fsdam.tables import filling
from fsdam.tables.source import Source

from .values import described

Parts = dict[str, Any]


def columns(X: Source, names: list[str], known: Parts | None = None) -> Parts:
    found = formula_columns(X, names, None if known is None else {name: known[name] or None for name in names})
    return {name: {"values": values, "labels": labels and list(labels)} for name, (values, labels) in found.items()}


def _formulas(fixed: Parts, variables: list[str], random: Parts | None = None, subject: str | None = None) -> Formulas:
    return Formulas(Design(**fixed), Design(**random) if random else None, subject, variables)


def fit(model: Model, X: Source, formulas: Parts, level: float, sample_weight: Any = None) -> Parts:
    found = RegressionPage(**vars(fitting.fit(model, X, _formulas(**formulas), sample_weight, level)))
    return {
        **{name: getattr(found, name) for name in ("coefficients", "terms", "variances", "converged")},
        **{name: getattr(found, name).to_numpy() for name in ("scores", "standard_errors", "agreement")},
        "covariance": found.estimates.covariance.reshape(len(found.coefficients), -1),
        "model": described(found.refitted),
        "display": found.page(),
        "state": {
            "estimates": found.estimates,
            "beliefs": found.beliefs,
            "variances": found.variances.to_dict("list"),
            "description": found.description,
        },
    }


def summary(model: Model, X: Source, formulas: Parts, result: Parts, sample_weight: Any = None) -> Parts:
    """Of the `result` of `fit`, whose `model` this is."""
    kept, names = result["state"], model.component_names
    estimates = _estimates(kept["estimates"])
    found = fitting.Regression(
        coefficients=estimating.coefficient_table(estimates, result["level"]),
        terms=estimating.term_table(estimates),
        scores=pd.DataFrame(result["scores"], columns=names),
        standard_errors=pd.DataFrame(result["standard_errors"], columns=names),
        variances=pd.DataFrame({name: _listed(column) for name, column in kept["variances"].items()}),
        agreement=pd.Series(_listed(result["agreement"]), names),
        level=result["level"],
        converged=result["converged"],
        description=_listed(kept["description"]),
        estimates=estimates,
        beliefs=Beliefs(**kept["beliefs"]),
        refitted=model,
    )
    compared = scales.compare(found, X, _formulas(**formulas), sample_weight)
    return {"scales": compared and compared.tests, "display": RegressionPage(**vars(found), scales=compared).page()}


def _listed(value: Any) -> list[Any]:
    """R gives back a list of one value as that value."""
    return value if isinstance(value, list) else [value]


def _estimates(parts: Parts) -> Estimates:
    texts: Parts = {name: _listed(parts[name]) for name in ("names", "terms", "references", "subjects")}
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
