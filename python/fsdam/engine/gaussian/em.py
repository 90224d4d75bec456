"""Fitting the Gaussian, and covariates' effects on its mean, to interval cells by EM."""

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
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
from .intervals import Intervals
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
    """The E-step on one table, in blocks of rows. A round starts from the last one's sites, and overwrites its rows."""

    def __init__(self, cells: Intervals, weights: Tensor) -> None:
        self.cells, self.weights = cells, weights
        self.parts = row_blocks(cells.shape, weights.device)
        self.blocks = [cells] if len(self.parts) == 1 else [cells.rows(rows) for rows in self.parts]
        self.sites: list[Sites | None] = [None] * len(self.parts)
        self.rows = cells.lower if cells.complete else empty(cells.shape, weights.device)
        self.unknown: list[Tensor | None] = [None] * len(self.parts)  # those cells' expectations, in each block
        self.moves = torch.zeros_like(cells.lower[:, :1])  # each marker's mean square, in the last round

    def _total(self, terms: Callable[[int, Intervals, Tensor], list[Tensor]]) -> list[Tensor]:
        """The sums of `terms` of each block's number, cells and weights."""

        def of_block(i: int) -> list[Tensor]:
            return terms(i, self.blocks[i], self.weights[:, self.parts[i]])

        found = over_blocks(of_block, range(len(self.parts)), self.weights.device)
        return [sum(others, first) for first, *others in zip(*found, strict=True)]

    @cached_property
    def shares(self) -> list[Tensor]:
        """The weight of each marker's unknown cells, and of its bounded ones, (B, 1, p)."""
        return self._total(
            lambda _, cells, weights: [cells.weight_of(some, weights) for some in (cells.unknown, cells.bounded)]
        )

    def _fill_(self, i: int, expected: Tensor) -> Tensor:
        """Put these in block i's unknown cells, and give the squares of their moves."""
        last, self.unknown[i] = self.unknown[i], expected
        self.rows[:, self.parts[i]] = self.blocks[i].filled(expected)
        return (expected if last is None else expected - last).square()

    def first_guess_(self) -> Expectation:
        """Each bounded cell at its mean if its marker is standard normal, and all stretched to make up for the gaps."""
        if self.cells.complete:
            return Expectation(self.rows, None)

        def terms(i: int, cells: Intervals, weights: Tensor) -> list[Tensor]:
            zero = weights.new_zeros(())
            alone = truncated_normal(zero, zero + 1, cells.bounded.lower, cells.bounded.upper)
            self._fill_(i, torch.zeros_like(cells.unknown.lower).index_copy_(0, cells.slots, alone.mean))
            return [cells.weight_of(cells.bounded, weights, alone.variance)]

        coverage = (1 - self.shares[0] + self.shares[1]).clamp_min(NEGLIGIBLE)
        within = self._total(terms)[0] / coverage
        return Expectation(self.rows.div_(coverage.sqrt()), LowRank(within.mT[..., :0], within))

    def expect_(self, gaussian: Gaussian, sweeps: int = SWEEPS, last: bool = False) -> Expectation:
        """The conditional covariance C is held as its variances and its product with W = loadings / noise.

        Those are all that the M-step of a factor analysis reads, and they cost time in proportion to the markers.
        """
        if self.cells.complete:
            return Expectation(self.rows, None)

        def terms(i: int, cells: Intervals, weights: Tensor) -> list[Tensor]:
            own = gaussian if gaussian.mean.shape[1] == 1 else gaussian._replace(mean=gaussian.mean[:, self.parts[i]])
            posterior = Posterior(own, cells, sweeps, self.sites[i])
            variances, moves = posterior.system.variances(), self._fill_(i, posterior.expectations())
            self.sites[i] = None if last else posterior.matched_sites(variances)
            return [
                posterior.system.image(weights),
                *(cells.weight_of(cells.unknown, weights, each) for each in (variances, moves)),
            ]

        image, variances, self.moves = self._total(terms)
        loadings = nystrom(gaussian.covariance.loadings / gaussian.covariance.diagonal.mT, image)
        return Expectation(self.rows, LowRank(loadings, (variances - sum_of_squares(loadings.mT)).clamp_min(0)))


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
    share, bounded = e_step.shares
    maximise = _MStep(cells, weights, design, prior, (2 - share.sum(2, keepdim=True) / MANY_UNKNOWN).clamp(0, 1))
    # A round leaves undone about its move times the odds of a gap. That is held against a mean's standard error.
    lacking = share - (1 - CENSORED) * bounded * ~cells.ordinal
    odds = lacking / (1 - lacking).maximum(lacking)
    # From a `start`, one round is enough if it leaves as little of every marker's way undone.
    running = (odds > (0 if start is None else SETTLED)).any(2, keepdim=True)
    expectation = e_step.first_guess_() if start is None else e_step.expect_(start, 2, last=not running.any())
    gaussian, effects, shrunk = maximise(expectation, None)
    for done in range(MOST_ROUNDS):
        if not running.any():
            break
        tick()
        offset = None if design is None else effects.offset(design.covariates)
        expectation = e_step.expect_(gaussian.shifted(offset), 2 * (done == 0 and start is None))
        moves = odds.square() * e_step.moves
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
