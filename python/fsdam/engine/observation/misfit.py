"""How badly rows fit: their residuals, each over its marker's robust noise."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import empty_like
from fsdam.engine.numerics.ranks import Ordering, quantiles
from fsdam.engine.numerics.regression import NEGLIGIBLE

from .method import Scorer

LEAST_SPREAD = 0.05  # of a marker's residuals; one that a component follows exactly would otherwise decide alone
OUTLYING = 2.5  # robust standard deviations of distance^(2/3), which would be normal under normal noise


def judging_components(m: int, p: int) -> int:
    """How many of m components a row is held against. Nearly p of them would rebuild any row."""
    return max(1, min(m, p // 2, 8))


class Misfit(NamedTuple):
    noise: Tensor  # (B, 1, p) standard deviations
    usual: Tensor  # (B, 1, 2): the training rows' median of distance^(2/3), and its robust standard deviation

    def judge(self, scorer: Scorer, cells: Intervals) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's distance, whether it is outlying, and its worst marker, (B, n, 1) each."""
        scores = scorer.scores(cells, judging_components(scorer.n_components, self.noise.shape[2]))
        standardised, count = _residuals(scorer, cells, scores) / self.noise, cells.seen_per_row()
        distance, (median, spread) = _distances(standardised, count), self.usual.split(1, 2)
        # A mean of k squares has a cube root whose standard deviation is sqrt(2 / 9k) (Wilson and Hilferty).
        spread = spread.maximum(median * (2 / (9 * count)).sqrt())
        return distance, distance.pow(2 / 3) > median + OUTLYING * spread, standardised.abs().argmax(2, keepdim=True)


def fit_misfit(scorer: Scorer, scores: Tensor, cells: Intervals, weights: Tensor) -> Misfit:
    """From training cells and their `judging_components`. The noise is that of the cells with two bounds."""
    sizes = empty_like(cells.lower)

    def sums(rows: slice) -> Tensor:
        block, own = cells.rows(rows), weights[:, rows].mT
        sizes[:, rows] = _residuals(scorer, block, scores[:, rows]).abs_()
        counted = (block.upper - block.lower < torch.inf).to(own.dtype)
        return torch.stack([own @ counted, own @ counted.mul_(sizes[:, rows])])

    parts = over_blocks(sums, row_blocks(cells.shape, weights.device), weights.device)
    count, total = sum(parts, next(parts))
    noise = math.sqrt(math.pi / 2) * total / count.clamp_min(NEGLIGIBLE)
    noise = noise.clamp_min(LEAST_SPREAD).masked_fill(cells.ordinal, 1)
    roots = _distances(sizes.div_(noise), cells.seen_per_row()).nan_to_num(0.0).pow(2 / 3)
    median, upper = quantiles(weights, Ordering.of(roots.mT)).at(roots.new_tensor([0.5, 0.84])).split(1, 2)
    return Misfit(noise, torch.cat([median, upper - median], 2))


def _residuals(scorer: Scorer, cells: Intervals, scores: Tensor) -> Tensor:
    return scorer.link(cells).residuals(scorer.signal(scores.nan_to_num(0.0)))


def _distances(standardised: Tensor, count: Tensor) -> Tensor:
    """The root mean square over a row's `count` seen cells."""
    return standardised.norm(dim=2, keepdim=True) / count.sqrt()
