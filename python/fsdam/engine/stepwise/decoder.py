"""The monotone decoder's output weights: a ridge regression with a sign constraint.

    y_j = C a_j + X b_j + error,    C = [1, earlier scores],    X = [units, new score]

minimises the mean squared error of variable j's observed cells plus ridge * b_j' R b_j, where all of b_j
that depends on the new score has one sign. C is regressed out of X and y first, so the size of the
system does not grow with the number of components.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.autoencoder.networks import Network, tanh_units
from fsdam.engine.machine.runtime import empty_like
from fsdam.engine.numerics.lowrank import sum_of_squares
from fsdam.engine.numerics.regression import NEGLIGIBLE, Equations, factor, signed_ridge
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import TINY, conjugate_gradients

from .constants import MANY_ROWS, NEARLY_COMPLETE, RIDGE, RIDGE_RANGE, TREND_PENALTY
from .earlier import Earlier, score_variance
from .units import Layout


class Decoded(NamedTuple):
    """A decoder, and how it fares on the rows that it was fitted to."""

    decoder: Network
    hidden: Tensor  # (B, n, k): its units
    residuals: Tensor  # (B, n, p), 0 in the gaps
    errors: Tensor  # (B, 1, p), over the observed cells
    directions: Tensor  # (B, 1, p)


class Regression(NamedTuple):
    """The regression for one choice of the new score."""

    sample: Sample
    earlier: Earlier
    w_in: Tensor
    b_in: Tensor
    n_free: int  # leading columns of X that do not depend on the new score
    hidden: Tensor  # (B, n, k): the units
    trends: Tensor  # (B, m, k + 1): the coefficients of X on C
    design: Tensor  # (B, n, k + 1): X with C regressed out
    gram: Tensor  # X'WX
    cross: Tensor  # X'Wy
    roughness: Tensor  # R

    @classmethod
    def of(cls, sample: Sample, earlier: Earlier, layout: Layout, score: Tensor) -> Regression:
        w_in, b_in = layout.with_knots(score)
        hidden = tanh_units(torch.cat([earlier.scores, score], 2), w_in, b_in)
        trends, design = earlier.regress_out_(torch.cat([hidden, score], 2))
        weighted = (design * sample.weights).mT
        gram, cross = weighted @ design, _products(weighted, earlier.remainder)
        # R = diag(steepness^2) + TREND_PENALTY T'T, with T the units' covariances with the scores: units
        # pay for any linear trend that they take over, because beyond the data they level off.
        covariances = torch.cat([trends[:, 1:] * score_variance(sample.weights), gram[:, -1:]], 1)[..., :-1]
        steepness = torch.diag_embed(w_in.square().sum(1))
        roughness = pad(torch.baddbmm(steepness, covariances.mT, covariances, alpha=TREND_PENALTY), (0, 1, 0, 1))
        return cls(sample, earlier, w_in, b_in, layout.n_free, hidden, trends, design, gram, cross, roughness)

    @property
    def loadings(self) -> Tensor:
        """The variables' covariances with the new score, (B, 1, p)."""
        return self.cross[:, -1:]

    def choose_ridge(self, unit: Tensor, copies: Tensor) -> Tensor:
        """The multiple of `unit` that best predicts each row from the others, without the sign constraint.

        `copies` (B, n, 1) is the weight of each row together with its duplicates, which are left out with
        it. The variables' errors are summed as logs; otherwise those that the scores do not explain, which
        want a strong ridge, would flatten the curves of the others.
        """
        ridges = RIDGE * unit * RIDGE_RANGE ** unit.new_tensor([-1, 0, 1])[:, None, None, None]
        estimate = self._generalised_errors if max(self.sample.y.shape[1:]) > MANY_ROWS else self._left_out_errors
        errors = estimate(factor(self.gram + ridges * self.roughness), copies)
        # The lowest point of the parabola through the three: a choice among them would jump with the data.
        weak, middle, strong = errors.clamp_min(NEGLIGIBLE).log().sum(3, keepdim=True)
        lowest = (weak - strong) / (2 * (weak - 2 * middle + strong)).clamp_min(NEGLIGIBLE)
        return RIDGE * unit * RIDGE_RANGE ** lowest.clamp(-1, 1)

    def _left_out_errors(self, lower: Tensor, copies: Tensor) -> Tensor:
        """Each variable's, (ridges, B, 1, p), from the Cholesky factors of X'WX + ridge R."""
        sample, earlier = self.sample, self.earlier
        whitened = torch.linalg.solve_triangular(lower.mT, self.design, upper=True, left=False)
        coefficients = torch.linalg.solve_triangular(lower, self.cross, upper=False)
        # left-out residual = residual / (1 - h),  h = w (c' (C'WC)^-1 c + x' (X'WX + ridge R)^-1 x)
        linear = 1 + earlier.scores.square().sum(2, keepdim=True) / score_variance(sample.weights)
        leverage = copies * (linear + whitened.norm(dim=3, keepdim=True).square())
        inflated = (sample.weights / (1 - leverage).square().clamp_min(NEGLIGIBLE)).mT
        errors = [
            weights @ sample.mask_(torch.baddbmm(earlier.remainder, design, slopes, alpha=-1).square_())
            for weights, design, slopes in zip(inflated, whitened, coefficients, strict=True)
        ]
        return torch.stack(errors) / sample.coverage.clamp_min(TINY)

    def _generalised_errors(self, lower: Tensor, copies: Tensor) -> Tensor:
        """The same by generalised cross-validation on the filled table: error / (1 - mean h)^2."""
        sample, inverse = self.sample, torch.cholesky_inverse(lower)
        # With b = inverse X'Wy, the regression explains b' (2 X'Wy - X'WX b).
        hat = inverse @ self.gram
        explained = ((2 * inverse - hat @ inverse) @ self.cross).mul_(self.cross).sum(2, keepdim=True)
        freedom = hat.diagonal(dim1=2, dim2=3).sum(2) + self.earlier.design.shape[2]
        leverage = freedom[..., None, None] * sample.mean(copies)
        return (sum_of_squares(self.earlier.remainder, sample.weights) - explained) / (1 - leverage).clamp_min(
            NEGLIGIBLE
        ) ** 2

    def solve(self, ridge: Tensor, signs: Tensor) -> Decoded:
        """`signs` (1, 1, p) is +1 or -1 to enforce a direction, 0 for none, and NaN to learn it."""
        gram, cross = self.gram + ridge * self.roughness, self.cross
        slopes, remainder = self.earlier.slopes, self.earlier.remainder
        if self.sample.seen is not None and (sparse := self.sample.coverage < NEARLY_COMPLETE).any():
            # The constraint takes each variable's own solution to the nearest monotone one, over all rows.
            on_earlier, on_design = self._observed_least_squares(ridge, sparse.any(0)[0])
            on_earlier = on_earlier * sparse
            slopes, cross = slopes + on_earlier, (gram @ on_design).where(sparse, cross)
            remainder = torch.baddbmm(remainder, self.earlier.design, on_earlier, alpha=-1)
        coefficients, directions = signed_ridge(Equations(gram, cross), self.n_free, signs)
        residuals = torch.baddbmm(remainder, self.design, coefficients, alpha=-1, out=empty_like(remainder))
        residuals = self.sample.mask_(residuals)
        on_units, on_new_score = coefficients.tensor_split([-1], 1)
        intercept, on_scores = torch.baddbmm(slopes, self.trends, coefficients, alpha=-1).tensor_split([1], 1)
        decoder = Network(self.w_in, self.b_in, on_units, intercept, torch.cat([on_scores, on_new_score], 1))
        return Decoded(decoder, self.hidden, residuals, self.sample.variances(residuals), directions)

    def _observed_least_squares(self, ridge: Tensor, wanted: Tensor) -> tuple[Tensor, ...]:
        """The coefficients on C and on X for the observed cells of each `wanted` variable, with no sign constraint.

        With D = [C, X] and W_j the weights of those cells, which sum to 1, (D' W_j D + ridge R) b_j = D' W_j y_j.
        Each variable has a matrix of its own, and the full table's is the preconditioner of them all.
        """
        sample, m = self.sample, self.earlier.design.shape[2]
        design = torch.cat([self.earlier.design, self.design], 2)
        weighted, penalty = (design * sample.weights).mT, pad(ridge * self.roughness, (m, 0, m, 0))
        inverse = torch.cholesky_inverse(factor(weighted @ design + penalty))
        assert sample.seen is not None
        observed = sample.seen[..., wanted] / sample.coverage[..., wanted].clamp_min(TINY)

        def times(coefficients: Tensor) -> Tensor:
            return torch.baddbmm(penalty @ coefficients, weighted, (design @ coefficients).mul_(observed))

        solved = inverse @ pad(self.cross, (0, 0, m, 0))
        target = weighted @ (self.earlier.remainder[..., wanted] * observed)
        solved[..., wanted] = conjugate_gradients(times, target, inverse, solved[..., wanted])
        return solved.tensor_split([m], 1)


def _products(weighted: Tensor, table: Tensor) -> Tensor:
    """weighted @ table. With the shorter side of the result first, it takes two thirds of the time."""
    return weighted @ table if weighted.shape[1] <= table.shape[2] else (table.mT @ weighted.mT).mT
