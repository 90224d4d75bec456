"""A fitted joint model, and the scores that it gives."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.latent import Latents

from .markers import Markers
from .posterior import variances
from .rotation import pattern
from .splines import REACH

LEAST_SHARED = 0.15  # in squared loadings; a spare factor has under 0.05 with 300 rows of 12 markers


class Factors(NamedTuple):
    """The factors are z @ axes. Each marker's index is linear in them, so its curve is monotone in every one."""

    markers: Markers
    axes: Tensor  # (B, m, m)
    size: Tensor  # (B, 1, 1): the effective number of rows that it was fitted to

    def loadings(self) -> Tensor:
        """The pattern, (B, p, m)."""
        return pattern(self.markers.loadings(), self.axes)

    def correlations(self) -> Tensor:
        return self.axes.mT @ self.axes

    def shared(self) -> Tensor:
        """Whether each factor explains enough of markers other than its strongest to be a common factor, (B, m)."""
        squares = self.loadings().square()
        return squares.sum(1) - squares.amax(1) > LEAST_SHARED

    def scores(self, latents: Latents) -> Tensor:
        """Posterior means, (B, n, m)."""
        return latents.mean @ self.axes

    def standard_errors(self, cells: Intervals, latents: Latents) -> Tensor:
        """Posterior standard deviations, (B, n, m), with what n rows leave uncertain of the factors themselves.

        Only the rows' ranks say where a score f lies on the normal scale, so that place has a sample quantile's
        variance, Phi(f) Phi(-f) / (n phi(f)^2). And the factors are uncorrelated in the sample, where the true ones
        have correlations of variance 1 / n; each of a pair takes up half of theirs.
        """
        scores, given_the_model = self.scores(latents), variances(self.markers, cells, latents, self.axes)
        place = scores.clamp(-REACH, REACH)
        quantile = torch.special.ndtr(place) * torch.special.ndtr(-place) * 2 * torch.pi * place.square().exp()
        others = latents.mean.square().sum(2, keepdim=True) - scores.square()
        return (given_the_model + (quantile + others.clamp_min(0) / 4) / self.size).sqrt()

    def signal(self, scores: Tensor) -> Tensor:
        """The markers on their curves at these scores, (B, n, p). Factors that are left off the end are 0."""
        directions = pattern(self.markers.directions, self.axes)[..., : scores.shape[2]]
        return self.markers.curves().at(scores @ directions.mT)[0]
