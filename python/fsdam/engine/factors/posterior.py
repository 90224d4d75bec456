"""The E-step: a Gaussian q(z) for each row, which maximises the row's bound on its log-likelihood,

    bound = sum_j E_q log p(cell_j | u_j) - KL(q || prior),    u_j = direction_j . z

Under q each index u_j is normal, so its expectation takes a few Gauss-Hermite nodes however many factors there are.
With straight curves, and cells that are measured or gaps, q is the posterior and the bound is the log-likelihood.
"""

import math
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.nested import choose, combine
from fsdam.engine.numerics.sample import TINY
from fsdam.engine.observation.conditioning.latent import Latents, outer_products
from fsdam.engine.observation.intervals import Bounds, Intervals
from fsdam.engine.observation.truncated import Truncated, truncated_normal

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


class Cells(NamedTuple):
    """Intervals, sorted by kind once for many E-steps."""

    values: Tensor  # (B, n, p): 0 where not measured
    measured: Tensor | None  # (B, n, p): 1 or 0; None if all are
    places: Tensor  # the censored and ordinal cells, counted through (B, n, p)
    owners: Tensor  # their markers, counted through (B, p)
    bounds: Bounds  # and their ends

    @classmethod
    def of(cls, cells: Intervals) -> "Cells":
        measured = None if cells.complete else cells.unknown.put(torch.ones_like(cells.values), 0)
        return cls(cells.filled(0), measured, cells.bounded.cells, cells.bounded.markers, cells.bounds)


class Reading(NamedTuple):
    """Markers in the form that the E-step reads, with each curve in units of its noise."""

    directions: Tensor  # (B, p, m)
    squares: Tensor  # (B, p, m^2): their outer products
    curves: Splines
    unit: Tensor  # (B, 1, p): 1 / the noise's standard deviation

    @classmethod
    def of(cls, markers: Markers) -> "Reading":
        unit = markers.noise.rsqrt()
        curves = Splines.of(markers.means * unit, markers.slopes * unit)
        return cls(markers.directions, outer_products(markers.directions), curves, unit.mT)


class Posterior(NamedTuple):
    """Each row's q, and the state of its search."""

    mean: Tensor  # (B, n, m)
    precision: Tensor  # (B, n, m^2)
    covariance: Tensor  # (B, n, m^2)
    divergence: Tensor  # (B, n, 1): from the prior; infinite if the precision is not positive definite
    length: Tensor  # (B, n, 1): of the next step, at most 1

    @classmethod
    def after(cls, mean: Tensor, shift: Tensor, precision: Tensor, length: Tensor) -> "Posterior":
        """The Gaussian with this precision, about mean + covariance @ shift."""
        m = mean.shape[2]
        square = precision.view(-1, m, m)
        root, failed = torch.linalg.cholesky_ex(square)
        covariance = torch.linalg.inv_ex(square).inverse.mT  # symmetric, and contiguous this way round
        new = torch.baddbmm(mean.reshape(-1, m, 1), covariance, shift.reshape(-1, m, 1))[..., 0]
        # KL = (|mean|^2 + trace(covariance) - m + log det precision) / 2
        squares = torch.addcmul(covariance.diagonal(dim1=1, dim2=2), new, new).sum(1).sub_(m)
        divergence = root.diagonal(dim1=1, dim2=2).prod(1).log_().add_(squares, alpha=0.5)
        divergence.masked_fill_(failed.bool(), torch.inf)
        return cls(
            new.view(mean.shape), precision, covariance.reshape(precision.shape), divergence.view(length.shape), length
        )

    def latents(self) -> Latents:
        m = self.mean.shape[2]
        return Latents(self.mean, self.covariance.unflatten(2, (m, m)))


