"""Rows on the working scale, where a cell says only lower <= y <= upper."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.machine.kernels import nonzero
from fsdam.engine.numerics.sample import Scaling

from .places import Places

FARTHEST = 1e100  # standard deviations; its square is still finite


class Bounds(NamedTuple):
    lower: Tensor
    upper: Tensor

    def take(self, places: Tensor) -> "Bounds":
        return Bounds(self.lower.take(places), self.upper.take(places))

    def nearest(self, y: Tensor) -> Tensor:
        """The value within the bounds that is closest to y."""
        return y.clamp(self.lower, self.upper)

    def rescaled(self, scaling: Scaling, markers: Tensor) -> "Bounds":
        """In other units, for cells of these markers."""
        theirs = Scaling(*(part.take(markers) for part in scaling))
        return Bounds(*(theirs.apply(end).clamp_(-FARTHEST, FARTHEST).where(end.isfinite(), end) for end in self))


@dataclass(frozen=True)
class Intervals:
    """A table of the measured cells, and a list of the others.

    A censored cell has one finite bound, an ordinal level has two, and a gap has none. No likelihood reads the value
    of an unknown cell, so it can hold any finite stand-in: its face value in a `Reading`, and EM's guess in a fit.
    """

    values: Tensor  # (B, n, p)
    unknown: Places  # the cells that were not measured
    bounded: Places  # those of them that are not gaps
    bounds: Bounds  # of those

    @classmethod
    def of(cls, y: Tensor) -> "Intervals":
        """Measured cells, and gaps where y is NaN. It takes over y."""
        none, empty = Places.none(y), Bounds(*y.new_empty(2, 0))
        if not y.sum().isnan():
            return cls(y, none, none, empty)
        gaps = Places.of(y.isnan())
        return cls(gaps.put(y, 0), gaps, none, empty)

    @property
    def complete(self) -> bool:
        return not self.unknown

    @cached_property
    def slots(self) -> Tensor:
        """Where the bounded cells are in the list of unknown ones."""
        return nonzero(self.bounded.mask.take(self.unknown.cells)) if self.bounded else self.bounded.cells

    def seen(self) -> Tensor:
        """Which cells say anything at all."""
        return self.unknown.mask == self.bounded.mask if self.bounded else ~self.unknown.mask

    def seen_if_gaps(self) -> Tensor | None:
        """As a `Sample` has it."""
        return self.seen() if len(self.unknown) > len(self.bounded) else None

    def seen_per_row(self) -> Tensor:
        return self.values.shape[2] - self.unknown.per_row + self.bounded.per_row

    def coverage(self, weights: Tensor) -> Tensor:
        """The weight of each marker's seen cells, (B, 1, p), where the rows' sum to 1."""
        return 1 - self.unknown.per_marker(weights) + self.bounded.per_marker(weights)

    def filled(self, values: Tensor | float) -> Tensor:
        """A table with these values in the unknown cells."""
        return self.unknown.put(self.values.clone(memory_format=torch.contiguous_format), values)

    def deviations(self, mean: Tensor) -> Tensor:
        """The measured cells less their means, and 0 in the others."""
        return self.unknown.put(self.values - mean, 0)

    def confined(self, guesses: Tensor) -> Tensor:
        """A guess at each unknown cell, moved to the nearest value that the cell can have."""
        return guesses.put(self.slots, self.bounds.nearest(guesses.take(self.slots))) if self.bounded else guesses

    def residuals(self, fitted: Tensor) -> Tensor:
        """From each fitted value to its cell's interval, which is 0 if it lies within. It takes over `fitted`."""
        guesses = fitted.take(self.unknown.cells)
        return self.unknown.put(torch.sub(self.values, fitted, out=fitted), self.confined(guesses) - guesses)

    def rows(self, rows: slice | Tensor) -> "Intervals":
        bounded, slots = self.bounded.in_rows(rows)
        return Intervals(self.values[:, rows], self.unknown.in_rows(rows)[0], bounded, self.bounds.take(slots))

    def less(self, offset: Tensor) -> "Intervals":
        theirs = offset.expand_as(self.values).take(self.bounded.cells)
        return replace(self, values=self.values - offset, bounds=Bounds(*(end - theirs for end in self.bounds)))

    def rescale_(self, scaling: Scaling) -> "Intervals":
        """In other units. It takes over the values."""
        return self.rescaled_as(scaling.apply_(self.values).clamp_(-FARTHEST, FARTHEST), scaling)

    def rescaled_as(self, values: Tensor, scaling: Scaling) -> "Intervals":
        """In other units, in which the `values` are already."""
        bounds = self.bounds.rescaled(scaling, self.bounded.markers) if self.bounded else self.bounds
        return replace(self, values=values, bounds=bounds)

    def without(self, measured: Places) -> "Intervals":
        """The same, with these measured cells as gaps."""
        return replace(self, unknown=Places.of(self.unknown.mask | measured.mask))

    def beside(self, y: Tensor) -> "Intervals":
        """With further columns y, (B, n, k), whose gaps are NaN."""
        unknown, bounded = torch.cat([self.unknown.mask, y.isnan()], 2), pad(self.bounded.mask, (0, y.shape[2]))
        values = torch.cat([self.values, y.nan_to_num()], 2)
        return Intervals(values, Places.of(unknown), Places.of(bounded), self.bounds)
