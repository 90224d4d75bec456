"""Fitting the Gaussian, and covariates' effects on its mean, to interval cells by EM."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import empty
from fsdam.engine.numerics.lowrank import LowRank, nystrom, sum_of_squares
from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import effective_size
from fsdam.engine.numerics.truncated import truncated_normal

from .effects import Design, Effects
from .gaussian import Gaussian, Shrunk, shrink
from .intervals import Intervals, put_
from .posterior import SWEEPS, Posterior
from .systems import Sites

MOST_ROUNDS = 200  # an assay that seven rows in ten lack takes about 25
# The E-step costs the cube of a row's unknown cells or of the rank, whichever is less. From so many cells in a row to
# twice as many, the covariance becomes that of its factors alone.
MANY_UNKNOWN = 16
# What a censored cell counts for, beside a gap, in that rule. Further rounds move only what lies beyond the limits, of
# which the data say little: on real panels they raise the error of imputation by up to a tenth.
CENSORED = 0.15
SETTLED = 0.2  # of a mean's standard error


class Stop(IntEnum):
    """Why EM ended."""

    SETTLED = 0  # no marker's unknown cells were still moving
    MOST_ROUNDS = 1


class Estimate(NamedTuple):
    gaussian: Gaussian  # of the rows less the adjusted effects
    effects: Effects
    stop: Tensor  # (B, 1, 1) of `Stop`


class Expectation(NamedTuple):
    """The two parts of Cov(y) = Cov(E[y | cells]) + E[Cov(y | cells)]."""

    rows: Tensor  # (B, n, p): E[y | cells]
    conditional: LowRank | None  # the mean of Cov(y | cells); None if every cell is measured


class EStep:
    """The E-step on one table, in blocks of rows. It keeps the sites, from which its next round starts."""

    def __init__(self, cells: Intervals, weights: Tensor) -> None:
        self.cells, self.weights = cells, weights
        self.parts = row_blocks(cells.shape, weights.device)
        self.blocks = [cells] if len(self.parts) == 1 else [cells.rows(rows) for rows in self.parts]
        self.sites: list[Sites | None] = [None] * len(self.parts)

    def first_guess(self) -> Expectation:
        """Each bounded cell at its mean if its marker is standard normal, and all stretched to make up for the gaps."""
        if self.cells.complete:
            return Expectation(self.cells.lower, None)
        y, zero = empty(self.cells.shape, self.weights.device), self.weights.new_zeros(())

        def on_block(i: int) -> Tensor:
            cells, rows = self.blocks[i], self.parts[i]
            alone = truncated_normal(zero, zero + 1, cells.bounded.lower, cells.bounded.upper)
            y[:, rows] = put_(cells.filled(0), cells.bounded.cells, alone.mean)
            return cells.weight_of(cells.bounded, self.weights[:, rows], alone.variance)

        variances = over_blocks(on_block, range(len(self.parts)), y.device)
        coverage = self.cells.coverage(self.weights).clamp_min(NEGLIGIBLE)
        within = sum(variances, next(variances)) / coverage
        return Expectation(y.div_(coverage.sqrt()), LowRank(within.mT[..., :0], within))

    def expect_(self, gaussian: Gaussian, sweeps: int = SWEEPS) -> Expectation:
        """The conditional covariance C is held as its variances and its product with W = loadings / noise.

        Those are all that the M-step of a factor analysis reads, and they cost time in proportion to the markers.
        """
        if self.cells.complete:
            return Expectation(self.cells.lower, None)
        y = empty(self.cells.shape, self.weights.device)

        def on_block(i: int) -> tuple[Tensor, Tensor]:
            cells, rows, weights = self.blocks[i], self.parts[i], self.weights[:, self.parts[i]]
            own = gaussian if gaussian.mean.shape[1] == 1 else gaussian._replace(mean=gaussian.mean[:, rows])
            posterior = Posterior(own, cells, sweeps, self.sites[i])
            variances, y[:, rows] = posterior.system.variances(), posterior.expected()
            self.sites[i] = posterior.matched_sites(variances)
            return posterior.system.image(weights), cells.weight_of(cells.unknown, weights, variances)

        images, variances = zip(*over_blocks(on_block, range(len(self.parts)), y.device), strict=True)
        loadings = nystrom(gaussian.covariance.loadings / gaussian.covariance.diagonal.mT, sum(images[1:], images[0]))
        rest = sum(variances[1:], variances[0]) - sum_of_squares(loadings.mT)
        return Expectation(y, LowRank(loadings, rest.clamp_min(0)))


class Prior(NamedTuple):
    """A covariance that so many further rows have shown."""

    covariance: LowRank
    size: float


def fit_gaussian(
    cells: Intervals,
    weights: Tensor,
    design: Design | None = None,
    start: Gaussian | None = None,
    prior: Prior | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Estimate:
    """EM on standardised cells, until their expectations have settled. A member that has settled stays as it is."""
    e_step, size = EStep(cells, weights), effective_size(weights)
    share = cells.weight_of(cells.unknown, weights)
    maximise = _MStep(cells, weights, design, prior, (2 - share.sum(2, keepdim=True) / MANY_UNKNOWN).clamp(0, 1))
    expectation = e_step.first_guess() if start is None else e_step.expect_(start, 2)
    gaussian, effects, shrunk = maximise(expectation, None)
    # A round leaves undone about its move times the odds of a gap. That is held against a mean's standard error.
    lacking = share - (1 - CENSORED) * cells.weight_of(cells.bounded, weights) * ~cells.ordinal
    odds = lacking / (1 - lacking).maximum(lacking)
    running = share.any(2, keepdim=True)
    for done in range(MOST_ROUNDS):
        if not running.any():
            break
        tick()
        last, offset = expectation.rows, None if design is None else effects.offset(design.covariates)
        expectation = e_step.expect_(gaussian.shifted(offset), 2 * (done == 0 and start is None))
        moves = odds.square() * sum_of_squares(last.sub_(expectation.rows), weights)
        new, new_effects, shrunk = maximise(expectation, shrunk)
        gaussian, effects = (
            choose(running, _with_rank(new, gaussian), _with_rank(gaussian, new)),
            choose(running, new_effects, effects),
        )
        running = running & (moves.amax(2, keepdim=True) > SETTLED**2 / size)
    return Estimate(gaussian, effects, torch.where(running, Stop.MOST_ROUNDS, Stop.SETTLED))


class _MStep(NamedTuple):
    cells: Intervals
    weights: Tensor
    design: Design | None
    prior: Prior | None
    detail: Tensor

    def __call__(self, expectation: Expectation, last: Shrunk | None) -> tuple[Gaussian, Effects, Shrunk]:
        (y, conditional), weights, size = expectation, self.weights, effective_size(self.weights)
        mean = weights.mT @ y
        if not self.cells.complete and self.cells.ordinal.any():
            # Nothing measures an ordinal marker's variance, which is held at 1.
            variances = sum_of_squares(y - mean, weights) + (0 if conditional is None else conditional.variances())
            scale = variances.clamp_min(NEGLIGIBLE).sqrt().where(self.cells.ordinal, 1)
            y, conditional = (y - mean).div_(scale).add_(mean), conditional and conditional.rescaled(scale)
        effects = Effects.none(mean)
        if self.design is not None:
            effects = self.design.effects(self.design.sums(y))
            if (offset := effects.offset(self.design.covariates)) is not None:
                y = y - offset
                mean = weights.mT @ y
        sample = LowRank.of_table(y, weights, conditional)
        if self.prior is not None:
            ours, theirs = ((1 + self.prior.size / size).sqrt(), (1 + size / self.prior.size).sqrt())
            sample = sample.rescaled(ours).plus(self.prior.covariance.rescaled(theirs))
            size = size + self.prior.size
        shrunk = shrink(sample, size, self.detail, last)
        return Gaussian(mean, shrunk.covariance), effects, shrunk


def _with_rank(gaussian: Gaussian, other: Gaussian) -> Gaussian:
    """The same distribution, with idle factors up to the other's number, if it is one of several members."""
    loadings = gaussian.covariance.loadings
    more = max(0, other.covariance.loadings.shape[2] - loadings.shape[2]) * (len(loadings) > 1)
    return gaussian._replace(covariance=gaussian.covariance._replace(loadings=pad(loadings, (0, more))))
