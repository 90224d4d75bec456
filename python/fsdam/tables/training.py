"""Which rows and columns of a table a fit can learn from, and with what weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, listing, position, shown, warn, word

from .table import Columns, Table

FEWEST_ROWS = 3


def _read_weights(weights: Any, n: int) -> np.ndarray:
    """Relative weights with a largest value of 1."""
    if weights is None:
        return np.ones(n)
    name = word("sample_weight")
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, none of them missing.") from error
    values = checks.one_per_row("sample_weight", values, n)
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


def select_training(table: Table, weights: Any, quiet: bool = False) -> Training:
    """Select what can be learnt from, warn of constant columns, and refuse if too little is left."""
    n, p = table.values.shape
    if p == 0:
        raise InputError(f"{word('X')} has 0 feature(s) (shape={(n, p)}) while a minimum of 1 is required.")
    _require_rows(n, "")
    weights = _read_weights(weights, n)
    rows: np.ndarray | slice = slice(None) if weights.all() else np.flatnonzero(weights)
    values = table.values[rows]
    _require_rows(len(values), " with positive weight")
    columns = Columns(table.labels, table.names is not None, _constants(values, table.labels))
    if len(columns.kept) == 0:
        raise InputError(f"Every column of {word('X')} is constant, so no component is possible.")
    if len(columns.kept) < p and not quiet:
        constant = [name for name, value in zip(columns.names, columns.constants, strict=True) if not np.isnan(value)]
        warn(f"Constant columns are left out of the fit, and rebuilt as they are: {listing(constant)}.", DataWarning)
    values = columns.narrow(values)
    gaps, missing, incomplete = np.isnan(table.values), np.zeros(p), 0
    if gaps.any():
        missing, incomplete = gaps.sum(0), int(gaps.any(1).sum())
        if (empty := columns.narrow(gaps[rows]).all(1)).any():
            rows, values = np.arange(n)[rows][~empty], values[~empty]
            _require_rows(len(values), " with something observed")
    used = weights[rows]
    if used.sum() ** 2 < 1.5 * np.square(used).sum():  # not by BLAS, which can hang after a fork
        raise InputError(f"{word('sample_weight')} puts nearly all the weight on one row, which has no variance.")
    return Training(table, columns, rows, values, used, bool(weights.min() < 1), missing, incomplete)


def _require_rows(count: int, which: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"{word('X')} has {count} sample(s), that is rows{which}. A fit needs at least {FEWEST_ROWS}; "
            "with fewer, no component is possible."
        )


def _constants(values: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    def varies(part: np.ndarray) -> np.ndarray:
        low, high = np.fmin.reduce(part), np.fmax.reduce(part)
        return np.asarray(high / 2 - low / 2 > 1e-15 * np.maximum(np.abs(low), np.abs(high)))  # beyond rounding

    doubtful = np.flatnonzero(~varies(values[:64]))  # most columns show at once that they vary
    rest = values[:, doubtful]
    constants, highest = np.full(len(labels), np.nan), np.fmax.reduce(rest)
    if np.isnan(highest).any():
        empty = [labels[j] for j in doubtful[np.isnan(highest)]]
        raise InputError(f"Nothing is observed in these columns of {word('X')}: {listing(empty)}. Leave them out.")
    constants[doubtful] = np.where(varies(rest), np.nan, highest)
    return constants
