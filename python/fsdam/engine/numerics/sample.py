"""Rows as the engine sees them: standardised values, a mask of observed cells and row weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .nested import combine
from .runtime import argsort, over_blocks, row_blocks, tensor

TINY = 1e-300  # keeps 0 / 0 at 0


def effective_size(weights: Tensor) -> Tensor:
    """Kish's effective number of rows, (B, 1, 1), from weights (B, n, 1) that sum to 1."""
    return 1 / weights.square().sum(1, keepdim=True)


class Doubt(NamedTuple):
    """What rows at their expected values lack: the mean of Cov(y | cells), which is rows' rows + diag(rest)."""

    rows: Tensor  # (B, r, p)
    rest: Tensor  # (B, 1, p)

    def variances(self) -> Tensor:
        return self.rows.square().sum(1, keepdim=True) + self.rest


@dataclass(frozen=True)
class Sample:
    """B versions of a table. `y` and `seen` may stay on the host; `total` and `collect` then stream them."""

    y: Tensor  # (B, n, p), with no NaN
    seen: Tensor | None  # (B, n, p) bool; None if every cell was observed
    weights: Tensor  # (B, n, 1), each member's sum to 1; on the device that computes
    doubt: Doubt | None = None  # None if every cell was measured
    reported: Tensor | None = None  # (rows,): those of one very long table that stand for it in `errors`

    @cached_property
    def size(self) -> Tensor:
        return effective_size(self.weights)

    @cached_property
    def coverage(self) -> Tensor:
        """The weight of each variable's observed cells, (B, 1, p)."""
        if self.seen is None:
            return self.weights.new_ones(len(self.y), 1, self.y.shape[2])
        return self.total(lambda _, block: block.mean(block.mask(torch.ones_like(block.y))))

    @cached_property
    def distances(self) -> Tensor:
        """Each row's squared distance from the centre, (B, n, 1)."""
        return self.collect(lambda _, block: block.y.norm(dim=2, keepdim=True).square_())

    @cached_property
    def outwards(self) -> Tensor:
        """The rows in order of distance, (B, n, 1): an order that is the data's own, not the table's."""
        return argsort(self.distances[..., 0])[..., None]

    @cached_property
    def precedence(self) -> Tensor:
        """A factor barely below 1 for each variable, (B, 1, p), whatever its place, unit or sign.

        It breaks ties that rounding would otherwise decide, as between any two standardised variables.
        """
        tails = self.total(lambda rows, block: block.mean(block.y.abs().mul_(self.distances[:, rows])))
        return 1 - 1e-6 * tails / tails.amax(2, keepdim=True).clamp_min(TINY)

    @property
    def in_report(self) -> "Sample":
        """The `reported` rows."""
        return self if self.reported is None else self._reported_rows

    @cached_property
    def _reported_rows(self) -> "Sample":
        assert self.reported is not None
        some = self.rows(self.reported.to(self.y.device))
        return replace(some, weights=some.weights / some.weights.sum(1, keepdim=True))

    def rows(self, rows: slice | Tensor) -> "Sample":
        """Some rows on the computing device, with the weights that they have in the whole."""
        device = self.weights.device
        seen = None if self.seen is None else self.seen[:, rows].to(device)
        return Sample(self.y[:, rows].to(device), seen, self.weights[:, rows], self.doubt)

    def _by_blocks(self, term: Callable[[slice, "Sample"], Tensor]) -> Iterator[Tensor]:
        (_, n, p), device = self.y.shape, self.weights.device
        blocks = list(row_blocks(n, p, device, units=32))
        if len(blocks) == 1 and self.y.device == device:  # and what is cached of the whole serves
            return iter([term(blocks[0], self)])
        return over_blocks(lambda rows: term(rows, self.rows(rows)), blocks, device)

    def total(self, term: Callable[[slice, "Sample"], Tensor]) -> Tensor:
        """The sum of `term` over the blocks of rows."""
        terms = self._by_blocks(term)
        return sum(terms, next(terms))

    def collect(self, term: Callable[[slice, "Sample"], Tensor]) -> Tensor:
        """`term` of each block of rows, one under another."""
        return torch.cat(list(self._by_blocks(term)), 1)

    def mean(self, values: Tensor) -> Tensor:
        return torch.bmm(self.weights.mT, values)

    def mask(self, values: Tensor) -> Tensor:
        return values if self.seen is None else values * self.seen

    def residuals(self, fitted: Tensor) -> Tensor:
        return self.mask(self.y - fitted)

    def errors(self, predict: Callable[[slice | Tensor], Tensor]) -> Tensor:
        """Each variable's mean squared error over its observed cells, (B, 1, p). `predict` takes an index of rows."""
        some, places = self.in_report, self.reported
        squares = some.total(
            lambda rows, block: block.mean(block.residuals(predict(rows if places is None else places[rows])).square_())
        )
        return squares / some.coverage.clamp_min(TINY)

    def variances(self, residuals: Tensor) -> Tensor:
        """The same from masked residuals that are at hand."""
        return self.mean(residuals.square()) / self.coverage.clamp_min(TINY)

    def repeat(self, times: int) -> "Sample":
        """Each member `times` times in a row."""
        if times == 1:
            return self
        parts = self.y, self.seen, self.weights, self.doubt
        return Sample(*combine(lambda part: part.repeat_interleave(times, 0), parts))

    def thinned(self, most: int, seed: int = 0) -> "Sample":
        """At most `most` rows that stand for all of them, on the computing device.

        Half of a row's chance goes by its distance from the centre, and its weight undoes that. So
        a small, distinct group is drawn more often than its share and counts no more than it should.
        """
        if self.y.shape[1] <= most:
            return self.rows(slice(None))
        boost = 1 + self.distances / self.mean(self.distances).clamp_min(TINY)
        ends = (self.weights * boost).gather(1, self.outwards)[..., 0].cumsum(1)
        strata = (np.arange(most) + np.random.default_rng(seed).random(most)) / most
        places = torch.searchsorted(ends, tensor(strata, ends.device) * ends[:, -1:])
        drawn = self.outwards.gather(1, places[..., None])
        weights = 1 / boost.take_along_dim(drawn, 1)

        def take(values: Tensor) -> Tensor:
            return values.take_along_dim(drawn.to(values.device), 1).to(drawn.device)

        seen = None if self.seen is None else take(self.seen)
        return Sample(take(self.y), seen, weights / weights.sum(1, keepdim=True), self.doubt)


