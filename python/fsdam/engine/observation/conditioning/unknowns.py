"""The cells of a table that were not measured, as a list and in groups of rows."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.numerics.runtime import nonzero
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.places import Places


class Sites(NamedTuple):
    """One of each for every unknown cell; 0 in a gap."""

    precision: Tensor
    shift: Tensor


class Group(NamedTuple):
    """Rows with up to k unknown cells, each padded to k with a further marker that is tied to no other."""

    slots: Tensor  # (k, rows) places in the list of unknown cells; a pad has the place after the last
    pairs: Tensor  # (k, k, rows) places in the flattened (B, p + 1, p + 1) precision matrices
    rows: Tensor  # (rows,) places in the flattened (B, n)


class Unknowns:
    """The cells of a table that were not measured, as a list."""

    def __init__(self, cells: Intervals) -> None:
        self.measured, self.listed = cells.lower, Places.of(cells.lower != cells.upper)
        self.shape, self.places, self.markers = self.listed.shape, self.listed.cells, self.listed.markers
        lower, upper = cells.lower.take(self.places), cells.upper.take(self.places)
        self._says_something = (lower > -torch.inf) | (upper < torch.inf)
        self.bounded = nonzero(self._says_something)
        self.lower, self.upper = lower[self.bounded], upper[self.bounded]
        self._groups: list[Group] | None = None

    def seen_per_row(self) -> Tensor:
        """How many of each row's cells are not gaps, (B, n, 1)."""
        return self.shape[2] - self.listed.where(~self._says_something).per_row()

    def flat_sites(self) -> Sites:
        return Sites(*self.measured.new_zeros(2, len(self.places)))

    def put(self, table: Tensor, values: Tensor) -> Tensor:
        """Write a value for each unknown cell into a table."""
        return table.put_(self.places, values.expand_as(self.places))

    def deviations(self, mean: Tensor) -> Tensor:
        """The measured cells less their means, and 0 in the others."""
        return self.put(self.measured - mean, mean.new_zeros(()))

    def groups(self) -> list[Group]:
        if self._groups is None:
            self._groups = list(self._grouped())
        return self._groups

    def _grouped(self) -> Iterator[Group]:
        """A solve costs k^3, so many rows are split by k. Few go in one group, as each has its overhead."""
        _, n, p = self.shape
        counts = self.listed.per_row().flatten()
        starts, columns = counts.cumsum(0) - counts, pad(self.markers % p, (0, 1), value=p)
        most = int(counts.max()) if len(self.places) else 0
        while most:
            fewest = 0 if len(counts) * most**2 < 20_000 else most * 3 // 4
            rows = nonzero((counts > fewest) & (counts <= most))
            steps = torch.arange(most, device=rows.device)[:, None]
            slots = (starts[rows] + steps).masked_fill_(steps >= counts[rows], len(self.places))
            across = columns.take(slots)
            yield Group(slots, ((across + rows // n * (p + 1)) * (p + 1))[:, None] + across, rows)
            most = int(counts.masked_fill(counts > fewest, 0).max())
