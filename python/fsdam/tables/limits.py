"""Detection limits that are declared for whole markers."""

from typing import Any

import numpy as np

from fsdam.support.messages import InputError, listing, word

from .table import Columns, Table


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
    below, above = (table.values <= low) & (own <= 0), (table.values >= high) & (own >= 0)
    if not (below.any() or above.any()):
        return table
    sides = np.where(below, np.int8(-1), np.where(above, np.int8(1), own))
    return table._replace(values=np.where(below, low, np.where(above, high, table.values)), sides=sides)
