"""What a row's unknown cells would have been: their expectations, and draws for multiple imputation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.regression import regression
from fsdam.engine.observation.conditioning import Posterior
from fsdam.engine.observation.constants import SURPRISE
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.learning.em import fit_gaussian
from fsdam.engine.observation.scales import Cells

from .scoring import Curvature, Scorer

TRIAL_SHARE = 0.15
TRIAL_PRIOR = 50  # cells that each marker's trial borrows from the others', and theirs from a right posterior


def with_companions(cells: Intervals, covariates: Tensor | None, companions: Tensor) -> Intervals:
    """The cells with a further column for each companion: a gap where the table lacks it."""
    if covariates is None or not companions.numel():
        return cells
    which, level = companions[0].T
    values = covariates[..., which]
    return cells.beside(values.where((level < 0) | values.isnan(), (values == level).to(values.dtype)))


def fit_curvature(
    scorer: Scorer, codes: Tensor, cells: Intervals, covariates: Tensor | None, companions: Tensor, weights: Tensor
) -> Curvature:
    """From training cells and their first m codes."""
    signal = scorer.decode(codes)
    curvature = Curvature(regression(signal, codes, weights)[:, 1:], companions, scorer.observer.gaussian)
    straight = with_companions(cells.less(curvature.bend(signal, codes)), covariates, companions)
    del signal
    return curvature._replace(
        gaussian=fit_gaussian(straight, weights, None if companions.numel() else curvature.gaussian)
    )


class Parameters(NamedTuple):
    """One draw of how far the fitted Gaussian may be from the true one."""

    coefficients: Tensor  # (B, 1 + q, p), each row from N(0, precision)
    spread: Tensor  # (B, 1, p), standard normal


def draw_parameters(gaussian: Gaussian, rng: np.random.Generator) -> Parameters:
    _, p, q = gaussian.loadings.shape
    return Parameters(_disturbances(gaussian, 1 + q, rng), tensor(rng.standard_normal((1, 1, p)), gaussian.mean.device))


def _disturbances(gaussian: Gaussian, n: int, rng: np.random.Generator) -> Tensor:
    """n rows from N(0, precision): the precision times draws of the Gaussian itself."""
    _, p, q = gaussian.loadings.shape
    shared, own = tensor(rng.standard_normal((1, n, q + p)), gaussian.mean.device).split([q, p], 2)
    return gaussian.solve(shared @ gaussian.loadings.mT + own * gaussian.noise.sqrt())


class Imputer:
    """The posterior of some rows: the Gaussian's, about the bend of the curves at each row's codes."""

    def __init__(self, scorer: Scorer, cells: Cells) -> None:
        assert scorer.curvature is not None
        self.scorer, self.curvature, self.p = scorer, scorer.curvature, cells.x.shape[2]
        self.given, reading = cells, scorer.observer.read(cells)
        self.cells, self.effects = reading.cells, 0.0 if reading.offset is None else reading.offset
        self.codes = self._codes(self.cells)
        self.bend = self.curvature.bend(scorer.decode(self.codes), self.codes)
        straight = with_companions(self.cells.less(self.bend), cells.covariates, self.curvature.companions)
        self.posterior = Posterior(self.curvature.gaussian, straight)
        self.least = pad(scorer.observer.least() - self.effects - self.bend, (0, straight.values.shape[2] - self.p))

    def _codes(self, cells: Intervals) -> Tensor:
        return self.scorer.codes(cells, self.curvature.trend.shape[1]).nan_to_num(0.0)

    @cached_property
    def _uncertainty(self) -> Tensor:
        return self.scorer.standard_errors(self.cells)[..., : self.codes.shape[2]].nan_to_num(1.0).clamp_max(1)

    def _in_units(self, y: Tensor) -> Tensor:
        declared = None if self.given.sides is None else self.given.sides != 0
        return self.scorer.observer.in_units(y.add_(self.effects), True, declared)

    def expected(self) -> Tensor:
        """The expectations on the working scale, in the markers' units."""
        y = self.posterior.mean(self.least)[..., : self.p] + self.bend
        return self._in_units(y)

    def widening(self, rng: np.random.Generator) -> Tensor:
        """The factor (B, 1, p) by which the posterior understates its errors, as cells that are hidden show.

        The Gaussian was fitted about codes that had seen each cell, and those of a gap have not.
        """
        measured = ~self.cells.unknown.mask
        hidden = measured & (tensor(rng.random(measured.shape), measured.device) < TRIAL_SHARE)
        trial = Imputer(self.scorer, self.given.without(hidden))
        mean, unknown = trial.posterior.mean(), trial.posterior.cells.unknown
        variances = unknown.put(torch.ones_like(mean), trial.posterior.solved.variances())[..., : self.p]
        squares = (self.cells.values - trial.bend - mean[..., : self.p]).square() / variances
        total, count = squares.clamp_max(SURPRISE**2).where(hidden, 0).sum(1, keepdim=True), hidden.sum(1, keepdim=True)
        pooled = (total.sum(2, keepdim=True) + TRIAL_PRIOR) / (count.sum(2, keepdim=True) + TRIAL_PRIOR)
        return ((total + TRIAL_PRIOR * pooled) / (count + TRIAL_PRIOR)).sqrt().clamp_min(1)

    def draw(self, parameters: Parameters, rows: Tensor, widening: Tensor, rng: np.random.Generator) -> Tensor:
        """One completion, for markers that were learnt from so many `rows`, (B, 1, p).

        If e ~ N(0, C^-1) then C e ~ N(0, C), so each row's covariance C turns a disturbance into its deviation. The
        regression of the unknown cells on the others is itself uncertain by C / rows for each standardised predictor,
        and its residual spread by a share 1 / sqrt(2 rows). Those errors are the same for all rows of a draw.
        """
        gaussian, posterior = self.curvature.gaussian, self.posterior
        mean, rows = posterior.mean(), pad(rows, (0, gaussian.mean.shape[2] - self.p), value=1)
        own, precisions = _disturbances(gaussian, mean.shape[1], rng), posterior.sites.precision
        own += posterior.cells.unknown.put(
            torch.zeros_like(own), precisions.sqrt() * tensor(rng.standard_normal(len(precisions)), own.device)
        )
        predictors = pad(gaussian.solve(mean - gaussian.mean) @ gaussian.loadings, (1, 0), value=1)
        deviations = posterior.solved.times(own) * (parameters.spread / (2 * rows).sqrt()).exp()
        deviations += posterior.solved.times(predictors @ parameters.coefficients) / rows.sqrt()
        deviations[..., : self.p] *= widening
        y = posterior.quantiles(deviations, self.least)[..., : self.p] + self.bend
        # Where a whole assay is missing, its gaps follow the curves at the codes that were drawn. Where the codes
        # are known anyway, what a draw does to them is its own noise, which must not be bent.
        codes = self.codes.lerp(self._codes(Intervals.of(y)), self._uncertainty)
        y += (self.curvature.bend(self.scorer.decode(codes), codes) - self.bend) * ~self.cells.seen()
        return self._in_units(y)
