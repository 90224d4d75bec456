"""The E-step: a Gaussian row, given that each of its cells lies in an interval.

Gaps are exact. An interval is stood in for by a Gaussian site exp(shift y - precision y^2 / 2), chosen by
expectation propagation (Minka 2001) so that the cell has the mean and variance of its truncated cavity: its
distribution given all the other cells. A row's result never depends on another row.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.numerics.pca import root
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import Doubt

from .gaussian import Gaussian
from .intervals import Intervals, truncated_normal, truncated_quantile
from .latent import latents, outer_products

SWEEPS = 5  # of expectation propagation from flat sites
DAMPING = 0.8  # the share of its step that a site takes, since a row's sites all move at once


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
        loadings, noise = self.gaussian.loadings, self.gaussian.noise
        spread = self.latents.covariance.flatten(2) @ outer_products(loadings).mT
        return (deviations - self.indices).div_(noise), spread.div_(-noise).add_(1).div_(noise)


class Posterior:
    """Rows given their cells, after so many `sweeps` from flat sites, or from those of an earlier posterior."""

    def __init__(
        self, gaussian: Gaussian, unknowns: Unknowns, sweeps: int = SWEEPS, sites: Sites | None = None
    ) -> None:
        self.gaussian, self.unknowns = gaussian, unknowns
        self.sites = unknowns.flat_sites() if sites is None else sites
        self.solved: Solved = (InLatents if gaussian.wide else InCells)(gaussian, unknowns)
        self.solved.solve(self.sites)
        for _ in range(sweeps if len(unknowns.bounded) else 0):
            self.sites = self.matched_sites()
            self.solved.solve(self.sites)

    def _cavities(self) -> tuple[Tensor, Tensor]:
        """The mean and variance of each bounded cell, without its own site."""
        bounded = self.unknowns.bounded
        mean, variance = self.solved.means[bounded], self.solved.variances()[bounded]
        without = 1 / (1 / variance - self.sites.precision[bounded])
        return without * (mean / variance - self.sites.shift[bounded]), without

    def matched_sites(self) -> Sites:
        """site = truncated cavity / cavity, in natural parameters."""
        if not len(self.unknowns.bounded):
            return self.sites
        unknowns, (mean, variance) = self.unknowns, self._cavities()
        cut = truncated_normal(mean, variance, unknowns.lower, unknowns.upper)
        matched = 1 / cut.variance - 1 / variance, cut.mean / cut.variance - mean / variance
        pairs = zip(self.sites, matched, strict=True)
        return Sites(
            *(old.index_put([unknowns.bounded], old[unknowns.bounded].lerp(new, DAMPING)) for old, new in pairs)
        )

    def _filled(self, values: Tensor) -> Tensor:
        return self.unknowns.put(self.unknowns.measured.clone(memory_format=torch.contiguous_format), values)

    def _bounds(self, least: Tensor) -> tuple[Tensor, Tensor]:
        """Of the bounded cells, with a censored one also above `least` (B, n, p) if there is room."""
        unknowns = self.unknowns
        least = least.take(unknowns.places[unknowns.bounded])
        return least.where((unknowns.lower == -torch.inf) & (least < unknowns.upper), unknowns.lower), unknowns.upper

    def mean(self, least: Tensor | None = None) -> Tensor:
        """The rows with each unknown cell at its expectation, (B, n, p)."""
        unknowns, means = self.unknowns, self.solved.means
        if not len(unknowns.bounded):
            return self._filled(means)
        if least is None:
            inside = means[unknowns.bounded].clamp(unknowns.lower, unknowns.upper)
        else:
            inside = truncated_normal(*self._cavities(), *self._bounds(least)).mean
        return self._filled(means.index_put([unknowns.bounded], inside))

    def residuals(self) -> tuple[Tensor, Tensor]:
        """Each measured cell less its prediction from the rest of its row, and that residual's variance."""
        scaled, precisions = self.solved.surprises(self._filled(self.solved.means).sub_(self.gaussian.mean))
        return scaled.div_(precisions), precisions.reciprocal_()

    def quantiles(self, deviations: Tensor, least: Tensor) -> Tensor:
        """The rows with the unknown cells at mean + `deviations`, which are drawn with the posterior's covariance.

        A bounded cell takes the same quantile of its truncated cavity instead, and so respects its limits.
        """
        unknowns, bounded = self.unknowns, self.unknowns.bounded
        moves = deviations.take(unknowns.places)
        values = self.solved.means + moves
        if len(bounded):
            levels = moves[bounded] / self.solved.variances()[bounded].sqrt()
            values[bounded] = truncated_quantile(levels, *self._cavities(), *self._bounds(least))
        return self._filled(values)


def condition(gaussian: Gaussian, cells: Intervals, sweeps: int = SWEEPS) -> Posterior:
    return Posterior(gaussian, Unknowns(cells), sweeps)