class Expected(NamedTuple):
    """A row's bound under q, and what its derivatives are made of. A gap's terms are 0."""

    bound: Tensor  # (B, n, 1), without the measured cells' log(unit / sqrt(2 pi))
    slope: Tensor  # (B, n, p): E d log p / du
    curvature: Tensor  # (B, n, p): -E d^2 log p / du^2
    squares: Tensor  # (B, n, p): E noise^2, less 1 in a censored or ordinal cell
    nodes: Tensor  # (3, B, n, p): the index at each node
    residuals: Tensor  # (3, B, n, p): the expected noise there


def expect(reading: Reading, cells: Cells, q: Posterior) -> Expected:
    points, weights = quadrature(q.mean.device)
    variance = torch.bmm(q.covariance, reading.squares.mT).clamp_min_(TINY)
    sharpness = variance.rsqrt()
    nodes = torch.addcmul(torch.bmm(q.mean, reading.directions.mT), points, variance.mul_(sharpness))
    signal, slopes = reading.curves.at(nodes)
    residuals = cells.values * reading.unit - signal
    if cells.measured is not None:
        residuals *= cells.measured
    squares = (weights[0] @ residuals.square().flatten(1)).view_as(variance)
    misfit = squares
    if len(cells.places):
        # The derivatives of an interval's log probability are those of a measured cell, averaged over the interval.
        noise = _bounded_noise(reading, cells, signal)
        residuals.flatten(1).index_copy_(1, cells.places, noise.mean)
        misfit = squares.put(cells.places, -2 * weights[0] @ noise.log_mass)
        squares = squares.put(cells.places, weights[0] @ (noise.mean.square() + noise.variance) - 1)
    # Stein's identity gives the second derivative from the first: E f''(u) = E x f'(u) / sd.
    slope, curvature = (weights @ slopes.mul_(residuals).flatten(1)).view(2, *variance.shape)
    bound = misfit.sum(2, keepdim=True).mul_(-0.5).sub_(q.divergence)
    return Expected(bound, slope, curvature * sharpness, squares, nodes, residuals)


def _bounded_noise(reading: Reading, cells: Cells, signal: Tensor) -> Truncated:
    """The noise of each censored or ordinal cell, given each of the signals (..., B, n, p)."""
    there, unit = signal.flatten(1).index_select(1, cells.places), reading.unit.take(cells.owners)
    return truncated_normal(there.new_zeros(()), there.new_ones(()), *(end * unit - there for end in cells.bounds))


def log_likelihood(reading: Reading, cells: Cells, z: Tensor) -> Tensor:
    """Of each row at each of the points (points, B, n, m), up to a constant."""
    signal, _ = reading.curves.at(z @ reading.directions.mT)
    terms = (cells.values * reading.unit - signal).square_().mul_(-0.5)
    if cells.measured is not None:
        terms *= cells.measured
    if len(cells.places):
        terms.flatten(1).index_copy_(1, cells.places, _bounded_noise(reading, cells, signal).log_mass)
    return terms.sum(3)


def step(reading: Reading, cells: Cells, q: Posterior, now: Expected) -> tuple[Posterior, Expected, Tensor]:
    """A natural-gradient step of each row, and the bound's slope along it. At full length,

        precision <- I + sum_j curvature_j direction_j direction_j'
        mean <- mean + covariance (sum_j slope_j direction_j - mean)

    A step that does not help its row is not taken. The next one's length goes by how much of its promise it kept.
    """
    m = q.mean.shape[2]
    gradient = torch.baddbmm(q.mean, now.slope, reading.directions, beta=-1)
    change = torch.baddbmm(q.precision, now.curvature, reading.squares, beta=-1)
    change[..., :: m + 1].add_(1)
    new = Posterior.after(q.mean, q.length * gradient, torch.addcmul(q.precision, q.length, change), q.length)
    then = expect(reading, cells, new)
    promised = (gradient * (new.mean - q.mean)).sum(2, keepdim=True)
    promised = promised.sub_((change * (new.covariance - q.covariance)).sum(2, keepdim=True), alpha=0.5).abs_()
    gain = then.bound - now.bound
    # Lengths change by fixed factors, so that rounding errors do not grow from step to step.
    poor, good = ~(gain > 0.25 * promised - 1e-12), gain > 0.6 * promised - 1e-12
    length = (q.length * torch.ones_like(gain).masked_fill_(good, 1.5).masked_fill_(poor, 0.5)).clamp_max_(1)
    q, now = choose(gain > -1e-12, (new, then), (q, now))
    return q._replace(length=length), now, promised / new.length


