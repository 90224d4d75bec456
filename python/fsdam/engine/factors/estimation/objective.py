"""What the fit maximises: the rows' mean bound, plus the log prior over the number of rows.

Each marker has a vector of free parameters: loadings l, a mean, a shape s, and the log of its noise above a floor.

    direction = l / |l|,    slopes = |l| exp(s . shapes) / (the mean of that exponential over u)

So |l| is the curve's mean slope, every curve rises whatever the parameters, and s = 0 is linear factor analysis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.markers import Markers
from fsdam.engine.factors.posterior import InNoiseUnits, Tables, Variational, expect, linear_posterior, quadrature, step
from fsdam.engine.factors.splines import KNOTS, basis
from fsdam.engine.machine.blocks import row_blocks
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.sample import effective_size
from fsdam.engine.observation.intervals import Intervals

NOISE_FLOOR = 0.005  # of a standardised marker's variance, as in R's factanal
VAGUE = 0.02  # the prior precision of all but the shapes; it keeps them finite where the data say nothing
SHORTEST = 0.1  # after the markers have moved, no row's step is shorter


class Point(NamedTuple):
    """Parameters, and the objective there after one step of each row."""

    parameters: Tensor  # (B, p, m + KNOTS + 1)
    value: Tensor  # (B, 1, 1)
    gradient: Tensor
    posteriors: tuple[Variational, ...]  # for each block of rows


def straight(loadings: Tensor, noise: Tensor) -> Tensor:
    """The parameters of a linear model with mean 0."""
    excess = (noise - NOISE_FLOOR).clamp_min(NOISE_FLOOR)
    return torch.cat([loadings, noise.new_zeros(*noise.shape[:2], KNOTS), excess.log()], 2)


@dataclass(frozen=True)
class Objective:
    cells: Intervals
    weights: Tensor  # (B, n, 1), each member's sum to 1
    m: int
    flexibility: float  # multiplies the prior's standard deviations of the shapes; 0 keeps the curves straight
    pooling: Tensor  # (B, 1, 1): the weight of imagined rows, whose noise is the markers' harmonic mean

    @cached_property
    def size(self) -> Tensor:
        return effective_size(self.weights)

    @cached_property
    def blocks(self) -> list[tuple[Tables, Tensor]]:
        """The cells and weights, in blocks of rows."""
        _, n, p = self.cells.values.shape
        return [
            (Tables.of(self.cells.rows(rows)), self.weights[:, rows])
            for rows in row_blocks(n, 4 * p, self.weights.device)
        ]

    @cached_property
    def shares(self) -> tuple[Tensor, Tensor]:
        """The weight of each marker's measured and imagined cells, and of all but its gaps, (B, p, 1)."""
        measured = 1 - self.cells.unknown.per_marker(self.weights)
        return measured.mT + self.pooling, self.cells.coverage(self.weights).mT.clamp_min(0)

    @cached_property
    def prior(self) -> Tensor:
        """Each parameter's prior precision over the number of rows, (B, 1, m + KNOTS + 1)."""
        return self.size.new_tensor([VAGUE] * (self.m + 1) + [1] * (KNOTS - 1) + [VAGUE]) / self.size

    @cached_property
    def shapes(self) -> Tensor:
        return self.flexibility * basis(self.size.device).shapes

    def markers(self, parameters: Tensor) -> tuple[Markers, Tensor]:
        """The markers, and their mean slopes |l|."""
        loadings, means, shape, log_excess = parameters.split([self.m, 1, KNOTS - 1, 1], 2)
        strength = loadings.norm(dim=2, keepdim=True).clamp_min_(1e-12)
        slopes = (shape @ self.shapes).exp_()
        slopes *= strength / (slopes @ basis(slopes.device).mass)
        return Markers(loadings / strength, means, slopes, log_excess.exp() + NOISE_FLOOR), strength

    def start(self, parameters: Tensor) -> Point:
        markers, _ = self.markers(parameters)
        return self.at(parameters, tuple(linear_posterior(markers, cells) for cells, _ in self.blocks))

    def at(self, parameters: Tensor, posteriors: tuple[Variational, ...]) -> Point:
        """Where the posteriors are at their best, the gradient with them held fixed is the whole gradient."""
        markers, strength = self.markers(parameters)
        scaled, measured = InNoiseUnits.of(markers), self.shares[0]
        pooled = 1 / markers.noise.reciprocal().mean(1, keepdim=True)
        moved, sums = zip(
            *(_block(scaled, cells, w, q) for (cells, w), q in zip(self.blocks, posteriors, strict=True)),
            strict=True,
        )
        total = sums[0] if len(sums) == 1 else combine(lambda *terms: torch.stack(terms).sum(0), *sums)
        bound, by_direction, by_mean, by_slope, squares = total
        unit, shrinkage = scaled.unit.mT, self.prior * parameters
        # The chain rule, through the two formulas at the top.
        by_log_slope = by_slope * markers.slopes * unit
        by_log_strength = by_log_slope.sum(2, keepdim=True)
        radial = by_log_strength - (by_direction * markers.directions).sum(2, keepdim=True)
        gradient = [
            torch.addcmul(by_direction, radial, markers.directions) / strength,
            by_mean * unit,
            (by_log_slope - by_log_strength * self._slope_shares(markers, strength)) @ self.shapes.mT,
            (squares + self.pooling * pooled / markers.noise - measured) * (0.5 - 0.5 * NOISE_FLOOR / markers.noise),
        ]
        penalty = (shrinkage * parameters).sum(2, keepdim=True).addcmul_(measured, markers.noise.log())
        penalty -= self.pooling * pooled.log()
        value = bound - penalty.sum(1, keepdim=True) / 2
        return Point(parameters, value, torch.cat(gradient, 2) - shrinkage, moved)

    def moments(self, point: Point) -> tuple[Tensor, Tensor]:
        """The mean (B, 1, m) and covariance (B, m, m) of z, over the rows and their posteriors."""
        q = combine(lambda *parts: torch.cat(parts, 1), *point.posteriors)
        mean = self.weights.mT @ q.mean
        within = (self.weights.mT @ q.covariance).view(-1, self.m, self.m)
        return mean, within + (q.mean - mean).mT @ ((q.mean - mean) * self.weights)

    def information(self, parameters: Tensor) -> Tensor:
        """Each marker's Fisher information if z were known, (B, p, d, d): the metric of EM's steps."""
        (markers, strength), m = self.markers(parameters), self.m
        splines, seen = basis(strength.device), self.shares[1]
        precision, relative = (seen / markers.noise)[..., None], markers.slopes / strength
        # The derivatives of the slopes in every parameter; the loadings move them only through |l|.
        by_slopes = parameters.new_zeros(*parameters.shape, KNOTS)
        by_slopes[:, :, :m] = markers.directions[..., None] * relative[:, :, None]
        centres = (self._slope_shares(markers, strength) @ self.shapes.mT)[..., None]
        by_slopes[:, :, m + 1 : -1] = (self.shapes - centres) * markers.slopes[:, :, None]
        information = by_slopes @ splines.gram @ by_slopes.mT
        across = torch.eye(m, dtype=seen.dtype, device=seen.device)
        across = across - markers.directions[..., None] * markers.directions[:, :, None]
        information[:, :, :m, :m] += across * (relative.square() @ splines.mass)[..., None]
        information[:, :, m, m] = 1
        information *= precision
        information[:, :, -1, -1:] = (seen + self.pooling) * (1 - NOISE_FLOOR / markers.noise).square() / 2
        information.diagonal(dim1=2, dim2=3).add_(1 / self.size)
        return information

    @staticmethod
    def _slope_shares(markers: Markers, strength: Tensor) -> Tensor:
        """Each knot's share of the mean slope."""
        return markers.slopes * basis(strength.device).mass.mT / strength


def _block(
    scaled: InNoiseUnits, cells: Tables, weights: Tensor, q: Variational
) -> tuple[Variational, tuple[Tensor, ...]]:
    """Step a block's rows. Sum their bounds, and the bounds' derivatives in the parts of `scaled`."""
    q = q._replace(length=q.length.clamp_min(SHORTEST))
    q, now, _ = step(scaled, cells, q, expect(scaled, cells, q))
    m, node_weights = q.mean.shape[2], quadrature(weights.device)[1][0].view(-1, 1, 1, 1)
    spread = torch.bmm(now.curvature.mT, weights * q.covariance).unflatten(2, (m, m))
    by_direction = torch.bmm(now.slope.mT, weights * q.mean) - (spread @ scaled.directions[..., None])[..., 0]
    by_curve = scaled.curves.gradient(now.nodes, now.residuals * (node_weights * weights))
    return q, (torch.bmm(weights.mT, now.bound), by_direction, *by_curve, torch.bmm(now.squares.mT, weights))
