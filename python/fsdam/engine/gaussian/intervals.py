"""Tables on the working scale, in which a cell says only lower <= y <= upper."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.machine.runtime import empty_like, nonzero
from fsdam.engine.numerics.sample import Sample, Scaling
from fsdam.engine.numerics.truncated import truncated_normal

FARTHEST = 1e100  # standard deviations; its square is still finite
FIRST_ROWS = 64  # mostly show at once that a marker has a measured cell


class Unknown(NamedTuple):
    """The cells that were not measured, as a list in the table's order. They are few, so a list beats a mask."""

    cells: Tensor  # places in the flattened (B, n, p)
    rows: Tensor  # in (B, n, 1)
    markers: Tensor  # in (B, 1, p)
    lower: Tensor
    upper: Tensor

    def where(self, which: Tensor) -> Unknown:
        return Unknown(*(part.index_select(0, which) for part in self))


@dataclass(frozen=True)
class Intervals:
    """A measured cell has equal bounds, a censored cell has one, an ordinal level has two, and a gap has none."""

    lower: Tensor  # (B, n, p)
    upper: Tensor  # the very same tensor if every cell is measured

    @classmethod
    def of(cls, y: Tensor) -> Intervals:
        """Measured cells, and gaps where y is NaN."""
        return cls(y.nan_to_num(-torch.inf), y.nan_to_num(torch.inf)) if y.sum().isnan() else cls(y, y)

    @property
    def shape(self) -> torch.Size:
        return self.lower.shape

    @property
    def complete(self) -> bool:
        return self.lower is self.upper

    def map(self, change: Callable[[Tensor], Tensor]) -> Intervals:
        """The same choice of rows, or increasing function, of both bounds."""
        lower = change(self.lower)
        return Intervals(lower, lower if self.complete else change(self.upper))

    def rows(self, rows: slice | Tensor, device: torch.device | None = None) -> Intervals:
        return self.map(lambda end: end[:, rows].to(device))

    def less(self, offset: Tensor | None) -> Intervals:
        return self if offset is None else self.map(lambda end: torch.sub(end, offset, out=empty_like(end, offset)))

    def rescaled(self, scaling: Scaling) -> Intervals:
        cells = self.map(lambda end: scaling.apply(end).clamp_(-FARTHEST, FARTHEST))
        if not self.complete:
            cells.lower.masked_fill_(self.lower == -torch.inf, -torch.inf)
            cells.upper.masked_fill_(self.upper == torch.inf, torch.inf)
        return cells

    def without(self, hidden: Tensor) -> Intervals:
        """A table for each mask (B, n, p), with those cells as gaps."""
        return Intervals(self.lower.where(~hidden, -torch.inf), self.upper.where(~hidden, torch.inf))

    @cached_property
    def unknown(self) -> Unknown:
        members, n, p = self.shape
        cells = nonzero(self.lower[:, :0] > 0 if self.complete else self.lower != self.upper)
        rows = cells // p
        markers = torch.sub(cells, rows, alpha=p)
        markers = markers if members == 1 else markers.add_(rows // n, alpha=p)
        return Unknown(cells, rows, markers, self.lower.take(cells), self.upper.take(cells))

    @cached_property
    def slots(self) -> Tensor:
        """Where the list of unknown cells has those with a bound."""
        return nonzero((self.unknown.lower > -torch.inf) | (self.unknown.upper < torch.inf))

    @cached_property
    def bounded(self) -> Unknown:
        """The censored and the ordinal cells."""
        return self.unknown.where(self.slots)

    @cached_property
    def seen(self) -> Tensor | None:
        """Which cells say anything at all; None if all do."""
        if self.complete:
            return None
        seen = (self.lower > -torch.inf).logical_or_(self.upper < torch.inf)
        return None if seen.all() else seen

    def seen_per_row(self) -> Tensor:
        members, n, p = self.shape
        if self.seen is None:
            return self.lower.new_full((members, n, 1), p)
        return self.seen.view(torch.uint8).sum(2, keepdim=True, dtype=self.lower.dtype)

    def weight_of(self, cells: Unknown, weights: Tensor, values: Tensor | float = 1.0) -> Tensor:
        """Each marker's sum over these cells of their `values` times their rows' `weights`, (B, 1, p)."""
        (members, _, p), terms = self.shape, weights.take(cells.rows) * values
        return terms.new_zeros(members * p).index_add_(0, cells.markers, terms).view(members, 1, p)

    def coverage(self, weights: Tensor) -> Tensor:
        """The weight of each marker's seen cells, (B, 1, p), where the rows' sum to 1."""
        return (1 - self.weight_of(self.unknown, weights) + self.weight_of(self.bounded, weights)).clamp_min(0)

    @cached_property
    def ordinal(self) -> Tensor:
        """The markers with no measured cell, (B, 1, p). They have no unit, and stand for a standard normal variable."""
        unmeasured = (self.lower[:, :FIRST_ROWS] != self.upper[:, :FIRST_ROWS]).all(1, keepdim=True)
        return (self.lower != self.upper).all(1, keepdim=True) if unmeasured.any() else unmeasured

    def filled(self, values: Tensor | float) -> Tensor:
        """A table of the measured cells, with these values in the unknown ones."""
        return put_(empty_like(self.lower).copy_(self.lower), self.unknown.cells, values)

    def at_limits(self) -> Tensor:
        """A table of the measured cells, with each other cell at a bound if it has one, and else at 0."""
        if self.complete:
            return self.lower
        y = torch.where(self.upper == torch.inf, self.lower, self.upper, out=empty_like(self.lower))
        return y.nan_to_num_(neginf=0)

    def recorded(self, weights: Tensor) -> Sample:
        """The cells as they were recorded: a censored one at its limit, and a level at its mean. A gap is 0, unseen."""
        y = self.at_limits()
        if not self.complete and self.ordinal.any():
            levels, zero = self.bounded.where(nonzero(self.ordinal.take(self.bounded.markers))), y.new_zeros(())
            put_(y, levels.cells, truncated_normal(zero, zero + 1, levels.lower, levels.upper).mean)
        return Sample(y, self.seen, weights)

    def residuals(self, fitted: Tensor) -> Tensor:
        """From each fitted value to its cell's interval, which is 0 if it lies within."""
        return torch.clamp(fitted, self.lower, self.upper, out=empty_like(fitted, self.lower)).sub_(fitted)


def put_(table: Tensor, cells: Tensor, values: Tensor | float) -> Tensor:
    """Write values at places in a contiguous table, counted through all of it."""
    flat = table.view(-1)
    flat.index_copy_(0, cells, values) if isinstance(values, Tensor) else flat.index_fill_(0, cells, values)
    return table
