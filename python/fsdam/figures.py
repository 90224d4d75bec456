"""The numbers behind every plot, which `fsdam.plots` and the R package only draw.

Components count from 1, as in their names. Variables are given by name or by position.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fsdam.engine.numerics.solvers import RECORD_EVERY
from fsdam.model.fitted import Model, model_of
from fsdam.model.options import MonotoneOptions
from fsdam.support.messages import InputError, word
from fsdam.tables.table import some_rows

from .support import checks

MOST_POINTS = 5000
MOST_VARIABLES = 60
MOST_ARROWS = 15
MOST_MAPPED = 12  # components in the heat map


class Errors(NamedTuple):
    components: np.ndarray  # 0 ... m
    mse: np.ndarray
    pca_mse: np.ndarray


def errors(model: Any) -> Errors:
    """The training error with each number of components, beside PCA's."""
    report = model_of(model).report
    return Errors(np.arange(len(report.mse), dtype=float), report.mse, report.pca_mse)


class History(NamedTuple):
    iterations: np.ndarray
    loss: np.ndarray  # (records, m), NaN after a stage's end
    names: list[str]


def history(model: Any) -> History:
    """Each stage's loss as it trained."""
    fitted = model_of(model)
    step = 1.0 if isinstance(fitted.options, MonotoneOptions) else float(RECORD_EVERY)
    return History(step * np.arange(fitted.report.history.shape[1]), fitted.report.history.T, fitted.component_names)


class Curves(NamedTuple):
    names: list[str]
    label: str
    grid: np.ndarray  # (levels,) scores
    curves: np.ndarray  # (levels, variables)
    lower: np.ndarray | None
    upper: np.ndarray | None
    rows: np.ndarray  # of X, from 0
    scores: np.ndarray  # (points,)
    values: np.ndarray  # (points, variables)
    note: str  # if variables were left out


def curves(model: Any, X: Any = None, component: int = 1, variables: Any = None, bootstrap: Any = None) -> Curves:
    """Variables against one component: the curves, some rows of X, and a bootstrap's bands."""
    fitted = model_of(model)
    (j,) = _components(fitted, [component], "component")
    chosen = _variables(fitted, [j], MOST_VARIABLES) if variables is None else _located(fitted, variables)
    grid, paths = (part[j] for part in fitted.curves())
    lower = upper = None
    if bootstrap is not None:
        require_same_fit(fitted, bootstrap.fit_mse)
        lower, upper = bootstrap.bands[:, j][..., chosen]
    rows, values, scores = _points(fitted, X)
    names, paths = _names(fitted, chosen), fitted.columns.widen(paths)[:, chosen]
    return Curves(
        names,
        _label(fitted, j),
        grid,
        paths,
        lower,
        upper,
        rows,
        scores[:, j],
        values[:, chosen],
        _note(fitted, chosen) * (variables is None),
    )


class Scatter(NamedTuple):
    names: list[str]
    rows: np.ndarray
    values: np.ndarray  # (points, 2)
    fitted: np.ndarray  # (points, 2), in order of the last component used


def scatter(model: Any, X: Any, variables: Sequence[Any], n_components: int = 1) -> Scatter:
    """Two variables, and their reconstruction from the first components."""
    fitted = model_of(model)
    (j,) = _components(fitted, [n_components], "component")
    if len(chosen := _located(fitted, variables)) != 2:
        raise InputError(f"{word('variables')} must name two variables, not {len(chosen)}.")
    rows, values, scores = _points(fitted, X)
    rebuilt = fitted.reconstruct(scores[np.argsort(scores[:, j]), : j + 1])
    return Scatter(_names(fitted, chosen), rows, values[:, chosen], rebuilt[:, chosen])


class CorrelationMap(NamedTuple):
    names: list[str]
    components: list[str]
    correlations: np.ndarray  # (variables, components)
    clusters: list[str]
    note: str


def correlation_map(model: Any) -> CorrelationMap:
    """Spearman correlations, with the variables by cluster and then by strength."""
    fitted = model_of(model)
    own, shown = clusters(fitted), range(min(fitted.n_components, MOST_MAPPED))
    chosen = _variables(fitted, shown, MOST_VARIABLES)
    chosen.sort(key=lambda v: (own[v], -abs(fitted.report.correlations[own[v], v])))
    names, table = fitted.component_names, fitted.report.correlations[: len(shown), chosen].T
    return CorrelationMap(
        _names(fitted, chosen), names[: len(shown)], table, [names[own[v]] for v in chosen], _note(fitted, chosen)
    )


