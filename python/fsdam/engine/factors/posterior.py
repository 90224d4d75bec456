"""The E-step: a Gaussian q(z) for each row, which maximises its bound on the log-likelihood,

    bound = sum_j E_q log p(cell_j | u_j) - KL(q || prior),    u_j = direction_j . z

Under q each index u_j is normal, so its expectation takes a few Gauss-Hermite nodes however many factors there are.
With straight curves, and cells that are measured or gaps, q is the posterior and the bound is the log-likelihood.

q is the prior times a site for each row, exp(shift . z - z' precision z / 2), which stands for what its cells say.
"""

import math
from functools import cache
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals, Unknown, put_
from fsdam.engine.machine.blocks import blocks
from fsdam.engine.machine.runtime import nonzero
from fsdam.engine.numerics.lowrank import outer_products
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import inverses_and_log_determinants
from fsdam.engine.numerics.solvers import TINY
from fsdam.engine.numerics.truncated import Truncated, truncated_normal

from .markers import Markers
from .splines import Splines

# A row is done when a full step promises its bound less than this. Then 99% of scores are within a hundredth of their
# standard error of the best, in three fifths of the time that 1e-5 takes.
SETTLED = 1e-3
MOST_STEPS = 200


@cache
def quadrature(device: torch.device) -> tuple[Tensor, Tensor]:
    """Three Gauss-Hermite nodes x, and the weights that give E f(x)."""
    nodes = torch.tensor([-math.sqrt(3), 0, math.sqrt(3)], dtype=torch.float64, device=device)
    return nodes.view(-1, 1, 1, 1), nodes.new_tensor([1 / 6, 2 / 3, 1 / 6])


class Likelihood(NamedTuple):
    """Linked cells and their markers as the E-step reads them, with each marker in units of its noise."""

    values: Tensor  # (B, n, p); any finite number where a cell is not measured
    measured: Tensor | None  # (B, n, p): 1 or 0; None if all are
    bounded: Unknown
    directions: Tensor  # (B, p, m)
    squares: Tensor  # (B, p, m^2): their outer products
    curves: Splines

    @classmethod
    def of(cls, markers: Markers, values: Tensor, measured: Tensor | None, bounded: Unknown) -> Likelihood:
        unit = markers.noise.rsqrt()
        if len(bounded.cells):
            theirs = unit.take(bounded.markers)
            bounded = bounded._replace(lower=bounded.lower * theirs, upper=bounded.upper * theirs)
        curves = Splines.of(markers.means * unit, markers.slopes * unit)
        return cls(values * unit.mT, measured, bounded, markers.directions, outer_products(markers.directions), curves)

    @classmethod
    def of_cells(cls, markers: Markers, cells: Intervals) -> Likelihood:
        return cls.of(markers, cells.lower if cells.complete else cells.filled(0), measured_in(cells), cells.bounded)

    def rows(self, rows: Tensor) -> Likelihood:
        """Some of them, in order."""
        (_, n, p), bounded = self.values.shape, self.bounded
        if len(bounded.cells):
            new = rows.new_full((n,), -1).index_copy_(0, rows, torch.arange(len(rows), device=rows.device))
            bounded = bounded.where(nonzero(new[bounded.rows % n] >= 0))
            own = bounded.rows // n * len(rows) + new[bounded.rows % n]
            bounded = bounded._replace(rows=own, cells=own * p + bounded.markers % p)
        values, measured = _rows((self.values, self.measured), rows)
        return self._replace(values=values, measured=measured, bounded=bounded)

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

    def rows(self, rows: Tensor) -> Prior:
        """Of some rows, which are independent of the rest."""


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each row's flattened matrix (B, n, m^2) times its vector."""
    return (matrices.unflatten(2, (-1, vectors.shape[2])) @ vectors[..., None])[..., 0]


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

    def rows(self, rows: Tensor) -> StandardNormal:
        return self


