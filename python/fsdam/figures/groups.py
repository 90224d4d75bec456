"""A user's grouping of the rows, and what describes each group's scores."""

from typing import Any, NamedTuple

import numpy as np

from fsdam.support.checks import refuse
from fsdam.support.messages import InputError, word
from fsdam.tables.table import frame_names

MOST_GROUPS = 40
MOST_CODES = 5  # so few whole numbers, such as 0 and 1, stand for groups
MOST_ELLIPSES = 8
FEWEST_ROWS = 5  # for an ellipse
COVERAGE = 0.95
HALF_WIDTH = 0.38  # of a group's cloud, where groups stand 1 apart


class Group(NamedTuple):
    """A value for each row: a position among `labels` from 0 or, with no labels, a number. NaN if missing."""

    values: np.ndarray
    labels: list[str] | None
    name: str


class Groups(NamedTuple):
    """The drawn rows' groups. With no `labels`, `values` are numbers for a colour scale."""

    name: str
    labels: list[str]
    values: np.ndarray  # (points,)
    ellipses: np.ndarray  # (groups, angles, 2), NaN for a group that has none; there may be no groups


def groups_of(group: Any, X: Any, total: int, rows: np.ndarray) -> Groups:
    """From values, or the name of a column of X. Missing values form the last group; one with no row is dropped."""
    values, labels, name = group if isinstance(group, Group) else _read(group, X)
    if len(values) != total:
        raise InputError(f"{word('group')} must have a value for each of the {total} rows, not {len(values)}.")
    present, codes = np.unique(values, return_inverse=True)
    known, none = present[~np.isnan(present)], np.empty((0, 0, 2))
    if labels is None and (len(known) > MOST_CODES or (len(known) > 2 and (known != known.round()).any())):
        return Groups(name, [], np.where(np.isfinite(values), values, np.nan)[rows], none)
    if len(present) > MOST_GROUPS:
        raise InputError(
            f"{word('group')} has {len(present):,} categories, too many to tell apart. "
            "Merge them into a few, or give numbers for a colour scale."
        )
    shown = [f"{value:.15g}" if labels is None else labels[int(value)] for value in known]
    return Groups(name, shown + ["Missing"] * (len(present) - len(known)), codes[rows].astype(float), none)


def _read(group: Any, X: Any) -> Group:
    import pandas as pd

    name = group if isinstance(group, str) else str(getattr(group, "name", None) or "")
    if isinstance(group, str) and group in (frame_names(X) or ()):
        group = X[group]
    if np.ndim(group) != 1:
        raise refuse("group", f"a value for each row, or the name of a column of {word('X')}", group)
    column = pd.Series(group if isinstance(group, pd.Series | pd.Index | pd.Categorical) else pd.array(list(group)))
    column = column.convert_dtypes() if column.dtype == object else column
    if column.dtype.kind in "fiu":
        return Group(column.to_numpy(float, na_value=np.nan), None, name)
    codes, labels = pd.factorize(column, sort=True)
    return Group(np.where(codes < 0, np.nan, codes), list(labels.astype(str)), name)


def with_ellipses(groups: Groups, points: np.ndarray) -> Groups:
    """Each group's normal ellipse: mean + r S^(1/2) (cos, sin), where r^2 = -2 log(1 - COVERAGE) is chi-squared's."""
    if len(groups.labels) > MOST_ELLIPSES:
        return groups
    angles = np.linspace(0, 2 * np.pi, 101)
    circle = np.sqrt(-2 * np.log(1 - COVERAGE)) * np.c_[np.cos(angles), np.sin(angles)]
    ellipses = np.full((len(groups.labels), *circle.shape), np.nan)
    for g in range(len(ellipses)):
        if len(own := points[(groups.values == g) & ~np.isnan(points).any(1)]) >= FEWEST_ROWS:
            variances, axes = np.linalg.eigh(np.cov(own.T))
            ellipses[g] = own.mean(0) + circle * np.sqrt(variances.clip(0)) @ axes.T
    return groups._replace(ellipses=ellipses)


def distributions(scores: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's place across, and each group's box (count, 5): Tukey's whiskers and the quartiles.

    Group g stands at g + 1, and its points spread as wide as its density is at their height (a sina plot).
    """
    places, boxes = groups + 1, np.full((count, 5), np.nan)
    for g in range(count):
        if len(own := np.flatnonzero((groups == g) & ~np.isnan(scores))):
            y = scores[own]
            low, median, high = np.quantile(y, [0.25, 0.5, 0.75])
            near = y[(y >= low - 1.5 * (high - low)) & (y <= high + 1.5 * (high - low))]
            boxes[g] = min(near.min(), low), low, median, high, max(near.max(), high)
            ordered, reach = np.sort(y), y.std() * len(y) ** -0.2
            density = np.searchsorted(ordered, y + reach, "right") - np.searchsorted(ordered, y - reach) - 1
            across = 2 * (np.argsort(np.argsort(y)) * (np.sqrt(5) - 1) / 2 % 1) - 1  # golden steps fill evenly
            places[own] += HALF_WIDTH * across * density / max(density.max(), 1)
    return places, boxes