class Scores(NamedTuple):
    labels: list[str]
    rows: np.ndarray  # of X, from 0
    scores: np.ndarray  # (points, 1 or 2)


def scores(model: Any, X: Any, components: Sequence[int] | None = None, normal: bool = False) -> Scores:
    """Some rows' scores on one or two components; by default on the first two."""
    fitted = model_of(model)
    chosen = _components(fitted, range(1, min(2, fitted.n_components) + 1) if components is None else components)
    if len(chosen) not in (1, 2):
        raise InputError(f"{word('components')} must be one or two components, not {len(chosen)}.")
    rows, _, codes = _points(fitted, X)
    normal = checks.flag("normal", normal)
    labels = [_label(fitted, j) + ", normal scores" * normal for j in chosen]
    return Scores(labels, rows, (fitted.normal(codes) if normal else codes)[:, chosen])


class Biplot(NamedTuple):
    labels: list[str]
    rows: np.ndarray
    scores: np.ndarray  # (points, 2)
    names: list[str]
    correlations: np.ndarray  # (arrows, 2)
    reach: float  # the score at which a correlation of 1 is drawn
    label_heights: np.ndarray  # (arrows,) as correlations, moved apart so that names do not overlap


def biplot(model: Any, X: Any, components: Sequence[int] = (1, 2), normal: bool = False) -> Biplot:
    """Scores, and the Spearman correlations of the variables that follow them most."""
    fitted = model_of(model)
    if fitted.n_components < 2 or len(components) != 2:
        raise InputError("A biplot needs two components.")
    points, chosen = scores(fitted, X, components, normal), _components(fitted, components)
    variables = _variables(fitted, chosen, MOST_ARROWS)
    arrows = fitted.report.correlations[chosen][:, variables].T
    heights = arrows[:, 1].copy()
    for side in (arrows[:, 0] >= 0, arrows[:, 0] < 0):
        order = np.flatnonzero(side)[np.argsort(heights[side])]
        steps = 0.09 * np.arange(len(order))
        pushed = np.maximum.accumulate(heights[order] - steps) + steps
        heights[order] = pushed - (pushed - heights[order]).sum() / max(len(order), 1)
    reach = float(np.nanquantile(np.abs(points.scores), 0.99)) if len(points.rows) else 1.0
    return Biplot(*points, _names(fitted, variables), arrows, reach, heights)


def clusters(model: Model) -> np.ndarray:
    """The component that each variable follows most, from 0; -1 for a constant variable."""
    return model.columns.widen(np.abs(model.columns.narrow(model.report.correlations)).argmax(0), -1)


def require_same_fit(model: Model, mse: np.ndarray) -> None:
    if not np.array_equal(mse, model.report.mse):
        raise InputError(f"{word('bootstrap')} comes from another fit. Bootstrap this one.")


def _points(model: Model, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As many rows as a plot can show: their positions, values and scores."""
    found = model.read(np.empty((0, len(model.columns.names))) if X is None else X)
    rows = some_rows(len(found.values), MOST_POINTS)
    return rows, found.values[rows], model.transform(found.take(rows))


def _components(model: Model, numbers: Sequence[int], argument: str = "components") -> list[int]:
    return [checks.whole(argument, number, 1, model.n_components) - 1 for number in numbers]


def _variables(model: Model, components: Sequence[int], most: int) -> list[int]:
    """The variables that follow these components most, each component in turn, in the table's order."""
    kept = model.columns.kept
    by_strength = np.argsort(-np.abs(model.report.correlations[list(components)][:, kept]), axis=1)
    return sorted(kept[list(dict.fromkeys(by_strength.T.ravel()))[:most]].tolist())


def _located(model: Model, variables: Any) -> list[int]:
    return model.columns.locate([variables] if np.isscalar(variables) else list(variables), "variables")


def _names(model: Model, chosen: Sequence[int]) -> list[str]:
    return [model.columns.names[j] for j in chosen]


def _note(model: Model, chosen: Sequence[int]) -> str:
    p = len(model.columns.kept)
    return f"; the {len(chosen)} strongest of {p:,} variables" if len(chosen) < p else ""


def _label(model: Model, j: int) -> str:
    return f"{model.component_names[j]} ({model.explained_ratio[j]:.0%} of variance)"
