"""A regression's coefficients, and its trajectories over the subjects' own lines."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fsdam.support import checks
from fsdam.support.messages import InputError, shown, word
from fsdam.tables.source import label
from fsdam.tables.table import some_rows

from .groups import MOST_ELLIPSES
from .selection import caption

if TYPE_CHECKING:
    from fsdam.regression.estimates import Estimates
    from fsdam.regression.forecasting import Beliefs

MOST_STEPS = 40  # along a trajectory
AVERAGED_ROWS = 200  # whose other covariates a trajectory is averaged over
MOST_LINES, MOST_DOTS = 150, 1500


class Coefficients(NamedTuple):
    """Without the intercept."""

    components: list[str]
    terms: list[str]
    estimate: np.ndarray  # (terms, m)
    lower: np.ndarray
    upper: np.ndarray
    label: str


def coefficients(estimates: Estimates, level: float) -> Coefficients:
    from fsdam.regression.estimates import means_at

    if not len(own := np.flatnonzero(estimates.terms)):
        raise InputError("The formula has no terms to draw.")
    estimate, _, lower, upper = means_at(estimates, np.eye(len(estimates.terms))[own], level)
    axis = f"Coefficient in SDs, with {100 * level:g}% interval"
    return Coefficients(estimates.components, [estimates.names[j] for j in own], estimate, lower, upper, axis)


class StudyRows(NamedTuple):
    """The rows of a regression."""

    data: Any
    variables: list[str]  # of its formula
    scores: np.ndarray
    beliefs: Beliefs


class Lines(NamedTuple):
    """Points, in the order in which they are joined."""

    line: np.ndarray  # (points,) numbered from 0
    group: np.ndarray
    x: np.ndarray
    y: np.ndarray  # (points, m)


class Trajectories(NamedTuple):
    components: list[str]
    along: str
    ticks: list[str]  # the levels of `along`, which stand at 0, 1, ...; none if it is a number
    by: str
    groups: list[str]
    means: Lines  # one for each group
    lower: np.ndarray  # (points, m)
    upper: np.ndarray
    subjects: Lines
    joined: bool  # whether subjects have lines, or else each row is a dot
    note: str


def trajectories(
    estimates: Estimates,
    level: float,
    rows: StudyRows,
    along: Any,
    by: str | None,
    design_at: Callable[[np.ndarray, dict[str, np.ndarray]], np.ndarray],
) -> Trajectories:
    """Each group's mean at values of `along` that it has, averaged over the other covariates.

    `design_at(rows, chosen)` is the formula's matrix for those rows, with the `chosen` variables taken from others.
    """
    from fsdam.regression.design import formula_columns
    from fsdam.regression.estimates import means_at

    names = [
        checks.choice(argument, name, rows.variables) for argument, name in (("along", along), ("by", by or along))
    ]
    columns = formula_columns(rows.data, list(dict.fromkeys(names)))
    (x, ticks), (values, labels) = (columns[name] for name in names)
    present, group = np.unique(values if by else np.zeros(len(x)), return_inverse=True)
    if len(present) > MOST_ELLIPSES:
        raise InputError(f"{shown(by)} has {len(present):,} values. {word('by')} can have {MOST_ELLIPSES} at most.")
    steps = np.concatenate([_steps(x, np.flatnonzero(group == g)) for g in range(len(present))])
    others = some_rows(len(x), AVERAGED_ROWS if set(rows.variables) - set(names) else 1)
    design = design_at(np.tile(others, len(steps)), dict.fromkeys(names, steps.repeat(len(others))))
    means = means_at(estimates, np.reshape(design, (len(steps), len(others), -1)).mean(1), level)

    subjects = rows.beliefs.subjects.astype(np.intp)
    joined = len(np.unique(np.c_[subjects, x], axis=0)) > subjects.max() + 1  # whether anybody moves along x
    drawn = some_rows(count := int(subjects.max()) + 1, MOST_LINES if joined else MOST_DOTS)
    own = np.flatnonzero(np.isin(subjects, drawn) & (rows.beliefs.measured > 0))
    own = own[np.lexsort((x[own], group[own], subjects[own]))]
    lines = np.unique(subjects[own] * len(present) + group[own], return_inverse=True)[1]
    beside = (
        0.3 * (own * 0.618 % 1 - 0.5) if ticks and not joined else 0
    )  # so that a level's dots do not hide one another
    whose = "Thin lines are subjects'" if joined else "Dots are rows'"
    note = caption(
        f"Means with {100 * level:g}% intervals{', averaged over the other covariates' * (len(others) > 1)}.",
        f"{whose} scores{f', of {len(drawn):,} drawn at random from {count:,}' * (len(drawn) < count)}.",
    )
    return Trajectories(
        estimates.components,
        along,
        list(ticks or ()),
        by or "",
        [label(value) if labels is None else labels[int(value)] for value in present] if by else [""],
        Lines(group[steps], group[steps], x[steps], means.estimate),
        means.lower,
        means.upper,
        Lines(lines, group[own], x[own] + beside, rows.scores[own]),
        bool(joined),
        note,
    )


def _steps(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some of these rows, whose values are distinct and spread evenly over their range."""
    values, first = np.unique(x[rows], return_index=True)
    if len(values) > MOST_STEPS:
        first = first[np.unique(np.searchsorted(values, np.linspace(values[0], values[-1], MOST_STEPS)))]
    return rows[first]
