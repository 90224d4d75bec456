"""Covariances of the form L L' + diag(d), with which a product costs time in proportion to the variables."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.blocks import blocks, over_blocks
from fsdam.engine.machine.runtime import argsort, empty, empty_like, tensor

from .regression import NEGLIGIBLE, factor


def sum_of_squares(values: Tensor, weights: Tensor | None = None) -> Tensor:
    """Of each column, (B, 1, p), with these row weights. The squares of a large table are never held whole."""

    def term(rows: slice) -> Tensor:
        squares = values[:, rows].square()
        return squares.sum(1, keepdim=True) if weights is None else torch.bmm(weights[:, rows].mT, squares)

    terms = over_blocks(term, blocks(values.shape[1], values.shape[2], values.device), values.device)
    return sum(terms, next(terms))


class LowRank(NamedTuple):
    """S = loadings loadings' + diag(diagonal). A table's own covariance has a column of loadings for each row."""

    loadings: Tensor  # (B, p, q)
    diagonal: Tensor  # (B, 1, p)

    @classmethod
    def of_rows(cls, rows: Tensor, plus: LowRank | None = None) -> LowRank:
        """rows' rows, for rows (B, n, p), plus another covariance."""
        if plus is None:
            return cls(rows.mT, torch.zeros_like(rows[:, :1]))
        both = empty((len(rows), rows.shape[1] + plus.loadings.shape[2], rows.shape[2]), rows.device)
        return cls(torch.cat([rows, plus.loadings.mT], 1, out=both).mT, plus.diagonal)

    @classmethod
    def of_table(cls, y: Tensor, weights: Tensor, plus: LowRank | None = None) -> LowRank:
        """The covariance of rows whose weights sum to 1, plus another."""
        covariance = cls.of_rows(empty_like(y).copy_(y) if plus is None else y, plus)
        covariance.loadings.mT[:, : y.shape[1]].sub_(weights.mT @ y).mul_(weights.sqrt())
        return covariance

    def variances(self) -> Tensor:
        return sum_of_squares(self.loadings.mT) + self.diagonal

    def dense(self) -> Tensor:
        return torch.baddbmm(torch.diag_embed(self.diagonal[:, 0]), self.loadings, self.loadings.mT)

    def times(self, vectors: Tensor) -> Tensor:
        """S @ vectors, for vectors (B, p, k). Thin products are faster with the long side last."""
        return torch.baddbmm(vectors.mT * self.diagonal, vectors.mT @ self.loadings, self.loadings.mT).mT

    def plus(self, other: LowRank) -> LowRank:
        return LowRank(torch.cat([self.loadings, other.loadings], 2), self.diagonal + other.diagonal)

    def rescaled(self, scale: Tensor) -> LowRank:
        """The covariance of y / scale."""
        return LowRank(self.loadings / scale.mT, self.diagonal / scale.square())

    def compact(self) -> LowRank:
        """The same matrix, with no more columns than variables."""
        _, p, q = self.loadings.shape
        return self if q <= p else self._replace(loadings=factor(self.loadings @ self.loadings.mT))

    def gains(self) -> Tensor:
        """With y = loadings u + noise, E[u | y] = gains y = (I + W' loadings)^-1 W' y, where W = loadings / d."""
        scaled = self.loadings.mT / self.diagonal
        information = scaled @ self.loadings
        information.diagonal(dim1=1, dim2=2).add_(1)
        return torch.cholesky_inverse(factor(information)) @ scaled

    def precisions(self) -> Tensor:
        """The diagonal of S^-1, (B, 1, p)."""
        return (1 - (self.gains() * self.loadings.mT).sum(1, keepdim=True)) / self.diagonal

    def solve(self, rows: Tensor) -> Tensor:
        """rows @ S^-1, by Woodbury's identity."""
        return (rows / self.diagonal).baddbmm_(rows @ (self.loadings / self.diagonal.mT), self.gains(), alpha=-1)

    def principal_axes(self, most: int, scale: Tensor | None = None, near: Tensor | None = None) -> Tensor:
        """The leading axes (B, p, most) of the covariance of y / scale, each as long as its standard deviation.

        Of many variables they are found by subspace iteration: one step from `near`, or else three from random axes.
        """
        if self.loadings.shape[1] <= 2 * most:
            whole = self.dense() if scale is None else self.dense() / scale / scale.mT
            variances, axes = torch.linalg.eigh(whole)
            return (axes * variances.clamp_min(0).sqrt()[:, None]).flip(2)[..., :most]
        unit = torch.ones_like(self.diagonal.mT) if scale is None else scale.mT
        axes = self._random_axes(most) / unit if near is None else near
        for _ in range(3 if near is None else 1):
            probes = torch.nn.functional.normalize(axes, dim=1)
            axes = nystrom(probes, self.times(probes / unit) / unit)
            axes = axes @ torch.linalg.eigh(axes.mT @ axes).eigenvectors.flip(2)
        return axes

    def _random_axes(self, count: int) -> Tensor:
        """Random sums of the loadings' columns.

        The numbers go to the columns by their rank in length, and by their side of the longest, so that neither the
        order of a table's rows nor the signs of its variables matter.
        """
        rows = self.loadings.mT
        order = argsort(rows.norm(dim=2))
        sides = sign_of(rows @ rows.take_along_dim(order[:, -1:, None], 1).mT)
        numbers = tensor(np.random.default_rng(0).standard_normal((rows.shape[1], count)), rows.device)
        return ((numbers[(rows.shape[1] - 1) - argsort(order)] * sides).mT @ rows).mT

    def leading(self, most: int) -> LowRank:
        """The same variances, with the covariances of the `most` leading axes alone."""
        axes = self.principal_axes(most)
        return LowRank(axes, (self.variances() - sum_of_squares(axes.mT)).clamp_min(0))


def nystrom(probes: Tensor, image: Tensor) -> Tensor:
    """Loadings L of the least covariance that has S's `image` S X of the `probes` X: L L' = S X (X' S X)^-1 X' S."""
    values, axes = torch.linalg.eigh(probes.mT @ image)
    kept = values > NEGLIGIBLE * values[:, -1:].clamp_min(NEGLIGIBLE)
    return ((axes * values.rsqrt().where(kept, 0)[:, None]).mT @ image.mT).mT


def affordable_rank(p: int) -> int:
    """The most axes that stand for p variables: 129 of 150, 50 of 1,000, and 16 of 10,000 or more.

    Conditioning a row on q axes costs p q^2. The rank falls by one at a time, so no answer jumps with p.
    """
    return min(p, max(16, math.isqrt(2_500_000 // p)))


def sign_of(values: Tensor) -> Tensor:
    """The sign, with +1 for 0."""
    return torch.ones_like(values).masked_fill_(values < 0, -1)


def outer_products(vectors: Tensor) -> Tensor:
    """v v' of each row, flattened: (B, n, q) -> (B, n, q^2)."""
    return (vectors[..., None] * vectors[:, :, None]).flatten(2)
