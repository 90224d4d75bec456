"""From the working scale back to the markers' own units."""

import numpy as np
import torch

from fsdam.tables.table import Table

from .drawn import signed
from .plan import Plan, inwards


def fitted(plan: Plan, h: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The values on the curves h (..., p). An ordinal marker's is its expected level, so a probability for a sign:

        first level + sum over the cuts of (the step to the next level) Phi((h - cut) / noise)

    where `noise` (p,) is the standard deviation of what the curves leave.
    """
    x, items = plan.scales.undo(plan.unflatten(h)).clip(*plan.fitted), plan.levels.items()
    if len(items.columns):
        levels = np.broadcast_to(items.values[:, 0], h[..., items.columns].shape)
        for cut, step in zip(items.cuts.T[1:-1], np.diff(items.values).T, strict=True):
            chance = torch.special.ndtr(torch.from_numpy((h[..., items.columns] - cut) / noise[items.columns]))
            levels = levels + step * chance.numpy()
        x[..., items.columns] = levels
    return x


def imputed(plan: Plan, table: Table, h: np.ndarray, drawn: bool) -> np.ndarray:
    """Values for the gaps and the declared censored cells of a `marked` table, from h (n, p).

    A gap gets a value that could have been measured. An ordinal one gets the level whose interval holds h, and so does
    a discrete one if it is `drawn`.
    """
    y = plan.unflatten(h) if table.shifts is None else plan.unflatten(h - table.shifts) + table.shifts
    if table.sides is not None:
        y = _beyond_limits(plan, table, y)
    x = free = plan.scales.undo(y)
    # Past the last value that was measured, the laboratory would have reported its floor or its ceiling.
    for side, tie, nearest, end in zip((-1, 1), plan.ties, plan.nearest, plan.imputed, strict=True):
        if (piled := np.isfinite(tie) & (tie == end)).any():
            x = np.where(piled & (side * (x - nearest) > 0), tie, x)
    x = x.clip(*_measurable(plan, table))
    if table.sides is not None:  # such a cell lies beyond what the laboratory reports, and keeps only to its sign
        free = np.where((free - table.values) * table.sides < 0, table.values, free)
        x = np.where(table.sides != 0, free.clip(np.where(plan.imputed[0] >= 0, 0, -np.inf)), x)
    x = _with_signatures(plan, table, x)
    levels = plan.levels if drawn else plan.levels.items()
    if len(levels.columns):
        places = sum(h[:, levels.columns] > cut for cut in levels.cuts.T[1:-1])
        x[:, levels.columns] = levels.values[np.arange(len(levels.columns)), places]
    return x


def _measurable(plan: Plan, table: Table) -> np.ndarray:
    """The range of a gap. On a calibrated plate, a logged marker's moves with it, unless the assay's limit ends it."""
    if table.shifts is None:
        return plan.imputed
    moves = plan.scales.logged & (plan.imputed == plan.followed)
    moved = plan.scales.invert(plan.scales.apply(np.where(moves, plan.imputed, 1))[:, None] + table.shifts)
    return np.where(moves[:, None] & (table.shifts != 0), moved, plan.imputed[:, None])


def _beyond_limits(plan: Plan, table: Table, y: np.ndarray) -> np.ndarray:
    """A censored cell's distance from its limit, scaled by its marker's `depth`."""
    assert table.sides is not None
    limits = plan.scales.apply(table.values)
    return np.where(table.sides != 0, limits + (y - limits) * np.where(table.sides < 0, *plan.depth), y)


def _with_signatures(plan: Plan, table: Table, x: np.ndarray) -> np.ndarray:
    """So that a completed table is scored on the values that it was given, and none is censored again."""
    low, high = inwards(plan.limits)
    if table.sides is None and not np.isfinite(plan.limits).any():
        return x
    sides = (x >= high).astype(np.int8) - (x <= low)
    sides = sides if table.sides is None else np.where(table.sides != 0, table.sides, sides)
    own = sides != 0
    x[own] = signed(x[own], sides[own])
    return x
