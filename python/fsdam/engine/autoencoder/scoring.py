"""A fitted autoencoder as a `Scorer`: it encodes each row's expectation."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.gaussian.posterior import Posterior, expected
from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.observation.method import where_seen
from fsdam.engine.observation.observer import Observer

from .networks import Autoencoder

STEPS = 3  # of Gauss-Newton, from the encoder's scores


class NetworkScorer(NamedTuple):
    observer: Observer
    network: Autoencoder

    @property
    def n_components(self) -> int:
        return self.network.n_components

    def scores(self, cells: Intervals, m: int | None = None) -> Tensor:
        y = expected(self.observer.gaussian, cells)
        return where_seen(cells, self.network.first(m or self.n_components).encode(y))

    def standard_errors(self, cells: Intervals) -> Tensor:
        """What a row's unknown cells leave uncertain: sqrt(a' Cov(y | cells) a), with a the score's gradient."""
        if cells.complete:
            return cells.lower.new_zeros(*cells.shape[:2], self.n_components)
        posterior = Posterior(self.observer.gaussian, cells)
        gradients = self.network.gradients(posterior.expected()).unbind(2)
        variances = torch.stack([(posterior.system.times(a) * a).sum(2) for a in gradients], 2)
        return where_seen(cells, variances.clamp_min(0).sqrt())

    def signal(self, scores: Tensor) -> Tensor:
        return self.network.decode(scores)

    def variances(self) -> Tensor:
        return torch.ones_like(self.observer.scaling.scale)

    def link(self, cells: Intervals) -> Intervals:
        return cells

    def unlink(self, signal: Tensor) -> Tensor:
        return signal

    def structure(self) -> None:
        return None

    def predict_gaps(self, sample: Sample, scores: Tensor, errors: Tensor) -> Tensor:
        """The decoder g at the posterior mode of z, where y = g(z) + noise, z ~ N(0, I) and the noise is `errors`."""

        def predict(rows: slice, block: Sample) -> Tensor:
            precision = block.indicator() / errors
            return self.network.decode(likeliest_scores(self.network, block.y, precision, scores[:, rows]))

        return sample.collect(predict)


def likeliest_scores(network: Autoencoder, y: Tensor, precision: Tensor, scores: Tensor) -> Tensor:
    """Move `scores` to their posterior mode. With W the cells' `precision` (B, n, p), 0 in a gap, it minimises

        (y - g(z))' W (y - g(z)) + z' z

    by Gauss-Newton: with J the Jacobian of g, step = (J' W J + I)^-1 (J' W (y - g(z)) - z).
    A row that a step does not help stays where it is, and its next step is a third as long.
    """

    def assess(scores: Tensor) -> tuple[Tensor, Tensor]:
        residuals = y - network.decode(scores)
        misfit = (residuals.square() * precision).sum(2, keepdim=True)
        return residuals, misfit + scores.square().sum(2, keepdim=True)

    residuals, cost = assess(scores)
    length = torch.ones_like(cost)
    for _ in range(STEPS):
        jacobian = network.jacobian(scores)
        weighted = jacobian * precision[:, :, None]
        information = weighted @ jacobian.mT
        information.diagonal(dim1=2, dim2=3).add_(1)
        gradient = weighted @ residuals[..., None] - scores[..., None]
        trial = scores + length * solve(information, gradient)[..., 0]
        trial_residuals, trial_cost = assess(trial)
        better = trial_cost < cost
        scores, residuals = trial.where(better, scores), trial_residuals.where(better, residuals)
        cost, length = trial_cost.where(better, cost), length.where(better, length / 3)
    return scores