def linear_posterior(markers: Markers, cells: Cells) -> Posterior:
    """Where a row's search starts: its posterior under the straightened model, with each interval at its mean."""
    (loadings, noise), means = markers.straightened(), markers.means.mT
    values, seen = cells.values, torch.ones_like(cells.values) if cells.measured is None else cells.measured
    if len(cells.places):
        variances = markers.signal() + markers.noise
        inside = truncated_normal(means.take(cells.owners), variances.take(cells.owners), *cells.bounds).mean
        values, seen = values.put(cells.places, inside), seen.put(cells.places, torch.ones_like(inside))
    precision = seen / noise.mT
    information, shift = precision @ outer_products(loadings), (precision * (values - means)) @ loadings
    information[..., :: shift.shape[2] + 1].add_(1)
    return Posterior.after(torch.zeros_like(shift), shift, information, torch.ones_like(shift[..., :1]))


def infer(markers: Markers, intervals: Intervals) -> tuple[Latents, Tensor]:
    """Each row's posterior, and its bound (B, n, 1). Every row searches by itself, until it has settled."""
    reading, cells = Reading.of(markers), Cells.of(intervals)
    q = linear_posterior(markers, cells)
    q, bound = _settle(reading, intervals, cells, q, expect(reading, cells, q), MOST_STEPS)
    constants = (reading.unit.log() - math.log(2 * math.pi) / 2).mT
    return q.latents(), bound + (
        constants.sum(1, keepdim=True) if cells.measured is None else cells.measured @ constants
    )


def _settle(
    reading: Reading, intervals: Intervals, cells: Cells, q: Posterior, now: Expected, steps: int
) -> tuple[Posterior, Tensor]:
    """A row that has settled takes steps of length 0. Once half have, the others go on without them."""
    for remaining in reversed(range(steps)):
        q, now, promised = step(reading, cells, q, now)
        q = q._replace(length=q.length * (promised > SETTLED))
        rows = q.length.any(0)[:, 0].nonzero()[:, 0]
        if not len(rows):
            break
        if 2 * len(rows) <= q.length.shape[1]:
            rest, theirs = intervals.rows(rows), combine(partial(torch.index_select, dim=-2, index=rows), (q, now))
            settled = _settle(reading, rest, Cells.of(rest), *theirs, remaining)
            return combine(partial(_put_rows, rows), (q, now.bound), settled)
    return q, now.bound


def _put_rows(rows: Tensor, whole: Tensor, part: Tensor) -> Tensor:
    return whole.index_copy(1, rows, part)


def variances(markers: Markers, intervals: Intervals, latents: Latents, axes: Tensor) -> Tensor:
    """The posterior's mean square of z @ axes about its mean under q, (B, n, m).

    Where markers saturate the posterior has a long tail, and q is too narrow by up to a fifth. So the posterior
    itself is summed over a grid, along the line on which q expects z given each factor. That is exact for one factor.
    """
    reading, cells = Reading.of(markers), Cells.of(intervals)
    grid = torch.linspace(-7, 7, 21, dtype=axes.dtype, device=axes.device)[:, None, None]
    covariances = latents.covariance @ axes[:, None]
    under_q = (covariances * axes[:, None]).sum(2)
    ratios = []
    for line in (covariances * under_q.rsqrt()[:, :, None]).unbind(3):
        z = latents.mean + grid[..., None] * line
        density = log_likelihood(reading, cells, z) - z.square().sum(3) / 2
        ratios.append((density.softmax(0) * grid.square()).sum(0))
    return under_q * torch.stack(ratios, 2)
