"""Wild cells: in their marker's far tail, and far too from what the rest of their row predicts."""

from dataclasses import replace
from typing import NamedTuple

import torch

from fsdam.engine.machine.kernels import nonzero

from .conditioning import Posterior
from .constants import SURPRISE, SUSPECT, TOGETHER
from .gaussian import Gaussian
from .intervals import Bounds, Intervals
from .places import Places


def far_cells(cells: Intervals, fences: Bounds) -> Places:
    """The measured cells outside their marker's fences."""
    far = (cells.values < fences.lower).logical_or_(cells.values > fences.upper)
    return Places.of(far if cells.complete else cells.unknown.put(far, False))


def tamed(cells: Intervals, fences: Bounds) -> Intervals:
    """A copy of the cells with the far ones at their fence, so that a fit to them is robust."""
    return replace(cells, values=fences.nearest(cells.values))


class Screening(NamedTuple):
    far: Places
    wild: Places


def screen(gaussian: Gaussian, cells: Intervals, fences: Bounds) -> Screening:
    """Which cells are far, and which are wild. Those some way inside the fences are judged too."""
    margin = ((1 - SUSPECT) / 2 * (fences.upper - fences.lower)).nan_to_num(posinf=0)
    tails = far_cells(cells, Bounds(fences.lower + margin, fences.upper - margin))
    if not tails:
        return Screening(tails, tails)
    values, rows = cells.values.take(tails.cells), nonzero(tails.per_row.any(0))
    far = tails.where(values != fences.take(tails.markers).nearest(values))
    excess = values - gaussian.mean.take(tails.markers)
    some, among = (cells, tails) if len(rows) == tails.shape[1] else (cells.rows(rows), tails.in_rows(rows)[0])
    count, seen = far.per_row.take(tails.rows), some.seen_per_row().take(among.rows)
    suspect = (count < (TOGETHER * seen).clamp_min(3)) & (count < seen)
    found = torch.zeros_like(suspect)
    for last in (False, True):  # one typo can vouch for another, until it is set aside
        residuals, variances = Posterior(gaussian, some, sweeps=1).residuals(among)
        # Markers that are extreme together are a real responder: the others account for most of each one's excess.
        new = suspect & (residuals.square() > SURPRISE**2 * variances) & (residuals.abs() > (excess - residuals).abs())
        found, suspect = found | new, suspect & ~new
        if last or not torch.isin(among.rows[new], among.rows[suspect]).any():
            break
        some = some.without(among.where(new))
    return Screening(far, tails.where(found))
