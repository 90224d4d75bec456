"""The linear algebra of the E-step. One posterior can be had from either of two systems, so the smaller is solved.

Each unknown cell carries a Gaussian site exp(shift d - precision d^2 / 2) on its deviation d from the mean. A gap's
is flat. With k unknown cells in a row and q factors, one system has k equations and the other has q.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.machine.runtime import nonzero
from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.regression import inverses_

from .intervals import Intervals, put_


class Sites(NamedTuple):
    """One of each for every unknown cell."""

    precision: Tensor
    shift: Tensor


class System(Protocol):
    """Rows' Gaussian posteriors, given their measured cells' `deviations` (B, n, p), which are 0 in the others."""

    def solve_(self, sites: Sites) -> Tensor:
        """Take these sites, and give the mean deviations of the unknown cells."""

    def variances(self) -> Tensor:
        """Of the unknown cells."""

    def times(self, vectors: Tensor) -> Tensor:
        """Each row's covariance times its own vector, (B, n, p)."""

    def image(self, weights: Tensor) -> Tensor:
        """The weighted sum of the rows' covariances, times W = loadings / noise, (B, p, q)."""


def system_for(covariance: LowRank, cells: Intervals, deviations: Tensor) -> System:
    (members, n, p), q = cells.shape, covariance.loadings.shape[2]
    unknown = len(cells.unknown.cells) / (members * n)
    # Gathering the cells' matrices takes the whole p x p precision, and they vary in size from row to row.
    among_cells = unknown < q and p * p < 10 * n * q * q
    return (AmongCells if among_cells else AmongFactors)(covariance, cells, deviations)


class AmongFactors:
    """With noise v, a cell reads its index, loadings . u, with precision (1 - f) / v, where f = 1 / (1 + v precision).

    So f is 0 for a measured cell and 1 for a gap. With F = diag(f), and W = loadings / v:

        Cov(u) = (I + W' (I - F) loadings)^-1,    E u = Cov(u) (W' deviations + loadings' F shifts)
        E d = F (loadings E u + v shifts),        Cov(d) = F loadings Cov(u) loadings' F + diag(f v)
    """

    def __init__(self, covariance: LowRank, cells: Intervals, deviations: Tensor) -> None:
        self.loadings, self.noise = covariance
        self.unknown, self.bounded, self.shape = cells.unknown, len(cells.slots) > 0, cells.shape
        self.own_noise, self.scaled = self.noise.take(self.unknown.markers), self.loadings / self.noise.mT
        self.measured, self.f_table = deviations @ self.scaled, deviations.new_zeros(self.shape)
        # A cell's information is symmetric, and products with its upper triangle alone take half the time.
        q = self.loadings.shape[2]
        self.triangle = first, second = torch.triu_indices(q, q, device=self.noise.device)
        self.information = self.loadings.mT[:, first] * self.scaled.mT[:, second]

    def solve_(self, sites: Sites) -> Tensor:
        (members, n, _), (first, second), q = self.shape, self.triangle, self.loadings.shape[2]
        self.f = 1 / (1 + self.own_noise * sites.precision)
        shifts, total = self.f * sites.shift, self.measured
        if self.bounded:
            total = torch.baddbmm(total, put_(self.f_table, self.unknown.cells, shifts), self.loadings)
        put_(self.f_table, self.unknown.cells, self.f)
        # What each row's information is less than a full row's.
        self.lacking = self.f.new_empty(members, n, q, q)
        self.lacking[..., first, second] = self.lacking[..., second, first] = self.f_table @ self.information.mT
        precision = (self.loadings.mT @ self.scaled)[:, None] - self.lacking
        precision.diagonal(dim1=2, dim2=3).add_(1)
        self.covariance = inverses_(precision.flatten(0, 1).permute(1, 2, 0).contiguous())
        self.covariance = self.covariance.permute(2, 0, 1).reshape(members, n, q, q)
        self.factors = (self.covariance * total[:, :, None]).sum(3)
        return torch.addcmul(self.own_noise * shifts, self.f, self.indices().take(self.unknown.cells))

    def indices(self) -> Tensor:
        """loadings . E u, for every cell."""
        return self.factors @ self.loadings.mT

    def leverages(self) -> Tensor:
        """The variances of those indices, over v."""
        first, second = self.triangle
        return (self.covariance[..., first, second] * (1 + (first < second))) @ self.information

    def variances(self) -> Tensor:
        return self.f * self.own_noise * (self.f * self.leverages().take(self.unknown.cells) + 1)

    def times(self, vectors: Tensor) -> Tensor:
        moved = (self.covariance * ((self.f_table * vectors) @ self.loadings)[:, :, None]).sum(3)
        return self.f_table * (moved @ self.loadings.mT + self.noise * vectors)

    def image(self, weights: Tensor) -> Tensor:
        # For one row, Cov(d) W = F loadings (Cov(u) lacking + I).
        each = self.covariance @ self.lacking
        each.diagonal(dim1=2, dim2=3).add_(1)
        sums = ((each.flatten(2) * weights).mT @ self.f_table).unflatten(1, each.shape[2:])
        return sums.mul_(self.loadings.mT[:, :, None]).sum(1).mT


