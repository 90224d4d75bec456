"""The linear picture of a row: a Gaussian, and its moments from rows that may be only partly known."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.pca import axes_near, leading_axes
from fsdam.engine.numerics.regression import NEGLIGIBLE, factor
from fsdam.engine.numerics.sample import sum_of_squares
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
        return (rows / self.noise).baddbmm_(rows @ (self.loadings / self.noise.mT), self._gains(), alpha=-1)

    def _gains(self) -> Tensor:
        """(I + W' loadings)^-1 W', with W = loadings / noise: the latents' means per unit of each deviation."""
        scaled = self.loadings.mT / self.noise
        core = scaled @ self.loadings
        core.diagonal(dim1=1, dim2=2).add_(1)
        return torch.linalg.solve(core, scaled)

    def predictions(self, y: Tensor) -> Tensor:
        """Each cell of complete rows from the others, less its mean: d - (d P)_j / P_jj, for deviations d."""
        deviations, gains = y - self.mean, self._gains()
        diagonal = (1 - (gains.mT * self.loadings).sum(2)[:, None]) / self.noise
        return deviations - self.solve(deviations).div_(diagonal)

    def rescaled(self, centre: Tensor, scale: Tensor) -> "Gaussian":
        """The distribution of (y - centre) / scale."""
        return Gaussian((self.mean - centre) / scale, self.loadings / scale.mT, self.noise / scale.square())


def from_moments(
    mean: Tensor, rows: Tensor, rest: Tensor | float, size: Tensor, last: Gaussian | None = None
) -> Gaussian:
    """For the covariance S = rows' rows + diag(rest) of `size` rows: (1 - s) S + s diag(S), or else its factors."""
    p = mean.shape[2]
    variances = sum_of_squares(rows) + rest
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
