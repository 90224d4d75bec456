"""Linear principal components."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.kernels import argsort
from fsdam.engine.machine.runtime import tensor

from .sample import Doubt, Sample

EXACT_UP_TO = 32  # variables; beyond them the leading axes are found by iteration
BAND = 192  # rows of a symmetric product that are computed together


def sign_of(values: Tensor) -> Tensor:
    """The sign, with +1 for 0."""
    return torch.ones_like(values).masked_fill_(values < 0, -1)


def root(covariance: Tensor) -> Tensor:
    """Rows R with R' R = covariance: its principal axes, shortest first, each as long as its standard deviation."""
    variances, axes = torch.linalg.eigh(covariance)
    return axes.mT * variances.clamp_min(0).sqrt()[..., None]


def leading_axes(rows: Tensor, most: int, passes: int = 3) -> Tensor:
    """Principal axes of rows.mT @ rows, largest first, each as long as its standard deviation.

    Narrow data gets all p exactly, (B, p, p). Wide data gets `most` by subspace iteration, whose
    cost is linear in p.
    """
    _, n, p = rows.shape
    if p <= EXACT_UP_TO:
        return root(rows.mT @ rows).mT.flip(2)
    # The random start goes to the rows by their rank in length, and by their side of the longest, so that neither
    # their order nor their signs matter.
    order = argsort(rows.norm(dim=2))
    ranks, sides = argsort(order), sign_of(rows @ rows.take_along_dim(order[:, -1:, None], 1).mT)
    basis = tensor(np.random.default_rng(0).standard_normal((n, min(most, n))), rows.device)[ranks] * sides
    axes = basis.mT @ rows
    for _ in range(passes - 1):
        axes = _scores(rows, axes) @ rows
    return axes_near(rows, axes.mT)


def _scores(rows: Tensor, axes: Tensor) -> Tensor:
    """An orthonormal basis (B, q, n) of the scores on axes (B, q, p). Thin products are faster this way round."""
    return torch.linalg.qr((axes @ rows.mT).mT).Q.mT


def axes_near(rows: Tensor, axes: Tensor) -> Tensor:
    """One step of subspace iteration from `axes` (B, p, q), as `leading_axes` gives them. An axis of 0 stays 0."""
    basis = _scores(rows, axes.mT)
    loadings = (basis * axes.mT.any(2, keepdim=True)[:, : basis.shape[1]]) @ rows
    return (torch.linalg.eigh(loadings @ loadings.mT).eigenvectors.flip(2).mT @ loadings).mT


def covariance_rows(y: Tensor, weights: Tensor, doubt: Doubt | None = None) -> tuple[Tensor, Tensor]:
    """The mean, and rows R whose R' R is the covariance that the table would have with every cell measured."""
    (members, n, p), mean = y.shape, weights.mT @ y
    if doubt is None:
        return mean, (y - mean).mul_(weights.sqrt())
    rows = y.new_empty(members, n + doubt.rows.shape[1], p)
    torch.sub(y, mean, out=rows[:, :n]).mul_(weights.sqrt())
    rows[:, n:] = doubt.rows
    return mean, rows


def _lower_products(rows: Tensor) -> Tensor:
    """rows @ rows', of which only the lower triangle is filled in: `eigvalsh` reads no more."""
    products = rows.new_zeros(len(rows), len(rows))
    for start in range(0, len(rows), BAND):
        products[start : start + BAND, : start + BAND] = rows[start : start + BAND] @ rows[: start + BAND].T
    return products


class Spectrum(NamedTuple):
    """Linear PCA of one table."""

    errors: Tensor  # the mean squared error with 1 ... m components
    rank: int  # of the rows, and so the most components that they can have


def spectrum(sample: Sample, most: int) -> Spectrum:
    """The error with m components is the sum of the covariance's other eigenvalues, over p."""
    _, n, p = sample.y.shape
    if n < p:  # R R' has the eigenvalues of R' R
        rows = covariance_rows(sample.rows(slice(None)).y, sample.weights, sample.doubt)[1][0]
        whole = _lower_products(rows)
        known = whole[:n, :n]
    else:
        mean = sample.total(lambda _, block: block.mean(block.y))

        def cross_products(_: slice, block: Sample) -> Tensor:
            rows = (block.y - mean).mul_(block.weights.sqrt())[0]
            return rows.T @ rows

        known = sample.total(cross_products)
        whole = known if sample.doubt is None else known + sample.doubt.rows[0].T @ sample.doubt.rows[0]
    variances = torch.linalg.eigvalsh(known).flip(0).clamp_min(0)
    rank, rest = int((variances > 1e-12 * variances[0]).sum()), 0.0
    if sample.doubt is not None:
        variances, rest = torch.linalg.eigvalsh(whole).flip(0).clamp_min(0), sample.doubt.rest.sum().item()
    return Spectrum((variances.sum() + rest - variances.cumsum(0)[: min(most, rank)]).clamp_min(0) / p, rank)
