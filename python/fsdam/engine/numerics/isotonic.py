"""How much of each pair's relation a monotone curve explains, from ranks averaged within bins."""

import numpy as np
import torch
from torch import Tensor

from .ranks import Ordering
from .solvers import TINY


def all_pairs(series: Tensor, row_weights: Tensor) -> Tensor:
    """Share related, share monotone, effective rows and occupied bins, each as (x, y)."""
    p, n = series.shape
    n_bins, seen = int(np.clip(round(n ** (1 / 3)), 3, 10)), ~series.isnan()
    weights = seen * row_weights
    weights /= weights.sum(1, keepdim=True).clamp_min(TINY)
    levels = Ordering.of(series.nan_to_num()).ranks(weights)
    bins = ((levels + 0.5) * n_bins).long().clamp(0, n_bins - 1)
    terms = torch.cat([weights, weights * levels, weights * levels.square(), weights.square()]).T
    parts = []
    for group in torch.arange(p, device=series.device).split(max(1, min(2**22 // (n * n_bins), 2**15 // p))):
        member = torch.nn.functional.one_hot(bins[group], n_bins).mT * seen[group, None]
        mass, sums, squares, squared_weights = (member.to(terms.dtype) @ terms).mT.chunk(4, 1)
        total = mass.sum(2).clamp_min(TINY)
        flat = sums.sum(2).square() / total
        variance = (squares.sum(2) - flat).clamp_min(1e-12)
        free = (sums.square() / mass.clamp_min(TINY)).sum(2)
        monotone = torch.maximum(*((mass * isotonic(sign * sums, mass).square()).sum(2) for sign in (1, -1)))
        size = total.square() / squared_weights.sum(2).clamp_min(TINY)
        parts.append(torch.stack([(free - flat) / variance, (monotone - flat) / variance, size, (mass > 0).sum(2)]))
    return torch.cat(parts, 1)


def isotonic(sums: Tensor, mass: Tensor) -> Tensor:
    """The best rising fit to the bins' means: at bin i, max over a <= i of min over b >= i of mean(a ... b)."""
    fitted = torch.full_like(sums, -torch.inf)
    for a in range(sums.shape[-1]):
        held = mass[..., a:].cumsum(-1)
        means = (sums[..., a:].cumsum(-1) / held).where(held > 0, torch.inf)
        fitted[..., a:] = fitted[..., a:].maximum(means.flip(-1).cummin(-1).values.flip(-1))
    return fitted.where(mass > 0, 0)
