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

from fsdam.engine.machine.blocks import blocks
from fsdam.engine.numerics.nested import choose, combine
from fsdam.engine.numerics.sample import TINY
from fsdam.engine.numerics.truncated import Truncated, truncated_normal
from fsdam.engine.observation.intervals import Bounds, Intervals
from fsdam.engine.observation.latent import Latents, outer_products
from fsdam.engine.observation.places import Places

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


class Tables(NamedTuple):
    """Intervals with their measured cells as two tables, which are made once for many E-steps."""

    values: Tensor  # (B, n, p): 0 where not measured
    measured: Tensor | None  # (B, n, p): 1 or 0; None if all are
    bounded: Places
    bounds: Bounds

    @classmethod
    def of(cls, cells: Intervals) -> "Tables":
        measured = None if cells.complete else cells.unknown.put(torch.ones_like(cells.values), 0)
        return cls(cells.filled(0), measured, cells.bounded, cells.bounds)


class InNoiseUnits(NamedTuple):
    """Markers in the form that the E-step reads, with each curve in units of its noise."""

    directions: Tensor  # (B, p, m)
    squares: Tensor  # (B, p, m^2): their outer products
    curves: Splines
    unit: Tensor  # (B, 1, p): 1 / the noise's standard deviation

    @classmethod
    def of(cls, markers: Markers) -> "InNoiseUnits":
        unit = markers.noise.rsqrt()
        curves = Splines.of(markers.means * unit, markers.slopes * unit)
        return cls(markers.directions, outer_products(markers.directions), curves, unit.mT)


class Variational(NamedTuple):
    """Each row's q, and the state of its search."""

    mean: Tensor  # (B, n, m)
    precision: Tensor  # (B, n, m^2)
    covariance: Tensor  # (B, n, m^2)
    divergence: Tensor  # (B, n, 1): from the prior; infinite if the precision is not positive definite
    length: Tensor  # (B, n, 1): of the next step, at most 1

    @classmethod
    def after(cls, mean: Tensor, shift: Tensor, precision: Tensor, length: Tensor) -> "Variational":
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


def expect(scaled: InNoiseUnits, cells: Tables, q: Variational) -> Expected:
    points, weights = quadrature(q.mean.device)
    variance = torch.bmm(q.covariance, scaled.squares.mT).clamp_min_(TINY)
    sharpness = variance.rsqrt()
    nodes = torch.addcmul(torch.bmm(q.mean, scaled.directions.mT), points, variance.mul_(sharpness))
    signal, slopes = scaled.curves.at(nodes)
    residuals = cells.values * scaled.unit - signal
    if cells.measured is not None:
        residuals *= cells.measured
    squares = (weights[0] @ residuals.square().flatten(1)).view_as(variance)
    misfit = squares
    if cells.bounded:
        # The derivatives of an interval's log probability are those of a measured cell, averaged over the interval.
        noise = _bounded_noise(scaled, cells, signal)
        residuals.flatten(1).index_copy_(1, cells.bounded.cells, noise.mean)
        misfit = squares.put(cells.bounded.cells, -2 * weights[0] @ noise.log_mass)
        squares = squares.put(cells.bounded.cells, weights[0] @ (noise.mean.square() + noise.variance) - 1)
    # Stein's identity gives the second derivative from the first: E f''(u) = E x f'(u) / sd.
    slope, curvature = (weights @ slopes.mul_(residuals).flatten(1)).view(2, *variance.shape)
    bound = misfit.sum(2, keepdim=True).mul_(-0.5).sub_(q.divergence)
    return Expected(bound, slope, curvature * sharpness, squares, nodes, residuals)


def _bounded_noise(scaled: InNoiseUnits, cells: Tables, signal: Tensor) -> Truncated:
    """The noise of each censored or ordinal cell, given each of the signals (..., B, n, p)."""
    there, unit = signal.flatten(1).index_select(1, cells.bounded.cells), scaled.unit.take(cells.bounded.markers)
    return truncated_normal(there.new_zeros(()), there.new_ones(()), *(end * unit - there for end in cells.bounds))


def log_likelihood(scaled: InNoiseUnits, cells: Tables, z: Tensor) -> Tensor:
    """Of each row at each of the points (points, B, n, m), up to a constant."""
    signal, _ = scaled.curves.at(z @ scaled.directions.mT)
    terms = (cells.values * scaled.unit - signal).square_().mul_(-0.5)
    if cells.measured is not None:
        terms *= cells.measured
    if cells.bounded:
        terms.flatten(1).index_copy_(1, cells.bounded.cells, _bounded_noise(scaled, cells, signal).log_mass)
    return terms.sum(3)


