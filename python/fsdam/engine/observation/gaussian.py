"""The linear picture of a row: a Gaussian, and its moments from rows that may be only partly known."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.pca import leading_axes
from fsdam.engine.numerics.regression import NEGLIGIBLE, factor

FULL_UP_TO = 128  # markers; a wider covariance is held as FACTORS leading axes plus a diagonal
FACTORS = 16
SHRINKAGE = 0.1  # times markers over rows: how far correlations move towards 0, which steadies the regressions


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


def from_moments(mean: Tensor, rows: Tensor, rest: Tensor | float, size: Tensor) -> Gaussian:
    """The shrunken Gaussian for the covariance S = rows' rows + diag(rest) of `size` rows: (1 - s) S + s diag(S)."""
    p = mean.shape[2]
    variances = rows.square().sum(1, keepdim=True) + rest
    shrinkage = (SHRINKAGE * min(p, FULL_UP_TO) / size).clamp(1e-4, 0.5)
    if p > FULL_UP_TO:
        loadings = leading_axes(rows, FACTORS, passes=1) * (1 - shrinkage).sqrt()
        return Gaussian(mean, loadings, variances - loadings.square().sum(2)[:, None] + NEGLIGIBLE)
    # Half of the diagonal goes into the loadings, so that their Cholesky factor always exists.
    noise = shrinkage * variances / 2 + NEGLIGIBLE
    shared = (rows.mT @ rows) * (1 - shrinkage) + torch.diag_embed((noise + (1 - shrinkage) * rest)[:, 0])
    return Gaussian(mean, factor(shared), noise)
