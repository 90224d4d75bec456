"""The linear mixed model, in which each row's site is a reading of its factors with known error.

With z_i = f_i + R_i u + S e_i, where a subject's u and a row's e are standard normal, and with sites (h_i, J_i):

    M_i = S (I + S' J_i S)^-1 S'            what the row leaves unknown of z_i, given u
    A_i = I - M_i J_i                       how its mean follows f_i + R_i u
    Cov(u) = (I + sum R_i' J_i A_i R_i)^-1,    E u = Cov(u) sum R_i' A_i' (h_i - J_i f_i)

That is exact for each subject, and holds where a variance is 0. The rows' small matrices are stacked along the last
axis, as (B, i, j, n), where their products are several times as fast as BLAS's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.priors import Marginals, Sites
from fsdam.engine.numerics.regression import inverses_and_log_determinants


class Subjects(NamedTuple):
    """Rows in order of their subjects."""

    of_row: Tensor  # (n,) numbered from 0
    size: int
    slopes: Tensor  # (n, r): 1 and the covariates with random slopes; r is 0 if there is no random part

    def rows(self, rows: slice | Tensor) -> Subjects:
        present, of_row = self.of_row[rows].unique_consecutive(return_inverse=True)
        return Subjects(of_row, len(present), self.slopes[rows])

    def sums(self, values: Tensor) -> Tensor:
        """From (..., n) to (..., subjects)."""
        return values.new_zeros(*values.shape[:-1], self.size).scatter_add_(-1, self.of_row.expand_as(values), values)

    def spread(self, values: Tensor) -> Tensor:
        """From (..., subjects) to (..., n)."""
        return values.gather(-1, self.of_row.expand(*values.shape[:-1], -1))


def stacked(values: Tensor, columns: int = 1) -> Tensor:
    """From (B, n, i j) to (B, i, j, n)."""
    return values.mT.unflatten(1, (-1, columns)).contiguous()


def by_row(matrices: Tensor) -> Tensor:
    """And back."""
    return matrices.flatten(1, 2).mT.contiguous()


def product(a: Tensor, b: Tensor) -> Tensor:
    total = a[:, :, :1] * b[:, None, 0]
    for k in range(1, a.shape[2]):
        total.addcmul_(a[:, :, k, None], b[:, None, k])
    return total


def transposed(matrices: Tensor) -> Tensor:
    return matrices.transpose(1, 2)


def _inverse_of_one_plus_(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """And its log determinant."""
    matrices.diagonal(dim1=1, dim2=2).add_(1)
    inverses, log_determinants = inverses_and_log_determinants(matrices.movedim(3, 1))
    return inverses.movedim(1, 3).contiguous(), log_determinants


class Solved(NamedTuple):
    q: Marginals
    weights: Tensor  # (B, m, m, n): J A, the precision of a row's reading given u
    reads: Tensor  # (B, m, d, n): J A R
    effects: Tensor  # (B, d, 1, subjects): E u
    covariance: Tensor  # (B, d, d, subjects): Cov(u)


@dataclass(frozen=True)
class Mixed:
    """A `Prior` for some whole subjects' rows."""

    means: Tensor  # (B, n, m): f
    between: Tensor  # (B, r, m, d): R_i = sum_k slopes_ik between_k
    within: Tensor  # (B, m, m): S
    subjects: Subjects

    @cached_property
    def design(self) -> Tensor:
        """R, (B, m, d, n)."""
        return (self.between.flatten(2).mT @ self.subjects.slopes.T).unflatten(1, self.between.shape[2:])

    @cached_property
    def _squared(self) -> Tensor:
        """S x S, which gives S' J S of all rows at once: vec(S' J S) = (S x S)' vec(J)."""
        return (self.within[:, :, None, :, None] * self.within[:, None, :, None, :]).flatten(3).flatten(1, 2)

    def together(self, values: Tensor) -> Tensor:
        return self.subjects.spread(self.subjects.sums(values.mT)).mT

    def rows(self, rows: Tensor) -> Mixed:
        return Mixed(self.means[:, rows], self.between, self.within, self.subjects.rows(rows))

    def marginals(self, sites: Sites) -> Marginals:
        return self.solve(sites).q

    def solve(self, sites: Sites) -> Solved:
        m, subjects, design = self.means.shape[2], self.subjects, self.design
        f, h, precision = stacked(self.means), stacked(sites.shift), stacked(sites.precision, m)
        inverse, log_determinants = _inverse_of_one_plus_(
            (self._squared.mT @ precision.flatten(1, 2)).view_as(precision)
        )
        covariance = (self._squared @ inverse.flatten(1, 2)).view_as(precision)
        left = h - product(precision, f)
        moves = product(covariance, left)
        # The log of the integral of the prior times the sites, in each row's part.
        log_mass = ((h + left) * f + left * moves).sum((1, 2)).sub_(log_determinants).div_(2)
        following = product(covariance, precision).neg_()
        following.diagonal(dim1=1, dim2=2).add_(1)
        mean, weights = f + moves, product(precision, following)
        reads, effects, spread = (
            design,
            f.new_zeros(len(f), 0, 1, subjects.size),
            f.new_zeros(len(f), 0, 0, subjects.size),
        )
        if design.shape[2]:
            follows, reads = product(following, design), product(weights, design)
            spread, log_determinants = _inverse_of_one_plus_(subjects.sums(product(transposed(design), reads)))
            scores = subjects.sums(product(transposed(follows), left))
            effects = product(spread, scores)
            mean += product(follows, subjects.spread(effects))
            covariance += product(product(follows, subjects.spread(spread)), transposed(follows))
            of_subjects = ((scores * effects).sum((1, 2)) - log_determinants) / 2
            log_mass += subjects.spread(of_subjects / subjects.of_row.bincount())
        # KL(q || prior) = E_q log sites - log mass
        expected = (mean * (h - product(precision, mean) / 2)).sum((1, 2)) - (precision * covariance).sum((1, 2)) / 2
        q = Marginals(by_row(mean), by_row(covariance), (expected - log_mass)[..., None])
        return Solved(q, weights, reads, effects, spread)

    def gradient(self, sites: Sites, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of the weighted bound, in `means`, `between` and `within`. With a = h - J E z, a row's parts are

        a,    a E u' - J Cov(z, u),    (a a' - J + J Cov(z) J) S
        """
        (mean, covariance, _), _, reads, effects, spread = self.solve(sites)
        m, subjects = mean.shape[2], self.subjects
        precision = stacked(sites.precision, m)
        a = stacked(sites.shift) - product(precision, stacked(mean))
        by_rows = (
            product(product(precision, stacked(covariance, m)), precision).sub_(precision).addcmul_(a, transposed(a))
        )
        by_within, by_between = (by_rows.flatten(1, 2) @ weights).view_as(self.within) @ self.within, self.between
        if reads.shape[2]:
            by_design = a * transposed(subjects.spread(effects)) - product(reads, subjects.spread(spread))
            by_between = (by_design.flatten(1, 2) @ (subjects.slopes * weights)).mT.reshape(self.between.shape)
        return by_row(a) * weights, by_between, by_within

    def information(self, solved: Solved, x: Tensor, weights: Tensor) -> Tensor:
        """X' V^-1 X of generalised least squares, for one member and terms x (n, k): (k m, k m)."""
        (k, m), rooted = (x.shape[1], self.means.shape[2]), (x * weights[0].sqrt()).T.contiguous()
        total = ((rooted * solved.weights[0, :, :, None]) @ rooted.T).permute(2, 0, 3, 1).reshape(k * m, k * m)
        if solved.reads.shape[2]:
            shared = torch.cat([self.subjects.sums(term * solved.reads) for term in rooted], 1)
            total = total - product(shared, solved.covariance)[0].flatten(1) @ shared[0].flatten(1).T
        return total

    def whitened(self, solved: Solved, changes: Tensor) -> Tensor:
        """V^-1 times some changes (1, m, c, n) in the means."""
        direct = product(solved.weights, changes)
        if not solved.reads.shape[2]:
            return direct
        effects = product(solved.covariance, self.subjects.sums(product(transposed(solved.reads), changes)))
        return direct - product(solved.reads, self.subjects.spread(effects))
