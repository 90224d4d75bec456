"""The free numbers behind each marker's link, curve and noise; their prior; and their information.

A marker has loadings l, a mean, the shape s of its curve, the log of its noise above a floor, and the shape t
of its link.

    direction = l / |l|,    the curve's slopes = |l| exp(s . shapes) / (the mean of that exponential over u)
    the link's slopes = exp(t . shapes), scaled so that link(y) has y's own mean and variance over the training rows

So every spline rises whatever the numbers are, and s = t = 0 is linear factor analysis.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.machine.blocks import row_blocks
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import effective_size

from .markers import Links, Markers
from .splines import KNOTS, REACH, basis, basis_at

NOISE_FLOOR = 0.005  # of a standardised marker's variance, as in R's factanal
VAGUE = 0.02  # the prior precision of the noise; it keeps that finite where the data say nothing
SHAPES = KNOTS - 1
# Each marker's noise is estimated as if this many more rows had shown the markers' harmonic mean noise. A factor is
# then less easily taken over by one marker: in linear fits to real panels, half as many refits changed one.
POOLING = 10.0


class Gradient(NamedTuple):
    """Of the rows' mean bound, each (B, p, any). Curves are in units of the noise."""

    direction: Tensor
    curve_mean: Tensor
    curve_slopes: Tensor
    log_noise: Tensor
    link_mean: Tensor
    link_slopes: Tensor


