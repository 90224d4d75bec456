"""Kramer's five-layer autoencoder, with no monotonicity, in its three architectures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from fsdam.engine.autoencoder.networks import Network, Stage, flatten, views
from fsdam.engine.autoencoder.stages import Tick, Trained, by_convention, evaluate, fit_stages, remainder
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.lowrank import sign_of
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import NEGLIGIBLE, factor
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import Solution, lbfgs_
from fsdam.engine.numerics.starts import Starts, best_of
from fsdam.engine.observation.method import Fit, Goal
from fsdam.engine.observation.preparing import Prepared

from .loss import RidgedError, in_leading_span, ridge_price
from .start import ridge_network

TRAINING_ROWS = 4000  # settle a few hundred weights; a longer table is thinned


@dataclass(frozen=True)
class Freeform:
    """The settings, named as in `NonlinearPCA`."""

    architecture: str
    hidden_units: int
    alpha: float
    max_iter: int
    tol: float
    n_init: int

    @property
    def sequential(self) -> bool:
        return self.architecture == "sequential"

    def fit(self, data: Prepared, goal: Goal, starts: Starts, tick: Callable[[int], None]) -> Fit:
        return fit_stages(data, partial(self.train, data, goal.most, starts), self.sequential, goal.share, tick)[0]

    def train(self, data: Prepared, m: int, starts: Starts, tick: Tick) -> Iterator[Trained]:
        sample, scores = data.sample, data.sample.weights[..., :0]
        width = 1 if self.sequential else m
        for done in range(0, m, width):
            rows = sample.take(data.sampler.draw(TRAINING_ROWS))
            encoder, decoder, solution = self._fit(rows, width, starts, done, tick)
            encoder, decoder = self._normalise(sample, rows, encoder, decoder)
            identity = torch.eye(width, dtype=scores.dtype, device=scores.device).repeat(len(scores), 1, 1)
            for j in range(width):
                # Stage j is the decoder with the scores after j held at their mean, 0.
                partial = decoder.after(identity[:, : j + 1]).with_earlier_inputs(done)
                earlier = scores.new_zeros(len(scores), done + j, 1)
                stage = Stage(encoder.then(identity[..., j : j + 1]), earlier, partial)
                scored = evaluate(sample, scores, stage, solution)
                trained = by_convention(sample, scored, data.search.precedence)
                yield trained
                # The later stages read this score as the convention left it.
                identity[:, j, j] = sign_of((trained.scores[..., -1] * scored.scores[..., -1]).sum(1))
                scores = trained.scores
            if self.sequential:
                sample = remainder(sample, trained.stage, scores)

    def _fit(self, sample: Sample, m: int, starts: Starts, done: int, tick: Tick) -> tuple[Network, Network, Solution]:
        """Train from every embedding, `n_init` times each, and keep each member's best."""

        from . import manifold

        times, device = manifold.N_EMBEDDINGS * self.n_init, sample.y.device
        sample, span = in_leading_span(sample, 3 * (self.hidden_units + m))
        scores = np.concatenate(
            [np.tile(manifold.embeddings(y, m), (self.n_init, 1, 1)) for y in sample.y.cpu().numpy()]
        )
        sample, starts, start = sample.repeat(times), starts.repeat(times), tensor(scores, device)
        networks = [
            ridge_network(sample, sample.y, start, self.hidden_units, starts, (done, 0)),
            ridge_network(sample, start, sample.y, self.hidden_units, starts, (done, 1)),
        ]
        x = flatten(networks).float()
        gradient = torch.zeros_like(x)
        widths = range(1 if self.architecture == "hierarchical" else m, m + 1)
        price = ridge_price(sample, self.alpha, span, widths[0], done + m)
        objective = RidgedError(sample, price, widths, x, gradient, networks, span)
        solution = lbfgs_(objective, x, gradient, self.max_iter, self.tol, tick)
        winners = best_of(solution.loss, times)
        solution = solution._replace(history=solution.history.exp(), loss=solution.loss.exp())
        encoder, decoder = views(x[winners].double(), networks)
        if span is not None:
            encoder, decoder = encoder.after(span.axes), decoder.then(span.axes.mT)
        return encoder, decoder, combine(lambda part: part[winners], solution)

    def _normalise(self, sample: Sample, rows: Sample, encoder: Network, decoder: Network) -> tuple[Network, Network]:
        """The same autoencoder with centred, uncorrelated scores of unit variance, in order."""
        scores = sample.collect(lambda _, block: encoder(block.y))
        scores = scores.nan_to_num(0.0, 0.0, 0.0)  # a fit that diverged is refused by its errors
        mean = sample.mean(scores)
        deviations = (scores - mean) * (sample.weights / (1 - 1 / sample.size)).sqrt()
        covariance = deviations.mT @ deviations
        # scores = mean + white @ root. A triangular root keeps a hierarchy's order.
        spreads = covariance.diagonal(dim1=1, dim2=2)[:, None].sqrt().clamp_min(NEGLIGIBLE)
        root = factor(covariance / spreads / spreads.mT).mT * spreads
        if self.architecture == "simultaneous":
            # These scores have no order of their own: rotate to the axes that move the output most.
            slopes = decoder.jacobian(decoder.hidden(encoder(rows.y))) * rows.weights.sqrt()[..., None]
            moves = root @ slopes.transpose(1, 2).flatten(2)
            root = torch.linalg.eigh(moves @ moves.mT).eigenvectors.flip(2).mT @ root
        return encoder.then(torch.linalg.inv(root), -mean), decoder.after(root, mean)