class Group(NamedTuple):
    """Rows with up to k unknown cells, each padded to k with a further marker."""

    slots: Tensor  # (k, rows) places in the list of unknown cells; a pad has the place after the last
    pairs: Tensor  # (k, k, rows) places of their pairs of markers in flattened (B, p + 1, p + 1) matrices
    rows: Tensor  # (rows,) places in the flattened (B, n)


class AmongCells:
    """With P the prior's precision, and u a row's unknown cells:

    Cov(d_u) = (P_uu + diag(site precisions))^-1,    E d_u = Cov(d_u) (shifts - (P deviations)_u)
    """

    def __init__(self, covariance: LowRank, cells: Intervals, deviations: Tensor) -> None:
        self.unknown, self.groups = cells.unknown, _groups(cells)
        self.scaled = covariance.loadings / covariance.diagonal.mT
        precision = torch.linalg.inv(covariance.dense())
        self.padded, self.measured = pad(precision, (0, 1, 0, 1)), (deviations @ precision).take(self.unknown.cells)

    def solve_(self, sites: Sites) -> Tensor:
        diagonal, self.covariances = pad(sites.precision, (0, 1), value=1), []
        for group in self.groups:
            block = self.padded.take(group.pairs)
            block.diagonal().T.add_(diagonal.take(group.slots))
            self.covariances.append(inverses_(block))
        return self._times(sites.shift - self.measured)

    def _each(self) -> Iterator[tuple[Group, Tensor]]:
        return zip(self.groups, self.covariances, strict=True)

    def _listed(self, parts: list[Tensor]) -> Tensor:
        values = self.measured.new_empty(len(self.measured) + 1)
        for group, part in zip(self.groups, parts, strict=True):
            values.index_copy_(0, group.slots.flatten(), part.flatten())
        return values[:-1]

    def _times(self, values: Tensor) -> Tensor:
        values = pad(values, (0, 1))
        return self._listed([(part * values.take(group.slots)).sum(1) for group, part in self._each()])

    def variances(self) -> Tensor:
        return self._listed([part.diagonal().T for part in self.covariances])

    def times(self, vectors: Tensor) -> Tensor:
        return put_(vectors.new_zeros(vectors.shape), self.unknown.cells, self._times(vectors.take(self.unknown.cells)))

    def image(self, weights: Tensor) -> Tensor:
        total = torch.zeros_like(self.padded)
        for group, part in self._each():
            total.view(-1).index_add_(0, group.pairs.flatten(), (part * weights.take(group.rows)).flatten())
        return total[:, :-1, :-1] @ self.scaled


def _groups(cells: Intervals) -> list[Group]:
    """A solve costs k^3, so many rows are split by k. Few go in one group, as each has its overhead."""
    (members, n, p), unknown, groups = cells.shape, cells.unknown, []
    counts = unknown.rows.bincount(minlength=members * n)
    starts, columns, most = counts.cumsum(0) - counts, pad(unknown.markers % p, (0, 1), value=p), int(counts.max())
    while most:
        fewest = 0 if len(counts) * most**2 < 20_000 else most * 3 // 4
        rows = nonzero((counts > fewest) & (counts <= most))
        steps = torch.arange(most, device=rows.device)[:, None]
        slots = (starts.take(rows) + steps).masked_fill_(steps >= counts[rows], len(unknown.cells))
        across = columns.take(slots)
        groups.append(Group(slots, ((across + rows // n * (p + 1)) * (p + 1))[:, None] + across, rows))
        most = int(counts.masked_fill(counts > fewest, 0).max())
    return groups
