"""Which rows and columns of a table a fit can learn from, and with what weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fsdam.support import checks
from fsdam.support.messages import InputError, position, shown, word

from .covariates import terms_of
from .doubts import warn_of_table
from .table import EMPTY, Columns, Table, all_missing

FEWEST_ROWS = 3
FEWEST_MEASURED = 5  # cells of a marker that is otherwise censored


def read_weights(weights: Any, n: int, empty: np.ndarray | None = None) -> np.ndarray:
    """Relative weights with a largest value of 1. The `empty` rows need none."""
    if weights is None:
        return np.ones(n)
    name = word("sample_weight")
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, none of them missing.") from error
    values = checks.one_per_row("sample_weight", values, n)
    if empty is not None and (blank := empty & np.isnan(values)).any():
        values = np.where(blank, 0, values)
    if len(bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))):
        raise InputError(
            f"{name} must be finite and not negative, but row {position(bad[0])} has {shown(values[bad[0]])}."
        )
    if not values.any():
        raise InputError(f"{name} is zero for every row. Give some rows a positive weight.")
    return np.asarray(values / values.max())


class Training(NamedTuple):
    """The part of a table that a fit learns from: rows with weight and data, columns that vary."""

    table: Table
    columns: Columns
    rows: np.ndarray | slice  # of the table
    values: np.ndarray
    weights: np.ndarray
    weighted: bool
    missing: np.ndarray  # cells in each column of the table
    incomplete: int  # rows of the table

    @property
    def positions(self) -> np.ndarray:
        """Where the table has each of these rows."""
        return np.arange(len(self.table.values))[self.rows]


def training_weights(table: Table, weights: Any) -> np.ndarray:
    """`read_weights`, for a table that is large enough to learn from."""
    n, p = table.values.shape
    if p == 0:
        raise InputError(f"{word('X')} has 0 feature(s) (shape={(n, p)}) while a minimum of 1 is required.")
    _require_rows(n, "")
    found = read_weights(weights, n, table.empty_rows)
    _require_rows(int(np.count_nonzero(found)), " with positive weight")
    return found


def select_training(table: Table, weights: np.ndarray, preserve: Sequence[str] = (), quiet: bool = False) -> Training:
    """Select what can be learnt from, warn of what looks wrong, and refuse if too little is left."""
    n, p = table.values.shape
    rows: np.ndarray | slice = slice(None) if weights.all() else np.flatnonzero(weights)
    values = table.measurements[rows]
    constants = _constants(values)
    if table.sides is not None:
        constants = _hardly_measured(values, table.sides[rows], constants)
    if not np.isnan(constants).any():
        which = " or ".join(sorted({"empty" if each == EMPTY else "constant" for each in constants}))
        raise InputError(f"Every column of {word('X')} is {which}, so no component is possible.")
    terms = terms_of(table.covariates, preserve, weights, table.empty_rows)
    columns = Columns(table.labels, table.names is not None, constants, table.levels, terms)
    values = columns.narrow(values)
    gaps, missing, incomplete = np.isnan(table.values), np.zeros(p), 0
    if gaps.any() or table.coded is not None:
        gaps[:, columns.empty] = False
        missing, incomplete = gaps.sum(0), int(gaps.any(1).sum())
        if (empty := all_missing(values)).any():
            rows, values = np.arange(n)[rows][~empty], values[~empty]
            _require_rows(len(values), " with something observed")
    used = weights[rows]
    if used.sum() ** 2 < 1.5 * np.square(used).sum():  # not by BLAS, which can hang after a fork
        raise InputError(f"{word('sample_weight')} puts nearly all the weight on one row, which has no variance.")
    if not quiet:
        warn_of_table(table.take(rows), columns, values, gaps=incomplete > 0 or table.coded is not None)
    return Training(table, columns, rows, values, used, bool(weights.min() < 1), missing, incomplete)


def _require_rows(count: int, which: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"{word('X')} has {count} sample(s), that is rows{which}. A fit needs at least {FEWEST_ROWS}; "
            "with fewer, no component is possible."
        )


def _constants(values: np.ndarray) -> np.ndarray:
    def varies(part: np.ndarray) -> np.ndarray:
        low, high = np.fmin.reduce(part), np.fmax.reduce(part)
        return np.asarray(high / 2 - low / 2 > 1e-15 * np.maximum(np.abs(low), np.abs(high)))  # beyond rounding

    doubtful = np.flatnonzero(~varies(values[:64]))  # most columns show at once that they vary
    rest = values[:, doubtful]
    constants, highest = np.full(values.shape[1], np.nan), np.fmax.reduce(rest)
    constants[doubtful] = np.where(varies(rest), np.nan, np.nan_to_num(highest, nan=EMPTY))
    return constants


def _hardly_measured(values: np.ndarray, sides: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """`constants`, and the usual limit of each marker that is censored in all but a few of its cells."""
    censored = np.count_nonzero(sides, axis=0)
    measured = (~np.isnan(values)).sum(0) - censored
    constants = constants.copy()
    for j in np.flatnonzero(measured < np.minimum(FEWEST_MEASURED, censored / 10)):
        constants[j] = np.median(values[sides[:, j] != 0, j])
    return constants
