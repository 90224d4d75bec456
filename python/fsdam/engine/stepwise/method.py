"""The default method: FS-DAM in its constrained form, one stage after another."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.autoencoder.networks import Autoencoder, Network, Stage
from fsdam.engine.autoencoder.stages import Tick, Trained, by_convention, fit_stages, straight_remainder
from fsdam.engine.numerics.lowrank import LowRank, sign_of
from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.regression import regress_out, regression
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import TINY
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.incomplete import Remainder, optimism
from fsdam.engine.observation.method import Fit, Goal
from fsdam.engine.observation.preparing import Prepared

from .earlier import Earlier, standardise
from .lines import curved_stages, with_lines
from .search import Given, Search


@dataclass(frozen=True)
class Monotone(Search):
    """Fit each stage on the search rows, and score all rows with it."""

    def fit(self, data: Prepared, goal: Goal, starts: Starts, tick: Callable[[int], None]) -> Fit:
        """The components beyond the `curved_stages` are lines."""
        curved = curved_stages(goal.most, len(self.signs), all(map(math.isnan, self.signs)))
        fit, network = fit_stages(data, partial(self.train, data, curved, starts), False, goal.share, tick)
        return fit if curved == goal.most or fit.explains(goal.share) else with_lines(fit, network, goal)

    def train(self, data: Prepared, m: int, starts: Starts, tick: Tick) -> Iterator[Trained]:
        sample, search = data.sample, data.search
        signs = search.weights.new_tensor(self.signs)[None, None]
        thinned = not data.whole
        earlier, copies, errors = Earlier.none(search), weight_of_copies(search), data.variances
        # A thinned search keeps to stages of its own, whose scores are uncorrelated on its own rows.
        searched, done, last, mse = list[Stage](), list[Stage](), None, errors.mean(2)
        straight = straight_remainder(search, Autoencoder((), False), earlier.scores)
        left = _left(search, earlier.remainder, straight)
        alpha = None
        for remaining in reversed(range(m)):
            given = Given(earlier, left, errors, data.variances, copies, alpha)
            best, solution, tie, alpha = self.find(search, given, signs, starts, tick)
            scores, errors = torch.cat([earlier.scores, best.encoding.score], 2), best.decoded.errors
            # Under enforced directions the next axis may be no possible component, and so no rival.
            own = Trained(best.stage, scores, errors, solution, best.decoded.directions, None if self.enforces else tie)
            trained = own = own if self.enforces else by_convention(search, own, search.precedence)
            if thinned:
                trained = _on_all_rows(data, own, done, sample.weights[..., :0] if last is None else last.scores)
            if last is not None and (worse := trained.errors.mean(2) > mse).any():
                trained = _at_least(last, sample, trained, signs, worse[..., None])
            last, before, mse = trained, mse, trained.errors.mean(2)
            own = own if thinned else last
            done.append(last.stage)
            searched.append(own.stage)
            straight = straight_remainder(search, Autoencoder(tuple(searched), False), own.scores)
            shortfall = None if straight is None else optimism(search, straight)
            yield last._replace(solution=last.solution._replace(loss=mse[:, 0]), optimism=shortfall)
            if remaining:
                left = _left(search, best.decoded.residuals, straight)
                earlier = earlier.join_(own.scores[..., -1:], search.weights, before - mse)
            del best, straight  # each holds a table


def _left(sample: Sample, residuals: Tensor, straight: Remainder | None) -> LowRank:
    """The covariance that the `residuals` would have, had every cell been measured."""
    plus = straight and straight.conditional.rescaled(1 / sample.precedence)
    left = LowRank.of_rows(residuals if plus else residuals.clone(), plus)
    rows = left.loadings.mT[:, : residuals.shape[1]]
    if straight is not None and sample.seen is not None:
        # A gap's expected value is linear in the row's other cells, and so is compared with a linear fit.
        torch.where(sample.seen, rows, straight.residuals, out=rows)
    rows.mul_(sample.weights.sqrt()).mul_(sample.precedence)
    return left


def weight_of_copies(sample: Sample) -> Tensor:
    """The weight of each row together with its exact duplicates, (B, n, 1)."""
    # Equal rows have equal projections on any direction; on this one, no others do.
    direction = torch.arange(1, sample.y.shape[2] + 1, dtype=sample.y.dtype, device=sample.y.device).sin()
    places, order = (sample.y @ direction / direction.norm()).sort(1)
    groups = pad(places.diff(dim=1) > 1e-12, (1, 0)).cumsum(1)
    groups = torch.empty_like(groups).scatter_(1, order, groups)[..., None]
    return torch.zeros_like(sample.weights).scatter_add_(1, groups, sample.weights).gather(1, groups)


def _on_all_rows(data: Prepared, searched: Trained, done: list[Stage], earlier: Tensor) -> Trained:
    """The same stage, with a score that is standardised and decorrelated over all rows."""
    sample, search, (encoder, _, decoder) = data.sample, data.search, searched.stage
    first, left = regress_out(sample.collect(lambda _, block: encoder(block.y)), earlier, sample.weights)
    second, left = regress_out(left, earlier, sample.weights)
    encoder, mixing, score = standardise(encoder, first + second, left, sample.weights)
    scores = torch.cat([earlier, score], 2)
    # The search's scores are scores @ matrix + shift. The matrix is triangular, so the decoder stays monotone.
    theirs = Autoencoder((*done, Stage(encoder, mixing, decoder)), sequential=False).encode(search.y)
    shift, matrix = regression(searched.scores, theirs, search.weights).tensor_split([1], 1)
    decoder = decoder.after(matrix.triu(), shift)
    errors = sample.errors(decoder.__call__, scores)
    return searched._replace(stage=Stage(encoder, mixing, decoder), scores=scores, errors=errors)


def _at_least(last: Trained, sample: Sample, trained: Trained, signs: Tensor, worse: Tensor) -> Trained:
    """Where a stage came out `worse` than the last, use the last decoder plus a line in the new score.

    That happens when the new score adds less than a stronger ridge takes away.
    """
    old, scores = last.stage.decoder, trained.scores

    def moments(rows: slice, block: Sample) -> Tensor:
        score = block.mask(scores[:, rows, -1:].expand_as(block.y))
        return torch.cat([block.mean(score * (block.y - old(last.scores[:, rows]))), block.mean(score * score)], 1)

    covariance, variance = sample.total(moments).split(1, 1)
    slopes = (covariance / variance.clamp_min(TINY)).masked_fill(covariance * signs < 0, 0)
    idle = trained.stage.decoder.w_in.shape[2] - old.w_in.shape[2]
    padded = pad(old.w_in, (0, idle, 0, 1)), pad(old.b_in, (0, idle)), pad(old.w_out, (0, 0, 0, idle))
    decoder = choose(worse, Network(*padded, old.b_out, torch.cat([old.linear, slopes], 1)), trained.stage.decoder)
    assert trained.directions is not None
    errors = sample.errors(decoder.__call__, scores)
    return trained._replace(
        stage=trained.stage._replace(decoder=decoder),
        errors=errors,
        directions=sign_of(slopes).where(worse & signs.isnan(), trained.directions),
    )
