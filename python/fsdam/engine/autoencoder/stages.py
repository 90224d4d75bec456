"""The loop over stages that the autoencoders share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.numerics.lowrank import sign_of
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import Solution
from fsdam.engine.observation.incomplete import Remainder, linear_remainder, optimism
from fsdam.engine.observation.method import Fit
from fsdam.engine.observation.preparing import Prepared

from .networks import Autoencoder, Stage
from .scoring import NetworkScorer

Tick = Callable[[], None]


class Trained(NamedTuple):
    """A finished stage, as it fares on all rows."""

    stage: Stage
    scores: Tensor  # (B, n, m), its own the last
    errors: Tensor  # (B, 1, p)
    solution: Solution
    directions: Tensor | None = None  # (B, 1, p), if the decoder is monotone by construction
    tie: Tensor | None = None  # (B,), if the method measures how nearly another axis tied with this stage's
    optimism: Tensor | None = None  # (B, 1, p), of those errors, if the method has computed it


def evaluate(sample: Sample, earlier: Tensor, stage: Stage, solution: Solution) -> Trained:
    """Score all rows with a stage that reads and rebuilds `sample`."""
    scores = sample.collect(lambda rows, block: stage.extend(block.y, earlier[:, rows]))
    return Trained(stage, scores, sample.errors(stage.decoder.__call__, scores), solution)


def majority(loadings: Tensor, votes: Tensor) -> Tensor:
    """The sign that most of each row of `loadings` (B, m, p) has, by squares times the variables' `votes`."""
    return sign_of((loadings * loadings.abs() * votes).sum(2, keepdim=True))


def by_convention(sample: Sample, trained: Trained, precedence: Tensor) -> Trained:
    """Turn the newest score so that the variance-weighted majority of variables rises with it."""
    (encoder, earlier, decoder), scores, directions = trained.stage, trained.scores, trained.directions
    covariances = sample.total(lambda rows, block: (block.weights * scores[:, rows, -1:]).mT @ block.y)
    sign = majority(covariances, precedence)
    turn = pad(sign, (scores.shape[2] - 1, 0), value=1)
    return trained._replace(
        stage=Stage(
            encoder.then(sign),
            earlier * sign,
            decoder._replace(
                w_in=decoder.w_in * turn.mT, linear=decoder.linear * turn.mT[:, : decoder.linear.shape[1]]
            ),
        ),
        scores=scores * turn,
        directions=None if directions is None else directions * sign,
    )


def remainder(sample: Sample, stage: Stage, scores: Tensor) -> Sample:
    """What a stage leaves of `sample`, for the next stage of a sequential model."""
    return replace(
        sample, y=sample.collect(lambda rows, block: (block.y - stage.decoder(scores[:, rows])).to(sample.y.device))
    )


def straight_remainder(sample: Sample, network: Autoencoder, scores: Tensor) -> Remainder | None:
    """None if every cell was measured."""
    if sample.conditional is None:
        return None
    return linear_remainder(sample, scores, network.central_gradients(sample.y))


def fit_stages(
    data: Prepared,
    train: Callable[[Tick], Iterator[Trained]],
    sequential: bool,
    share: float | None,
    tick: Callable[[int], None],
) -> tuple[Fit, Autoencoder]:
    """Take the stages that `train` yields, or as few as explain `share`."""
    network = Autoencoder((), sequential)
    fit = Fit(data, NetworkScorer(data.observer, network), data.sample.weights[..., :0], data.variances)
    for trained in train(lambda: tick(len(fit.solutions))):
        fit.solutions.append(trained.solution)
        if not (trained.errors.isfinite().all() and trained.scores.sum().isfinite()):
            raise FloatingPointError(
                f"No start gave a finite fit of component {len(fit.solutions)}. "
                "Standardise the variables, or take logs of those that span many orders of magnitude."
            )
        network = network._replace(stages=(*network.stages, trained.stage))
        fit.scorer, fit.scores = NetworkScorer(data.observer, network), trained.scores
        errors, before, shortfall = trained.errors, fit.errors[:, -1:], trained.optimism
        if shortfall is None and (left := straight_remainder(data.search, network, fit.search_scores())):
            shortfall = optimism(data.search, left)
        if shortfall is not None:
            errors = (errors + shortfall).clamp_min(0)
            # This is an estimate, and a further component cannot really lose what the earlier ones held.
            errors = errors.where(errors.mean(2, keepdim=True) <= before.mean(2, keepdim=True), before)
        fit.errors = torch.cat([fit.errors, errors], 1)
        if trained.tie is not None:
            fit.ties.append(trained.tie)
        if trained.directions is not None:
            fit.directions.append(trained.directions)
        tick(len(fit.solutions))
        if fit.explains(share):
            break
    return fit, network
