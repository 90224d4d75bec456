"""Where the fit starts: the likeliest of several linear factor analyses.

With fewer factors than the markers have groups, the likelihood has a maximum for each choice of groups. Linear fits
need only the covariance, so trying many choices costs less than a few iterations of the curved model.
"""

from itertools import combinations

import torch
from torch import Tensor

from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.regression import factor

from .rotation import varimax

SPARE = 3  # components beyond the number of factors; any of them may replace any of the last few
ROUNDS = 25
FURTHER_AXES = 24  # with a diagonal, these stand for the rest of a wide covariance
STARTING_NOISE = 0.2  # at the least, so that the choice goes by groups of markers, not by one close pair


def linear_start(covariance: LowRank, m: int, pooling: Tensor) -> tuple[Tensor, Tensor]:
    """Loadings (B, p, m) and noise (B, p, 1), from the covariance S.

    `pooling` (B, 1, 1) is the weight, where the data have 1, that draws each marker's noise to their mean.
    """
    variances, root = covariance.variances()[..., None], covariance.principal_axes(m + FURTHER_AXES)
    loadings, root = _choices(root, m), root[:, None]
    rest, pooling = variances - root.square().sum(3, keepdim=True), pooling[:, None]
    identity = torch.eye(m, dtype=root.dtype, device=root.device)
    for _ in range(ROUNDS):
        # EM with z whitened in each round. With W = loadings / noise and P = I + loadings' W:
        # loadings <- S W (P + W' S W)^(-1/2)
        left = variances - loadings.square().sum(3, keepdim=True)
        pooled = left.mean(2, keepdim=True)
        noise = left.lerp(pooled, pooling / (1 + pooling)).clamp_min_(STARTING_NOISE)
        weights = loadings / noise
        image = torch.addcmul(root @ (root.mT @ weights), rest, weights)
        precision, spread = weights.mT @ loadings + identity, weights.mT @ image
        loadings = torch.linalg.solve_triangular(factor(precision + spread).mT, image, upper=True, left=False)
    # log det(fitted covariance) + trace(its inverse S), by Woodbury's identity, less twice the log prior
    misfit = ((1 + pooling) * noise.log() + (variances + pooling * pooled) / noise).sum((2, 3)) + precision.logdet()
    misfit -= (torch.linalg.inv(precision) * spread).sum((2, 3))
    best = misfit.argmin(1).view(-1, 1, 1, 1)
    return loadings.take_along_dim(best, 1)[:, 0], left.take_along_dim(best, 1)[:, 0]


def _choices(components: Tensor, m: int) -> Tensor:
    """Starting loadings (B, choices, p, m): the first m principal components, and sets of m rotated ones."""
    leading = components[..., : m + SPARE]
    groups = leading @ varimax(leading, torch.ones_like(leading[..., :1]), sweeps=3)
    groups = groups.take_along_dim(groups.square().sum(1, keepdim=True).argsort(dim=2, descending=True), 2)
    kept = max(0, m - SPARE)
    sets = [[*range(kept), *last] for last in combinations(range(kept, groups.shape[2]), m - kept)]
    return 0.9 * torch.cat([components[:, None, :, :m], groups[..., sets].movedim(2, 1)], 1)
