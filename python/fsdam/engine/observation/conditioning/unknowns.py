"""The cells of a table that were not measured, as a list and in groups of rows."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.observation.intervals import Intervals


class Sites(NamedTuple):
    """One of each for every unknown cell; 0 in a gap."""

    precision: Tensor
    shift: Tensor


class Group(NamedTuple):
    """Rows with up to k unknown cells, each padded to k with a further marker that is tied to no other."""

    slots: Tensor  # (rows, k) places in the list of unknown cells; a pad has the place after the last
    pairs: Tensor  # (rows, k, k) places in the flattened (B, p + 1, p + 1) precision matrices
    rows: Tensor  # (rows,) places in the flattened (B, n)


class Unknowns:
    """The cells of a table that were not measured, as a list."""

    def __init__(self, cells: Intervals) -> None:
        self.shape, self.mask = cells.lower.shape, cells.lower != cells.upper
        members, rows, self.columns = self.mask.nonzero().T
        self.places = (members * self.shape[1] + rows) * self.shape[2] + self.columns
        self.markers = members * self.shape[2] + self.columns  # places in a flattened (B, 1, p)
        self.measured = cells.lower
        lower, upper = cells.lower.take(self.places), cells.upper.take(self.places)
        self.bounded = ((lower > -torch.inf) | (upper < torch.inf)).nonzero()[:, 0]
        self.lower, self.upper = lower[self.bounded], upper[self.bounded]
        self._groups: list[Group] | None = None

    def flat_sites(self) -> Sites:
        return Sites(*self.measured.new_zeros(2, len(self.places)))

    def put(self, table: Tensor, values: Tensor) -> Tensor:
        """Write a value for each unknown cell into a table."""
        return table.put_(self.places, values.expand_as(self.places))

    def groups(self) -> list[Group]:
        if self._groups is None:
            self._groups = list(self._grouped())
        return self._groups

    def _grouped(self) -> Iterator[Group]:
        """A solve costs k^3, so many rows are split by k. Few go in one group, as each has its overhead."""
        _, n, p = self.shape
        counts = self.mask.sum(2).flatten()
        starts, columns = counts.cumsum(0) - counts, pad(self.columns, (0, 1), value=p)
        most = int(counts.max()) if len(self.places) else 0
        while most:
            fewest = 0 if len(counts) * most**2 < 20_000 else most * 3 // 4
            rows = ((counts > fewest) & (counts <= most)).nonzero()[:, 0]
            steps = torch.arange(most, device=rows.device)
            slots = (starts[rows, None] + steps).masked_fill_(steps >= counts[rows, None], len(self.places))
            across = columns.take(slots)
            yield Group(
                slots, ((across + (rows // n * (p + 1))[:, None]) * (p + 1))[:, :, None] + across[:, None], rows
            )
            most = int(counts.masked_fill(counts > fewest, 0).max())
