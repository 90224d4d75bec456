"""What the model says of each marker: its link, its direction among the factors, its curve and its noise."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals

from .splines import KNOTS, REACH, Splines, basis


class Links(NamedTuple):
    """Of the markers' working values y. With means of 0 and slopes of 1, link(y) = y.

    A link can be very steep where readings crowd at the top of an assay. Beyond the training rows it rises no faster
    than y does, so that a far cell's influence stays bounded.
    """

    means: Tensor  # (B, p, 1), over a standard normal y
    slopes: Tensor  # (B, p, KNOTS)
    ends: Tensor  # (B, 2, p) of the training rows' y

    def splines(self) -> Splines:
        return Splines.of(self.means, self.slopes)

    def at(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """link(y) and its slope."""
        inside = y.clamp(self.ends[:, :1], self.ends[:, 1:])
        values, slopes = self.splines().at(inside)
        slopes = slopes.where(y == inside, slopes.clamp_max(1))
        return values.addcmul_(slopes, y - inside), slopes

    def inverse(self, values: Tensor) -> Tensor:
        splines = self.splines()
        heights, slopes = splines.at(self.ends)
        inside = values.clamp(heights[:, :1], heights[:, 1:])
        low, high = slopes.clamp_max(1).split(1, 1)
        return splines.inverse(inside).addcdiv_(values - inside, torch.where(values < inside, low, high))

    def apply(self, cells: Intervals) -> Intervals:
        return cells.map(lambda end: self.at(end)[0])


class Markers(NamedTuple):
    """link_j(y_j) = g_j(direction_j . z) + noise_j, for independent standard normal z."""

    directions: Tensor  # (B, p, m), of length 1, so that each index is standard normal too
    means: Tensor  # (B, p, 1): of g
    slopes: Tensor  # (B, p, KNOTS): of g at the knots
    noise: Tensor  # (B, p, 1): variances

    def curves(self) -> Splines:
        return Splines.of(self.means, self.slopes)

    def signal(self) -> Tensor:
        """The variance of g, (B, p, 1)."""
        return ((self.slopes @ basis(self.slopes.device).gram) * self.slopes).sum(2, keepdim=True)

    def uniquenesses(self) -> Tensor:
        """The noise's share of each marker's variance, (B, p, 1)."""
        return self.noise / (self.noise + self.signal())

    def loadings(self) -> Tensor:
        """Directions whose squared length is the communality, (B, p, m). With straight curves, the usual loadings."""
        return self.directions * (1 - self.uniquenesses()).sqrt()

    def straightened(self) -> tuple[Tensor, Tensor]:
        """The regression of y on z: its coefficients (B, p, m), and its residual variances (B, p, 1)."""
        slope = self.slopes @ basis(self.slopes.device).mass
        return self.directions * slope, self.noise + (self.signal() - slope.square()).clamp_min(0)

    def standardised(self, mean: Tensor, covariance: Tensor) -> Markers:
        """The same curves, read at new knots, for z = mean + L z', where L L' is the covariance and z' is standard."""
        directions = self.directions @ torch.linalg.cholesky(covariance)
        stretch = directions.norm(dim=2, keepdim=True).clamp_min(1e-12)
        knots = torch.linspace(-REACH, REACH, KNOTS, dtype=mean.dtype, device=mean.device)[:, None]
        values, slopes = self.curves().at(mean @ self.directions.mT + knots * stretch.mT)
        centred = Markers(directions / stretch, torch.zeros_like(self.means), slopes.mT * stretch, self.noise)
        gaps = values - centred.curves().at(knots.expand_as(values))[0]
        return centred._replace(means=gaps.mT @ basis(mean.device).mass)