class Expected(NamedTuple):
    """Each cell's terms under q, of which the bound's derivatives are made. A gap's are 0."""

    slope: Tensor  # (B, n, p): E d log p / du
    curvature: Tensor  # (B, n, p): -E d^2 log p / du^2
    squares: Tensor  # (B, n, p): E noise^2, less 1 in a censored or ordinal cell
    nodes: Tensor  # (3, B, n, p): the index at each node
    pieces: Tensor  # (3, B, n, p): the piece of its curve that it falls in
    residuals: Tensor  # (3, B, n, p): the expected noise there


def expect(cells: Likelihood, q: Marginals) -> tuple[Tensor, Expected]:
    """Each row's bound (B, n, 1), without the measured cells' normalising constants, and its cells' terms."""
    points, weights = quadrature(q.mean.device)
    sd = torch.bmm(q.covariance, cells.squares.mT).clamp_min_(TINY).sqrt_()
    nodes = torch.addcmul(torch.bmm(q.mean, cells.directions.mT), points, sd)
    signal, slopes = cells.curves.at(nodes, pieces := cells.curves.pieces(nodes))
    noise = cells.bounded_noise(signal) if len(places := cells.bounded.cells) else None
    residuals = torch.sub(cells.values, signal, out=signal)
    if cells.measured is not None:
        residuals *= cells.measured
    squares = misfit = _mean_square(residuals)
    if noise is not None:
        # The derivatives of an interval's log probability are those of a measured cell, averaged over the interval.
        residuals.flatten(1).index_copy_(1, places, noise.mean)
        misfit = put_(squares.clone(), places, -2 * weights @ noise.log_mass)
        put_(squares, places, weights @ (noise.mean.square() + noise.variance) - 1)
    # Stein's identity gives the second derivative from the first: E f''(u) = E x f'(u) / sd.
    below, middle, above = slopes.mul_(residuals)
    curvature = (below - above).div_(sd).div_(2 * math.sqrt(3))
    slope = below.lerp_(above, 1 / 2).lerp_(middle, 2 / 3)
    bound = misfit.sum(2, keepdim=True).mul_(-0.5).sub_(q.divergence)
    return bound, Expected(slope, curvature, squares, nodes, pieces, residuals)


def _mean_square(values: Tensor) -> Tensor:
    below, middle, above = values
    return below.square().addcmul_(above, above).addcmul_(middle, middle, value=4).div_(6)


class Step(NamedTuple):
    """Where a row's next step leads."""

    sites: Sites
    q: Marginals
    promised: Tensor  # (B, n, 1): its gain, if the bound were straight


class Search(NamedTuple):
    """Where the rows' searches stand."""

    sites: Sites
    q: Marginals
    bound: Tensor  # (B, n, 1)
    gradient: Tensor  # (B, n, m): the bound's, in q's mean
    change: Tensor  # (B, n, m^2): of the site's precision, in a full step

    @classmethod
    def at(cls, cells: Likelihood, sites: Sites, q: Marginals) -> tuple[Search, Expected]:
        bound, terms = expect(cells, q)
        gradient = torch.baddbmm(times(sites.precision, q.mean).sub_(sites.shift), terms.slope, cells.directions)
        change = torch.baddbmm(sites.precision, terms.curvature, cells.squares, beta=-1)
        return cls(sites, q, bound, gradient, change), terms

    def propose(self, prior: Prior) -> Step:
        """A natural-gradient step of each row. At full length,

        precision <- sum_j curvature_j direction_j direction_j'
        shift <- sum_j slope_j direction_j + precision mean
        """
        shift, precision, length = self.sites
        shift = torch.addcmul(shift, length, times(self.change, self.q.mean).add_(self.gradient))
        q = prior.marginals(sites := Sites(shift, torch.addcmul(precision, length, self.change), length))
        promised = (q.mean - self.q.mean).mul_(self.gradient).sum(2, keepdim=True)
        promised.sub_((q.covariance - self.q.covariance).mul_(self.change).sum(2, keepdim=True), alpha=0.5)
        return Step(sites, q, prior.together(promised).abs_())

    def take(self, step: Step, cells: Likelihood, prior: Prior) -> tuple[Search, Expected, Tensor]:
        """The searches after the step, the cells' terms at its end, and the rows that stayed because it did not help.

        The next step's length goes by how much of its promise this one kept.
        """
        new, terms = Search.at(cells, step.sites, step.q)
        gain = prior.together(new.bound - self.bound)
        # Lengths change by fixed factors, so that rounding errors do not grow from step to step.
        poor, good = ~(gain > 0.25 * step.promised - 1e-12), gain > 0.6 * step.promised - 1e-12
        length = torch.ones_like(gain).masked_fill_(good, 1.5).masked_fill_(poor, 0.5).mul_(step.sites.length)
        stayed = nonzero(~(gain > -1e-12))
        new = restore_(new, self, stayed)
        return new._replace(sites=new.sites._replace(length=length.clamp_max_(1))), terms, stayed


