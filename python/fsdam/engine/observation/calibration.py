"""The shifts of plates that a fit has not seen.

A shift is drawn from N(0, V), where V is how the training plates differed. Some rows measure it as d = shift + error,
with Cov(error) = N. Then

    E[shift | d] = V (V + N)^-1 d

From a plate's own rows, d is their mean's distance from the training rows', and N is their covariance over their
number. From samples that were run again, d is the mean change in those, and N is the assay's noise alone.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.gaussian.effects import PRIOR_GROUPS
from fsdam.engine.gaussian.em import MOST_ROUNDS, SETTLED, EStep
from fsdam.engine.gaussian.gaussian import Gaussian
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import effective_size

from .method import Scorer

SHARED_AXES = 16  # along which plates shift markers together
MIXED_UP = 4.0  # robust standard deviations, at which a pair's change is clipped
DRAWS = 128  # of a shift's error, which settle its part of a standard error to a sixteenth


class Shift(NamedTuple):
    """One plate's d, with V and N."""

    measured: Tensor  # (1, 1, p)
    prior: LowRank
    error: LowRank

    @property
    def total(self) -> LowRank:
        return self.prior.plus(self.error)

    def shrunk(self, rows: Tensor | None = None) -> Tensor:
        """V (V + N)^-1 d, or the same of other rows."""
        return self.prior.times(self.total.solve(self.measured if rows is None else rows).mT).mT

    def surprise(self, gaussian: Gaussian, m: int) -> float:
        """The largest |z| of d: along the panel's m leading axes, and in all markers together."""
        axes, p = gaussian.covariance.principal_axes(m), self.measured.shape[2]
        along = (self.measured @ axes).abs() / (axes * self.total.times(axes)).sum(1, keepdim=True).sqrt()
        return max(along.max().item(), (self.total.solve(self.measured) @ self.measured.mT / p).sqrt().item())

    def score_errors(self, scorer: Scorer, cells: Intervals) -> Tensor:
        """What the shift's own error does to the scores of these adjusted rows: a root mean square, (1, 1, m)."""
        rng = np.random.default_rng(0)

        def draws(covariance: LowRank) -> Tensor:
            _, p, q = covariance.loadings.shape
            shared, own = tensor(rng.standard_normal((1, DRAWS, q + p)), self.measured.device).split([q, p], 2)
            return shared @ covariance.loadings.mT + own * covariance.diagonal.sqrt()

        true = draws(self.prior)
        rows = cells.rows(torch.arange(DRAWS, device=true.device) * cells.shape[1] // DRAWS)
        moved = scorer.scores(rows.less(true - self.shrunk(true + draws(self.error)))) - scorer.scores(rows)
        return moved.square().nanmean(1, keepdim=True).nan_to_num().sqrt()


def between_plates(effects: Tensor, variance: Tensor, within: LowRank, size: float) -> LowRank:
    """V, from the training plates' effects (1, k, p) and each marker's `variance` between them.

    The effects show how markers shift together. They are shrunken, so they are scaled back up to the `variance`. A few
    plates span few directions, so the markers also shift independently, as PRIOR_GROUPS more plates would have them.
    `size` rows with the covariance `within` plates cannot show a variance under that of their own mean. One plate shows
    nothing, so each marker is then taken to shift by as much as its noise.
    """
    if (k := effects.shape[1]) == 1:
        return LowRank(within.loadings[..., :0], within.diagonal)
    shared = LowRank.of_rows(effects * (variance / effects.square().sum(1, keepdim=True).clamp_min(NEGLIGIBLE)).sqrt())
    shared = shared.leading(SHARED_AXES) if min(effects.shape[1:]) > SHARED_AXES else shared
    own = variance * PRIOR_GROUPS / (k + PRIOR_GROUPS)
    return shared._replace(diagonal=shared.diagonal + own.maximum(within.variances() / size))


def from_own_rows(gaussian: Gaussian, cells: Intervals, weights: Tensor, prior: LowRank) -> Shift:
    """Of rows that would be from the Gaussian but for their shift. Their unknown cells are filled in by EM."""
    weights = weights / weights.sum()
    size, e_step, shift = effective_size(weights), EStep(cells, weights), torch.zeros_like(gaussian.mean)
    for _ in range(MOST_ROUNDS):
        mean = weights.mT @ e_step.expect_(gaussian.shifted(shift), 2).rows
        found = Shift(mean - gaussian.mean, prior, gaussian.covariance.rescaled(size.sqrt()))
        last, shift = shift, found.shrunk()
        if cells.complete or (shift - last).square().max() < SETTLED**4 / size:
            break
    return found


def from_bridges(changes: list[Tensor], noise: Tensor, prior: LowRank) -> list[Shift]:
    """From each plate's `changes` (1, pairs, p) in the samples that were run again; NaN unless both are measured.

    The variance of a change is pooled over the plates, and drawn towards twice the markers' `noise` as by one pair.
    A new lot of reagents can shift far more than the training plates did, so V grows to cover what is measured.
    """
    medians = [each.nanmedian(1, keepdim=True).values.nan_to_num() for each in changes]
    deviations = torch.cat([each - median for each, median in zip(changes, medians, strict=True)], 1)
    counts = [(~each.isnan()).sum(1, keepdim=True) for each in changes]
    typical = (deviations.abs() / noise.sqrt())[deviations != 0].nanmedian().nan_to_num(1) / 0.6745
    reach = MIXED_UP * typical * noise.sqrt()
    changes = [each.clamp(median - reach, median + reach) for each, median in zip(changes, medians, strict=True)]
    means = [each.nanmean(1, keepdim=True).nan_to_num() for each in changes]
    squares = sum((each - mean).square().nansum(1, keepdim=True) for each, mean in zip(changes, means, strict=True))
    variance = (squares + 2 * noise) / (sum((count - 1).clamp_min(0) for count in counts) + 1)
    errors = [variance / count.double().clamp_min(NEGLIGIBLE) for count in counts]
    excess = torch.cat(means, 1).square().mean(1, keepdim=True)
    wider = prior._replace(diagonal=prior.diagonal + excess + excess.mean())
    return [Shift(mean, wider, LowRank(mean.mT[..., :0], error)) for mean, error in zip(means, errors, strict=True)]
