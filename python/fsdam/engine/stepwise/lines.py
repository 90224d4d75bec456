"""A wide table's components beyond the curved ones: the principal components of what those leave, all at once.

With E the last decoder's residuals, less their regression on the scores, and W^(1/2) E = U S V', the new scores are
E V / S and their loadings S V'. So they are uncorrelated with each other and with the earlier scores.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.autoencoder.networks import Autoencoder, Lines
from fsdam.engine.autoencoder.scoring import NetworkScorer
from fsdam.engine.autoencoder.stages import majority, straight_remainder
from fsdam.engine.numerics.lowrank import sign_of
from fsdam.engine.numerics.regression import NEGLIGIBLE, regress_out
from fsdam.engine.numerics.solvers import TINY, Solution
from fsdam.engine.observation.method import Fit, Goal

from .axes import chance_of_swap
from .constants import BENT_STAGES, LINES_BEYOND
from .earlier import score_variance


def curved_stages(m: int, p: int, learnt: bool) -> int:
    """How many of m components have a stage of their own. Lines need every direction to be `learnt`.

    With fewer variables stages are cheap, and the last ones have bends to undo that lines cannot. Each
    further variable turns one more stage into a line, so that no answer jumps with p.
    """
    return min(m, max(BENT_STAGES, 2 * LINES_BEYOND - p)) if learnt else m


def with_lines(fit: Fit, network: Autoencoder, goal: Goal) -> Fit:
    """The fit of a `network`, with as many lines as reach the goal."""
    sample, share, t = fit.data.sample, goal.share, goal.most - fit.scores.shape[2]
    left = sample.collect(lambda rows, block: block.y - network.decode(fit.scores[:, rows]))
    coefficients, residuals = regress_out(left, fit.scores, sample.weights)
    variance = score_variance(sample.weights)
    _, spreads, axes = torch.linalg.svd(residuals.mul_((sample.weights / variance).sqrt()), full_matrices=False)
    leads = -2 * pad(spreads, (0, 1)).add_(TINY).log_().diff()
    spreads, axes = spreads[:, :t, None], axes[:, :t] * majority(axes[:, :t], fit.data.search.precedence)
    # A replicate's repeated rows leave it fewer dimensions, and scores of 0 for the rest.
    loadings, axes = axes * spreads, (axes / spreads).where(spreads > NEGLIGIBLE, 0).mT
    offset, earlier = (-coefficients @ axes).tensor_split([1], 1)
    lines = Lines(axes, earlier, offset, loadings)

    gains = variance * loadings.square().cumsum(1) + _conditional_gains(fit, network, lines)
    errors = (fit.errors[:, -1:] - pad(gains, (0, 0, 1, 0))).clamp_min_(0)
    # With unknown cells these are estimates, and a further component cannot really lose what the earlier ones held.
    mse, best = errors.mean(2).cummin(1)
    if share is not None:
        t = int((mse[:, :-1] > (1 - share) * fit.mse[:, :1]).sum(1).max())
    lines, steps = lines.first(t), torch.zeros_like(mse[:, 0])
    return replace(
        fit,
        scorer=NetworkScorer(fit.data.observer, network._replace(lines=lines)),
        scores=lines.extend(left, fit.scores),
        errors=torch.cat([fit.errors, errors.take_along_dim(best[:, 1 : t + 1, None], 1)], 1),
        solutions=fit.solutions + [Solution(mse[:, j : j + 2], mse[:, j + 1], steps, steps == 0) for j in range(t)],
        directions=fit.directions + list(sign_of(lines.loadings).split(1, 1)),
        ties=fit.ties + list(chance_of_swap(leads[:, :t], sample.size[:, 0]).unbind(1)),
    )


def _conditional_gains(fit: Fit, network: Autoencoder, lines: Lines) -> Tensor | float:
    """What the first 1 ... t lines would also explain of the unknown cells' variance, (B, t, p).

    With C that covariance, a line with weights a and loadings l takes 2 l (C a) - l^2 a' C a of each variable.
    """
    if (left := straight_remainder(fit.data.search, network, fit.search_scores())) is None:
        return 0.0
    image = left.conditional.times(lines.axes).mT
    own = (image * lines.axes.mT).sum(2, keepdim=True)
    return (lines.loadings * (2 * image - lines.loadings * own)).cumsum(1)
