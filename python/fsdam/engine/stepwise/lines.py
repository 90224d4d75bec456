"""A wide table's components beyond the curved ones: the principal components of what those leave, all at once.

With E the last decoder's residuals, less their regression on the codes, and W^(1/2) E = U S V', the new codes are
E V / S and their loadings S V'. So they are uncorrelated with each other and with the earlier codes.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.autoencoder.incomplete import doubtful, linear_remainder
from fsdam.engine.autoencoder.networks import Lines
from fsdam.engine.autoencoder.scoring import NetworkScorer
from fsdam.engine.autoencoder.stages import Fit, majority
from fsdam.engine.numerics.pca import sign_of
from fsdam.engine.numerics.regression import NEGLIGIBLE, regress_out
from fsdam.engine.numerics.sample import TINY, sum_of_squares
from fsdam.engine.numerics.solvers import Solution

from .axes import chance_of_swap
from .constants import BENT_STAGES, LINES_BEYOND
from .earlier import code_variance


def curved_stages(m: int, p: int, learnt: bool) -> int:
    """How many of m components have a stage of their own. Lines need every direction to be `learnt`.

    With fewer variables stages are cheap, and the last ones have bends to undo that lines cannot.
    """
    return min(m, BENT_STAGES) if p > LINES_BEYOND and learnt else m


def with_lines(fit: Fit, m: int, share: float | None) -> Fit:
    """The fit with m components in all, or with as few as explain `share`."""
    sample, t = fit.data.sample, m - fit.codes.shape[2]
    left = sample.collect(lambda rows, block: block.y - fit.network.decode(fit.codes[:, rows]))
    coefficients, residuals = regress_out(left, fit.codes, sample.weights)
    variance = code_variance(sample.weights)
    _, spreads, axes = torch.linalg.svd(residuals.mul_((sample.weights / variance).sqrt()), full_matrices=False)
    leads = -2 * pad(spreads, (0, 1)).add_(TINY).log_().diff()
    spreads, axes = spreads[:, :t, None], axes[:, :t] * majority(axes[:, :t], fit.data.search.precedence)
    # A replicate's repeated rows leave it fewer dimensions, and codes of 0 for the rest.
    loadings, axes = axes * spreads, (axes / spreads).where(spreads > NEGLIGIBLE, 0).mT
    offset, earlier = (-coefficients @ axes).tensor_split([1], 1)
    lines = Lines(axes, earlier, offset, loadings)

    gains = variance * loadings.square().cumsum(1) + _doubt_taken(fit, lines)
    errors = (fit.errors[:, -1:] - pad(gains, (0, 0, 1, 0))).clamp_min_(0)
    # With unknown cells these are estimates, and a further component cannot really lose what the earlier ones held.
    mse, best = errors.mean(2).cummin(1)
    if share is not None:
        t = int((mse[:, :-1] > (1 - share) * fit.mse[:, :1]).sum(1).max())
    lines, steps = lines.first(t), torch.zeros_like(mse[:, 0])
    return replace(
        fit,
        scorer=NetworkScorer(fit.data.observer, fit.network._replace(lines=lines)),
        codes=lines.extend(left, fit.codes),
        errors=torch.cat([fit.errors, errors.take_along_dim(best[:, 1 : t + 1, None], 1)], 1),
        solutions=fit.solutions + [Solution(mse[:, j : j + 2], mse[:, j + 1], steps, steps == 0) for j in range(t)],
        directions=fit.directions + list(sign_of(lines.loadings).split(1, 1)),
        ties=fit.ties + list(chance_of_swap(leads[:, :t], sample.size[:, 0]).unbind(1)),
    )


def _doubt_taken(fit: Fit, lines: Lines) -> Tensor | float:
    """What the first 1 ... t lines would also explain of the unknown cells' variance, (B, t, p)."""
    search, network = fit.data.search, fit.network
    if (in_doubt := doubtful(search, fit.data.variances)) is None:
        return 0.0
    doubt = linear_remainder(search, network, network.encode(search.y)).doubt * in_doubt
    before, codes, after = sum_of_squares(doubt), doubt @ lines.axes, []
    for code, loadings in zip(codes.split(1, 2), lines.loadings.split(1, 1), strict=True):
        after.append(sum_of_squares(doubt.addcmul_(code, loadings, value=-1)))
    return before - torch.cat(after, 1)