class Scaling(NamedTuple):
    """y = (x - centre) / scale."""

    centre: Tensor  # (B, 1, p)
    scale: Tensor  # (B, 1, p)

    def apply(self, x: Tensor) -> Tensor:
        return (x - self.centre).div_(self.scale)

    def undo(self, y: Tensor) -> Tensor:
        return torch.addcmul(self.centre, y, self.scale)


def observe(x: Tensor, weights: Tensor) -> Sample:
    """Take over x, whose gaps are NaN, as a sample whose gaps are 0."""
    seen = x.isnan().logical_not_() if x.sum().isnan() else None
    y = x if seen is None else x.nan_to_num_(0.0)
    return Sample(y, seen, weights / weights.sum(1, keepdim=True))


def spread(sample: Sample) -> Scaling:
    """Each variable's weighted mean and standard deviation, with n - 1 as in R's scale().

    A variable that is constant, as a replicate's can be, is centred on its very value and so becomes exactly 0.
    """

    def ends(_: slice, block: Sample) -> Tensor:
        if block.seen is None and block.weights.all():
            return torch.cat([block.y.amin(1, keepdim=True), block.y.amax(1, keepdim=True)], 2)
        absent = block.weights == 0 if block.seen is None else ~block.seen | (block.weights == 0)
        low, high = block.y.masked_fill(absent, torch.inf), block.y.masked_fill(absent, -torch.inf)
        return torch.cat([low.amin(1, keepdim=True), high.amax(1, keepdim=True)], 2)

    lows, highs = sample.collect(ends).chunk(2, 2)
    low, high = lows.amin(1, keepdim=True), highs.amax(1, keepdim=True)
    reach = high / 2 - low / 2  # squaring comes after a division by this, so that no unit overflows
    varies = reach > 1e-15 * low.abs().maximum(high.abs()).nan_to_num(posinf=0)
    coverage, unit = sample.coverage.clamp_min(TINY), reach.where(varies, 1)
    centre = (sample.total(lambda _, block: block.mean(block.y)) / coverage).where(varies, low.nan_to_num(posinf=0))
    squares = sample.total(lambda _, block: block.mean(block.residuals(centre).div_(unit).square_()))
    if sample.doubt is not None:
        squares = squares + sample.doubt.variances() / unit.square()
    lost = sample.total(lambda _, block: block.mean(block.mask(block.weights))) / coverage
    scale = unit * (squares / (coverage - lost).clamp_min(TINY)).sqrt()
    return Scaling(centre, scale.where(varies, 1 + centre.abs()))


def rescale(sample: Sample, scaling: Scaling) -> Sample:
    """The sample in other units. It takes over `sample.y`."""
    sample.y.sub_(scaling.centre.to(sample.y.device)).div_(scaling.scale.to(sample.y.device))
    doubt = sample.doubt and Doubt(sample.doubt.rows / scaling.scale, sample.doubt.rest / scaling.scale.square())
    return replace(sample, doubt=doubt)
