"""Choosing each marker's scale by its likelihood given the other markers.

A histogram cannot tell a skewed latent from skewed noise; the other markers can. With t the marker's prediction
from their normal scores, each candidate h is regressed on a small spline of t, and scored by

    mean log h'(x) - log mean |h(x) - spline(t)|

which is the Laplace log-likelihood of x, a row, up to a constant.
"""

import torch
from torch import Tensor

from fsdam.engine.machine.blocks import by_variables
from fsdam.engine.numerics.regression import NEGLIGIBLE, inverses
from fsdam.engine.numerics.sample import sum_of_squares
from fsdam.engine.observation.constants import (
    CHANCE,
    EXACT_CURVE,
    KNOTS,
    MOST_LOSS,
    POOLING,
    SHIFTS,
    SPAN,
    WORTH_A_LOG,
    WORTH_A_SHIFT,
)

from .em import maximise


def predictions(scores: Tensor, weights: Tensor) -> Tensor:
    """Each column of normal scores (B, n, p) from the others, with unit variance."""
    predicted = maximise(scores, weights, None).predictions(scores)
    return predicted.div_((sum_of_squares(predicted, weights) + 1e-6).sqrt())


def best_shifts(u: Tensor, predicted: Tensor, weights: Tensor, positive: Tensor) -> Tensor:
    """For each marker the c of its best log(u + c), or NaN if it is best as it is, (B, p, 1).

    The series are (B, p, n). u is not negative and has a median near 1, and a cell that should have no say has
    weight 0. A plain log is open only to the markers that are `positive`.
    """
    given, logs = by_variables(_likelihoods, [u, predicted, weights], dim=1, copies=4).split([1, len(SHIFTS)], 2)
    shifts, size = u.new_tensor(SHIFTS), weights.sum(2, keepdim=True).square() / weights.square().sum(2, keepdim=True)
    gains = logs - given - WORTH_A_SHIFT * (shifts > 0)
    gains, best = gains.masked_fill((shifts == 0) & ~positive, -torch.inf).max(2, keepdim=True)
    # Markers that span a like range are mostly of one kind, so each borrows from the others' mean gain.
    alike = positive & (u.amax(2, keepdim=True) > SPAN * u.amin(2, keepdim=True)) & gains.isfinite()
    mean = gains.clamp(-MOST_LOSS, 2 * MOST_LOSS).where(alike, 0).sum(1, keepdim=True) / alike.sum(1, keepdim=True)
    hurdle = WORTH_A_LOG + CHANCE / size
    hurdle = (hurdle - POOLING * (mean - WORTH_A_LOG / 2).clamp_min(0)).clamp_min(-MOST_LOSS).where(alike, hurdle)
    return shifts[best].where(gains > hurdle, torch.nan)


def _likelihoods(u: Tensor, predicted: Tensor, weights: Tensor) -> Tensor:
    """Of u as it is, and then of each log, (B, p, 1 + shifts)."""
    u, t = u[:, :, None], predicted[:, :, None]
    weights = (weights / weights.sum(2, keepdim=True).clamp_min(NEGLIGIBLE))[..., None]
    spline = torch.cat(
        [torch.ones_like(t), t, t.clamp_max(3).exp(), torch.sigmoid(3 * (t - t.new_tensor(KNOTS)[:, None]))], 2
    )
    logs = (u + u.new_tensor(SHIFTS)[:, None]).clamp_min_(NEGLIGIBLE).log_()
    candidates, weighted = torch.cat([u, logs], 2), spline * weights.mT
    gram = weighted @ spline.mT
    gram.diagonal(dim1=2, dim2=3).add_(1e-6)
    inverse = inverses(gram.flatten(0, 1).permute(1, 2, 0).contiguous()).permute(2, 0, 1).reshape(gram.shape)
    misfit = (candidates - candidates @ weighted.mT @ inverse.contiguous() @ spline).abs_() @ weights
    # On an exact curve all that is left is the spline's own error, which says nothing of the noise.
    spread = (candidates - candidates @ weights).abs_() @ weights
    log_slopes = torch.nn.functional.pad(-logs @ weights, (0, 0, 1, 0))
    return (log_slopes - (misfit + EXACT_CURVE * spread + NEGLIGIBLE).log())[..., 0]