def step(scaled: InNoiseUnits, cells: Tables, q: Variational, now: Expected) -> tuple[Variational, Expected, Tensor]:
    """A natural-gradient step of each row, and the bound's slope along it. At full length,

        precision <- I + sum_j curvature_j direction_j direction_j'
        mean <- mean + covariance (sum_j slope_j direction_j - mean)

    A step that does not help its row is not taken. The next one's length goes by how much of its promise it kept.
    """
    m = q.mean.shape[2]
    gradient = torch.baddbmm(q.mean, now.slope, scaled.directions, beta=-1)
    change = torch.baddbmm(q.precision, now.curvature, scaled.squares, beta=-1)
    change[..., :: m + 1].add_(1)
    new = Variational.after(q.mean, q.length * gradient, torch.addcmul(q.precision, q.length, change), q.length)
    then = expect(scaled, cells, new)
    promised = (gradient * (new.mean - q.mean)).sum(2, keepdim=True)
    promised = promised.sub_((change * (new.covariance - q.covariance)).sum(2, keepdim=True), alpha=0.5).abs_()
    gain = then.bound - now.bound
    # Lengths change by fixed factors, so that rounding errors do not grow from step to step.
    poor, good = ~(gain > 0.25 * promised - 1e-12), gain > 0.6 * promised - 1e-12
    length = (q.length * torch.ones_like(gain).masked_fill_(good, 1.5).masked_fill_(poor, 0.5)).clamp_max_(1)
    q, now = choose(gain > -1e-12, (new, then), (q, now))
    return q._replace(length=length), now, promised / new.length


def linear_posterior(markers: Markers, cells: Tables) -> Variational:
    """Where a row's search starts: its posterior under the straightened model, with each interval at its mean."""
    (loadings, noise), means = markers.straightened(), markers.means.mT
    values, seen = cells.values, torch.ones_like(cells.values) if cells.measured is None else cells.measured
    if cells.bounded:
        variances = markers.signal() + markers.noise
        places, theirs = cells.bounded.cells, cells.bounded.markers
        inside = truncated_normal(means.take(theirs), variances.take(theirs), *cells.bounds).mean
        values, seen = values.put(places, inside), seen.put(places, torch.ones_like(inside))
    precision = seen / noise.mT
    information, shift = precision @ outer_products(loadings), (precision * (values - means)) @ loadings
    information[..., :: shift.shape[2] + 1].add_(1)
    return Variational.after(torch.zeros_like(shift), shift, information, torch.ones_like(shift[..., :1]))


def infer(markers: Markers, intervals: Intervals) -> tuple[Latents, Tensor]:
    """Each row's posterior, and its bound (B, n, 1). Every row searches by itself, until it has settled."""
    scaled, cells = InNoiseUnits.of(markers), Tables.of(intervals)
    q = linear_posterior(markers, cells)
    q, bound = _settle(scaled, intervals, cells, q, expect(scaled, cells, q), MOST_STEPS)
    constants = (scaled.unit.log() - math.log(2 * math.pi) / 2).mT
    return q.latents(), bound + (
        constants.sum(1, keepdim=True) if cells.measured is None else cells.measured @ constants
    )


def _settle(
    scaled: InNoiseUnits, intervals: Intervals, cells: Tables, q: Variational, now: Expected, steps: int
) -> tuple[Variational, Tensor]:
    """A row that has settled takes steps of length 0. Once half have, the others go on without them."""
    for remaining in reversed(range(steps)):
        q, now, promised = step(scaled, cells, q, now)
        q = q._replace(length=q.length * (promised > SETTLED))
        rows = q.length.any(0)[:, 0].nonzero()[:, 0]
        if not len(rows):
            break
        if 2 * len(rows) <= q.length.shape[1]:
            rest, theirs = intervals.rows(rows), combine(partial(torch.index_select, dim=-2, index=rows), (q, now))
            settled = _settle(scaled, rest, Tables.of(rest), *theirs, remaining)
            return combine(partial(_put_rows, rows), (q, now.bound), settled)
    return q, now.bound


def _put_rows(rows: Tensor, whole: Tensor, part: Tensor) -> Tensor:
    return whole.index_copy(1, rows, part)


def variances(markers: Markers, intervals: Intervals, latents: Latents, axes: Tensor) -> Tensor:
    """The posterior's mean square of z @ axes about its mean under q, (B, n, m).

    Where markers saturate the posterior has a long tail, and q is too narrow by up to a fifth. So the posterior
    itself is summed over a grid, along the line on which q expects z given each factor. That is exact for one factor.
    """
    scaled, cells = InNoiseUnits.of(markers), Tables.of(intervals)
    grid = torch.linspace(-7, 7, 21, dtype=axes.dtype, device=axes.device)[:, None, None]
    covariances = latents.covariance @ axes[:, None]
    under_q = (covariances * axes[:, None]).sum(2)
    ratios, some_points = [], blocks(len(grid), cells.values.numel(), axes.device)
    for line in (covariances * under_q.rsqrt()[:, :, None]).unbind(3):
        z = latents.mean + grid[..., None] * line
        likelihood = torch.cat([log_likelihood(scaled, cells, z[points]) for points in some_points])
        density = likelihood - z.square().sum(3) / 2
        ratios.append((density.softmax(0) * grid.square()).sum(0))
    return under_q * torch.stack(ratios, 2)
