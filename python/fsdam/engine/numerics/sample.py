"""Rows as the engine sees them: standardised values, a mask of observed cells and row weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.blocks import blocks, over_blocks
from fsdam.engine.machine.kernels import argsort, nonzero
from fsdam.engine.machine.runtime import tensor

from .nested import combine

TINY = 1e-300  # keeps 0 / 0 at 0
FEWEST_ROWS = 16  # in a block that is summed; with fewer, adding up the blocks costs more than the cache saves


def effective_size(weights: Tensor) -> Tensor:
    """Kish's effective number of rows, (B, 1, 1), from weights (B, n, 1) that sum to 1."""
    return 1 / weights.square().sum(1, keepdim=True)


def sum_of_squares(values: Tensor, weights: Tensor | None = None) -> Tensor:
    """Of each column, (B, 1, p), with these row weights. The squares of a large table are never held whole."""

    def term(rows: slice) -> Tensor:
        squares = values[:, rows].square()
        return squares.sum(1, keepdim=True) if weights is None else torch.bmm(weights[:, rows].mT, squares)

    first, *others = blocks(values.shape[1], values.shape[2], values.device, FEWEST_ROWS)
    return sum(map(term, others), term(first))


class Doubt(NamedTuple):
    """What rows at their expected values lack: the mean of Cov(y | cells), which is rows' rows + diag(rest)."""

    rows: Tensor  # (B, r, p)
    rest: Tensor  # (B, 1, p)

    def variances(self) -> Tensor:
        return sum_of_squares(self.rows) + self.rest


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
        return self.total(lambda _, block: block.mean(block.indicator()))

    @cached_property
    def gaps(self) -> Tensor | None:
        """The cells that were not observed, counted through (B, n, p)."""
        return None if self.seen is None else nonzero(~self.seen)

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

    @cached_property
    def _blocks(self) -> list[slice]:
        _, n, p = self.y.shape
        return blocks(n, max(p, 32), self.weights.device, FEWEST_ROWS)  # a network's hidden units take room too

    def _on(self, term: Callable[[slice, "Sample"], Tensor], rows: slice) -> Tensor:
        whole = len(self._blocks) == 1 and self.y.device == self.weights.device  # then what it has cached serves
        return term(rows, self if whole else self.rows(rows))

    def total(self, term: Callable[[slice, "Sample"], Tensor]) -> Tensor:
        """The sum of `term` over the blocks of rows."""
        terms = over_blocks(partial(self._on, term), self._blocks, self.weights.device)
        return sum(terms, next(terms))

    def collect(self, term: Callable[[slice, "Sample"], Tensor]) -> Tensor:
        """`term` of each block of rows, one under another."""
        first, *others = self._blocks
        top = self._on(term, first)
        if not others:
            return top
        whole = top.new_empty(len(top), self.y.shape[1], *top.shape[2:])
        whole[:, first] = top
        list(over_blocks(lambda rows: whole[:, rows].copy_(self._on(term, rows)), others, self.weights.device))
        return whole

    def mean(self, values: Tensor) -> Tensor:
        return torch.bmm(self.weights.mT, values)

    def indicator(self) -> Tensor:
        """1 in an observed cell, and 0 in a gap."""
        return self.weights.new_ones(self.y.shape) if self.seen is None else self.seen.view(torch.uint8).double()

    def mask(self, values: Tensor) -> Tensor:
        return values if self.seen is None else values * self.indicator()

    def mask_(self, values: Tensor) -> Tensor:
        """The same in place, for values (B, n, p). It pays on a sample that is masked again and again."""
        return values if self.gaps is None else values.put_(self.gaps, values.new_zeros(()).expand_as(self.gaps))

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
        return sum_of_squares(residuals, self.weights) / self.coverage.clamp_min(TINY)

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

    def apply_(self, x: Tensor) -> Tensor:
        """In place, wherever x is."""
        return x.sub_(self.centre.to(x.device)).div_(self.scale.to(x.device))

    def undo(self, y: Tensor) -> Tensor:
        return torch.addcmul(self.centre, y, self.scale)


def observe(x: Tensor, weights: Tensor) -> Sample:
    """x, whose gaps are NaN, as a sample whose gaps are 0."""
    weights = weights / weights.sum(1, keepdim=True)
    return Sample(x.nan_to_num(0.0), x == x, weights) if x.sum().isnan() else Sample(x, None, weights)


def spread(sample: Sample) -> Scaling:
    """Each variable's weighted mean and standard deviation, with n - 1 as in R's scale().

    The second pass corrects the first one's mean. So a variable that is constant, as a replicate's can be, is centred
    on its very value and becomes exactly 0.
    """

    def first(_: slice, block: Sample) -> Tensor:
        weights, both = block.weights.mT, torch.cat([block.weights, block.weights.square()], 2).mT
        counts = both.sum(2, keepdim=True) if block.seen is None else both @ block.indicator()
        return torch.cat([counts.expand(-1, -1, block.y.shape[2]), weights @ block.y, weights @ block.y.abs()], 1)

    sums = sample.total(first)
    _, lost, rough, size = (sums / (coverage := sums[:, :1].clamp_min(TINY))).split(1, 1)
    unit = size.where(size > 0, 1)  # squaring comes after a division by this, so that no unit overflows

    def second(_: slice, block: Sample) -> Tensor:
        deviations = block.residuals(rough).div_(unit)
        return torch.cat([block.mean(deviations), block.mean(deviations.square_())], 1)

    error, squares = (sample.total(second) / coverage).split(1, 1)
    centre, variance = rough + unit * error, squares - error.square()
    varies = variance > 1e-30  # beyond rounding
    if sample.doubt is not None:
        variance = variance + sample.doubt.variances() / unit.square()
    scale = unit * (variance * coverage / (coverage - lost).clamp_min(TINY)).sqrt()
    return Scaling(centre, scale.where(varies, 1 + centre.abs()))


def rescale_(sample: Sample, scaling: Scaling) -> Sample:
    """The sample in other units. It takes over `sample.y`."""
    scaling.apply_(sample.y)
    doubt = sample.doubt and Doubt(sample.doubt.rows / scaling.scale, sample.doubt.rest / scaling.scale.square())
    return replace(sample, doubt=doubt)
