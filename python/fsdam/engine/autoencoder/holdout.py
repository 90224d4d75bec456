"""Predicting cells that a fit has not seen, from the rest of their rows and a given number of components.

The model of a row is y = g(z) + noise, with z ~ N(0, I) and each variable's noise as large as its training error.
A hidden cell is predicted by g at the posterior mode of z given the cells that are left.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.pca import covariance_rows, leading_axes
from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.observation.latent import latents, outer_products
from fsdam.engine.observation.observer import Observer
from fsdam.engine.observation.scales import Cells

from .networks import Autoencoder
from .scoring import NetworkScorer
from .stages import Fit

STEPS = 3  # of Gauss-Newton, from the encoder's codes
LEAST_NOISE = 0.02  # added to each training error, which is 0 for a variable that has a component to itself


def likeliest_codes(network: Autoencoder, y: Tensor, precision: Tensor, codes: Tensor) -> Tensor:
    """Move `codes` to their posterior mode. With W the cells' `precision` (B, n, p), 0 in a gap, it minimises

        (y - g(z))' W (y - g(z)) + z' z

    by Gauss-Newton: with J the Jacobian of g, step = (J' W J + I)^-1 (J' W (y - g(z)) - z).
    A row that a step does not help stays where it is, and its next step is a third as long.
    """

    def assess(codes: Tensor) -> tuple[Tensor, Tensor]:
        residuals = y - network.decode(codes)
        misfit = (residuals.square() * precision).sum(2, keepdim=True)
        return residuals, misfit + codes.square().sum(2, keepdim=True)

    residuals, cost = assess(codes)
    length = torch.ones_like(cost)
    for _ in range(STEPS):
        jacobian = network.jacobian(codes)
        weighted = jacobian * precision[:, :, None]
        information = weighted @ jacobian.mT
        information.diagonal(dim1=2, dim2=3).add_(1)
        gradient = weighted @ residuals[..., None] - codes[..., None]
        trial = codes + length * solve(information, gradient)[..., 0]
        trial_residuals, trial_cost = assess(trial)
        better = trial_cost < cost
        codes, residuals = trial.where(better, codes), trial_residuals.where(better, residuals)
        cost, length = trial_cost.where(better, cost), length.where(better, length / 3)
    return codes


def predictions(network: Autoencoder, sample: Sample, codes: Tensor, errors: Tensor) -> Tensor:
    """Every cell from its row's seen ones, through as many components as `codes` has; `errors` is (B, 1, p)."""

    def predict(rows: slice, block: Sample) -> Tensor:
        return network.decode(likeliest_codes(network, block.y, _precision(block, errors), codes[:, rows]))

    return sample.collect(predict)


def fit_predictions(fit: Fit, counts: range) -> Iterator[Tensor]:
    """`predictions` for a fit's own rows, with each number of components."""
    sample, scorer = fit.data.sample, fit.scorer

    def predict(codes: Tensor) -> Tensor:
        if not isinstance(scorer, NetworkScorer):  # the joint model's codes come from their posterior already
            return scorer.decode(codes)
        return predictions(scorer.network, sample, codes, sample.errors(lambda rows: scorer.decode(codes[:, rows])))

    return (predict(fit.codes[..., :m]) for m in counts)


def pca_predictions(sample: Sample, counts: range) -> Iterator[Tensor]:
    """The same for PCA, g(z) = mean + loadings z, whose posterior mode has a closed form."""
    mean, rows = covariance_rows(sample.rows(slice(None)).y, sample.weights, sample.doubt)
    leading = leading_axes(rows, counts[-1] + 8)

    def predict(loadings: Tensor) -> Tensor:
        axes = loadings / loadings.norm(dim=1, keepdim=True).clamp_min(1e-6)
        errors = sample.errors(lambda rows: mean + (sample.rows(rows).y - mean) @ axes @ axes.mT)

        def mode(_: slice, block: Sample) -> Tensor:
            precision = _precision(block, errors)
            information = (precision @ outer_products(loadings)).unflatten(2, (loadings.shape[2], -1))
            return latents(information, (precision * (block.y - mean)) @ loadings).mean

        return mean + sample.collect(mode) @ loadings.mT

    return (predict(leading[..., :m]) for m in counts)


def _precision(sample: Sample, errors: Tensor) -> Tensor:
    return sample.mask((errors + LEAST_NOISE).reciprocal().expand_as(sample.y))


def unadjusted(observer: Observer, fitted: Tensor, covariates: Tensor | None) -> Tensor:
    """Predictions with the effects of their rows' covariates put back, to compare with what was measured."""
    offset = observer.effects.offset(covariates)
    return fitted if offset is None else fitted + offset


class HeldOut(NamedTuple):
    """Hidden cells, on the working scale of the whole table: each fold learns its own, and errors need one."""

    yardstick: Observer
    sample: Sample  # at face value, unadjusted; `seen` are those that were hidden, and are neither gaps nor wild
    sides: Tensor | None
    covariates: Tensor | None

    @classmethod
    def of(cls, yardstick: Observer, cells: Cells, hidden: Tensor, weights: Tensor) -> "HeldOut":
        reading = yardstick.read(cells)
        face = reading.face() if reading.offset is None else reading.face() + reading.offset
        sample = Sample(face.nan_to_num().expand_as(hidden), hidden & reading.cells.seen(), weights)
        return cls(yardstick, sample, reading.sides, cells.covariates)

    def squares(self, observer: Observer, fitted: Tensor) -> Tensor:
        """Each hidden cell's squared error times its row's weight, (B, n, p), for predictions on `observer`'s scale.

        A prediction beyond a censored cell's limit has no error.
        """
        scales, truth = self.yardstick.scales, self.sample.y
        fitted = unadjusted(observer, fitted, self.covariates)
        h, other = observer.scaling.undo(fitted), (observer.scales.edge > 0) != (scales.edge > 0)
        if (other := other | (observer.scales.shift != scales.shift)).any():
            h = scales.continuous(observer.in_units(fitted)).where(other, h)
        # A change of scale can throw a prediction arbitrarily far, as the log of one near 0 does.
        low, high = truth.amin(1, keepdim=True) - 1, truth.amax(1, keepdim=True) + 1
        errors = self.yardstick.scaling.apply(h).clamp(low, high) - truth
        if self.sides is not None:
            errors.masked_fill_(errors * self.sides > 0, 0)
        return self.sample.mask(errors.square()) * self.sample.weights
