"""Some cells of a table, as a list. Gaps and far cells are few, so work on their list beats work on a mask."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fsdam.engine.numerics.runtime import nonzero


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

    def __len__(self) -> int:
        return len(self.cells)

    def where(self, kept: Tensor) -> "Places":
        which = nonzero(kept)
        return Places(self.cells[which], self.rows[which], self.markers[which], self.shape)

    def mask(self) -> Tensor:
        mask = self.cells.new_zeros(self.shape.numel(), dtype=torch.bool)
        return mask.index_fill_(0, self.cells, True).view(self.shape)

    def per_row(self) -> Tensor:
        """How many each row has, (B, n, 1)."""
        members, n, _ = self.shape
        return self.rows.bincount(minlength=members * n).view(members, n, 1)

    def per_marker(self, weights: Tensor, values: Tensor | float = 1.0) -> Tensor:
        """Each marker's sum of the cells' `values` times their rows' `weights`, (B, 1, p)."""
        (members, _, p), terms = self.shape, weights.take(self.rows) * values
        return terms.new_zeros(members * p).index_add_(0, self.markers, terms).view(members, 1, p)

    def in_their_rows(self) -> tuple[Tensor, "Places"]:
        """The rows in which any member has such a cell, and the cells' places in the tables of those rows."""
        members, n, p = self.shape
        rows, among = (self.rows % n).unique(return_inverse=True)
        among += self.rows // n * len(rows)
        cells = self.cells + (among - self.rows) * p
        return rows, Places(cells, among, self.markers, torch.Size([members, len(rows), p]))
