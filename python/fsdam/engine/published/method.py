"""Fong and Xu's recipe: Adam on the error plus penalties for falling slopes and for covariance."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Autoencoder, Network, Stage, flatten, views
from fsdam.engine.autoencoder.stages import Tick, Trained, evaluate, fit_stages, remainder
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import Solution, adam_
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.method import Fit, Goal
from fsdam.engine.observation.preparing import Prepared

from .initial import draw_stage
from .loss import PenalisedError
from .recipe import LEAST_CHANGE, Recipe


class Published(Recipe):
    """Trains one component after another, each from random weights."""

    def fit(self, data: Prepared, goal: Goal, starts: Starts, tick: Callable[[int], None]) -> Fit:
        fit, network = fit_stages(data, partial(self.train, data, goal.most, starts), self.sequential, None, tick)
        fit.falling = falling_share(data.sample, network, fit.scores)
        return fit

    def train(self, data: Prepared, m: int, starts: Starts, tick: Tick) -> Iterator[Trained]:
        sample, scores = data.sample, data.sample.weights[..., :0]
        generators = [torch.Generator().manual_seed(starts.seed + number) for number in starts.numbers]
        for j in range(m):
            unseen = j if self.sequential else 0  # earlier scores that the decoder ignores
            initial = draw_stage(generators, sample.y.shape[2], self.hidden_units, j + 1 - unseen)
            (encoder, decoder), solution = self._minimise(sample, scores, initial, tick)
            stage = Stage(encoder, scores.new_zeros(len(scores), j, 1), decoder.with_earlier_inputs(unseen))
            trained = evaluate(sample, scores, stage, solution)
            yield trained
            scores = trained.scores
            if self.sequential:
                sample = remainder(sample, stage, scores)

    def _minimise(
        self, sample: Sample, earlier: Tensor, initial: list[Network], tick: Tick
    ) -> tuple[list[Network], Solution]:
        parameters = flatten(initial).to(earlier.device)
        gradient = torch.zeros_like(parameters)
        loss = PenalisedError(self, sample, earlier, parameters, gradient, initial)
        floor = _rising_decoder(parameters, initial) if self.constraint == "clamp" else None
        solution = adam_(loss, parameters, gradient, self.epochs, LEAST_CHANGE * self.early_stop, floor, tick)
        networks = [combine(lambda part: part.double().contiguous(), each) for each in views(parameters, initial)]
        return networks, solution


def _rising_decoder(parameters: Tensor, like: list[Network]) -> Tensor:
    """The parameters' lower bounds: a decoder with no negative weight rises in every score."""
    floor = torch.full_like(parameters, -torch.inf)
    _, decoder = views(floor, like)
    decoder.w_in.zero_()
    decoder.w_out.zero_()
    return floor


def falling_share(sample: Sample, network: Autoencoder, scores: Tensor) -> Tensor:
    """For each stage, the share of its slopes at the rows' own scores that are negative, (B, m)."""

    def shares(rows: slice, block: Sample) -> Tensor:
        decoders = ((stage.decoder, scores[:, rows, : j + 1]) for j, stage in enumerate(network.stages))
        falling = [(decoder.slopes(decoder.hidden(at)) < 0).double().mean(2) for decoder, at in decoders]
        return block.mean(torch.stack(falling, 2))[:, 0]

    return sample.total(shares)