@dataclass(frozen=True)
class Parameters:
    """Reads the numbers (B, p, m + 2 SHAPES + 2) of markers that have these training cells."""

    cells: Intervals
    weights: Tensor  # (B, n, 1), each member's sum to 1
    m: int
    flexibility: tuple[float, float]  # multiplies the prior's standard deviations of the curves' and the links' shapes
    linked: Tensor  # (p, 1): 1, or 0 for a marker whose link stays straight
    size: Tensor  # (B, 1, 1): the rows that the prior is weighed against
    scale_of: Parameters | None = None  # the whole table's, if these are some of its rows

    @classmethod
    def of(
        cls, cells: Intervals, weights: Tensor, m: int, flexibility: tuple[float, float], linked: Tensor
    ) -> Parameters:
        return cls(cells, weights, m, flexibility, linked * ~cells.ordinal.mT, effective_size(weights))

    def straight(self, loadings: Tensor, noise: Tensor) -> Tensor:
        """The numbers of a linear model with mean 0."""
        excess, zeros = (noise - NOISE_FLOOR).clamp_min(NOISE_FLOOR), noise.new_zeros(*noise.shape[:2], SHAPES)
        return torch.cat([loadings, zeros[..., :1], zeros, excess.log(), zeros], 2)

    def split(self, numbers: Tensor) -> tuple[Tensor, ...]:
        return numbers.split([self.m, 1, SHAPES, 1, SHAPES], 2)

    @cached_property
    def shapes(self) -> tuple[Tensor, Tensor]:
        """Of the curves, and of the links."""
        shapes = basis(self.size.device).shapes
        return self.flexibility[0] * shapes, self.flexibility[1] * shapes

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        """The basis curves' means (B, p, KNOTS) and covariances (B, p, KNOTS, KNOTS) over each marker's cells."""
        if self.scale_of is not None:
            return self.scale_of.moments
        recorded = self.cells.recorded(self.weights)
        means = products = self.size.new_zeros(())
        for rows in row_blocks((recorded.y.shape[1], KNOTS * recorded.y.shape[2]), self.size.device):
            block = recorded.rows(rows)
            values = basis_at(block.y.mT)[0]
            weighted = (
                values * (block.indicator() * block.weights / recorded.coverage.clamp_min(NEGLIGIBLE)).mT[..., None]
            )
            means, products = means + weighted.sum(2), products + weighted.mT @ values
        ridge = NEGLIGIBLE * basis(self.size.device).gram  # for a marker that is constant in a replicate
        return means, products - means[..., None] * means[:, :, None] + ridge

    @cached_property
    def ends(self) -> Tensor:
        """Of each marker's cells, outwards to a twentieth, so that a saved model has no participant's value."""
        low, high = self.cells.at_limits().aminmax(dim=1, keepdim=True)
        return torch.cat([(20 * low).floor(), (20 * high).ceil()], 1) / 20

    def markers(self, numbers: Tensor) -> Markers:
        loadings, means, shape, log_excess, _ = self.split(numbers)
        strength = loadings.norm(dim=2, keepdim=True).clamp_min_(1e-12)
        slopes = (shape @ self.shapes[0]).exp_()
        slopes *= strength / (slopes @ basis(slopes.device).mass)
        return Markers(loadings / strength, means, slopes, log_excess.exp() + NOISE_FLOOR)

    def links(self, numbers: Tensor) -> tuple[Links, Tensor]:
        """The links, and each knot's share of their variance: the derivative of their log spread in its log slope."""
        (means, covariances), slopes = self.moments, (self.split(numbers)[4] * self.linked @ self.shapes[1]).exp_()
        parts = slopes * (covariances @ slopes[..., None])[..., 0]
        variance = parts.sum(2, keepdim=True)
        slopes *= (covariances.sum((2, 3))[..., None] / variance).sqrt_()
        return Links((means * (1 - slopes)).sum(2, keepdim=True), slopes, self.ends), parts.div_(variance)

    @cached_property
    def precisions(self) -> Tensor:
        """Each number's prior precision over the number of rows. Loadings and means are N(0, 1)."""
        return self.size.new_tensor([1] * (self.m + 1 + SHAPES) + [VAGUE] + [1] * SHAPES) / self.size

    def log_prior(self, numbers: Tensor, markers: Markers) -> Tensor:
        """Over the number of rows, (B, 1, 1)."""
        relative = markers.noise * markers.noise.reciprocal().mean(1, keepdim=True)
        penalties = (self.precisions * numbers.square()).sum(2, keepdim=True) + POOLING / self.size * relative.log()
        return penalties.sum(1, keepdim=True) / -2

    def gradient(self, numbers: Tensor, markers: Markers, links: Links, shares: Tensor, by: Gradient) -> Tensor:
        """Of the mean bound plus `log_prior`: the chain rule, through the formulas at the top."""
        strength, unit = self._strength(markers), markers.noise.rsqrt()
        by_log_slope = by.curve_slopes * markers.slopes * unit
        by_log_strength = by_log_slope.sum(2, keepdim=True)
        radial = by_log_strength - (by.direction * markers.directions).sum(2, keepdim=True)
        pooled = 1 / (markers.noise * markers.noise.reciprocal().mean(1, keepdim=True))
        by_log_link = (by.link_slopes - by.link_mean * self.moments[0]) * links.slopes
        parts = [
            torch.addcmul(by.direction, radial, markers.directions) / strength,
            by.curve_mean * unit,
            (by_log_slope - by_log_strength * self._slope_shares(markers)) @ self.shapes[0].mT,
            (by.log_noise + POOLING / self.size * (pooled - 1) / 2) * (1 - NOISE_FLOOR / markers.noise),
            (by_log_link - by_log_link.sum(2, keepdim=True) * shares) @ self.shapes[1].mT * self.linked,
        ]
        return torch.cat(parts, 2).addcmul_(self.precisions, numbers, value=-1)

    def information(self, numbers: Tensor) -> Tensor:
        """Each marker's Fisher information if z were known, (B, p, d, d): the metric of EM's steps.

        With r = (link(y) - g(u)) / sd and s = log(link'(y) / sd), a cell's log-likelihood is s - r^2 / 2. Its
        information is about E (dr dr' + ds ds'), over a grid of the index u and the noise r.
        """
        markers, (links, shares), m = self.markers(numbers), self.links(numbers), self.m
        u, r, mass, at_u, slope_at_u = _grid(numbers.device)
        sd, strength, d = markers.noise.sqrt(), self._strength(markers), numbers.shape[2]
        curve = markers.slopes @ at_u.mT
        at_y, slope_at_y = basis_at(links.splines().inverse((markers.means + curve + sd * r).mT).mT)
        # The derivatives of the two splines' slopes at the knots in their shapes.
        by_curve = (self.shapes[0] - (self._slope_shares(markers) @ self.shapes[0].mT)[..., None]) * markers.slopes[
            :, :, None
        ]
        by_link = (self.shapes[1] - (shares @ self.shapes[1].mT)[..., None]) * (links.slopes * self.linked)[:, :, None]
        by_noise = (NOISE_FLOOR / markers.noise - 1)[..., None].expand(-1, -1, len(u), -1) / 2
        of_r = [
            -(curve / strength)[..., None] * markers.directions[:, :, None],
            -torch.ones_like(by_noise),
            -at_u @ by_curve.mT,
            by_noise * (sd * r)[..., None],
            (at_y - self.moments[0][:, :, None]) @ by_link.mT,
        ]
        first = torch.cat(of_r, 3).mul_((mass.sqrt() / sd)[..., None])
        second = torch.cat([by_noise, slope_at_y @ by_link.mT / (slope_at_y @ links.slopes[..., None])], 3)
        information = first.mT @ first
        information[:, :, d - SHAPES - 1 :, d - SHAPES - 1 :] += second.mT @ (second * mass[:, None])
        # A turn of the direction reads the other factors, which are independent of u.
        across = (
            torch.eye(m, dtype=sd.dtype, device=sd.device)
            - markers.directions[..., None] * markers.directions[:, :, None]
        )
        information[:, :, :m, :m] += (
            across * ((markers.slopes @ slope_at_u.mT / (strength * sd)).square() @ mass)[..., None, None]
        )
        information *= self._coverage
        information.diagonal(dim1=2, dim2=3).add_(1 / self.size)[..., d - SHAPES - 1] += POOLING / 2 / self.size[..., 0]
        return information

    @cached_property
    def _coverage(self) -> Tensor:
        return self.cells.coverage(self.weights).mT[..., None]

    @staticmethod
    def _strength(markers: Markers) -> Tensor:
        """|l|, which is the curve's mean slope."""
        return markers.slopes @ basis(markers.slopes.device).mass

    def _slope_shares(self, markers: Markers) -> Tensor:
        """Each knot's share of that."""
        return markers.slopes * basis(self.size.device).mass.mT / self._strength(markers)


@cache
def _grid(device: torch.device) -> tuple[Tensor, ...]:
    """Pairs of a standard normal index and noise, their probabilities, and the basis at the index."""
    u = torch.linspace(-REACH - 0.25, REACH + 0.25, KNOTS + 1, dtype=torch.float64, device=device).repeat(3)
    r = u.new_tensor([-(1.5**0.5), 0, 1.5**0.5]).repeat_interleave(KNOTS + 1)
    return u, r, (u.square() / -2).softmax(0), *basis_at(u)
