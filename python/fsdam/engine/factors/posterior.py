"""The E-step: a Gaussian q(z) for each row, which maximises its bound on the log-likelihood,

    bound = sum_j E_q log p(cell_j | u_j) - KL(q || prior),    u_j = direction_j . z

Under q each index u_j is normal, so its expectation takes a few Gauss-Hermite nodes however many factors there are.
With straight curves, and cells that are measured or gaps, q is the posterior and the bound is the log-likelihood.

q is the prior times a site for each row, exp(shift . z - z' precision z / 2), which stands for what its cells say.
"""

import math
from functools import cache, partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals, Unknown, put_
from fsdam.engine.machine.blocks import blocks
from fsdam.engine.numerics.lowrank import outer_products
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import inverses_and_log_determinants
from fsdam.engine.numerics.solvers import TINY
from fsdam.engine.numerics.truncated import Truncated, truncated_normal

from .markers import Markers
from .splines import Splines

SETTLED = 1e-5  # a row is done when a full step promises its bound less than this
MOST_STEPS = 200


@cache
def quadrature(device: torch.device) -> tuple[Tensor, Tensor]:
    """Three Gauss-Hermite nodes x, and the weights that give E f(x) and -E x f(x)."""
    nodes = torch.tensor([-math.sqrt(3), 0, math.sqrt(3)], dtype=torch.float64, device=device)
    weights = nodes.new_tensor([1 / 6, 2 / 3, 1 / 6])
    return nodes.view(-1, 1, 1, 1), torch.stack([weights, -weights * nodes])


class Likelihood(NamedTuple):
    """Linked cells and their markers as the E-step reads them, with each marker in units of its noise."""

    values: Tensor  # (B, n, p); any finite number where a cell is not measured
    measured: Tensor | None  # (B, n, p): 1 or 0; None if all are
    bounded: Unknown
    directions: Tensor  # (B, p, m)
    squares: Tensor  # (B, p, m^2): their outer products
    curves: Splines

    @classmethod
    def of(cls, markers: Markers, values: Tensor, measured: Tensor | None, bounded: Unknown) -> "Likelihood":
        unit = markers.noise.rsqrt()
        if len(bounded.cells):
            theirs = unit.take(bounded.markers)
            bounded = bounded._replace(lower=bounded.lower * theirs, upper=bounded.upper * theirs)
        curves = Splines.of(markers.means * unit, markers.slopes * unit)
        return cls(values * unit.mT, measured, bounded, markers.directions, outer_products(markers.directions), curves)

    @classmethod
    def of_cells(cls, markers: Markers, cells: Intervals) -> "Likelihood":
        return cls.of(markers, cells.lower if cells.complete else cells.filled(0), measured_in(cells), cells.bounded)

    def bounded_noise(self, signal: Tensor) -> Truncated:
        """The noise of each censored or ordinal cell, given each of the signals (..., B, n, p)."""
        there = signal.flatten(1).index_select(1, self.bounded.cells)
        return truncated_normal(
            there.new_zeros(()), there.new_ones(()), self.bounded.lower - there, self.bounded.upper - there
        )

    def log_at(self, z: Tensor) -> Tensor:
        """Of each row at each of the points (points, B, n, m), up to a constant."""
        signal, _ = self.curves.at(z @ self.directions.mT)
        terms = (self.values - signal).square_().mul_(-0.5)
        if self.measured is not None:
            terms *= self.measured
        if len(self.bounded.cells):
            terms.flatten(1).index_copy_(1, self.bounded.cells, self.bounded_noise(signal).log_mass)
        return terms.sum(3)


def measured_in(cells: Intervals) -> Tensor | None:
    return (
        None
        if cells.complete
        else put_(torch.ones_like(cells.lower, memory_format=torch.contiguous_format), cells.unknown.cells, 0)
    )


class Sites(NamedTuple):
    shift: Tensor  # (B, n, m)
    precision: Tensor  # (B, n, m^2)
    length: Tensor  # (B, n, 1): of the row's next step, at most 1


class Marginals(NamedTuple):
    """Each row's q."""

    mean: Tensor  # (B, n, m)
    covariance: Tensor  # (B, n, m^2)
    divergence: Tensor  # (B, n, 1): its part of KL(q || prior); NaN if the sites give no distribution


