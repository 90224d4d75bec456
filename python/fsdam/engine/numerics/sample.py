"""Complete rows, as a method is trained on them: standardised values, which of them were observed, and row weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import argsort, empty_like

from .lowrank import LowRank, sum_of_squares
from .nested import combine
from .solvers import TINY


def effective_size(weights: Tensor) -> Tensor:
    """Kish's effective number of rows, (B, 1, 1), from weights (B, n, 1) that sum to 1."""
    return 1 / weights.square().sum(1, keepdim=True)


class Subsample(NamedTuple):
    """Rows that stand for all of a table's."""

    rows: Tensor | None  # (B, k, 1); None if it has them all
    weights: Tensor  # (B, k, 1), each member's sum to 1

    def take(self, table: Tensor) -> Tensor:
        """Those rows of a table (B, n, any), on the device that computes."""
        if self.rows is not None:
            (members, n, _), rows = table.shape, self.rows[..., 0].to(table.device)
            places = rows + n * torch.arange(members, device=table.device)[:, None]
            table = table.flatten(0, 1).index_select(0, places.flatten()).unflatten(0, rows.shape)
        return table.to(self.weights.device)


class Sampler:
    """Draws subsamples without replacement or randomness, and undoes each row's chance in its weight.

    Half of a row's chance goes by its weight alone, and half by its squared distance from the centre too. So a small,
    distinct group is drawn more often than its share, and counts no more than it should. The rows are taken at even
    steps in order of that distance, which is the data's own order and not the table's.
    """

    def __init__(self, distances: Tensor, weights: Tensor) -> None:
        self.distances, self.weights = distances, weights

    @cached_property
    def _outwards(self) -> tuple[Tensor, Tensor, Tensor]:
        """The rows in order, their weights, and their chances up to a factor."""
        distances = self.distances
        order = argsort(distances[..., 0])[..., None]
        chances = self.weights * (1 + distances / (self.weights.mT @ distances).clamp_min(TINY))
        return order, self.weights.gather(1, order), chances.gather(1, order)

    def draw(self, most: int) -> Subsample:
        if self.weights.shape[1] <= most:
            return Subsample(None, self.weights)
        order, weights, chances = self._outwards
        # No chance passes 1, so a table that is one row too long loses one row. What those lose goes to the others.
        for _ in range(50):
            sure = chances >= 1
            left, others = most - sure.sum(1, keepdim=True), chances.masked_fill(sure, 0).sum(1, keepdim=True)
            chances = (chances * (left / others.clamp_min(TINY))).masked_fill_(sure, 1)
            if not (chances > 1).any():
                break
        ends = chances.clamp_max_(1)[..., 0].cumsum(1)
        steps = torch.arange(0.5, most, dtype=ends.dtype, device=ends.device)
        places = torch.searchsorted(ends, steps * ends[:, -1:] / most)[..., None]
        weights = weights.gather(1, places) / chances.gather(1, places)
        return Subsample(order.gather(1, places), weights / weights.sum(1, keepdim=True))


