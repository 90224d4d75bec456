"""Markers that are not independent readings of the factors: copies, totals, and assays that share their noise."""

from itertools import combinations

import torch
from torch import Tensor

from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.regression import solve

from .start import linear_start

SUSPECTS = 100  # the markers of least noise, among which they are sought
ROWS_EACH = 5  # for each of those, so that partial correlations mean something
COPIES = 0.9995
CLOSE = 0.75  # a correlation of noise; at 0.9 the standard errors of the scores cover half of the time
MOST_SETS = 5


def dependent_sets(covariance: LowRank, noise: Tensor, size: float, m: int) -> list[tuple[int, ...]]:
    """From one table's covariance on the links' scales, and its markers' fitted `noise`."""
    suspects = noise.flatten().argsort()[:SUSPECTS]
    whole = LowRank(covariance.loadings[:, suspects], covariance.diagonal[..., suspects])
    correlations = whole.rescaled(whole.variances().sqrt().clamp_min(1e-6)).dense()[0]
    found: list[tuple[int, ...]] = [tuple(pair) for pair in (correlations.abs() > COPIES).triu(1).nonzero().tolist()]
    if not found and (count := min(len(suspects), int(size / ROWS_EACH))) >= 3:
        found = _by_partial_correlations(correlations[:count, :count], m)
    return sorted(tuple(sorted(suspects[list(each)].tolist())) for each in found[:MOST_SETS]) if size > 10 else []


def _by_partial_correlations(correlations: Tensor, m: int) -> list[tuple[int, ...]]:
    precision = solve(correlations, torch.eye(len(correlations), dtype=correlations.dtype, device=correlations.device))
    root = precision.diagonal().rsqrt()
    partial = (-precision * root * root[:, None]).fill_diagonal_(0)
    close, found = partial.abs() > CLOSE, list[tuple[int, ...]]()
    for j in close.any(1).nonzero()[:, 0].tolist():
        # Given their total, two parts that rise together are opposed, which no shared factor can bring about.
        others = (partial[j].abs() > CLOSE / 2).nonzero()[:, 0].tolist()
        pairs = [
            (a, b)
            for a, b in combinations(others, 2)
            if partial[a, b] * partial[a, j] * partial[b, j] < -(CLOSE**3) / 2
        ]
        if pairs and not any(j in each for each in found):
            found.append((j, *{k for pair in pairs for k in pair}))
    for a, b in close.triu(1).nonzero().tolist()[: 2 * MOST_SETS]:
        if not any(a in each for each in found) and _share_noise(correlations, a, b, m):
            found.append((a, b))
    return found


def _share_noise(correlations: Tensor, a: int, b: int, m: int) -> bool:
    """Whether both read the factors of the other markers, and are closely correlated in what those leave.

    A pair that is merely the most precise of its factor leaves nothing in common.
    """
    others = [j for j in range(len(correlations)) if j not in (a, b)]
    if len(others) < 2:
        return False
    variances, axes = torch.linalg.eigh(correlations[others][:, others])
    theirs = LowRank.of_rows((axes * variances.clamp_min(0).sqrt()).T[None])
    loadings, noise = (
        part[0] for part in linear_start(theirs, min(m, len(others) // 2), correlations.new_zeros(1, 1, 1))
    )
    weighted = (loadings / noise.clamp_min(0.05)).T
    own = solve(weighted @ loadings, weighted @ correlations[others][:, [a, b]])
    left = correlations[[a, b]][:, [a, b]] - own.T @ own
    reads_them, has_noise = (left.diagonal() < 0.7).all(), (left.diagonal() > 0.05).all()
    return bool(reads_them and has_noise and left[0, 1].abs() > CLOSE * left.diagonal().prod().sqrt())
