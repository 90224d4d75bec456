"""The search for one monotone stage: a linear axis, then its decoder and its encoder in turn."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fsdam.engine.autoencoder.networks import Stage
from fsdam.engine.autoencoder.stages import Tick
from fsdam.engine.numerics.lowrank import LowRank, affordable_rank, sign_of
from fsdam.engine.numerics.nested import choose, combine
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import TINY, Solution
from fsdam.engine.numerics.starts import Starts, best_of

from .axes import chance_of_rival, matched_axis, simple_axis
from .constants import BENT_STAGES, LEADING_AXES, SETTLED_ERROR
from .decoder import Decoded, Regression
from .earlier import Earlier, Encoding
from .encoder import bend, linear_encoder, precisions
from .units import lay_out


class Given(NamedTuple):
    """What a stage starts from, on the search rows."""

    earlier: Earlier
    left: LowRank  # the covariance of what the earlier stages left; its first n columns are the weighted residuals
    errors: Tensor  # (B, 1, p): theirs
    variances: Tensor  # (B, 1, p): the errors with no component
    copies: Tensor  # (B, n, 1): the weight of each row together with its duplicates
    alpha: Tensor | None  # (B, 1, 1): the last stage's ridge, in the units of the option


class Pair(NamedTuple):
    """An encoder, and the decoder of its score."""

    encoding: Encoding
    decoded: Decoded

    @property
    def stage(self) -> Stage:
        return Stage(self.encoding.encoder, self.encoding.mixing, self.decoded.decoder)


class Outcome(NamedTuple):
    """How a stage's search ended."""

    best: Pair
    solution: Solution
    tie: Tensor  # (B,), as in `chance_of_rival`
    alpha: Tensor  # (B, 1, 1)


@dataclass(frozen=True)
class Search:
    """The settings of the search."""

    signs: tuple[float, ...]  # per variable: +1 or -1 enforced, 0 unconstrained, NaN learnt
    contrast: bool
    hidden_units: int
    alpha: float | None
    max_iter: int
    tol: float
    n_init: int

    @property
    def enforces(self) -> bool:
        return 1 in self.signs or -1 in self.signs

    def find(self, sample: Sample, given: Given, signs: Tensor, starts: Starts, tick: Tick) -> Outcome:
        """The best of `n_init` starts for each member."""
        times = self.n_init
        if times == 1:
            return self._alternate(sample, given, signs, starts, tick)
        given = combine(lambda part: part.repeat_interleave(times, 0), given)
        outcomes = self._alternate(sample.repeat(times), given, signs, starts.repeat(times), tick)
        winners = best_of(outcomes.solution.loss, times)
        return combine(lambda part: part[winners], outcomes)

    def _alternate(self, sample: Sample, given: Given, signs: Tensor, starts: Starts, tick: Tick) -> Outcome:
        earlier, layout = given.earlier, lay_out(self.hidden_units, given.earlier, starts)
        axis, tie = self._axis(sample, given, signs, starts)
        encoding = earlier.decorrelate(linear_encoder(axis, layout.n_knots), sample.y @ axis, sample.weights)
        regression = Regression.of(sample, earlier, layout, encoding.score)
        # The ridge is a prior: it counts for less with more rows, and with less noise left.
        unit = (given.errors.mean(2, keepdim=True) / 2 + NEGLIGIBLE).sqrt() / sample.size
        ridge = regression.choose_ridge(unit, given.copies) if self.alpha is None else self.alpha * unit
        if self.alpha is None and given.alpha is not None:
            # Halfway to the last stage's, in logs: a ridge that jumps moves variance from one component to the next.
            ridge = (ridge * given.alpha * unit).sqrt()
        best = Pair(encoding, regression.solve(ridge, signs))

        errors = best.decoded.errors
        shares = regression.loadings.square() / given.errors.clamp_min(NEGLIGIBLE)
        metric = torch.ones_like(errors) if self.contrast else precisions(encoding, errors, given.variances, shares)
        history = [given.errors.mean(2), errors.mean(2)]
        running = torch.full_like(history[0], earlier.scores.shape[2] < BENT_STAGES, dtype=torch.bool)
        iterations = torch.zeros_like(history[0])
        for _ in range(self.max_iter):
            if not running.any():
                break
            tick()
            encoder = bend(sample, earlier, best.encoding.score, best.decoded, layout, metric)
            encoding = earlier.decorrelate(encoder, encoder(sample.y), sample.weights)
            trial = Pair(encoding, Regression.of(sample, earlier, layout, encoding.score).solve(ridge, signs))
            old, new = (best.decoded.errors * metric).mean(2), (trial.decoded.errors * metric).mean(2)
            iterations += running
            # A bend that helps is kept however little it does, so that no component jumps at `tol`.
            helped = running & (old - new > NEGLIGIBLE)
            running = running & (old - new > self.tol * (old + SETTLED_ERROR))
            if helped.any():
                best = choose(helped[..., None], trial, best)
            del trial  # whose residuals are a whole table
            history.append(best.decoded.errors.mean(2).where(helped, torch.nan))
        loss = best.decoded.errors.mean(2)
        solution = Solution(torch.cat(history, 1), loss[:, 0], iterations[:, 0], ~running[:, 0])
        return Outcome(best, solution, tie, ridge / unit)

    def _axis(self, sample: Sample, given: Given, signs: Tensor, starts: Starts) -> tuple[Tensor, Tensor]:
        """The linear score to start from, as weights on the variables (B, p, 1), and how nearly another ties."""
        remainder = given.earlier.remainder
        rows, rank = given.left.loadings.mT, min(LEADING_AXES, affordable_rank(remainder.shape[2]))
        reweighted = starts.reweighted(rows, (given.earlier.scores.shape[2], 1))
        covariance = given.left._replace(loadings=reweighted.mT).leading(rank)
        axis = covariance.loadings[..., :1]
        if not self.contrast:
            axis = simple_axis(covariance, given.variances.mT, signs.mT if self.enforces else None)
        tie = chance_of_rival(covariance, axis, sample.size)
        axis = normalize(axis, dim=1, eps=TINY)
        axis = matched_axis(axis, rows[:, : remainder.shape[1]], remainder, sample.weights)
        spent = sample.mean((remainder @ axis).square()) <= NEGLIGIBLE
        if spent.any():  # the earlier scores hold all of that score; take any dimension that is left
            other = LowRank.of_table(remainder, sample.weights).principal_axes(rank)[..., :1]
            axis = normalize(other, dim=1, eps=TINY).where(spent, axis)
        # Turning the score by its skewness makes the fit the same whichever way the variables point.
        skewness = sample.mean((remainder @ axis).pow(3))
        return axis if self.enforces else axis * sign_of(skewness), tie