def moments(q: Marginals, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (B, 1, m) and covariance (B, m, m) of z, over the rows and their posteriors."""
    mean, m = weights.mT @ q.mean, q.mean.shape[2]
    return mean, (weights.mT @ q.covariance).view(-1, m, m) + (q.mean - mean).mT @ ((q.mean - mean) * weights)


class Prior(Protocol):
    """The distribution of some rows' factors."""

    def marginals(self, sites: Sites) -> Marginals: ...

    def together(self, values: Tensor) -> Tensor:
        """For each row, the sum of `values` (B, n, 1) over all the rows that it is not independent of."""

    def rows(self, rows: Tensor) -> "Prior":
        """Of some rows, which are independent of the rest."""


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each row's flattened matrix (B, n, m^2) times its vector."""
    return (matrices.unflatten(2, (-1, vectors.shape[2])) * vectors[:, :, None]).sum(3)


class StandardNormal:
    """Independent rows, each N(0, I)."""

    def marginals(self, sites: Sites) -> Marginals:
        m = sites.shift.shape[2]
        precision = sites.precision.unflatten(2, (m, m)) + torch.eye(
            m, dtype=sites.shift.dtype, device=sites.shift.device
        )
        covariance, log_determinant = inverses_and_log_determinants(precision)
        mean = times(covariance := covariance.flatten(2), sites.shift)
        # KL = (|mean|^2 + trace(covariance) - m + log det precision) / 2
        squares = torch.addcmul(covariance[..., :: m + 1], mean, mean).sum(2)
        return Marginals(mean, covariance, squares.add_(log_determinant).sub_(m).div_(2)[..., None])

    def together(self, values: Tensor) -> Tensor:
        return values

    def rows(self, rows: Tensor) -> "StandardNormal":
        return self


class Expected(NamedTuple):
    """A row's bound under q, and what its derivatives are made of. A gap's terms are 0."""

    bound: Tensor  # (B, n, 1), without the measured cells' normalising constants
    slope: Tensor  # (B, n, p): E d log p / du
    curvature: Tensor  # (B, n, p): -E d^2 log p / du^2
    squares: Tensor  # (B, n, p): E noise^2, less 1 in a censored or ordinal cell
    nodes: Tensor  # (3, B, n, p): the index at each node
    residuals: Tensor  # (3, B, n, p): the expected noise there


def expect(cells: Likelihood, q: Marginals) -> Expected:
    points, weights = quadrature(q.mean.device)
    variance = torch.bmm(q.covariance, cells.squares.mT).clamp_min_(TINY)
    sharpness = variance.rsqrt()
    nodes = torch.addcmul(torch.bmm(q.mean, cells.directions.mT), points, variance.mul_(sharpness))
    signal, slopes = cells.curves.at(nodes)
    noise = cells.bounded_noise(signal) if len(places := cells.bounded.cells) else None
    residuals = torch.sub(cells.values, signal, out=signal)
    if cells.measured is not None:
        residuals *= cells.measured
    squares = misfit = (weights[0] @ residuals.square().flatten(1)).view_as(variance)
    if noise is not None:
        # The derivatives of an interval's log probability are those of a measured cell, averaged over the interval.
        residuals.flatten(1).index_copy_(1, places, noise.mean)
        misfit = put_(squares.clone(), places, -2 * weights[0] @ noise.log_mass)
        put_(squares, places, weights[0] @ (noise.mean.square() + noise.variance) - 1)
    # Stein's identity gives the second derivative from the first: E f''(u) = E x f'(u) / sd.
    slope, curvature = (weights @ slopes.mul_(residuals).flatten(1)).view(2, *variance.shape)
    bound = misfit.sum(2, keepdim=True).mul_(-0.5).sub_(q.divergence)
    return Expected(bound, slope, curvature.mul_(sharpness), squares, nodes, residuals)


def towards(cells: Likelihood, sites: Sites, q: Marginals, now: Expected) -> tuple[Sites, Tensor, Tensor]:
    """A natural-gradient step of each row, and the bound's derivatives in its mean and precision. At full length,

    precision <- sum_j curvature_j direction_j direction_j'
    shift <- sum_j slope_j direction_j + precision mean
    """
    change = torch.baddbmm(sites.precision, now.curvature, cells.squares, beta=-1)
    gradient = torch.baddbmm(times(sites.precision, q.mean).sub_(sites.shift), now.slope, cells.directions)
    shift = torch.addcmul(sites.shift, sites.length, times(change, q.mean).add_(gradient))
    return Sites(shift, torch.addcmul(sites.precision, sites.length, change), sites.length), gradient, change


class Search(NamedTuple):
    """Where the rows' searches stand."""

    sites: Sites
    q: Marginals
    now: Expected

    @classmethod
    def at(cls, cells: Likelihood, prior: Prior, sites: Sites) -> "Search":
        return cls(sites, q := prior.marginals(sites), expect(cells, q))

    def step(self, cells: Likelihood, prior: Prior) -> tuple["Search", Tensor]:
        """One step, and the bound's slope along it.

        A step that does not help is not taken. The next one's length goes by how much of its promise it kept.
        """
        sites, gradient, change = towards(cells, *self)
        new = Search.at(cells, prior, sites)
        promised = (gradient * (new.q.mean - self.q.mean)).sum(2, keepdim=True)
        promised.sub_((change * (new.q.covariance - self.q.covariance)).sum(2, keepdim=True), alpha=0.5)
        promised, gain = prior.together(promised).abs_(), prior.together(new.now.bound - self.now.bound)
        # Lengths change by fixed factors, so that rounding errors do not grow from step to step.
        poor, good = ~(gain > 0.25 * promised - 1e-12), gain > 0.6 * promised - 1e-12
        length = (sites.length * torch.ones_like(gain).masked_fill_(good, 1.5).masked_fill_(poor, 0.5)).clamp_max_(1)
        if len(back := (~(gain > -1e-12)).flatten().nonzero()[:, 0]):
            combine(partial(_take_back_, back), new, self)
        return new._replace(sites=new.sites._replace(length=length)), promised / sites.length


def _take_back_(rows: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return new.flatten(-3, -2).index_copy_(-2, rows, old.flatten(-3, -2).index_select(-2, rows))


def straight_sites(markers: Markers, cells: Intervals) -> Sites:
    """Where a row's search starts: what its linked cells say under the straightened model, an interval by its mean."""
    (loadings, noise), means, bounded = markers.straightened(), markers.means.mT, cells.bounded
    values = cells.filled(0)
    if len(bounded.cells):
        centres, variances = means.take(bounded.markers), (markers.signal() + markers.noise).take(bounded.markers)
        put_(values, bounded.cells, truncated_normal(centres, variances, bounded.lower, bounded.upper).mean)
    precision = (torch.ones_like(values) if cells.seen is None else cells.seen) / noise.mT
    shift = values.sub_(means).mul_(precision) @ loadings
    return Sites(shift, precision @ outer_products(loadings), torch.ones_like(shift[..., :1]))


def infer(markers: Markers, cells: Intervals) -> tuple[Marginals, Tensor]:
    """From linked cells, each row's q and its bound (B, n, 1)."""
    _, q, bound = settle(markers, cells, StandardNormal())
    constants, measured = -(2 * math.pi * markers.noise).log() / 2, measured_in(cells)
    return q, bound + (constants.sum(1, keepdim=True) if measured is None else measured @ constants)


def settle(
    markers: Markers, cells: Intervals, prior: Prior, search: Search | None = None, steps: int = MOST_STEPS
) -> tuple[Sites, Marginals, Tensor]:
    """A row that has settled takes steps of length 0. Once a quarter have, the others go on without them."""
    likelihood = Likelihood.of_cells(markers, cells)
    search = search or Search.at(likelihood, prior, straight_sites(markers, cells))
    for remaining in reversed(range(steps)):
        search, promised = search.step(likelihood, prior)
        length = search.sites.length.mul_(promised > SETTLED)
        rows = length.any(0)[:, 0].nonzero()[:, 0]
        if not len(rows):
            break
        if 4 * len(rows) <= 3 * length.shape[1] and length.numel() > 100:
            theirs = combine(partial(torch.index_select, dim=-2, index=rows), search)
            settled = settle(markers, cells.rows(rows), prior.rows(rows), theirs, remaining)
            whole = search.sites, search.q, search.now.bound
            return combine(lambda whole, part, rows=rows: whole.index_copy(1, rows, part), whole, settled)
    return search.sites, search.q, search.now.bound


def variances(markers: Markers, cells: Intervals, q: Marginals, axes: Tensor) -> Tensor:
    """The posterior's mean square of z @ axes about its mean under q, (B, n, m).

    Where markers saturate the posterior has a long tail, and q is too narrow by up to a fifth. So the posterior
    itself is summed over a grid, along the line on which q expects z given each factor. That is exact for one factor.
    """
    likelihood = Likelihood.of_cells(markers, cells)
    grid = torch.linspace(-7, 7, 21, dtype=axes.dtype, device=axes.device)[:, None, None]
    covariances = q.covariance.unflatten(2, axes.shape[1:]) @ axes[:, None]
    under_q = (covariances * axes[:, None]).sum(2)
    ratios, some_points = [], blocks(len(grid), cells.shape.numel(), axes.device, 1)
    for line in (covariances * under_q.rsqrt()[:, :, None]).unbind(3):
        z = q.mean + grid[..., None] * line
        density = torch.cat([likelihood.log_at(z[points]) for points in some_points]) - z.square().sum(3) / 2
        ratios.append((density.softmax(0) * grid.square()).sum(0))
    return under_q * torch.stack(ratios, 2)
