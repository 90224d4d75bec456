"""A row's q(z): the factors' prior times a site, exp(shift . z - z' precision z / 2), for what its cells say."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import inverses_and_log_determinants


class Sites(NamedTuple):
    shift: Tensor  # (B, n, m)
    precision: Tensor  # (B, n, m^2)
    length: Tensor  # (B, n, 1): of the row's next step, at most 1


class Marginals(NamedTuple):
    """Each row's q."""

    mean: Tensor  # (B, n, m)
    covariance: Tensor  # (B, n, m^2)
    divergence: Tensor  # (B, n, 1): its part of KL(q || prior); NaN if the sites give no distribution


def moments(q: Marginals, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (B, 1, m) and covariance (B, m, m) of z, over the rows and their posteriors."""
    mean, m = weights.mT @ q.mean, q.mean.shape[2]
    return mean, (weights.mT @ q.covariance).view(-1, m, m) + (q.mean - mean).mT @ ((q.mean - mean) * weights)


class Prior(Protocol):
    """The distribution of some rows' factors."""

    def marginals(self, sites: Sites) -> Marginals: ...

    def together(self, values: Tensor) -> Tensor:
        """For each row, the sum of `values` (B, n, 1) over all the rows that it is not independent of."""

    def rows(self, rows: Tensor) -> Prior:
        """Of some rows, which are independent of the rest."""


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each row's flattened matrix (B, n, m^2) times its vector."""
    return (matrices.unflatten(2, (-1, vectors.shape[2])) @ vectors[..., None])[..., 0]


class StandardNormal:
    """Independent rows, each N(0, I)."""

    def marginals(self, sites: Sites) -> Marginals:
        m = sites.shift.shape[2]
        precision = sites.precision.unflatten(2, (m, m)) + torch.eye(
            m, dtype=sites.shift.dtype, device=sites.shift.device
        )
        covariance, log_determinant = inverses_and_log_determinants(precision)
        mean = times(covariance := covariance.flatten(2), sites.shift)
        # KL = (|mean|^2 + trace(covariance) - m + log det precision) / 2
        squares = torch.addcmul(covariance[..., :: m + 1], mean, mean).sum(2)
        return Marginals(mean, covariance, squares.add_(log_determinant).sub_(m).div_(2)[..., None])

    def together(self, values: Tensor) -> Tensor:
        return values

    def rows(self, rows: Tensor) -> StandardNormal:
        return self


def some_rows[Tree](parts: Tree, rows: Tensor) -> Tree:
    """Of tensors (B, n, any)."""
    return combine(lambda part: part[0].index_select(0, rows)[None] if len(part) == 1 else part[:, rows], parts)
