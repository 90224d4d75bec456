"""Two forms of one Gaussian posterior: among a row's unknown cells, or among the latents of a wide table."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.numerics.pca import root
from fsdam.engine.numerics.regression import NEGLIGIBLE, inverses
from fsdam.engine.numerics.sample import Doubt
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.latent import latents
from fsdam.engine.observation.places import Group, Places


class Sites(NamedTuple):
    """One of each for every unknown cell; 0 in a gap."""

    precision: Tensor
    shift: Tensor


class Solved(Protocol):
    """Rows' Gaussian posteriors for given sites."""

    means: Tensor  # of the unknown cells

    def solve(self, sites: Sites) -> None:
        """Take these sites."""

    def variances(self) -> Tensor:
        """Of the unknown cells."""

    def times(self, vectors: Tensor) -> Tensor:
        """Each row's covariance times its own vector, (B, n, p)."""

    def doubt(self, weights: Tensor) -> Doubt:
        """The weighted sum of the rows' covariances."""

    def surprises(self, places: Places) -> tuple[Tensor, Tensor]:
        """For these measured cells, r / v and 1 / v, where r and v are its residual and variance given the rest."""


class InCells:
    """Solved among each row's unknown cells u, with P the prior's precision and o the measured cells:

    covariance = (P_uu + diag(site precisions))^-1,    mean - mu = covariance (shifts about mu - P_uo (y - mu)_o)
    """

    def __init__(self, gaussian: Gaussian, cells: Intervals) -> None:
        self.unknown, self.precision = cells.unknown, gaussian.precision()
        self.padded, self.centre = pad(self.precision, (0, 1, 0, 1)), gaussian.mean.take(self.unknown.markers)
        self.deviations = cells.deviations(gaussian.mean)
        self.pull = (self.deviations @ self.precision).take(self.unknown.cells)

    def solve(self, sites: Sites) -> None:
        diagonal, self.covariances = pad(sites.precision, (0, 1), value=1), []
        for group in self.unknown.groups:
            block = self.padded.take(group.pairs)
            block.diagonal().T.add_(diagonal.take(group.slots))
            self.covariances.append(inverses(block))
        self.means = self.centre + self._times(sites.shift - sites.precision * self.centre - self.pull)

    def _gathered(self, parts: list[Tensor]) -> Tensor:
        values = self.precision.new_empty(len(self.unknown) + 1)
        for group, part in zip(self.unknown.groups, parts, strict=True):
            values.put_(group.slots, part)
        return values[:-1]

    def _each(self) -> Iterator[tuple[Group, Tensor]]:
        return zip(self.unknown.groups, self.covariances, strict=True)

    def _times(self, values: Tensor) -> Tensor:
        values = pad(values, (0, 1))
        return self._gathered([(part * values.take(group.slots)).sum(1) for group, part in self._each()])

    def variances(self) -> Tensor:
        return self._gathered([part.diagonal().T for part in self.covariances])

    def times(self, vectors: Tensor) -> Tensor:
        return self.unknown.put(vectors.new_zeros(vectors.shape), self._times(vectors.take(self.unknown.cells)))

    def doubt(self, weights: Tensor) -> Doubt:
        total = torch.zeros_like(self.padded)
        for group, part in self._each():
            total.view(-1).index_add_(0, group.pairs.flatten(), (part * weights.take(group.rows)).flatten())
        return Doubt(root(total[:, :-1, :-1]), torch.zeros_like(self.precision[:, :1]))

    def surprises(self, places: Places) -> tuple[Tensor, Tensor]:
        # The diagonal of P - P_.u covariance P_u. is the precision of a cell once the unknown ones are summed out.
        _, n, p = self.unknown.shape
        precisions = self.precision.diagonal(dim1=1, dim2=2).repeat_interleave(n, 0)
        for group, part in self._each():
            ties = self.padded.flatten(0, 1)[group.pairs[:, 0].T // (p + 1), :p]
            precisions[group.rows] -= ((part.permute(2, 0, 1).contiguous() @ ties) * ties).sum(1)
        expected = self.deviations.put(self.unknown.cells, self.means - self.centre)
        return (expected @ self.precision).take(places.cells), precisions.take(places.cells)


class InLatents:
    """Solved among the q latents of a wide Gaussian, y = mu + loadings u + noise of variance v.

    With k = 1 / (1 + v site precision), 0 for a measured cell, a cell reads its index with precision (1 - k) / v,
    and the covariance of a row is K loadings Cov(u) loadings' K + diag(k v).
    """

    def __init__(self, gaussian: Gaussian, cells: Intervals) -> None:
        self.cells, self.unknown, self.gaussian = cells, cells.unknown, gaussian
        self.centre, self.noise = gaussian.mean.take(self.unknown.markers), gaussian.noise.take(self.unknown.markers)
        self.probes = gaussian.loadings / gaussian.noise.mT  # W
        # A measured cell's information is loadings_j W_j'. Products with its upper triangle alone take half the time.
        q = self.probes.shape[2]
        self.upper = first, second = torch.triu_indices(q, q, device=self.probes.device)
        self.squares = (gaussian.loadings.mT[:, first] * self.probes.mT[:, second]).mT
        self.scratch = cells.deviations(gaussian.mean).contiguous()  # the one table that all steps write to
        self.pull = self.scratch @ self.probes

    def _table(self, values: Tensor) -> Tensor:
        """With these values in the unknown cells, and 0 in the others."""
        return self.unknown.put(self.scratch.zero_(), values)

    def solve(self, sites: Sites) -> None:
        loadings, pull = self.gaussian.loadings, self.pull
        self.free = 1 / (1 + self.noise * sites.precision)
        shift = self.free * (sites.shift - sites.precision * self.centre)
        if self.cells.bounded:
            pull = torch.baddbmm(pull, self._table(shift), loadings)
        # What each row's information is less than a full row's.
        self.lacking = pull.new_empty(*pull.shape, pull.shape[2])
        triangle, (first, second) = self._table(self.free) @ self.squares, self.upper
        self.lacking[..., first, second] = self.lacking[..., second, first] = triangle
        self.latents = latents((loadings.mT @ self.probes)[:, None] - self.lacking, pull)
        self.means = self.centre + self.free * self._indices(self.unknown.cells) + self.noise * shift

    def _indices(self, places: Tensor) -> Tensor:
        return torch.bmm(self.latents.mean, self.gaussian.loadings.mT, out=self.scratch).take(places)

    def _spreads(self, places: Tensor) -> Tensor:
        """The variances of those indices, over v."""
        first, second = self.upper
        triangles = self.latents.covariance[..., first, second] * (1 + (first < second))
        return torch.bmm(triangles, self.squares.mT, out=self.scratch).take(places)

    def variances(self) -> Tensor:
        return self.free * self.noise * (self.free * self._spreads(self.unknown.cells) + 1)

    def times(self, vectors: Tensor) -> Tensor:
        loadings, free = self.gaussian.loadings, self._table(self.free)
        moved = (self.latents.covariance * ((free * vectors) @ loadings)[:, :, None]).sum(3)
        return free * (moved @ loadings.mT + self.gaussian.noise * vectors)

    def doubt(self, weights: Tensor) -> Doubt:
        """The shared part C is taken as C W (W' C W)^-1 W' C, with W = loadings / v: Nystrom's approximation."""
        loadings, covariance = self.gaussian.loadings, self.latents.covariance
        # For one row, C W = K loadings Cov(u) loadings' K W, and loadings' K W is the information that it lacks.
        rowwise = (covariance @ self.lacking).flatten(2) * weights
        sums = torch.cat([rowwise, weights], 2).mT @ self._table(self.free)
        image = sums[:, :-1].unflatten(1, covariance.shape[2:]).mul_(loadings.mT[:, :, None]).sum(1)
        values, axes = torch.linalg.eigh(image @ self.probes)
        kept = values > NEGLIGIBLE * values[:, -1:].clamp_min(1)
        rows = (axes * values.rsqrt().where(kept, 0)[:, None]).mT @ image
        return Doubt(rows, sums[:, -1:] * self.gaussian.noise)

    def surprises(self, places: Places) -> tuple[Tensor, Tensor]:
        mean, noise = self.gaussian.mean.take(places.markers), self.gaussian.noise.take(places.markers)
        residuals = self.cells.values.take(places.cells) - mean - self._indices(places.cells)
        return residuals / noise, (1 - self._spreads(places.cells)) / noise
