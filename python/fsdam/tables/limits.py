"""Values that are no measurements: those at a declared detection limit, and codes such as -999."""

from typing import Any

import numpy as np

from fsdam.support.messages import InputError, listing, word

from .table import Columns, Table

_NINES = [round(10.0**k - last, 2) for k in range(2, 9) for last in (1, 0.1, 0.01)]
CODES = np.array([-9, *_NINES, *np.negative(_NINES)])


def with_limits(table: Table, lower: Any, upper: Any) -> Table:
    """The table with each cell at or beyond a limit censored there. Ordered factors have no limits."""
    if lower is None and upper is None:
        return table
    columns = Columns(table.labels, table.names is not None, np.empty(0))
    low, high = np.array(columns.each(lower, -np.inf, "lower")), np.array(columns.each(upper, np.inf, "upper"))
    if len(crossed := np.flatnonzero(low >= high)):
        first = crossed[0]
        raise InputError(
            f"{word('lower')} must be below {word('upper')}, but for {listing(columns.names[j] for j in crossed[:10])} "
            f"it is not: {low[first]:g} against {high[first]:g}."
        )
    low[list(table.levels)], high[list(table.levels)] = -np.inf, np.inf
    own = np.zeros(table.values.shape, np.int8) if table.sides is None else table.sides
    if table.coded is not None:  # 999 is no code if it is the marker's own limit
        table = table._replace(coded=table.coded & (table.values != low) & (table.values != high))
    values = table.measurements
    below, above = (values <= low) & (own <= 0), (values >= high) & (own >= 0)
    if not (below.any() or above.any()):
        return table
    values, sides = np.copy(table.values), np.copy(own)
    for side, beyond, limits in ((1, above, high), (-1, below, low)):
        np.copyto(values, limits, where=beyond)
        np.copyto(sides, side, where=beyond)
    return table._replace(values=values, sides=sides)


def plausible_ranges(values: np.ndarray, screened: np.ndarray) -> np.ndarray:
    """Each marker's other values, and as far again either way but not across 0, (2, p). Infinite unless `screened`."""
    ranges = np.array([[-np.inf], [np.inf]]).repeat(values.shape[1], 1)
    if not (len(values) and screened.any()):
        return ranges
    values = values[:: -(-len(values) // 50_000)]
    ends = np.stack([np.fmin.reduce(values), np.fmax.reduce(values)])
    if len(suspects := np.flatnonzero(np.isin(ends, CODES).any(0))):
        others = np.where(np.isin(values[:, suspects], CODES), np.nan, values[:, suspects])
        ends[:, suspects] = np.fmin.reduce(others), np.fmax.reduce(others)
    low, high = ends.clip(-1e300, 1e300)
    widened = np.stack([np.where(low >= 0, 0, 2 * low - high), 2 * high - low])
    # Outwards to two digits, so that a saved model does not give the extreme participants' values away.
    step = 10 ** (np.floor(np.log10(np.abs(widened).clip(1e-300))) - 1)
    widened = np.stack([np.floor(widened[0] / step[0]), np.ceil(widened[1] / step[1])]) * step
    return np.where(screened & (high > low), widened, ranges)


def with_codes(table: Table, ranges: np.ndarray) -> Table:
    """The table with a mark on each cell that is all nines and outside its marker's plausible range."""
    if not np.isfinite(ranges).any() or not (outside := (table.values < ranges[0]) | (table.values > ranges[1])).any():
        return table._replace(ranges=ranges)
    outside[outside] = np.isin(table.values[outside], CODES)
    if table.sides is not None:
        outside &= table.sides == 0
    return table._replace(ranges=ranges, coded=outside if outside.any() else None)
