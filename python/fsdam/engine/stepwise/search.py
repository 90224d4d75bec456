"""The search for one monotone stage: alternate between its decoder and its encoder."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network, Stage
from fsdam.engine.autoencoder.stages import Tick
from fsdam.engine.numerics.nested import choose, combine
from fsdam.engine.numerics.pca import sign_of
from fsdam.engine.numerics.regression import regress_out
from fsdam.engine.numerics.sample import TINY, Sample
from fsdam.engine.numerics.solvers import Solution
from fsdam.engine.numerics.starts import Starts, best_of

from .axes import consistent_axis, leading_axis
from .decoder import Basis, Problem, lay_out
from .encoder import bend, decorrelate, linear_encoder

HEEDED = 0.2  # a variable of which the component explains this share counts half in its encoder


class Progress(NamedTuple):
    """What the earlier stages did, on the search rows."""

    codes: Tensor  # (B, n, m - 1)
    residuals: Tensor  # (B, n, p), 0 in the gaps
    gains: Tensor  # (B, m - 1), the error that each removed
    guide: Tensor  # (B, p, 1), the sign in which each variable's weight is sought; 0 for either


class Candidate(NamedTuple):
    stage: Stage
    codes: Tensor
    errors: Tensor  # (B, 1, p)
    directions: Tensor  # (B, 1, p)


class Found(NamedTuple):
    best: Candidate
    solution: Solution
    strength: Tensor  # (B, 1, 1), the ridge
    n_free: int  # of the decoder's `Basis`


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
        return any(abs(sign) == 1 for sign in self.signs)

    def find(self, sample: Sample, progress: Progress, starts: Starts, tick: Tick) -> Found:
        """The best of `n_init` starts for each member."""
        times = self.n_init
        if times == 1:
            return self._alternate(sample, progress, starts, tick)
        progress = combine(lambda part: part.repeat_interleave(times, 0), progress)
        best, solution, strength, n_free = self._alternate(sample.repeat(times), progress, starts.repeat(times), tick)
        winners = best_of(solution.loss, times)
        return Found(
            combine(lambda part: part[winners], best),
            combine(lambda part: part[winners], solution),
            strength[winners],
            n_free,
        )

    def _alternate(self, sample: Sample, progress: Progress, starts: Starts, tick: Tick) -> Found:
        signs = sample.weights.new_tensor(self.signs)[None, None]
        layout = lay_out(self.hidden_units, sample, progress.codes, progress.gains, starts)
        before = sample.variances(progress.residuals)

        def pose(encoder: Network) -> tuple[Problem, Network, Tensor, Tensor]:
            encoder, mixing, codes = decorrelate(encoder, encoder(sample.y), progress.codes, sample.weights)
            return Problem.of(sample, Basis.over(codes, layout), codes), encoder, mixing, codes

        def solve(problem: Problem, encoder: Network, mixing: Tensor, codes: Tensor) -> Candidate:
            coefficients, directions = problem.solve(strength, signs)
            errors = sample.misfit(problem.design, coefficients)
            return Candidate(Stage(encoder, mixing, problem.basis.network(coefficients)), codes, errors, directions)

        posed = pose(linear_encoder(self._first_axis(sample, progress, signs, starts), layout.n_knots))
        # The ridge is a prior: it counts for less with more rows, and with less noise left.
        unit = (before.mean(2, keepdim=True) / 2 + 1e-6).sqrt() / sample.size
        strength = posed[0].choose_strength(unit) if self.alpha is None else self.alpha * unit
        best = solve(*posed)

        # The encoder attends to the variables that this component explains. Otherwise it would bend
        # to swallow part of the next latent, which lowers this stage's error and raises the last's.
        focus = (1 - best.errors / before.clamp_min(TINY)).clamp(1e-3, 1).square()
        focus = focus / (focus + HEEDED**2)
        focus = focus / focus.mean(2, keepdim=True)
        history = [sample.pooled(before), sample.pooled(best.errors)]
        running, iterations = torch.ones_like(history[0], dtype=torch.bool), torch.zeros_like(history[0])
        for _ in range(self.max_iter):
            tick()
            trial = solve(*pose(bend(sample, best.codes, best.stage.decoder, layout.n_knots, focus)))
            old, new = sample.pooled(best.errors * focus), sample.pooled(trial.errors * focus)
            iterations += running
            running = running & (old - new > self.tol * (old + 1e-3))
            if not running.any():
                break
            best = choose(running[..., None], trial, best)
            history.append(sample.pooled(best.errors).where(running, torch.nan))
        loss = sample.pooled(best.errors)
        solution = Solution(torch.cat(history, 1), loss[:, 0], iterations[:, 0], ~running[:, 0])
        return Found(best, solution, strength, posed[0].basis.n_free)

    def _first_axis(self, sample: Sample, progress: Progress, signs: Tensor, starts: Starts) -> Tensor:
        """The linear score to start from, as weights on the variables, (B, p, 1)."""
        weights, (_, n, m) = sample.weights, progress.codes.shape
        rows = regress_out(progress.residuals, progress.codes, weights)[1].mul_(weights.sqrt())
        if any(starts.numbers):  # a further start looks at randomly reweighted rows
            luck = starts.draw((m, 1), lambda rng: rng.exponential(size=(n, 1)), weights.device)
            rows *= luck.sqrt_() ** weights.new_tensor(starts.numbers).sign()[:, None, None]
        rows *= sample.precedence
        axis = leading_axis(rows) if self.contrast else consistent_axis(rows, progress.guide, signs.mT.abs() == 1)

        def novel(axis: Tensor) -> Tensor:
            return regress_out(sample.y @ axis, progress.codes, weights)[1]

        score = novel(axis)
        spent = sample.mean(score.square()) <= 1e-10 * axis.square().sum(1, keepdim=True)
        if spent.any():  # the earlier codes hold all of that score; take any dimension that is left
            left = regress_out(sample.y, progress.codes, weights)[1]
            axis = leading_axis(left * weights.sqrt()).where(spent, axis)
            score = novel(axis)
        axis = torch.nn.functional.normalize(axis, dim=1, eps=TINY)
        return axis if self.enforces else axis * sign_of(sample.mean(score.pow(3)))