@dataclass(frozen=True)
class Sample:
    """B versions of a table. `y` and `seen` may stay on the host; `total` and `collect` then stream them."""

    y: Tensor  # (B, n, p), with no NaN
    seen: Tensor | None  # (B, n, p) bool, False in a gap; None if there is none
    weights: Tensor  # (B, n, 1), each member's sum to 1; on the device that computes
    conditional: LowRank | None = None  # the mean of Cov(y | cells), where y holds expectations of unknown cells
    reported: Subsample | None = None  # the rows on which `errors` are measured, if not all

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
    def precedence(self) -> Tensor:
        """A factor barely below 1 for each variable, (B, 1, p), whatever its place, unit or sign.

        It breaks ties that rounding would otherwise decide, as between any two standardised variables.
        """
        tails = self.total(lambda _, block: (block.weights * block.y.norm(dim=2, keepdim=True) ** 2).mT @ block.y.abs())
        return 1 - 1e-6 * tails / tails.amax(2, keepdim=True).clamp_min(TINY)

    def covariance(self) -> LowRank:
        """That which the table would have, had every cell been measured."""
        return LowRank.of_table(self.y.to(self.weights.device), self.weights, self.conditional)

    def rows(self, rows: slice | Tensor) -> Sample:
        """Some rows on the computing device, with the weights that they have in the whole."""
        device = self.weights.device
        seen = None if self.seen is None else self.seen[:, rows].to(device)
        return Sample(self.y[:, rows].to(device), seen, self.weights[:, rows], self.conditional)

    def take(self, some: Subsample) -> Sample:
        return Sample(*combine(some.take, (self.y, self.seen)), some.weights, self.conditional)

    def repeat(self, times: int) -> Sample:
        """Each member `times` times in a row."""
        if times == 1:
            return self
        parts = self.y, self.seen, self.weights, self.conditional
        return Sample(*combine(lambda part: part.repeat_interleave(times, 0), parts))

    @cached_property
    def _blocks(self) -> list[slice]:
        return row_blocks(self.y.shape, self.weights.device)

    def _on(self, term: Callable[[slice, Sample], Tensor], rows: slice) -> Tensor:
        whole = len(self._blocks) == 1 and self.y.device == self.weights.device  # then what it has cached serves
        return term(rows, self if whole else self.rows(rows))

    def total(self, term: Callable[[slice, Sample], Tensor]) -> Tensor:
        """The sum of `term` over the blocks of rows."""
        terms = over_blocks(partial(self._on, term), self._blocks, self.weights.device)
        return sum(terms, next(terms))

    def collect(self, term: Callable[[slice, Sample], Tensor]) -> Tensor:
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

    def centred(self) -> Tensor:
        return torch.sub(self.y, self.mean(self.y), out=empty_like(self.y))

    def indicator(self) -> Tensor:
        """1 in an observed cell, and 0 in a gap."""
        return self.weights.new_ones(self.y.shape) if self.seen is None else self.seen.view(torch.uint8).double()

    @cached_property
    def _gaps(self) -> Tensor | None:
        return None if self.seen is None else ~self.seen

    def mask(self, values: Tensor) -> Tensor:
        """Values (B, n, p) with 0 in the gaps."""
        return values if self.seen is None else values.where(self.seen, 0)

    def mask_(self, values: Tensor) -> Tensor:
        return values if self._gaps is None else values.masked_fill_(self._gaps, 0)

    @cached_property
    def _reported(self) -> Sample:
        return self if self.reported is None else self.take(self.reported)

    def errors(self, decode: Callable[[Tensor], Tensor], scores: Tensor) -> Tensor:
        """Each variable's mean squared error over its observed cells, (B, 1, p), of `decode` at the rows' scores."""
        some, scores = self._reported, scores if self.reported is None else self.reported.take(scores)
        squares = some.total(lambda rows, block: block.mean(block.mask_(block.y - decode(scores[:, rows])).square_()))
        return squares / some.coverage.clamp_min(TINY)

    def variances(self, residuals: Tensor) -> Tensor:
        """The same from masked residuals that are at hand."""
        return sum_of_squares(residuals, self.weights) / self.coverage.clamp_min(TINY)


class Scaling(NamedTuple):
    """y = (x - centre) / scale."""

    centre: Tensor  # (B, 1, p)
    scale: Tensor  # (B, 1, p)

    def apply(self, x: Tensor) -> Tensor:
        return torch.sub(x, self.centre, out=empty_like(x, self.centre)).div_(self.scale)

    def apply_(self, x: Tensor) -> Tensor:
        return x.sub_(self.centre.to(x.device)).div_(self.scale.to(x.device))

    def undo(self, y: Tensor) -> Tensor:
        return torch.addcmul(self.centre, y, self.scale)


def spread(sample: Sample) -> Scaling:
    """Each variable's weighted mean and standard deviation, with n - 1 as in R's scale(). A gap must hold 0.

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
        deviations = block.mask_(block.y - rough).div_(unit)
        return torch.cat([block.mean(deviations), block.mean(deviations.square_())], 1)

    error, squares = (sample.total(second) / coverage).split(1, 1)
    centre, variance = rough + unit * error, squares - error.square()
    varies = variance > 1e-30  # beyond rounding
    if sample.conditional is not None:
        variance = variance + sample.conditional.variances() / unit.square()
    scale = unit * (variance * coverage / (coverage - lost).clamp_min(TINY)).sqrt()
    return Scaling(centre, scale.where(varies, 1 + centre.abs()))


def rescale_(sample: Sample, scaling: Scaling) -> Sample:
    """The sample in other units."""
    scaling.apply_(sample.y)
    return replace(sample, conditional=sample.conditional and sample.conditional.rescaled(scaling.scale))
