"""From a table's cells to intervals on the working scale. Each cell is taken by itself."""

from collections.abc import Sequence

import numpy as np

from fsdam.support.messages import DataWarning, abridged, shown, warn, word
from fsdam.tables.table import Table

from .codes import NINES
from .drawn import is_drawn
from .plan import SIDES, Levels, Plan, inwards, outwards


def marked(plan: Plan, table: Table) -> Table:
    """The table with its codes marked, and each cell beyond a declared limit censored there."""
    table = _with_named_limits(plan, table)
    table = table._replace(coded=_coded(plan, table))
    if not np.isfinite(plan.limits).any():
        return table
    # A cell at a limit is censored too if the floor or the ceiling is there.
    tied = SIDES * inwards(plan.ties) <= SIDES * plan.limits
    ends = np.where(tied, inwards(plan.limits), np.nextafter(outwards(plan.limits), SIDES * np.inf))
    values, sides, x = table.values, table.sides, table.measurements
    for side, end, limit in zip((-1, 1), ends, plan.limits, strict=True):
        beyond = x <= end if side < 0 else x >= end
        if sides is not None:
            beyond &= sides != -side
        if beyond.any():
            beyond[beyond] = ~is_drawn(x[beyond])
            values = np.where(beyond, limit, values)
            sides = np.where(beyond, np.int8(side), np.int8(0) if sides is None else sides)
    return table._replace(values=values, sides=sides)


def _with_named_limits(plan: Plan, table: Table) -> Table:
    """A "<LOD" is censored at the declared limit, or else where the training rows' measured values end.

    It is a gap only in a marker that had no number at all.
    """
    if table.sides is None:
        return table
    ends = plan.followed.clip(*plan.fences)
    for better in (plan.nearest, plan.limits):
        ends = np.where(np.isfinite(better), better, ends)
    found = table.at_limits(ends)
    return table if found is table else found._replace(sides=table.sides * ~np.isnan(found.values))


def _coded(plan: Plan, table: Table) -> np.ndarray | None:
    x, (low, high) = table.values, plan.plausible
    coded = (x < low) | (x > high) if np.isfinite(plan.plausible).any() else np.zeros(x.shape, bool)
    if coded.any():
        coded[coded] = np.isin(x[coded], NINES)
        coded &= (x != plan.limits[0]) & (x != plan.limits[1])
    for codes in plan.codes:
        coded |= x == codes
    if table.sides is not None:
        coded &= table.sides == 0
    return coded if coded.any() else None


def warn_of_codes(table: Table, names: Sequence[str]) -> None:
    if (coded := table.coded) is None:
        return
    markers = np.flatnonzero(coded.any(0)).tolist()

    def described(j: int) -> str:
        values = zip(*np.unique(table.values[coded[:, j], j], return_counts=True), strict=True)
        counted = (f"{value:.15g} in {count:,} cell{'s' * int(count > 1)}" for value, count in values)
        return f"{' and '.join(counted)} of {shown(names[j])}"

    warn(
        f"Taken as codes for a missing value: {abridged(map(described, markers), len(markers), 20)}. If they are "
        f"measurements, empty `codes` in {word('plan_')} and refit with that plan as {word('transformation')}.",
        DataWarning,
    )


def censored(plan: Plan, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
    """A `marked` table's values and sides, with the cells at a floor or a ceiling censored too."""
    x, sides = table.measurements, table.sides
    for side, end, nearest in zip((-1, 1), inwards(plan.ties), plan.nearest, strict=True):
        if np.isfinite(end).any() and (tied := x <= end if side < 0 else x >= end).any():
            if sides is not None:  # a declared limit stays, unless it is 0 and so has no log
                tied &= (sides == 0) | ((sides == side) & plan.scales.logged & (x + plan.scales.shift <= 0))
            tied[tied] = ~is_drawn(x[tied])
            x, sides = np.where(tied, nearest, x), np.where(tied, np.int8(side), np.int8(0) if sides is None else sides)
    return x, sides


def unshifted(plan: Plan, table: Table, x: np.ndarray) -> np.ndarray:
    """The table's cells x without its `shifts`. The plan knows the training plates alone, so these say what is far."""
    if table.shifts is None:
        return x
    return np.where(table.shifts == 0, x, plan.scales.invert(plan.scales.apply(x) - table.shifts))


def beyond_fences(plan: Plan, x: np.ndarray) -> np.ndarray:
    return (x < plan.fences[0]) | (x > plan.fences[1])


def intervals(plan: Plan, table: Table, flatten: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the upper bound of each cell of a `marked` table: the same array, if all are measured."""
    x, sides = censored(plan, table)
    h = plan.scales.apply(x)
    if flatten and np.isfinite(plan.fences).any():
        far = np.flatnonzero(beyond_fences(plan, unshifted(plan, table, x)))
        plan.flatten_(h, far[~is_drawn(x[np.divmod(far, x.shape[1])])], table.shifts)
    items = plan.levels.items()
    if sides is None and not len(items.columns) and not np.isnan(h).any():
        return h, h
    lower, upper = np.fmax(h, -np.inf), np.fmin(h, np.inf, out=h)
    if len(items.columns):
        lower[:, items.columns], upper[:, items.columns] = _bounds_of_levels(items, x[:, items.columns])
    if sides is not None:
        np.putmask(lower, sides < 0, -np.inf)
        np.putmask(upper, sides > 0, np.inf)
    return lower, upper


def _bounds_of_levels(items: Levels, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the level that is nearest to each cell."""
    between = np.where(np.diff(items.values) > 0, (items.values[:, 1:] + items.values[:, :-1]) / 2, np.inf)
    places, markers, gaps = sum(x > each for each in between.T), np.arange(x.shape[1]), np.isnan(x)
    return np.where(gaps, -np.inf, items.cuts[markers, places]), np.where(gaps, np.inf, items.cuts[markers, places + 1])
