"""The linear score that a stage starts from.

With S the covariance of what the earlier stages left, the score with weights a has the loadings
l = S a / sqrt(a' S a), and leaves variable j the variance S_jj - l_j^2. PCA minimises the sum of those.
A simple axis minimises the sum of their logarithms, as factor analysis does, after an offset:

    sum_j v_j log(S_jj - l_j^2 + RESIDUAL_OFFSET v_j),    v_j the variable's whole variance.

That prefers explaining one cluster of variables well to explaining two by half, so latents of equal
strength come apart. Where the loadings are small it is PCA, and holds still as PCA does.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.pca import leading_axes
from fsdam.engine.numerics.sample import TINY, sum_of_squares

from .constants import CLIMB_STEPS, LEADING_AXES, MATCH_DAMPING, RESIDUAL_OFFSET


class Covariance(NamedTuple):
    """S = axes axes' + diag(rest), so that a product with it costs time in proportion to p."""

    axes: Tensor  # (B, p, r): the principal axes, largest first, each as long as its standard deviation
    rest: Tensor  # (B, p, 1)
    diagonal: Tensor  # (B, p, 1)
    whole: Tensor | None  # (B, p, p): S itself, if there are p axes

    @classmethod
    def of(cls, rows: Tensor) -> "Covariance":
        """S = rows' rows."""
        axes, diagonal = leading_axes(rows, LEADING_AXES), sum_of_squares(rows).mT
        rest = (diagonal - axes.square().sum(2, keepdim=True)).clamp_min(0)
        return cls(axes, rest, diagonal, axes @ axes.mT if axes.shape[1] == axes.shape[2] else None)

    @property
    def principal_axis(self) -> Tensor:
        return self.axes[..., :1]

    def loadings(self, weights: Tensor) -> Tensor:
        """l = S a / sqrt(a' S a), for each column a of `weights`."""
        if self.whole is None:
            image = torch.baddbmm(self.rest * weights, self.axes, self.axes.mT @ weights)
        else:
            image = torch.bmm(self.whole, weights)
        return image * (weights * image).sum(1, keepdim=True).clamp_min_(TINY).rsqrt_()


def simple_axis(covariance: Covariance, variances: Tensor, enforced: Tensor | None) -> Tensor:
    """The weights (B, p, 1) that a climb from the principal axis ends at.

    `variances` (B, p, 1) is v. `enforced` (1, p, 1) is +1 or -1 for a variable
    that cannot turn round in the decoder, and so gains nothing from an axis that it runs against.
    """
    ceiling = covariance.diagonal + RESIDUAL_OFFSET * variances + TINY
    weights = loadings = covariance.principal_axis
    if enforced is not None:  # the axis and its opposite are then different starts
        loadings = _agreeing(torch.cat([loadings, -loadings], 2), enforced)
    for _ in range(CLIMB_STEPS):
        # The criterion is convex in l, so taking its gradient for the weights never worsens it:
        # a_j = v_j l_j / (S_jj - l_j^2 + RESIDUAL_OFFSET v_j)
        weights = variances * loadings / torch.addcmul(ceiling, loadings, loadings, value=-1)
        loadings = covariance.loadings(weights)
        if enforced is not None:
            loadings = _agreeing(loadings, enforced)
    return weights.take_along_dim(loadings.square().sum(1, keepdim=True).argmax(2, keepdim=True), 2)


def matched_axis(axis: Tensor, residuals: Tensor, remainder: Tensor, weights: Tensor) -> Tensor:
    """Weights under which the encoder's score comes closer to the score that `axis` was chosen for.

    That one is E a, of the earlier decoder's weighted `residuals` E. An encoder can only give L a, of the
    `remainder` L that straight lines leave, weighted alike, which still holds the bends of the earlier curves.
    This is one damped step of steepest descent on |E a - L a'|^2, from a' = a.
    """
    root = weights.sqrt()
    downhill = ((root * (residuals @ axis - root * (remainder @ axis))).mT @ remainder).mT
    slope, image = downhill.mT @ downhill, root * (remainder @ downhill)
    return axis + downhill * slope / (image.mT @ image + MATCH_DAMPING * slope + TINY)


def chance_of_rival(covariance: Covariance, weights: Tensor, size: Tensor) -> Tensor:
    """`chance_of_swap` for this axis and the largest that it leaves, (B,)."""
    loadings = covariance.loadings(weights)
    direction = covariance.axes.mT @ weights / (weights.mT @ loadings).clamp_min(TINY)
    left = covariance.axes - loadings @ direction.mT
    rival = torch.linalg.eigvalsh(left.mT @ left)[:, -1].clamp_min(TINY)
    lead = (loadings.square().sum((1, 2)) + TINY).log() - rival.log()
    return chance_of_swap(lead, size.flatten())


def chance_of_swap(lead: Tensor, size: Tensor) -> Tensor:
    """Roughly the chance that the next axis would explain more than this one in another sample.

    The `lead` is the logarithm of the ratio of their variances. From n rows it has the standard error 2 / sqrt(n).
    """
    return torch.special.ndtr(-lead * size.sqrt() / 2)


def _agreeing(loadings: Tensor, signs: Tensor) -> Tensor:
    return loadings.masked_fill(loadings * signs < 0, 0)
