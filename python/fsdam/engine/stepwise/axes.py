"""The linear score that a stage starts from.

With S the covariance of what the earlier stages left, the score with weights a has the loadings
l = S a / sqrt(a' S a), and leaves variable j the variance S_jj - l_j^2. PCA minimises the sum of those.
A simple axis minimises the sum of their logarithms, as factor analysis does, after an offset:

    sum_j v_j log(S_jj - l_j^2 + RESIDUAL_OFFSET v_j),    v_j the variable's whole variance.

That prefers explaining one cluster of variables well to explaining two by half, so latents of equal
strength come apart. Where the loadings are small it is PCA, and holds still as PCA does.
"""

import torch
from torch import Tensor

from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.solvers import TINY

from .constants import CLEAR_LEAD, CLIMB_STEPS, MATCH_DAMPING, RESIDUAL_OFFSET


def loadings_of(covariance: LowRank, weights: Tensor) -> Tensor:
    """l = S a / sqrt(a' S a), for each column a of `weights`."""
    image = torch.baddbmm(covariance.diagonal.mT * weights, covariance.loadings, covariance.loadings.mT @ weights)
    return image * (weights * image).sum(1, keepdim=True).clamp_min_(TINY).rsqrt_()


def simple_axis(covariance: LowRank, variances: Tensor, enforced: Tensor | None) -> Tensor:
    """The weights (B, p, 1) at the best end of three climbs: from the first principal axis, and halfway to the second.

    Two clusters of like strength share the first axis, and from it alone a few typos decide between them. The
    other ends must have a clear lead, so that axes which tie keep the order that PCA gives them.

    `variances` (B, p, 1) is v. `enforced` (1, p, 1) is +1 or -1 for a variable
    that cannot turn round in the decoder, and so gains nothing from an axis that it runs against.
    """
    ceiling = covariance.variances().mT + RESIDUAL_OFFSET * variances + TINY
    first, second = covariance.loadings[..., :1], covariance.loadings[..., 1:2].sum(2, keepdim=True)
    weights = loadings = torch.cat([first, (first + second) / 2**0.5, (first - second) / 2**0.5], 2)
    if enforced is not None:  # the axis and its opposite are then different starts
        loadings = _agreeing(torch.cat([loadings, -loadings], 2), enforced)
    for _ in range(CLIMB_STEPS):
        # The criterion is convex in l, so taking its gradient for the weights never worsens it:
        # a_j = v_j l_j / (S_jj - l_j^2 + RESIDUAL_OFFSET v_j)
        weights = variances * loadings / torch.addcmul(ceiling, loadings, loadings, value=-1)
        loadings = loadings_of(covariance, weights)
        if enforced is not None:
            loadings = _agreeing(loadings, enforced)
    gains = -(variances * (1 - loadings.square() / ceiling).log()).sum(1, keepdim=True)
    gains[..., ::3] *= 1 + CLEAR_LEAD  # the climbs from the first axis, and from its opposite
    return weights.take_along_dim(gains.argmax(2, keepdim=True), 2)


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


def chance_of_rival(covariance: LowRank, weights: Tensor, size: Tensor) -> Tensor:
    """`chance_of_swap` for this axis and the largest that it leaves, (B,)."""
    loadings = loadings_of(covariance, weights)
    direction = covariance.loadings.mT @ weights / (weights.mT @ loadings).clamp_min(TINY)
    left = covariance.loadings - loadings @ direction.mT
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
