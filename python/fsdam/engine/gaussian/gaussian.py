"""The linear picture of a row, y = mean + loadings u + noise with u ~ N(0, I), and its fit to a covariance."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.lowrank import LowRank, affordable_rank, sum_of_squares
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import Scaling

# Shares of a marker's variance. From a first noise of a half, triplicates in 80 rows lose a third of their factors.
FIRST_NOISE, LEAST_NOISE = 0.25, 0.002
FIRST_STEPS = 3  # from that noise; after them, each round of EM takes one


class Gaussian(NamedTuple):
    mean: Tensor  # (B, 1, p); or (B, n, p), where covariates move it
    covariance: LowRank

    def rescaled(self, scaling: Scaling) -> Gaussian:
        return Gaussian(scaling.apply(self.mean), self.covariance.rescaled(scaling.scale))

    def shifted(self, offset: Tensor | None) -> Gaussian:
        return self if offset is None else self._replace(mean=self.mean + offset)


class Shrunk(NamedTuple):
    """A shrunken covariance, and the noise and axes from which the next step of its factor analysis starts."""

    covariance: LowRank
    noise: Tensor
    axes: Tensor


def shrink(sample: LowRank, size: Tensor, detail: Tensor | float = 1.0, last: Shrunk | None = None) -> Shrunk:
    """The covariance S of `size` rows, drawn towards a factor analysis whose rank the data choose.

    Given the noise variances psi, the likeliest loadings are the axes of psi^-1/2 S psi^-1/2, each with its
    eigenvalue l less 1. With g = p / n, noise alone gives eigenvalues up to the edge (1 + sqrt g)^2 (Marchenko and
    Pastur), and where g > 1 it adds about g to each. So a factor has the variance

        (l - max(1, g)) taper,    where the taper rises from 0 at the edge to 1 at sqrt g beyond it,

    and psi is what the factors leave of each marker. Real panels have more structure than any such model, so the result
    is (1 - r) factors + r S, with r = detail (1 - g)^3. On twelve real tables that lowers imputation's error by 7%.
    """
    sample, variances = sample.compact(), sample.variances() + NEGLIGIBLE
    p, rank = variances.shape[2], affordable_rank(variances.shape[2])
    ratio = p / size
    noise, axes = (FIRST_NOISE * variances, None) if last is None else last[1:]
    for _ in range(FIRST_STEPS if last is None else 1):
        root = noise.sqrt()
        axes = sample.principal_axes(rank, root, axes)
        squares = axes.square()
        eigenvalues = squares.sum(1, keepdim=True).clamp_min(NEGLIGIBLE)
        taper = ((eigenvalues - (1 + ratio.sqrt()).square()) / ratio.sqrt()).clamp(0, 1)
        factors = (eigenvalues - ratio.clamp_min(1)).clamp_min(0) * taper
        # Each marker's share of noise is estimated as if one more row had shown the markers' mean share.
        left = (1 - (factors / eigenvalues) @ squares.mT * noise / variances).clamp_min(0)
        noise = variances * torch.lerp(left, left.mean(2, keepdim=True), 1 / (size + 1)).clamp_min(LEAST_NOISE)
    assert axes is not None
    # The diagonal takes what all axes share, so that r = 0 leaves the factors alone. Otherwise the least axis must keep
    # a loading too: the E-step is exact only along the loadings, and EM would shrink that axis to nothing.
    r = detail * (1 - ratio).clamp_min(0) ** 3
    blended = torch.lerp(1 + factors, eigenvalues, r)
    least = blended.amin(2, keepdim=True).clamp_max(1) * (1 - r / 2)
    q = max(1, int((blended > least).sum(2).max()))
    loadings = axes[..., :q] * ((blended - least) / eigenvalues)[..., :q].sqrt() * root.mT
    diagonal = (variances - sum_of_squares(loadings.mT)).maximum(least * noise / 2)
    return Shrunk(LowRank(loadings, diagonal), noise, axes)
