"""The linear mixed model, in which each row's site is a reading of its factors with known error.

With z_i = f_i + R_i u + S e_i, where a subject's u and a row's e are standard normal, and with sites (h_i, J_i):

    M_i = S (I + S' J_i S)^-1 S'            what the row leaves unknown of z_i, given u
    A_i = I - M_i J_i                       how its mean follows f_i + R_i u
    Cov(u) = (I + sum R_i' J_i A_i R_i)^-1,    E u = Cov(u) sum R_i' A_i' (h_i - J_i f_i)

That is exact for each subject, and holds where a variance is 0.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.posterior import Marginals, Sites, times
from fsdam.engine.numerics.regression import inverses_and_log_determinants


class Subjects(NamedTuple):
    """Rows in order of their subjects."""

    of_row: Tensor  # (n,) numbered from 0
    size: int
    slopes: Tensor  # (n, r): 1 and the covariates with random slopes; r is 0 if there is no random part

    def rows(self, rows: slice | Tensor) -> "Subjects":
        present, of_row = self.of_row[rows].unique_consecutive(return_inverse=True)
        return Subjects(of_row, len(present), self.slopes[rows])

    def sums(self, values: Tensor) -> Tensor:
        """From (B, n, ...) to (B, subjects, ...)."""
        rows = values.transpose(0, 1)  # adding along the first axis is several times as fast
        return rows.new_zeros(self.size, *rows.shape[1:]).index_add_(0, self.of_row, rows.contiguous()).transpose(0, 1)

    def spread(self, values: Tensor) -> Tensor:
        """From (B, subjects, ...) to (B, n, ...)."""
        return values.index_select(1, self.of_row)


class Solved(NamedTuple):
    q: Marginals
    weights: Tensor  # (B, n, m, m): J A, the precision of a row's reading given u
    follows: Tensor  # (B, n, m, d): A R
    reads: Tensor  # (B, n, m, d): J A R
    effects: Tensor  # (B, subjects, d): E u
    covariance: Tensor  # (B, subjects, d, d): Cov(u)


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b for each row's small matrices, several times as fast as BLAS is on those."""
    total = a[..., :1] * b[..., :1, :]
    for k in range(1, a.shape[-1]):
        total.addcmul_(a[..., k : k + 1], b[..., k : k + 1, :])
    return total


class Mixed(NamedTuple):
    """A `Prior` for some whole subjects' rows."""

    means: Tensor  # (B, n, m): f
    between: Tensor  # (B, r, m, d): R_i = sum_k slopes_ik between_k
    within: Tensor  # (B, m, m): S
    subjects: Subjects

    def together(self, values: Tensor) -> Tensor:
        return self.subjects.spread(self.subjects.sums(values))

    def marginals(self, sites: Sites) -> Marginals:
        return self.solve(sites).q

    def solve(self, sites: Sites) -> Solved:
        (members, n, m), subjects, f, h = self.means.shape, self.subjects, self.means, sites.shift
        # S' J S and S K S' of all rows at once: vec(S' J S) = (S x S)' vec(J).
        both = (self.within[:, :, None, :, None] * self.within[:, None, :, None, :]).reshape(members, m * m, m * m)
        inner = sites.precision @ both
        inner[..., :: m + 1] += 1
        inverse, log_determinants = inverses_and_log_determinants(inner.unflatten(2, (m, m)))
        unknown, precision = inverse.flatten(2) @ both.mT, sites.precision.unflatten(2, (m, m))
        left = h - times(sites.precision, f)
        moves = times(unknown, left)
        # log of the integral of the prior times the sites, in each row's part
        log_mass = ((h + left) * f + left * moves).sum(2).sub_(log_determinants).div_(2)
        following = torch.eye(m, dtype=f.dtype, device=f.device) - product(unknown.unflatten(2, (m, m)), precision)
        mean, covariance, weights = f + moves, unknown, product(precision, following)
        design = (subjects.slopes @ self.between.flatten(2)).unflatten(2, self.between.shape[2:])
        follows = reads = design
        effects, spread = f.new_zeros(members, subjects.size, 0), f.new_zeros(members, subjects.size, 0, 0)
        if design.shape[3]:
            follows, reads = product(following, design), product(weights, design)
            information = subjects.sums(product(design.mT, reads))
            information.diagonal(dim1=2, dim2=3).add_(1)
            spread, log_determinants = inverses_and_log_determinants(information)
            scores = subjects.sums((follows * left[..., None]).sum(2))
            effects = (spread * scores[:, :, None]).sum(3)
            mean = mean + (follows * subjects.spread(effects)[:, :, None]).sum(3)
            covariance = covariance + product(product(follows, subjects.spread(spread)), follows.mT).flatten(2)
            of_subjects = ((scores * effects).sum(2) - log_determinants) / 2
            log_mass += subjects.spread(of_subjects / subjects.of_row.bincount())
        # KL(q || prior) = E_q log sites - log mass
        expected = (mean * (h - times(sites.precision, mean) / 2)).sum(2) - (sites.precision * covariance).sum(2) / 2
        return Solved(
            Marginals(mean, covariance, (expected - log_mass)[..., None]), weights, follows, reads, effects, spread
        )

    def gradient(self, sites: Sites, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of the weighted bound, in `means`, `between` and `within`. With a = h - J E z, a row's parts are

        a,    a E u' - J Cov(z, u),    (a a' - J + J Cov(z) J) S
        """
        (mean, covariance, _), _, _, reads, effects, spread = self.solve(sites)
        m, subjects = mean.shape[2], self.subjects
        a, precision = sites.shift - times(sites.precision, mean), sites.precision.unflatten(2, (m, m))
        curvature = product(product(precision, covariance.unflatten(2, (m, m))), precision) - precision
        by_within = ((a * weights).mT @ a + (weights.mT @ curvature.flatten(2)).view(-1, m, m)) @ self.within
        if not reads.shape[3]:
            return a * weights, self.between, by_within
        by_design = a[..., None] * subjects.spread(effects)[:, :, None] - product(reads, subjects.spread(spread))
        return a * weights, ((subjects.slopes * weights).mT @ by_design.flatten(2)).view_as(self.between), by_within

    def information(self, sites: Sites, x: Tensor, weights: Tensor) -> Tensor:
        """X' V^-1 X of generalised least squares, for one member and terms x (n, k): (k m, k m)."""
        solved, subjects, (k, m) = self.solve(sites), self.subjects, (x.shape[1], self.means.shape[2])
        own = (x.T @ (x[..., None] * (solved.weights[0].flatten(1) * weights[0])[:, None]).flatten(1)).view(k, k, m, m)
        total = own.transpose(1, 2).reshape(k * m, k * m)
        if solved.reads.shape[3]:
            shared = subjects.sums((x * weights[0].sqrt())[None, :, :, None, None] * solved.reads[:, :, None]).flatten(
                2, 3
            )[0]
            total = (
                total - (shared @ solved.covariance[0]).transpose(0, 1).flatten(1) @ shared.transpose(0, 1).flatten(1).T
            )
        return total

    def whitened(self, sites: Sites, changes: Tensor) -> Tensor:
        """V^-1 times each of some changes (c, n, m) in one member's means."""
        solved = self.solve(sites)
        direct = (solved.weights * changes[:, :, None]).sum(3)
        if not solved.reads.shape[3]:
            return direct
        effects = (solved.covariance * self.subjects.sums((solved.reads * changes[..., None]).sum(2))[:, :, None]).sum(
            3
        )
        return direct - (solved.reads * self.subjects.spread(effects)[:, :, None]).sum(3)
