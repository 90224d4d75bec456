"""What a row's unknown cells would have been: their expectations, and draws for multiple imputation.

A gap is predicted from the rest of its row: by the fitted curves, plus a linear regression on the other markers'
residuals. With z the row's scores and g the signal,

    link(y) = bend(z) + a Gaussian row,    bend(z) = TRUST (g(z) - z trend)

where z trend is the straight part of g, which the Gaussian holds already.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.gaussian.effects import Design, Role
from fsdam.engine.gaussian.em import Prior, fit_gaussian
from fsdam.engine.gaussian.gaussian import Gaussian
from fsdam.engine.gaussian.intervals import Intervals, put_
from fsdam.engine.gaussian.posterior import Posterior
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.regression import regression

from .method import Scorer

TRUST = 0.8  # in a bend, which was fitted about scores that had seen the cell; beats 1 on real and on linear tables
TRIAL_SHARE = 0.15  # of the cells, which are hidden to see how far the predictions err
TRIAL_PRIOR = 50  # cells that each marker's trial borrows from the others', and theirs from a right posterior
TRIAL_CELLS = 50_000
LARGEST_SQUARE = 25.0  # that one cell adds to a trial


class Predictor(NamedTuple):
    """The model above, as a fit keeps it."""

    trend: Tensor  # (B, m, p)
    gaussian: Gaussian
    widening: Tensor  # (B, 1, p): the factor by which its posterior understates its errors

    def bend_(self, signal: Tensor, scores: Tensor) -> Tensor:
        """In place of the `signal` at these scores."""
        return signal.baddbmm_(scores, self.trend, alpha=-1).mul_(TRUST)


def fit_predictor(scorer: Scorer, scores: Tensor, cells: Intervals, weights: Tensor) -> Predictor:
    """From training cells and their first m scores."""
    signal, start = scorer.signal(scores), scorer.observer.gaussian
    predictor = Predictor(regression(signal, scores, weights)[:, 1:], start, torch.ones_like(start.mean))
    straightened = scorer.link(cells).less(predictor.bend_(signal, scores))
    del signal
    predictor = predictor._replace(gaussian=fit_gaussian(straightened, weights, start=start).gaussian)
    some = cells.rows(slice(None, None, -(-cells.shape.numel() // TRIAL_CELLS)))
    return predictor._replace(widening=_widening(scorer, predictor, some))


def _widening(scorer: Scorer, predictor: Predictor, cells: Intervals) -> Tensor:
    """The Gaussian was fitted about scores that had seen each cell, and those of a gap have not. So hide some cells."""
    numbers = tensor(np.random.default_rng(0).random(cells.shape), cells.lower.device)
    hidden = (cells.lower == cells.upper) & (numbers < TRIAL_SHARE)
    trial = Imputer(scorer, predictor, cells.without(hidden))
    posterior = trial.posterior
    variances = put_(torch.ones_like(numbers), posterior.cells.unknown.cells, posterior.system.variances())
    squares = (scorer.link(cells).lower - trial.bend - posterior.expected()).square() / variances
    total, count = squares.clamp_max(LARGEST_SQUARE).where(hidden, 0).sum(1, keepdim=True), hidden.sum(1, keepdim=True)
    pooled = (total.sum(2, keepdim=True) + TRIAL_PRIOR) / (count.sum(2, keepdim=True) + TRIAL_PRIOR)
    return ((total + TRIAL_PRIOR * pooled) / (count + TRIAL_PRIOR)).sqrt().clamp_min(1)


def regress_on(
    scorer: Scorer, predictor: Predictor, cells: Intervals, given: Tensor, weights: Tensor, other_rows: float
) -> tuple[Predictor, Tensor]:
    """The model given a table's other columns (B, n, k), and their coefficients (B, k, p), both learnt from its rows.

    The fitted covariance counts for `other_rows` more, so that a short table leans on the fit.
    """
    straightened = Imputer(scorer, predictor, cells).straightened
    prior = Prior(predictor.gaussian.covariance, other_rows) if other_rows > 0 else None
    found = fit_gaussian(
        straightened, weights, Design(given, [Role(0)] * given.shape[2], weights), predictor.gaussian, prior
    )
    return predictor._replace(gaussian=found.gaussian), torch.cat(found.effects.coefficients, 1)


class Parameters(NamedTuple):
    """One draw of how far the fitted regressions may be from the true ones."""

    coefficients: Tensor  # (B, 1 + q + k, p), each row from N(0, precision)
    spread: Tensor  # (B, 1, p), standard normal


def draw_parameters(gaussian: Gaussian, k: int, rng: np.random.Generator) -> Parameters:
    """For k given columns."""
    _, p, q = gaussian.covariance.loadings.shape
    spread = tensor(rng.standard_normal((1, 1, p)), gaussian.mean.device)
    return Parameters(_disturbances(gaussian, 1 + q + k, rng), spread)


def _disturbances(gaussian: Gaussian, n: int, rng: np.random.Generator) -> Tensor:
    """n rows from N(0, precision): the precision times draws of the Gaussian itself."""
    loadings, noise = gaussian.covariance
    _, p, q = loadings.shape
    shared, own = torch.from_numpy(rng.standard_normal((1, n, q + p))).to(noise.device).split([q, p], 2)
    return gaussian.covariance.solve(torch.baddbmm(own * noise.sqrt(), shared, loadings.mT))


class Imputer:
    """The posterior of some rows, as the scorer's observer reads them.

    `given` are further columns, uncorrelated and of unit variance, with their coefficients from `regress_on`.
    """

    def __init__(
        self, scorer: Scorer, predictor: Predictor, cells: Intervals, given: tuple[Tensor, Tensor] | None = None
    ) -> None:
        self.scorer, self.predictor, self.cells = scorer, predictor, cells
        self.given = cells.lower[..., :0] if given is None else given[0]
        self.gaussian = predictor.gaussian.shifted(None if given is None else given[0] @ given[1])
        self.scores = self._scores(cells)
        self.bend = predictor.bend_(scorer.signal(self.scores), self.scores)
        self.straightened = scorer.link(cells).less(self.bend)

    def _scores(self, cells: Intervals) -> Tensor:
        return self.scorer.scores(cells, self.predictor.trend.shape[1]).nan_to_num(0.0)

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.gaussian, self.straightened)

    def expected(self) -> Tensor:
        """The rows with each unknown cell at its expectation on the link's scale."""
        return self.scorer.unlink(self.posterior.expected().add_(self.bend))

    @cached_property
    def _shared_by_draws(self) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor], Tensor]:
        covariance, variances = self.gaussian.covariance, self.posterior.system.variances()
        factors = covariance.solve(self.posterior.expected() - self.gaussian.mean) @ covariance.loadings
        errors = self.scorer.standard_errors(self.cells)[..., : self.scores.shape[2]].nan_to_num(1.0).clamp_max(1)
        predictors = pad(torch.cat([factors, self.given], 2), (1, 0), value=1)
        return predictors, variances, self.posterior.cavities(variances), errors

    def draw(self, parameters: Parameters, sizes: Tensor, rng: np.random.Generator) -> Tensor:
        """One completion, for markers whose regressions were learnt from `sizes` rows, (B, 1, p).

        If e ~ N(0, C^-1) then C e ~ N(0, C), so each row's covariance C turns a disturbance into its deviation. The
        regression of the unknown cells on the others is itself uncertain by C / size for each standardised predictor,
        and its residual spread by a share 1 / sqrt(2 size). Those errors are the same for all rows of a draw.
        """
        posterior, (predictors, variances, cavities, errors) = self.posterior, self._shared_by_draws
        own, bounded = _disturbances(self.gaussian, predictors.shape[1], rng), posterior.cells.bounded.cells
        precisions = posterior.sites.precision.index_select(0, posterior.cells.slots)
        own.view(-1).index_add_(0, bounded, precisions.sqrt() * tensor(rng.standard_normal(len(bounded)), own.device))
        deviations = posterior.system.times(own).mul_((parameters.spread / (2 * sizes).sqrt()).exp())
        deviations.addcdiv_(posterior.system.times(predictors @ parameters.coefficients), sizes.sqrt())
        y = posterior.drawn(deviations.mul_(self.predictor.widening), variances, cavities).add_(self.bend)
        if (seen := self.cells.seen) is not None:
            # Where a whole assay is missing, its gaps follow the curves at the scores that were drawn. Where the
            # scores are known anyway, what a draw does to them is its own noise, which must not be bent.
            scores = self.scores.lerp(self._scores(Intervals.of(self.scorer.unlink(y))), errors)
            y += (self.predictor.bend_(self.scorer.signal(scores), scores) - self.bend).masked_fill_(seen, 0)
        return self.scorer.unlink(y)
