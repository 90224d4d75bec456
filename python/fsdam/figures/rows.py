"""Figures of the rows' scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fsdam.model.fitted import Model, model_of
from fsdam.support import checks
from fsdam.support.messages import InputError, word

from .groups import COVERAGE, Groups, distributions, groups_of, with_ellipses
from .selection import (
    by_strength,
    caption,
    component_label,
    component_places,
    drawn_rows,
    names_of,
    variable_count,
    variable_places,
)

LINE = 0.11  # the height of a variable's name in a biplot, where the circle's radius is 1
CLEAR = 1.06  # the names stand this much farther out than the circle and the ellipses


class Scores(NamedTuple):
    labels: list[str]
    rows: np.ndarray  # of X, from 0
    scores: np.ndarray  # (points, 1 or 2)
    points: np.ndarray  # (points, 2) as they are drawn
    titles: list[str]  # of the two axes
    groups: Groups | None
    boxes: np.ndarray | None  # (groups, 5): a whisker, the quartiles, a whisker; box g stands at g + 1
    box_labels: list[str]
    note: str


def scores(
    model: Any,
    X: Any,
    components: Sequence[int] | int | None = None,
    normal: bool = False,
    group: Any = None,
    ellipses: bool = True,
) -> Scores:
    """Some rows' scores on two components, by default the first; or on one, as a distribution for each group.

    A numeric `group` is a colour scale, and one component is drawn against it. Two distinct numbers, or up to five
    whole ones, are taken as groups.
    """
    fitted = model_of(model)
    chosen = component_places(fitted, range(1, min(2, fitted.n_components) + 1) if components is None else components)
    if len(chosen) not in (1, 2):
        raise InputError(f"{word('components')} must be one or two components, not {len(chosen)}.")
    normal, ellipses, drawn = checks.flag("normal", normal), checks.flag("ellipses", ellipses), drawn_rows(fitted, X)
    labels = [component_label(fitted, j) + ", normal scores" * normal for j in chosen]
    scores = (fitted.normal(drawn.scores) if normal else drawn.scores)[:, chosen]
    groups = None if group is None or not drawn.total else groups_of(group, X, drawn.total, drawn.rows)
    figure = Scores(labels, drawn.rows, scores, scores, labels, groups, None, [], drawn.note)
    if len(chosen) == 1:
        return _by_group(figure)
    if groups is None or not ellipses:
        return figure
    groups = with_ellipses(groups, scores)
    note = f"Ellipses: {COVERAGE:.0%} of each group, if normal." * bool(np.isfinite(groups.ellipses).any())
    return figure._replace(groups=groups, note=caption(drawn.note, note))


def _by_group(figure: Scores) -> Scores:
    groups, y = figure.groups, figure.scores[:, 0]
    if groups is not None and not groups.labels:
        return figure._replace(points=np.c_[groups.values, y], titles=[groups.name or "Group", *figure.labels])
    name, labels, which = ("", ["All"], np.zeros(len(y))) if groups is None else groups[:3]
    places, boxes = distributions(y, which, len(labels))
    sizes = np.bincount(which[~np.isnan(y)].astype(int), minlength=len(labels))
    return figure._replace(
        points=np.c_[places, y],
        titles=[name, *figure.labels],
        boxes=boxes,
        box_labels=[f"{label} (n = {size:,})" for label, size in zip(labels, sizes, strict=True)],
    )


class Biplot(NamedTuple):
    labels: list[str]
    rows: np.ndarray
    scores: np.ndarray  # (points, 2)
    names: list[str]
    correlations: np.ndarray  # (arrows, 2)
    reach: float  # the score at which a correlation of 1 is drawn
    tips: np.ndarray  # (arrows, 2) as scores
    places: np.ndarray  # (arrows, 2) as scores: where each name begins, on its arrow's side of the circle
    groups: Groups | None
    note: str


def biplot(
    model: Any,
    X: Any,
    components: Sequence[int] = (1, 2),
    normal: bool = False,
    group: Any = None,
    ellipses: bool = True,
    variables: Any = None,
    n_variables: int = 15,
) -> Biplot:
    """Scores, and the Spearman correlations of `variables` or of those that follow each component most."""
    fitted = model_of(model)
    if fitted.n_components < 2 or len(pair := component_places(fitted, components)) != 2:
        raise InputError("A biplot needs two components.")
    points, p = scores(fitted, X, components, normal, group, ellipses), len(fitted.columns.kept)
    chosen = _in_turn(fitted, pair, n_variables) if variables is None else variable_places(fitted, variables)
    arrows = np.nan_to_num(fitted.report.correlations[pair][:, chosen].T)
    sizes = np.abs(points.scores[np.isfinite(points.scores)])
    reach = float(np.quantile(sizes, 0.99)) if sizes.any() else 1.0
    outlines = np.r_[-reach, reach, [] if points.groups is None else points.groups.ellipses[..., 0].ravel()]
    across = np.where(arrows[:, 0] >= 0, np.nanmax(outlines), np.nanmin(outlines))
    places = np.c_[CLEAR * across, reach * _apart(arrows)]
    note = caption(
        "Arrows: Spearman correlations, 1 at the circle.",
        f"Of {p:,} variables, the {len(chosen)} that lead either component." * (variables is None and len(chosen) < p),
        points.note,
    )
    names = names_of(fitted, chosen)
    return Biplot(*points[:3], names, arrows, reach, reach * arrows, places, points.groups, note)


def _in_turn(model: Model, components: list[int], n_variables: int) -> list[int]:
    """Each component takes its strongest remaining variable in turn."""
    ranks = np.array([by_strength(model, [j]) for j in components])
    return list(dict.fromkeys(ranks.T.ravel().tolist()))[: variable_count(n_variables)]


def _apart(arrows: np.ndarray) -> np.ndarray:
    """Heights near the tips' that leave a line for each name on its side."""
    heights = arrows[:, 1].copy()
    for side in (arrows[:, 0] >= 0, arrows[:, 0] < 0):
        order = np.flatnonzero(side)[np.argsort(heights[side])]
        steps = LINE * np.arange(len(order))
        pushed = np.maximum.accumulate(heights[order] - steps) + steps
        heights[order] = pushed - (pushed - heights[order]).sum() / max(len(order), 1)
    return heights
