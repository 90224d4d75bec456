"""The values that a marker can take: its range, or its levels."""

import numpy as np

from fsdam.support.checks import MOST_LEVELS
from fsdam.support.messages import InputError, shown

from .entries import Request
from .evidence import Evidence
from .plan import SIDES, Levels, Scales, inwards, normal_quantiles
from .sorted import Sorted


def measured_range(measured: Sorted) -> np.ndarray:
    """Each end lies between the two outermost cells, so that it is no one participant's value."""
    return np.where(measured.size > 0, measured.ends() / 2 + measured.ends(measured.size > 3) / 2, SIDES * np.inf)


def possible(
    evidence: Evidence, request: Request, measured: Sorted, scales: Scales, limits: np.ndarray, ties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of reconstructions and of imputed gaps.

    Both keep to a marker's sign, its floor and ceiling, and its levels. An imputed gap also keeps to what was
    measured, except on a side where the laboratory reported cells as beyond its limit.
    """
    cells, written = evidence.cells, evidence.written
    never_negative = np.fmin(cells.trimmed()[0], written.outermost[0]) >= 0
    signed = np.stack([np.where(never_negative, 0, -np.inf), np.full(len(never_negative), np.inf)])
    declared = (written.counts > 0) | (SIDES * cells.ends() >= SIDES * inwards(limits))
    piled = ~declared & (SIDES * cells.ends() >= SIDES * inwards(ties))
    few = (evidence.discrete | request.ordinal) & ~declared
    fitted = np.where(piled, ties, np.where(few, measured.ends(), signed))
    imputed = np.where(piled | few | declared, fitted, measured_range(measured))
    # Under a plain log, a gap is imputed as 0 only if some cells are.
    imputed[0, scales.logged & (scales.shift == 0) & (imputed[0] == 0) & ~(cells.ends()[0] <= 0)] = np.finfo(float).tiny
    free = (request.as_given & np.isnan(request.ties[0])) | request.ordinal
    fitted, imputed = np.where(free, SIDES * np.inf, fitted), np.where(request.ordinal, SIDES * np.inf, imputed)
    return np.where(np.isnan(fitted), SIDES * np.inf, fitted), np.where(np.isnan(imputed), SIDES * np.inf, imputed)


def levels(evidence: Evidence, request: Request, scales: Scales, fences: np.ndarray) -> Levels:
    """The cuts are the normal quantiles of the levels' shares, each level with half a row added.

    For a discrete marker that is fitted as numbers, they are in its own mean and standard deviation.
    """
    table, discrete = evidence.table, evidence.discrete & ~scales.logged & ~evidence.written.counts.any(0)
    if not len(columns := np.flatnonzero((request.ordinal | discrete) & (evidence.cells.size > 0))):
        return Levels.none()
    cells, ordinal = evidence.cells.of_markers(columns), request.ordinal[columns]
    named = np.array([len(table.levels.get(j, ())) for j in columns.tolist()])
    counts = np.where(named > 0, named, cells.distinct())
    if counts.max() > MOST_LEVELS:
        raise InputError(
            f"{shown(table.labels[columns[counts.argmax()]])} is ordinal with {counts.max():,} levels, and the limit "
            f"is {MOST_LEVELS}. Give it as numbers."
        )
    values = [np.where(named > 0, 1, cells.ends()[0])]
    for level in range(2, max(counts.max(), 2) + 1):
        values.append(np.where(named > 0, np.minimum(level, named), cells.at(cells.up_to(values[-1]))))
    real = np.arange(len(values))[:, None] < counts
    half_a_row = 0.5 if evidence.weights is None else np.square(evidence.weights).sum() / evidence.weights.sum() / 2
    shares = (np.array([cells.within(np.stack([each, each])).weight for each in values]) + half_a_row) * real
    below = np.pad(shares.cumsum(0), ((1, 0), (0, 0)))
    cuts, tame = normal_quantiles(below / below[-1]), np.clip(values, *fences[:, columns])
    mean = np.average(tame, 0, shares)
    spread = np.sqrt(np.average(np.square(tame - mean), 0, shares)).clip(1e-300)
    return Levels(columns, ordinal, np.transpose(values), np.where(ordinal, cuts, mean + spread * cuts).T)
