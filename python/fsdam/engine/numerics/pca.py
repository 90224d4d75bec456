"""Linear principal components."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .runtime import argsort, tensor
from .sample import Sample

EXACT_UP_TO = 32  # variables; a wider covariance is held as leading axes plus a diagonal


def sign_of(values: Tensor) -> Tensor:
    """The sign, with +1 for 0."""
    return torch.ones_like(values).masked_fill_(values < 0, -1)


def leading_axes(rows: Tensor, most: int, passes: int = 3) -> Tensor:
    """Principal axes of rows.mT @ rows, largest first, each as long as its standard deviation.

    Narrow data gets all p exactly, (B, p, p). Wide data gets `most` by subspace iteration, whose
    cost is linear in p.
    """
    _, n, p = rows.shape
    if p <= EXACT_UP_TO:
        variances, axes = torch.linalg.eigh(rows.mT @ rows)
        return (axes * variances.clamp_min(0).sqrt()[:, None]).flip(2)
    # The random start goes to the rows by their rank in length, so their order does not matter.
    ranks = argsort(argsort(rows.norm(dim=2)))
    basis = tensor(np.random.default_rng(0).standard_normal((n, min(most, n))), rows.device)[ranks]
    for _ in range(passes):
        basis = torch.linalg.qr(rows @ (rows.mT @ basis)).Q
    loadings = rows.mT @ basis
    return loadings @ torch.linalg.eigh(loadings.mT @ loadings).eigenvectors.flip(2)


class Spectrum(NamedTuple):
    """Linear PCA of one table."""

    errors: Tensor  # the mean squared error with 1 ... m components
    rank: int


def spectrum(sample: Sample, most: int) -> Spectrum:
    """PCA of a one-member sample whose gaps are filled; errors are over observed cells."""
    _, n, p = sample.y.shape
    mean = sample.total(lambda _, block: block.mean(block.y))

    def centred(block: Sample) -> Tensor:
        return (block.y - mean).mul_(block.weights.sqrt())[0]

    def cross_products(_: slice, block: Sample) -> Tensor:
        rows = centred(block)
        return rows.T @ rows

    wide = centred(sample.rows(slice(None))) if n < p else None
    gram = sample.total(cross_products) if wide is None else wide @ wide.T
    variances = torch.linalg.eigvalsh(gram).flip(0).clamp_min(0)
    rank = int((variances > 1e-12 * variances[0]).sum())
    m = min(most, rank)
    if sample.seen is None:
        return Spectrum((variances.sum() - variances.cumsum(0)[:m]).clamp_min(0) / p, rank)
    axes = torch.linalg.eigh(gram).eigenvectors.flip(1)[:, :m]
    axes = axes if wide is None else wide.T @ axes / variances[:m].sqrt()

    def squares(_: slice, block: Sample) -> Tensor:
        left = centred(block)
        scores = left @ axes
        return torch.stack(
            [block.mask(left.addr_(scores[:, j], axes[:, j], alpha=-1)).square().sum() for j in range(m)]
        )

    return Spectrum(sample.total(squares) / sample.coverage.sum(), rank)
