"""The linear picture of a sample: principal axes, and a Gaussian that fills gaps."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .runtime import argsort, tensor
from .sample import Sample

EXACT_UP_TO = 32  # variables; a wider covariance is held as leading axes plus a diagonal
FILL_STEPS = 8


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


class Gaussian(NamedTuple):
    """Covariance = loadings @ loadings.mT + diag(noise)."""

    mean: Tensor  # (B, 1, p)
    loadings: Tensor  # (B, p, q)
    noise: Tensor  # (B, 1, p)

    def precision(self) -> tuple[Tensor, Tensor]:
        """U and d of the inverse covariance diag(1 / noise) - U U' (Woodbury), d its diagonal."""
        scaled = self.loadings / self.noise.mT
        core = scaled.mT @ self.loadings
        core.diagonal(dim1=1, dim2=2).add_(1)
        u = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(core).L, scaled.mT, upper=False).mT
        return u, 1 / self.noise - u.square().sum(2)[:, None]

    def fill(self, y: Tensor, seen: Tensor, steps: int = FILL_STEPS) -> Tensor:
        """y with each gap moved to its expectation given the row's observed cells.

        Conjugate gradients on each row's own equations, from the values that the gaps hold. A
        row with no more gaps than `steps` is solved exactly, and no row depends on another.
        """
        u, diagonal = self.precision()
        gaps = (~seen).to(y.dtype)
        inverse_noise, filled = 1 / self.noise, y.clone()

        dense = torch.diag_embed(inverse_noise[:, 0]) - u @ u.mT if y.shape[2] <= EXACT_UP_TO else None

        def pull(deviation: Tensor) -> Tensor:
            if dense is not None:
                return (deviation @ dense).mul_(gaps)
            return (deviation * inverse_noise).baddbmm_(deviation @ u, u.mT, alpha=-1).mul_(gaps)

        def dot(a: Tensor, b: Tensor) -> Tensor:
            return (a * b).sum(2, keepdim=True)

        residual = pull(self.mean - y)
        direction = residual / diagonal
        energy = dot(residual, direction)
        for _ in range(steps):
            image = pull(direction)
            length = energy / dot(direction, image).clamp_min_(1e-100)
            filled.addcmul_(direction, length)
            scaled = residual.addcmul_(image, length, value=-1) / diagonal
            previous, energy = energy, dot(residual, scaled)
            direction = scaled.addcmul_(direction, energy / previous.clamp_min_(1e-100))
        return filled


def fit_gaussian(sample: Sample, rounds: int = 5) -> Gaussian:
    """The Gaussian of a sample's observed cells, by EM where it has gaps."""
    y, unknown = sample.y, torch.zeros_like(sample.coverage)
    if sample.seen is None:
        return _moments(sample, y, unknown)
    # A gap keeps the variance that the row's other cells cannot explain; at first, all of it.
    unknown = sample.variances(y)
    for _ in range(rounds):
        gaussian = _moments(sample, y, unknown)
        y, unknown = gaussian.fill(y, sample.seen, steps=2), 1 / gaussian.precision()[1]
    return _moments(sample, y, unknown)


def _moments(sample: Sample, y: Tensor, unknown: Tensor) -> Gaussian:
    mean = sample.mean(y)
    rows = (y - mean).mul_(sample.weights.sqrt())
    variances = rows.square().sum(1, keepdim=True)
    # Shrinking the correlations, the more the fewer the rows, steadies the regressions in `fill`.
    shrinkage = (0.15 * min(y.shape[2], EXACT_UP_TO) / sample.size).clamp(1e-4, 0.5)
    loadings = leading_axes(rows, EXACT_UP_TO // 2, passes=1) * (1 - shrinkage).sqrt()
    noise = variances - loadings.square().sum(2)[:, None] + (1 - sample.coverage) * unknown
    return Gaussian(mean, loadings, noise.clamp_min(1e-8))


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
