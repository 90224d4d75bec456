"""The linear picture of a row: a Gaussian, and its moments from rows that may be only partly known."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.pca import axes_near, leading_axes
from fsdam.engine.numerics.regression import NEGLIGIBLE, factor
from fsdam.engine.observation.constants import FACTORS, FULL_UP_TO, LEAST_NOISE, ROWS_PER_MARKER, SHRINKAGE


class Gaussian(NamedTuple):
    """Covariance = loadings loadings' + diag(noise)."""

    mean: Tensor  # (B, 1, p)
    loadings: Tensor  # (B, p, q)
    noise: Tensor  # (B, 1, p)

    @property
    def wide(self) -> bool:
        return self.mean.shape[2] > FULL_UP_TO

    def variances(self) -> Tensor:
        return self.loadings.square().sum(2)[:, None] + self.noise

    def precision(self) -> Tensor:
        """The inverse covariance, (B, p, p)."""
        return torch.linalg.inv(torch.baddbmm(torch.diag_embed(self.noise[:, 0]), self.loadings, self.loadings.mT))

    def solve(self, rows: Tensor) -> Tensor:
        """rows @ precision, by Woodbury's identity."""
        scaled = self.loadings / self.noise.mT
        core = scaled.mT @ self.loadings
        core.diagonal(dim1=1, dim2=2).add_(1)
        return rows / self.noise - rows @ scaled @ torch.linalg.solve(core, scaled.mT)

    def rescaled(self, centre: Tensor, scale: Tensor) -> "Gaussian":
        """The distribution of (y - centre) / scale."""
        return Gaussian((self.mean - centre) / scale, self.loadings / scale.mT, self.noise / scale.square())


def from_moments(
    mean: Tensor, rows: Tensor, rest: Tensor | float, size: Tensor, last: Gaussian | None = None
) -> Gaussian:
    """For the covariance S = rows' rows + diag(rest) of `size` rows: (1 - s) S + s diag(S), or else its factors."""
    p = mean.shape[2]
    variances = (rows * rows).sum(1, keepdim=True) + rest
    if p > FULL_UP_TO or p > max(FACTORS, size.max().item() / ROWS_PER_MARKER):
        loadings = _factors(rows, variances, size, last)
        noise = variances - loadings.square().sum(2)[:, None]
        return Gaussian(mean, loadings, noise.maximum(LEAST_NOISE * variances) + NEGLIGIBLE)
    shrinkage = (SHRINKAGE * p / size).clamp(1e-4, 0.5)
    # Half of the diagonal goes into the loadings, so that their Cholesky factor always exists.
    noise = shrinkage * variances / 2 + NEGLIGIBLE
    shared = (rows.mT @ rows) * (1 - shrinkage) + torch.diag_embed((noise + (1 - shrinkage) * rest)[:, 0])
    return Gaussian(mean, factor(shared), noise)


def _factors(rows: Tensor, variances: Tensor, size: Tensor, last: Gaussian | None) -> Tensor:
    """The leading axes, each less the variance that noise alone would give an axis: v (1 + sqrt(p / n))^2.

    Within EM, one step of subspace iteration from the `last` round's axes keeps the rounds continuous.
    """
    p, most = rows.shape[2], min(FACTORS, 1 + int(size.max()) // 4)
    axes = leading_axes(rows, most, passes=1)[..., :most] if last is None else axes_near(rows, last.loadings)
    lengths = axes.square().sum(1, keepdim=True)
    noise = (variances.sum(2, keepdim=True) - lengths.sum(2, keepdim=True)).clamp_min(0) / p
    # Each axis took its share of the noise with it.
    noise = noise * size / (size - (lengths > NEGLIGIBLE).sum(2, keepdim=True)).clamp_min(1)
    kept = (1 - noise * (1 + (p / size).sqrt()).square() / lengths.clamp_min(NEGLIGIBLE)).clamp_min(0)
    return (axes * kept.sqrt())[..., : max(1, int(kept.count_nonzero(2).max()))]
