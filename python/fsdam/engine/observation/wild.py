"""Wild cells: in their marker's far tail, and far too from what the rest of their row predicts."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.observation.constants import SURPRISE, SUSPECT, TOGETHER

from .conditioning import Posterior, Unknowns
from .gaussian import Gaussian
from .intervals import Intervals
from .places import Places


def far_cells(cells: Intervals, fences: Intervals) -> Places:
    """The measured cells outside their marker's fences."""
    far = Places.of((cells.upper < fences.lower).logical_or_(cells.lower > fences.upper))
    return far if cells.complete else far.where(cells.lower.take(far.cells) == cells.upper.take(far.cells))


def _at_fences(cells: Intervals, fences: Intervals, places: Places) -> Tensor:
    return fences.map(lambda fence: fence.take(places.markers)).nearest(cells.lower.take(places.cells))


def tamed(cells: Intervals, fences: Intervals) -> Intervals:
    """The cells with the far ones at their fence, so that a fit to them is robust."""
    far = far_cells(cells, fences)
    nearest = _at_fences(cells, fences, far)
    return cells.map(lambda bound: bound.put(far.cells, nearest)) if far else cells


class Screening(NamedTuple):
    far: Places
    wild: Places


def screen(gaussian: Gaussian, cells: Intervals, fences: Intervals) -> Screening:
    """Which cells are far, and which are wild. Those some way inside the fences are judged too."""
    margin = ((1 - SUSPECT) / 2 * (fences.upper - fences.lower)).nan_to_num(posinf=0)
    tails = far_cells(cells, Intervals(fences.lower + margin, fences.upper - margin))
    if not tails:
        return Screening(tails, tails)
    values, (rows, among) = cells.lower.take(tails.cells), tails.in_their_rows()
    far, excess = tails.where(values != _at_fences(cells, fences, tails)), values - gaussian.mean.take(tails.markers)
    some = cells if len(rows) == cells.lower.shape[1] else cells.rows(rows)
    unknowns = Unknowns(some)
    count, seen = far.per_row().take(tails.rows), unknowns.seen_per_row().take(among.rows)
    suspect = (count < (TOGETHER * seen).clamp_min(3)) & (count < seen)
    found = torch.zeros_like(suspect)
    for last in (False, True):  # one typo can vouch for another, until it is set aside
        residuals, variances = Posterior(gaussian, unknowns, sweeps=1).residuals(among.cells)
        # Markers that are extreme together are a real responder: the others account for most of each one's excess.
        new = suspect & (residuals.square() > SURPRISE**2 * variances) & (residuals.abs() > (excess - residuals).abs())
        found, suspect = found | new, suspect & ~new
        if last or not torch.isin(among.rows[new], among.rows[suspect]).any():
            break
        unknowns = Unknowns(some.without(among.where(new).mask()))
    return Screening(far, tails.where(found))
