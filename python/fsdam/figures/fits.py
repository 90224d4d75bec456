"""Figures of the fit itself, which need no rows."""

from typing import Any, NamedTuple

import numpy as np

from fsdam.engine.numerics.solvers import RECORD_EVERY
from fsdam.model.fitted import Model, model_of
from fsdam.model.options import FreeformOptions, PublishedOptions

from .selection import by_strength, caption, clusters, names_of, variable_count, variable_places

MOST_MAPPED = 12  # components in the heat map
LEADERS = 3  # variables that each of those keeps there, however weak


class Errors(NamedTuple):
    components: np.ndarray  # 0 ... m
    mse: np.ndarray
    pca_mse: np.ndarray
    note: str


def errors(model: Any) -> Errors:
    """The training error with each number of components, beside PCA's."""
    fitted = model_of(model)
    report, factors = fitted.report, fitted.structure() is not None
    note = "Factors leave each marker's own noise, and PCA does not. Cross-validation compares them fairly." * factors
    return Errors(np.arange(len(report.mse), dtype=float), report.mse, report.pca_mse, note)


class History(NamedTuple):
    iterations: np.ndarray
    loss: np.ndarray  # (records, stages), NaN after a stage's end
    names: list[str]


def history(model: Any) -> History:
    """Each stage's loss as it trained. Components that are fitted together have one."""
    fitted = model_of(model)
    loss, names = fitted.report.history.T, fitted.component_names
    if len(names) > 1 and np.array_equal(loss[:, 1:], loss[:, :-1], equal_nan=True):
        loss, names = loss[:, :1], ["All together"]
    step = float(RECORD_EVERY) if isinstance(fitted.options, FreeformOptions | PublishedOptions) else 1.0
    return History(step * np.arange(len(loss)), loss, names)


class CorrelationMap(NamedTuple):
    names: list[str]
    components: list[str]
    correlations: np.ndarray  # (variables, components); NaN for a constant variable
    clusters: list[str]  # "" for a constant variable
    dividers: np.ndarray  # the number of variables above each line between clusters
    note: str


def correlation_map(model: Any, variables: Any = None, n_variables: int = 60) -> CorrelationMap:
    """Spearman correlations of `variables`, in their order; or of the strongest, by cluster and then by strength."""
    fitted = model_of(model)
    own, m = clusters(fitted), min(fitted.n_leading, MOST_MAPPED)
    if variables is None:
        chosen, note = _strongest(fitted, m, variable_count(n_variables))
        chosen.sort(key=lambda v: (own[v], -abs(fitted.report.correlations[own[v], v])))
        dividers = np.flatnonzero(np.diff(own[chosen])) + 1.0
    else:
        chosen, note, dividers = variable_places(fitted, variables), "", np.empty(0)
    names = fitted.component_names
    return CorrelationMap(
        names_of(fitted, chosen),
        names[:m],
        fitted.report.correlations[:m, chosen].T,
        [names[j] if j >= 0 else "" for j in own[chosen]],
        dividers,
        caption(f"The first {m} of {len(names):,} components." * (m < len(names)), note),
    )


def _strongest(model: Model, m: int, most: int) -> tuple[list[int], str]:
    """The strongest variables, with each component's leaders in case one component has all of those."""
    ranked = by_strength(model, range(m))
    if len(ranked) <= most:
        return ranked, ""
    each = min(LEADERS, most // m)
    leaders = [v for j in range(m) for v in by_strength(model, [j])[:each]]
    chosen = list(dict.fromkeys(leaders + ranked))[:most]
    if set(chosen) == set(ranked[:most]):
        return chosen, f"The {most} strongest of {len(ranked):,} variables."
    count = next(place for place, v in enumerate(ranked) if v not in chosen)
    return chosen, f"{most} of {len(ranked):,} variables: the {count} strongest, and each component's top {each}."
