"""The linear picture of a sample: principal axes, and a Gaussian that fills gaps."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.pca import EXACT_UP_TO, leading_axes
from fsdam.engine.numerics.sample import Sample

FILL_STEPS = 8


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
