"""Some cells of a table, as a list. Gaps and far cells are few, so work on their list beats work on a mask."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.machine.kernels import nonzero


class Group(NamedTuple):
    """Rows with up to k listed cells, each padded to k with a further marker."""

    slots: Tensor  # (k, rows) places in the list; a pad has the place after the last
    pairs: Tensor  # (k, k, rows) places of their pairs of markers in flattened (B, p + 1, p + 1) matrices
    rows: Tensor  # (rows,) places in the flattened (B, n)


@dataclass(frozen=True)
class Places:
    """Each cell's place in three flattened tensors, in increasing order."""

    cells: Tensor  # in (B, n, p)
    rows: Tensor  # in (B, n, 1)
    markers: Tensor  # in (B, 1, p)
    shape: torch.Size

    @classmethod
    def of(cls, mask: Tensor) -> "Places":
        (members, n, p), cells = mask.shape, nonzero(mask)
        rows = cells // p
        markers = torch.sub(cells, rows, alpha=p)
        return cls(cells, rows, markers if members == 1 else markers.add_(rows // n, alpha=p), mask.shape)

    @classmethod
    def none(cls, table: Tensor) -> "Places":
        empty = table.new_empty(0, dtype=torch.long)
        return cls(empty, empty, empty, table.shape)

    def __len__(self) -> int:
        return len(self.cells)

    def where(self, kept: Tensor) -> "Places":
        which = nonzero(kept)
        return Places(self.cells.take(which), self.rows.take(which), self.markers.take(which), self.shape)

    @cached_property
    def mask(self) -> Tensor:
        mask = self.cells.new_zeros(self.shape.numel(), dtype=torch.bool)
        return mask.index_fill_(0, self.cells, True).view(self.shape)

    def put(self, table: Tensor, values: Tensor | float) -> Tensor:
        """Write a value for each cell into a table."""
        values = values if isinstance(values, Tensor) else table.new_full((), values)
        return table.put_(self.cells, values.expand_as(self.cells))

    @cached_property
    def per_row(self) -> Tensor:
        """How many each row has, (B, n, 1)."""
        members, n, _ = self.shape
        return self.rows.bincount(minlength=members * n).view(members, n, 1)

    def per_marker(self, weights: Tensor, values: Tensor | float = 1.0) -> Tensor:
        """Each marker's sum of the cells' `values` times their rows' `weights`, (B, 1, p)."""
        (members, _, p), terms = self.shape, weights.take(self.rows) * values
        return terms.new_zeros(members * p).index_add_(0, self.markers, terms).view(members, 1, p)

    @cached_property
    def _starts(self) -> Tensor:
        """Where in the list each row's cells begin, (B, n, 1)."""
        return self.per_row.flatten().cumsum(0).view_as(self.per_row) - self.per_row

    def in_rows(self, rows: slice | Tensor) -> tuple["Places", Tensor]:
        """The cells that are in these rows: their places in a table of just those, and in this list."""
        (members, _, p), counts = self.shape, self.per_row[:, rows]
        shape, counts = torch.Size([members, counts.shape[1], p]), counts.flatten()
        among = torch.repeat_interleave(counts)
        skipped = self._starts[:, rows].flatten() - counts.cumsum(0) + counts
        slots = skipped.take(among) + torch.arange(len(among), device=among.device)
        cells = self.cells.take(slots).add_(among - self.rows.take(slots), alpha=p)
        return Places(cells, among, self.markers.take(slots), shape), slots

    @cached_property
    def groups(self) -> list[Group]:
        """A solve costs k^3, so many rows are split by k. Few go in one group, as each has its overhead."""
        (_, n, p), counts, groups = self.shape, self.per_row.flatten(), []
        columns, most = pad(self.markers % p, (0, 1), value=p), int(counts.max()) if self else 0
        while most:
            fewest = 0 if len(counts) * most**2 < 20_000 else most * 3 // 4
            rows = nonzero((counts > fewest) & (counts <= most))
            steps = torch.arange(most, device=rows.device)[:, None]
            slots = (self._starts.take(rows) + steps).masked_fill_(steps >= counts[rows], len(self))
            across = columns.take(slots)
            groups.append(Group(slots, ((across + rows // n * (p + 1)) * (p + 1))[:, None] + across, rows))
            most = int(counts.masked_fill(counts > fewest, 0).max())
        return groups
