"""Cells that are hidden from a fit: PCA's predictions of them, and any method's errors."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.gaussian import Gaussian
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.gaussian.posterior import Posterior
from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.sample import Sample

from .method import Fit
from .observer import Observer
from .preparing import Prepared

EXTRA_NOISE = 0.02  # added to each training error, which is 0 for a variable that has a component to itself


def predictions(fit: Fit, counts: range) -> Iterator[Tensor]:
    """Of the gaps of a fit's own rows, with each number of components."""
    sample, scorer = fit.data.search, fit.scorer
    for m in counts:
        scores = fit.search_scores()[..., :m]
        yield scorer.predict_gaps(sample, scores, sample.errors(scorer.signal, scores) + EXTRA_NOISE)


def pca_predictions(data: Prepared, counts: range) -> Iterator[Tensor]:
    """The same for PCA: the posterior mean under its loadings, with each variable's error as its noise."""
    sample = data.search
    mean, leading = sample.mean(sample.y), sample.covariance().principal_axes(counts[-1] + 8)
    cells = Intervals(sample.y, sample.y).without(sample.indicator() == 0)
    for m in counts:
        axes = leading[..., :m] / leading[..., :m].norm(dim=1, keepdim=True).clamp_min(1e-6)
        errors = sample.variances(sample.mask_(sample.y - mean - (sample.y - mean) @ axes @ axes.mT))
        yield Posterior(Gaussian(mean, LowRank(leading[..., :m], errors + EXTRA_NOISE)), cells).expected()


class HeldOut(NamedTuple):
    """Hidden cells on the working scale."""

    recorded: Sample  # whose `seen` cells are those that were hidden, and are no gaps
    cells: Intervals
    unit: Tensor  # (1, 1, p), in which the errors are told

    @classmethod
    def of(cls, cells: Intervals, hidden: Tensor, weights: Tensor, unit: Tensor) -> HeldOut:
        recorded = cells.recorded(weights)
        counted = hidden if recorded.seen is None else hidden & recorded.seen
        return cls(Sample(recorded.y, counted, weights), cells, unit)

    def squares(self, observer: Observer, predicted: Tensor, covariates: Tensor | None) -> Tensor:
        """Each hidden cell's squared error times its row's weight, (B, n, p).

        A prediction beyond a censored cell's limit has no error. An ordinal level is compared by its mean.
        """
        h = observer.undo(predicted, covariates)
        errors = torch.where(self.cells.ordinal, self.recorded.y - h, self.cells.residuals(h)) / self.unit
        return self.recorded.mask(errors.square()) * self.recorded.weights
