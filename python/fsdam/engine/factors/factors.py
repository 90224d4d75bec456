"""A fitted joint model, and the scores that it gives."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.latent import Latents

from .markers import Markers
from .posterior import variances
from .rotation import pattern
from .splines import REACH

AVERAGE = np.polynomial.hermite_e.hermegauss(6)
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

    def common_variances(self) -> Tensor:
        """Each factor's sum of squared loadings, without its strongest marker's, (B, m)."""
        squares = self.loadings().square()
        return squares.sum(1) - squares.amax(1)

    def shared(self) -> Tensor:
        """How many of the factors two or more markers share, (B,).

        A rotation can split one factor into two that are nearly the same, so the loadings' own axes must pass too.
        """
        spans = torch.linalg.svdvals(self.markers.loadings()).square()
        return (self.common_variances() > LEAST_SHARED).sum(1).minimum((spans > LEAST_SHARED).sum(1))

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
        """The markers on their curves at these scores, (B, n, p). Factors left off the end are averaged over."""
        directions, curves, j = pattern(self.markers.directions, self.axes), self.markers.curves(), scores.shape[2]
        indices = scores @ directions[..., :j].mT
        if j == directions.shape[2]:
            return curves.at(indices)[0]
        spread = (self.axes[..., j:] @ directions[..., j:].mT).norm(dim=1, keepdim=True)
        terms = (
            float(weight) * curves.at(indices + float(node) * spread)[0] for node, weight in zip(*AVERAGE, strict=True)
        )
        return sum(terms, next(terms)) / math.sqrt(2 * math.pi)
