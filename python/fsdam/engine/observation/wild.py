"""Wild cells: in their marker's far tail, and far too from what the rest of their row predicts."""

import torch
from torch import Tensor

from fsdam.engine.observation.constants import SURPRISE, SUSPECT, TOGETHER

from .conditioning import condition
from .gaussian import Gaussian
from .intervals import Intervals


def far_cells(cells: Intervals, fences: Intervals) -> Tensor | None:
    """The measured cells outside their marker's fences; None if there is none."""
    if not fences.upper.isfinite().any():
        return None
    far = (cells.upper < fences.lower) | (cells.lower > fences.upper)
    if not cells.complete:
        far &= cells.lower == cells.upper
    return far if far.any() else None


def tamed(cells: Intervals, fences: Intervals) -> Intervals:
    """The cells with the far ones at their fence, so that a fit to them is robust."""
    if (far := far_cells(cells, fences)) is None:
        return cells
    return cells.map(lambda bound: fences.nearest(bound).where(far, bound))


def wild_cells(gaussian: Gaussian, cells: Intervals, fences: Intervals) -> Tensor | None:
    """Which cells (B, n, p) are wild; None if none is. Those some way inside the fences are judged too."""
    margin = ((1 - SUSPECT) / 2 * (fences.upper - fences.lower)).nan_to_num(posinf=0)
    if (tails := far_cells(cells, Intervals(fences.lower + margin, fences.upper - margin))) is None:
        return None
    rows = tails.any(2).any(0).nonzero()[:, 0]
    some, suspect = cells.rows(rows), tails[:, rows]
    far = suspect & ((some.lower < fences.lower) | (some.lower > fences.upper))
    count, seen = far.sum(2, keepdim=True), some.seen().sum(2, keepdim=True)
    suspect = suspect & (count < (TOGETHER * seen).clamp_min(3)) & (count < seen)
    found = torch.zeros_like(suspect)
    for _ in range(2):  # one typo can vouch for another, until it is set aside
        residuals, variances = condition(gaussian, some, sweeps=1).residuals()
        # Markers that are extreme together are a real responder: the others account for most of each one's excess.
        predicted = some.lower - residuals - gaussian.mean
        new = suspect & (residuals.square() > SURPRISE**2 * variances) & (residuals.abs() > predicted.abs())
        found, suspect = found | new, suspect & ~new
        if not (new.any(2) & suspect.any(2)).any():
            break
        some = some.without(new)
    return torch.zeros_like(tails).index_copy_(1, rows, found) if found.any() else None
