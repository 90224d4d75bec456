"""The errors of linear PCA, which every fit is compared with."""

from typing import NamedTuple

import torch
from torch import Tensor

from .sample import Sample


class Spectrum(NamedTuple):
    """Linear PCA of one table."""

    errors: Tensor  # the mean squared error with 1 ... m components
    rank: int  # of the rows, and so the most components that they can have


def spectrum(sample: Sample, most: int) -> Spectrum:
    """The error with m components is the sum of the covariance's other eigenvalues, over p."""
    (_, n, p), conditional = sample.y.shape, sample.conditional
    if n < p:  # R R' has the eigenvalues of R' R
        loadings, diagonal = (part[0] for part in sample.covariance())
        whole = loadings.T @ loadings
        known = whole[:n, :n]
    else:
        mean = sample.total(lambda _, block: block.mean(block.y))

        def cross_products(_: slice, block: Sample) -> Tensor:
            rows = (block.y - mean).mul_(block.weights.sqrt())[0]
            return rows.T @ rows

        whole = known = sample.total(cross_products)
    variances = torch.linalg.eigvalsh(known).flip(0).clamp_min(0)
    rank, total = int((variances > 1e-12 * variances[0]).sum()), variances.sum()
    if conditional is not None:
        total = total + conditional.variances().sum()
        if n < p:  # an axis takes its share of the diagonal with it
            variances = torch.linalg.eigvalsh(whole).flip(0).clamp_min(0) + diagonal.mean()
        else:
            variances = torch.linalg.eigvalsh(known + conditional.dense()[0]).flip(0).clamp_min(0)
    return Spectrum((total - variances.cumsum(0)[: min(most, rank)]).clamp_min(0) / p, rank)