def restore_[Tree](new: Tree, old: Tree, rows: Tensor) -> Tree:
    """Put back some rows, counted through all members, of tensors (..., B, n, any)."""

    def put_back_(new: Tensor, old: Tensor) -> Tensor:
        places = ..., rows // new.shape[-2], rows % new.shape[-2], slice(None)
        new[places] = old[places]
        return new

    return combine(put_back_, new, old) if len(rows) else new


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


def infer(markers: Markers, cells: Intervals, tolerance: Tensor | float = SETTLED) -> tuple[Marginals, Tensor]:
    """From linked cells, each row's q and its bound (B, n, 1)."""
    _, q, bound = settle(markers, cells, StandardNormal(), tolerance)
    constants, measured = -(2 * math.pi * markers.noise).log() / 2, measured_in(cells)
    return q, bound + (constants.sum(1, keepdim=True) if measured is None else measured @ constants)


def settle(
    markers: Markers, cells: Intervals, prior: Prior, tolerance: Tensor | float = SETTLED
) -> tuple[Sites, Marginals, Tensor]:
    """Each row's site, q and bound. A row ends with a step that promises so little that it is taken on trust."""
    likelihood, sites = Likelihood.of_cells(markers, cells), straight_sites(markers, cells)
    search = Search.at(likelihood, sites, prior.marginals(sites))[0]
    places, ended = torch.arange(cells.shape[1], device=sites.shift.device), []
    for _ in range(MOST_STEPS):
        step = search.propose(prior)
        settled = (step.promised <= tolerance * step.sites.length) & prior.together(step.q.divergence).isfinite()
        settled |= step.sites.length == 0
        if settled.any():
            # In a batch, a row goes on for the other members, with steps of length 0 in those where it has settled.
            sites, rows = step.sites._replace(length=step.sites.length * ~settled), nonzero(settled.all(0))
            step = step._replace(sites=sites)
            ended.append((places[rows], *_rows((sites, step.q, search.bound), rows)))
            if not len(rows := nonzero(~settled.all(0))):
                break
            search = search._replace(bound=search.bound.masked_fill(settled, -torch.inf))
            (search, step), places = _rows((search, step), rows), places[rows]
            likelihood, prior = likelihood.rows(rows), prior.rows(rows)
        search = search.take(step, likelihood, prior)[0]
    else:
        ended.append((places, search.sites, search.q, search.bound))
    order = torch.cat([part[0] for part in ended])
    order = torch.empty_like(order).index_copy_(0, order, torch.arange(len(order), device=order.device))
    return _rows(combine(lambda *parts: torch.cat(parts, 1), *(part[1:] for part in ended)), order)


def _rows[Tree](parts: Tree, rows: Tensor) -> Tree:
    return combine(lambda part: part[0].index_select(0, rows)[None] if len(part) == 1 else part[:, rows], parts)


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
