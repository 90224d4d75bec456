"""A fitted joint model as a `Scorer`: its scores are posterior means."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.observation.method import Structure, where_seen
from fsdam.engine.observation.observer import Observer

from .likelihood import measured_in
from .markers import Links, Markers
from .posterior import infer, variances
from .rotation import pattern
from .splines import REACH

AVERAGE = np.polynomial.hermite_e.hermegauss(6)


class FactorScorer(NamedTuple):
    """The factors are z @ axes. Each marker's index is linear in them, so its curve is monotone in every one."""

    observer: Observer
    markers: Markers
    links: Links
    axes: Tensor  # (B, m, m)
    size: Tensor  # (B, 1, 1): the effective number of rows that it was fitted to
    tolerance: Tensor  # (B, 1, 1): of each row's bound

    @property
    def n_components(self) -> int:
        return self.axes.shape[2]

    def structure(self) -> Structure:
        return Structure(
            pattern(self.markers.loadings(), self.axes), self.markers.uniquenesses(), self.axes.mT @ self.axes
        )

    def variances(self) -> Tensor:
        return (self.markers.signal() + self.markers.noise).mT

    def link(self, cells: Intervals) -> Intervals:
        return self.links.apply(cells)

    def unlink(self, signal: Tensor) -> Tensor:
        return self.links.inverse(signal)

    def scores(self, cells: Intervals, m: int | None = None) -> Tensor:
        return where_seen(cells, infer(self.markers, self.link(cells), self.tolerance)[0].mean @ self.axes[..., :m])

    def standard_errors(self, cells: Intervals) -> Tensor:
        """Posterior standard deviations, (B, n, m), with what n rows leave uncertain of the factors themselves.

        Only the rows' ranks say where a score f lies on the normal scale, so that place has a sample quantile's
        variance, Phi(f) Phi(-f) / (n phi(f)^2). And the factors are uncorrelated in the sample, where the true ones
        have correlations of variance 1 / n; each of a pair takes up half of theirs.
        """
        q = infer(self.markers, linked := self.link(cells), self.tolerance)[0]
        scores, given_the_model = q.mean @ self.axes, variances(self.markers, linked, q, self.axes)
        place = scores.clamp(-REACH, REACH)
        quantile = torch.special.ndtr(place) * torch.special.ndtr(-place) * 2 * torch.pi * place.square().exp()
        others = q.mean.square().sum(2, keepdim=True) - scores.square()
        return where_seen(cells, (given_the_model + (quantile + others.clamp_min(0) / 4) / self.size).sqrt())

    def signal(self, scores: Tensor) -> Tensor:
        """The markers on their curves at these scores, (B, n, p). Factors left off the end are averaged over."""
        directions, j = pattern(self.markers.directions, self.axes), scores.shape[2]
        indices = scores @ directions[..., :j].mT
        if j == directions.shape[2]:
            return self.markers.curves().at(indices)[0]
        return mean_curves(
            self.markers, indices, (self.axes[..., j:] @ directions[..., j:].mT).norm(dim=1, keepdim=True)
        )

    def predict_gaps(self, sample: Sample, scores: Tensor, errors: Tensor) -> Tensor:
        """The scores come from the seen cells' posterior already."""
        return self.unlink(self.signal(scores))

    def log_likelihood(self, cells: Intervals) -> Tensor:
        """Each row's bound, (B, n, 1), with a measured cell's density that of its standardised working value."""
        log_slopes, measured = self.links.at(cells.filled(0))[1].log_(), measured_in(cells)
        jacobian = (log_slopes if measured is None else log_slopes * measured).sum(2, keepdim=True)
        return infer(self.markers, self.link(cells), self.tolerance)[1] + jacobian


def mean_curves(markers: Markers, indices: Tensor, spread: Tensor) -> Tensor:
    """E g(u), for normal indices u with these means (B, n, p) and standard deviations."""
    curves = markers.curves()
    terms = (
        float(weight) * curves.at(indices + float(node) * spread)[0] for node, weight in zip(*AVERAGE, strict=True)
    )
    return sum(terms, next(terms)) / math.sqrt(2 * math.pi)
