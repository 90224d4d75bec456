"""The stage loop that every method shares."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.numerics.pca import sign_of
from fsdam.engine.numerics.ranks import Ordering, order_codes
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import Solution
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.learning.preparing import Prepared

from .incomplete import doubtful, linear_remainder, optimism
from .networks import Autoencoder, Stage
from .scoring import NetworkScorer, Scorer

Tick = Callable[[], None]


class Trained(NamedTuple):
    """A finished stage, as it fares on all rows."""

    stage: Stage
    codes: Tensor  # (B, n, m), its own the last
    errors: Tensor  # (B, 1, p)
    solution: Solution
    directions: Tensor | None = None  # (B, 1, p), if the decoder is monotone by construction
    tie: Tensor | None = None  # (B,), if the method measures how nearly another axis tied with this stage's
    optimism: Tensor | None = None  # (B, 1, p), of those errors, if the method has computed it


def evaluate(sample: Sample, earlier: Tensor, stage: Stage, solution: Solution) -> Trained:
    """Score all rows with a stage that reads and rebuilds `sample`."""
    codes = sample.collect(lambda rows, block: stage.extend(block.y, earlier[:, rows]))
    return Trained(stage, codes, sample.errors(lambda rows: stage.decoder(codes[:, rows])), solution)


def majority(loadings: Tensor, votes: Tensor) -> Tensor:
    """The sign that most of each row of `loadings` (B, m, p) has, by squares times the variables' `votes`."""
    return sign_of((loadings * loadings.abs() * votes).sum(2, keepdim=True))


def by_convention(sample: Sample, trained: Trained, precedence: Tensor) -> Trained:
    """Turn the newest code so that the variance-weighted majority of variables rises with it."""
    (encoder, earlier, decoder), codes, directions = trained.stage, trained.codes, trained.directions
    covariances = sample.total(lambda rows, block: (block.weights * codes[:, rows, -1:]).mT @ block.y)
    sign = majority(covariances, precedence)
    turn = pad(sign, (codes.shape[2] - 1, 0), value=1)
    return trained._replace(
        stage=Stage(
            encoder.then(sign),
            earlier * sign,
            decoder._replace(
                w_in=decoder.w_in * turn.mT, linear=decoder.linear * turn.mT[:, : decoder.linear.shape[1]]
            ),
        ),
        codes=codes * turn,
        directions=None if directions is None else directions * sign,
    )


def remainder(sample: Sample, stage: Stage, codes: Tensor) -> Sample:
    """What a stage leaves of `sample`, for the next stage of a sequential model."""
    return replace(
        sample, y=sample.collect(lambda rows, block: (block.y - stage.decoder(codes[:, rows])).to(sample.y.device))
    )


class Method(Protocol):
    """An objective and its solver."""

    @property
    def sequential(self) -> bool: ...

    def train(self, data: Prepared, m: int, starts: Starts, tick: Tick) -> Iterator[Trained]:
        """The stages of a model with up to m components, in order."""


@dataclass
class Fit:
    """B fitted models."""

    data: Prepared
    scorer: Scorer
    codes: Tensor  # (B, n, m), of the rows of `data.sample`
    errors: Tensor  # (B, m + 1, p): each variable's with 0 ... m components, had every cell been measured
    solutions: list[Solution] = field(default_factory=list)
    directions: list[Tensor] = field(default_factory=list)
    ties: list[Tensor] = field(default_factory=list)

    @property
    def network(self) -> Autoencoder:
        """Of any method but the joint one."""
        assert isinstance(self.scorer, NetworkScorer)
        return self.scorer.network

    @property
    def mse(self) -> Tensor:
        """(B, m + 1)."""
        return self.errors.mean(2)

    def reported_codes(self) -> Ordering:
        """Of the rows of `data.face`."""
        rows = self.data.sample.reported
        return order_codes(self.codes if rows is None else self.codes[:, rows])

    def explains(self, share: float | None) -> bool:
        return share is not None and bool((self.mse[:, -1] <= (1 - share) * self.mse[:, 0]).all())


def fit_stages(
    data: Prepared, method: Method, m: int, starts: Starts, tick: Callable[[int], None], share: float | None = None
) -> Fit:
    """Fit m components, or as few as explain `share`. `tick` hears how many are finished."""
    empty = NetworkScorer(data.observer, Autoencoder((), method.sequential))
    fit = Fit(data, empty, data.sample.weights[..., :0], data.variances)
    in_doubt = doubtful(data.search, data.variances)
    for trained in method.train(data, m, starts, lambda: tick(len(fit.solutions))):
        fit.solutions.append(trained.solution)
        if not (trained.errors.isfinite().all() and trained.codes.sum().isfinite()):
            raise FloatingPointError(
                f"No start gave a finite fit of component {len(fit.solutions)}. "
                "Standardise the variables, or take logs of those that span many orders of magnitude."
            )
        fit.scorer = empty._replace(network=fit.network._replace(stages=(*fit.network.stages, trained.stage)))
        errors, before = trained.errors, fit.errors[:, -1:]
        if in_doubt is not None:
            if (shortfall := trained.optimism) is None:
                search, network = data.search, fit.network
                shortfall = optimism(search, linear_remainder(search, network, network.encode(search.y)))
            errors = (errors + shortfall * in_doubt).clamp_min(0)
            # This is an estimate, and a further component cannot really lose what the earlier ones held.
            errors = errors.where(~in_doubt | (errors.mean(2, keepdim=True) <= before.mean(2, keepdim=True)), before)
        fit.codes, fit.errors = trained.codes, torch.cat([fit.errors, errors], 1)
        if trained.tie is not None:
            fit.ties.append(trained.tie)
        if trained.directions is not None:
            fit.directions.append(trained.directions)
        tick(len(fit.solutions))
        if fit.explains(share):
            break
    return fit
