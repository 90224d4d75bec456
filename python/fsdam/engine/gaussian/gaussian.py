"""The linear picture of a row, y = mean + loadings u + noise with u ~ N(0, I), and its fit to a covariance."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.lowrank import LowRank, affordable_rank, sum_of_squares
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import Scaling

# Shares of a marker's variance. From a first noise of a half, triplicates in 80 rows lose a third of their factors.
FIRST_NOISE, LEAST_NOISE = 0.25, 0.002
FIRST_STEPS = 5  # from that noise; after them, each round of EM takes one


class Gaussian(NamedTuple):
    mean: Tensor  # (B, 1, p); or (B, n, p), where covariates move it
    covariance: LowRank

    def rescaled(self, scaling: Scaling) -> "Gaussian":
        return Gaussian(scaling.apply(self.mean), self.covariance.rescaled(scaling.scale))

    def shifted(self, offset: Tensor | None) -> "Gaussian":
        return self if offset is None else self._replace(mean=self.mean + offset)


class Factored(NamedTuple):
    """A factor analysis, and the axes from which its next step starts."""

    covariance: LowRank
    axes: Tensor


def factor_analysis(sample: LowRank, size: Tensor, last: Factored | None = None) -> Factored:
    """Factors of the covariance S of `size` rows: as many as stand out from chance, so that the data choose the rank.

    Given the noise variances psi, the likeliest loadings are the axes of psi^-1/2 S psi^-1/2, each with its
    eigenvalue l less 1. With g = p / n, noise alone gives eigenvalues up to the edge (1 + sqrt g)^2 (Marchenko and
    Pastur), and where g > 1 it adds about g to each. So a factor has the variance

        (l - max(1, g)) taper,    where the taper rises from 0 at the edge to 1 at sqrt g beyond it,

    and psi is what the factors leave of each marker. The taper lets a factor in gradually as the rows grow.
    """
    sample, variances = sample.compact(), sample.variances() + NEGLIGIBLE
    p, rank = variances.shape[2], affordable_rank(variances.shape[2])
    ratio = p / size
    edge = (1 + ratio.sqrt()).square()
    noise, axes = (FIRST_NOISE * variances, None) if last is None else (last.covariance.diagonal, last.axes)
    for _ in range(FIRST_STEPS if last is None else 1):
        root = noise.sqrt()
        axes = sample.principal_axes(rank, root, axes)
        eigenvalues = sum_of_squares(axes).clamp_min(NEGLIGIBLE)
        taper = ((eigenvalues - edge) / ratio.sqrt()).clamp(0, 1)
        kept = (1 - ratio.clamp_min(1) / eigenvalues).clamp_min(0) * taper
        q = max(1, int(kept.count_nonzero(2).max()))
        loadings = axes[..., :q] * kept[..., :q].sqrt() * root.mT
        # Each marker's share of noise is estimated as if one more row had shown the markers' mean share.
        left = (1 - sum_of_squares(loadings.mT) / variances).clamp_min(0)
        noise = variances * torch.lerp(left, left.mean(2, keepdim=True), 1 / (size + 1)).clamp_min(LEAST_NOISE)
    assert axes is not None
    return Factored(LowRank(loadings, noise), axes)
