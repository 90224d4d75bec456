"""Two forms of one Gaussian posterior: among a row's unknown cells, or among the latents of a wide table."""

from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.numerics.pca import root
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import Doubt
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.latent import latents

from .unknowns import Group, Sites, Unknowns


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

    def surprises(self, deviations: Tensor) -> tuple[Tensor, Tensor]:
        """For each measured cell, r / v and 1 / v, where r and v are its residual and variance given the rest."""


class InCells:
    """Solved among each row's unknown cells u, with P the prior's precision and o the measured cells:

    covariance = (P_uu + diag(site precisions))^-1,    mean - mu = covariance (shifts about mu - P_uo (y - mu)_o)
    """

    def __init__(self, gaussian: Gaussian, unknowns: Unknowns) -> None:
        self.unknowns, self.precision = unknowns, gaussian.precision()
        self.padded, self.centre = pad(self.precision, (0, 1, 0, 1)), gaussian.mean.take(unknowns.markers)
        deviations = unknowns.put(unknowns.measured - gaussian.mean, self.centre.new_zeros(()))
        self.pull = (deviations @ self.precision).take(unknowns.places)

    def solve(self, sites: Sites) -> None:
        diagonal, self.covariances = pad(sites.precision, (0, 1), value=1), []
        for group in self.unknowns.groups():
            block = self.padded.take(group.pairs)
            block.diagonal(dim1=1, dim2=2).add_(diagonal.take(group.slots))
            self.covariances.append(torch.linalg.inv(block))
        self.means = self.centre + self._times(sites.shift - sites.precision * self.centre - self.pull)

    def _gathered(self, parts: list[Tensor]) -> Tensor:
        values = self.precision.new_empty(len(self.unknowns.places) + 1)
        for group, part in zip(self.unknowns.groups(), parts, strict=True):
            values.put_(group.slots, part)
        return values[:-1]

    def _each(self) -> Iterator[tuple[Group, Tensor]]:
        return zip(self.unknowns.groups(), self.covariances, strict=True)

    def _times(self, values: Tensor) -> Tensor:
        values = pad(values, (0, 1))
        return self._gathered([(part.mT * values.take(group.slots)[..., None]).sum(1) for group, part in self._each()])

    def variances(self) -> Tensor:
        return self._gathered([part.diagonal(dim1=1, dim2=2) for part in self.covariances])

    def times(self, vectors: Tensor) -> Tensor:
        return self.unknowns.put(vectors.new_zeros(vectors.shape), self._times(vectors.take(self.unknowns.places)))

    def doubt(self, weights: Tensor) -> Doubt:
        total = torch.zeros_like(self.padded)
        for group, part in self._each():
            total.view(-1).index_add_(
                0, group.pairs.flatten(), (part * weights.take(group.rows)[:, None, None]).flatten()
            )
        return Doubt(root(total[:, :-1, :-1]), torch.zeros_like(self.precision[:, :1]))

    def surprises(self, deviations: Tensor) -> tuple[Tensor, Tensor]:
        # The diagonal of P - P_.u covariance P_u. is the precision of a cell once the unknown ones are summed out.
        _, n, p = self.unknowns.shape
        precisions = self.precision.diagonal(dim1=1, dim2=2).repeat_interleave(n, 0)
        for group, part in self._each():
            ties = self.padded.flatten(0, 1)[group.pairs[:, :, 0] // (p + 1), :p]
            precisions[group.rows] -= ((part @ ties) * ties).sum(1)
        return deviations @ self.precision, precisions.view(self.unknowns.shape)


class InLatents:
    """Solved among the q latents of a wide Gaussian, y = mu + loadings u + noise of variance v.

    With k = 1 / (1 + v site precision), 0 for a measured cell, a cell reads its index with precision (1 - k) / v,
    and the covariance of a row is K loadings Cov(u) loadings' K + diag(k v).
    """

    def __init__(self, gaussian: Gaussian, unknowns: Unknowns) -> None:
        self.unknowns, self.gaussian = unknowns, gaussian
        self.centre, self.noise = gaussian.mean.take(unknowns.markers), gaussian.noise.take(unknowns.markers)
        self.readings = gaussian.noise.reciprocal().repeat(1, unknowns.shape[1], 1)
        self.shifts = (unknowns.measured - gaussian.mean).div_(gaussian.noise)

    def solve(self, sites: Sites) -> None:
        unknowns, loadings = self.unknowns, self.gaussian.loadings
        self.free = 1 / (1 + self.noise * sites.precision)
        shift = self.free * (sites.shift - sites.precision * self.centre)
        self.latents = latents(
            loadings, unknowns.put(self.readings, self.free * sites.precision), unknowns.put(self.shifts, shift)
        )
        self.indices = self.latents.mean @ loadings.mT
        self.means = self.centre + self.free * self.indices.take(unknowns.places) + self.noise * shift

    def _freedoms(self) -> Tensor:
        return self.unknowns.put(self.readings.new_zeros(self.unknowns.shape), self.free)

    def variances(self) -> Tensor:
        spread = self.latents.index_variances(self.gaussian.loadings).take(self.unknowns.places)
        return self.free * (self.free * spread + self.noise)

    def times(self, vectors: Tensor) -> Tensor:
        loadings, free = self.gaussian.loadings, self._freedoms()
        moved = (self.latents.covariance * ((free * vectors) @ loadings)[:, :, None]).sum(3)
        return free * (moved @ loadings.mT + self.gaussian.noise * vectors)

    def doubt(self, weights: Tensor) -> Doubt:
        """The shared part C is taken as C W (W' C W)^-1 W' C, with W = loadings / v: Nystrom's approximation."""
        loadings, covariance = self.gaussian.loadings, self.latents.covariance
        probes, free, q = loadings / self.gaussian.noise.mT, self._freedoms(), loadings.shape[2]
        # loadings' K W is the information that the row lacks: that of a full row, less its own.
        full = loadings.mT @ probes + torch.eye(q, dtype=probes.dtype, device=probes.device)
        lacking = covariance @ full[:, None]
        lacking.diagonal(dim1=2, dim2=3).sub_(1)
        sums = (free.mT @ (lacking.flatten(2) * weights)).unflatten(2, (q, q))
        image = (loadings[..., None] * sums).sum(2)
        values, axes = torch.linalg.eigh(probes.mT @ image)
        kept = values > NEGLIGIBLE * values[:, -1:].clamp_min(1)
        rows = (image @ (axes * values.rsqrt().where(kept, 0)[:, None])).mT
        return Doubt(rows, (weights.mT @ free) * self.gaussian.noise)

    def surprises(self, deviations: Tensor) -> tuple[Tensor, Tensor]:
        spread, noise = self.latents.index_variances(self.gaussian.loadings), self.gaussian.noise
        return (deviations - self.indices).div_(noise), spread.div_(-noise).add_(1).div_(noise)
