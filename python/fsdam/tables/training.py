"""Which rows and columns of a table a fit can learn from, and with what weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, listing, position, shown, warn, word

from .covariates import Term, terms_of
from .table import Columns, Table

FEWEST_ROWS = 3
FEWEST_MEASURED = 5  # cells of a marker that is otherwise censored


def read_weights(weights: Any, n: int) -> np.ndarray:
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
    found = read_weights(weights, n)
    _require_rows(int(np.count_nonzero(found)), " with positive weight")
    return found


def select_training(table: Table, weights: np.ndarray, preserve: Sequence[str] = (), quiet: bool = False) -> Training:
    """Select what can be learnt from, warn of constant columns, and refuse if too little is left."""
    n, p = table.values.shape
    rows: np.ndarray | slice = slice(None) if weights.all() else np.flatnonzero(weights)
    values = table.measurements[rows]
    constants = _constants(values, table.labels)
    if table.sides is not None:
        constants = _hardly_measured(values, table.sides[rows], constants)
    columns = Columns(
        table.labels,
        table.names is not None,
        constants,
        table.levels,
        terms_of(table.covariates, preserve, weights),
    )
    if len(columns.kept) == 0:
        raise InputError(f"Every column of {word('X')} is constant, so no component is possible.")
    if len(columns.kept) < p and not quiet:
        constant = [name for name, value in zip(columns.names, columns.constants, strict=True) if not np.isnan(value)]
        which = "Constant columns" + ", and those hardly ever within their limits," * (table.sides is not None)
        warn(f"{which} are left out of the fit, and rebuilt as they are: {listing(constant)}.", DataWarning)
    values = columns.narrow(values)
    gaps, missing, incomplete = np.isnan(table.values), np.zeros(p), 0
    if gaps.any() or table.coded is not None:
        missing, incomplete = gaps.sum(0), int(gaps.any(1).sum())
        if (empty := np.isnan(values).all(1)).any():
            rows, values = np.arange(n)[rows][~empty], values[~empty]
            _require_rows(len(values), " with something observed")
        if not quiet:
            _warn_of_strangers(values, [columns.names[j] for j in columns.kept])
    if not quiet:
        _warn_of_labels(columns.terms, table.take(rows), values)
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


def _hardly_measured(values: np.ndarray, sides: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """`constants`, and the usual limit of each marker that is censored in all but a few of its cells."""
    censored = np.count_nonzero(sides, axis=0)
    measured = (~np.isnan(values)).sum(0) - censored
    constants = constants.copy()
    for j in np.flatnonzero(measured < np.minimum(FEWEST_MEASURED, censored / 10)):
        constants[j] = np.median(values[sides[:, j] != 0, j])
    return constants


def _warn_of_strangers(values: np.ndarray, names: Sequence[str]) -> None:
    """Name two sets of markers that no row has together, if there are any."""
    seen = ~np.isnan(values)
    counts = seen.sum(0)
    sparse = np.flatnonzero(counts + counts.min() <= len(values))  # two others must share a row
    bits = np.packbits(seen[:, sparse].T, axis=1)

    def strangers(j: int) -> np.ndarray:
        return np.flatnonzero(~(bits & bits[j]).any(1))

    for j in np.argsort(counts[sparse], kind="stable")[:200]:
        if len(others := strangers(j)):
            one, other = ([names[k] for k in sparse[group[:20]]] for group in (strangers(others[0]), others))
            warn(
                f"No row has both one of {listing(one)} and one of {listing(other)}. "
                "How those sets relate is inferred from the other markers alone, if there are any.",
                DataWarning,
            )
            return


def _warn_of_labels(terms: Sequence[Term], table: Table, values: np.ndarray) -> None:
    """Name a covariate of whole numbers whose groups differ far more than a smooth trend would have them."""
    for term in terms:
        numbers = table.covariates[term.name].values[:20_000]
        if term.levels is not None or (numbers % 1).any():
            continue
        distinct, group, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
        if not 3 < len(distinct) <= len(numbers) / 5:
            continue
        some = values[: len(numbers), :: -(-values.shape[1] // 50)]
        high = (some > np.fmin.reduce(np.sort(some, axis=0)[len(some) // 2 :])).T
        shares = np.array([np.bincount(group, marker) for marker in high]) / sizes
        # Between neighbouring values a trend hardly moves, so this has mean 1 but for the groups' own effects.
        chance = high.var(1)[:, None] * (1 / sizes[1:] + 1 / sizes[:-1])
        if np.square(np.diff(shares)).sum() > 2.5 * chance.sum():
            warn(
                f"The covariate {shown(term.name)} is taken as a trend, but its {len(distinct)} values differ as "
                "groups do. If they are labels, such as plate numbers, give it as text or a factor.",
                DataWarning,
            )
