"""The monotone decoder: tanh units laid over the codes, and output weights by least squares.

Every unit's weight on the newest code is 0 or positive. A variable that takes the positive ones, and
the code itself, with one sign is monotone in that code for all values of all codes.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fsdam.engine.autoencoder.networks import Network, tanh_units
from fsdam.engine.numerics.pca import sign_of
from fsdam.engine.numerics.regression import Equations, factor, ridge, signed_ridge
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.starts import Starts

ALPHAS = (1.0, 4.0, 16.0, 64.0)  # the ridges that leave-one-out error chooses from
ANCHOR = 6.0  # the ridge on a linear trend made of units, relative to that on steepness
BROAD_SLOPES = (0.4, 1.2)  # per standard deviation of the codes
KNOT_SLOPE = 1.3  # per distance between two knots
REFILLS = 3


class Layout(NamedTuple):
    """A stage's broad units, which stay put whatever its new code turns out to be.

    The first `n_free` see only the earlier codes. `n_knots` sharp units of the new code follow them.
    """

    w_in: Tensor  # (B, m, broad units)
    b_in: Tensor  # (B, 1, broad units)
    n_free: int
    n_knots: int


def lay_out(k: int, sample: Sample, earlier: Tensor, gains: Tensor, starts: Starts) -> Layout:
    """Draw k units for the stage after the codes `earlier`, which explain `gains` (B, m - 1).

    The first stage has no use for the half that would see only earlier codes, and goes without.
    """
    j = earlier.shape[2]
    n_knots, n_mixed, n_free = -(-k // 4), k // 4, 0
    if j:
        n_free = k - n_knots - n_mixed

    def draw(rng: np.random.Generator) -> np.ndarray:
        strata = [np.concatenate([_strata(rng, n_free), _strata(rng, n_mixed)]) for _ in range(2)]
        return np.vstack([rng.standard_normal((j, n_free + n_mixed)), *strata])

    towards, levels, steepness = starts.draw((j, 0), draw, earlier.device).split([j, 1, 1], 1)
    # Turning each code by its skewness makes the fit the same whichever way the variables point.
    emphasis = sign_of(sample.mean(earlier.pow(3))).mT * gains.clamp_min(1e-12).sqrt()[..., None]
    directions = pad(normalize(towards * emphasis, dim=1), (0, 0, 0, 1))
    directions[:, -1, n_free:] = 0.7
    low, high = BROAD_SLOPES
    slopes = low * (high / low) ** steepness
    # The codes are uncorrelated and of unit variance, so any unit direction has variance 1 too.
    return Layout(normalize(directions, dim=1) * slopes, torch.special.ndtri(levels) * -slopes, n_free, n_knots)


def _strata(rng: np.random.Generator, count: int) -> np.ndarray:
    """One uniform draw from each of `count` equal parts of (0, 1), in random order."""
    return (rng.permutation(count) + rng.random(count)) / count


class Basis(NamedTuple):
    """A decoder's first layer. Its design has the columns 1, earlier codes, units, new code."""

    w_in: Tensor
    b_in: Tensor
    n_free: int  # leading columns of the design that do not depend on the new code

    @classmethod
    def over(cls, codes: Tensor, layout: Layout) -> "Basis":
        """Spread the knots over the new code's range, evenly in the bulk and thinly in long tails."""
        m, k = codes.shape[2], layout.n_knots
        low, high = (torch.asinh(end / 2) for end in codes[..., -1:].aminmax(dim=1, keepdim=True))
        gap = (high - low).clamp_min(0.1) / k
        places = low + gap * torch.arange(0.5, k, dtype=codes.dtype, device=codes.device)
        slopes = KNOT_SLOPE / (2 * places.cosh() * gap)
        w_in = torch.cat([layout.w_in, pad(slopes, (0, 0, m - 1, 0))], 2)
        return cls(w_in, torch.cat([layout.b_in, -2 * places.sinh() * slopes], 2), m + layout.n_free)

    def design(self, codes: Tensor) -> Tensor:
        return design_of(codes[..., :-1], tanh_units(codes, self.w_in, self.b_in), codes[..., -1:])

    def roughness(self, gram: Tensor) -> Tensor:
        """The ridge, as a quadratic form in the coefficients, (B, K, K)."""
        m = self.w_in.shape[1]
        # Units pay for their steepness. They also pay for any linear trend that they take over from
        # the linear path, because beyond the data they level off and that trend would be lost.
        trend = torch.cat([gram[:, 1:m, m:-1], gram[:, -1:, m:-1]], 1)
        form = torch.diag_embed(self.w_in.square().sum(1)).baddbmm_(trend.mT, trend, alpha=ANCHOR)
        return pad(form, (m, 1, m, 1))

    def network(self, coefficients: Tensor) -> Network:
        m = self.w_in.shape[1]
        linear = torch.cat([coefficients[:, 1:m], coefficients[:, -1:]], 1)
        return Network(self.w_in, self.b_in, coefficients[:, m:-1], coefficients[:, :1], linear)


def design_of(earlier: Tensor, units: Tensor, linear: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(linear), earlier, units, linear], 2)


class Problem(NamedTuple):
    """Least squares of a sample's observed cells on a basis."""

    sample: Sample
    basis: Basis
    design: Tensor  # (B, n, K)
    weighted: Tensor  # (B, K, n)
    equations: Equations
    roughness: Tensor

    @classmethod
    def of(cls, sample: Sample, basis: Basis, codes: Tensor) -> "Problem":
        design = basis.design(codes)
        weighted = (design * sample.weights).mT
        gram = weighted @ design
        return cls(sample, basis, design, weighted, Equations(gram, weighted @ sample.y), basis.roughness(gram))

    def leave_one_out(self, strength: Tensor) -> Tensor:
        """The error on each row of a fit to the others, without the sign constraint, (B,).

        It is summed over the variables as logs. Otherwise those that the codes do not explain, whose
        errors are large and want a strong ridge, would flatten the curves of those that they do.
        """
        lower = factor(torch.addcmul(self.equations.gram, self.roughness, strength))
        whitened = torch.linalg.solve_triangular(lower.mT, self.design, upper=True, left=False)
        coefficients = torch.linalg.solve_triangular(lower, self.equations.cross, upper=False)
        kept = 1 - whitened.norm(dim=2, keepdim=True).square_() * self.sample.weights
        errors = self.sample.misfit(whitened, coefficients, kept.clamp_min_(1e-6).pow_(-2))
        return errors.add_(0.03).log_().sum((1, 2))

    def choose_strength(self, unit: Tensor) -> Tensor:
        """The multiple of `unit`, out of ALPHAS, with the least leave-one-out error."""
        errors = torch.stack([self.leave_one_out(alpha * unit) for alpha in ALPHAS], 1)
        return unit.new_tensor(ALPHAS)[errors.nan_to_num(torch.inf).argmin(1), None, None] * unit

    def solve(self, strength: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        """Coefficients of the design, and the variables' directions."""
        gram, cross = torch.addcmul(self.equations.gram, self.roughness, strength), self.equations.cross
        if self.sample.seen is not None:
            for _ in range(REFILLS):  # EM: a gap that holds its own fitted value adds no loss
                fitted = self.design @ ridge(Equations(gram, cross))
                cross = self.weighted @ self.sample.y.where(self.sample.seen, fitted)
        return signed_ridge(Equations(gram, cross), self.basis.n_free, signs)


def refit(
    sample: Sample, codes: Tensor, basis: Basis, start: Network, strength: Tensor, signs: Tensor
) -> tuple[Network, Tensor]:
    """The decoder and the directions, solved on many rows block by block; `start` fills the gaps."""
    m = codes.shape[2]

    def moments(rows: slice, block: Sample) -> Tensor:
        design, y, root = basis.design(codes[:, rows]), block.y, block.weights.sqrt()
        if block.seen is not None:
            y = y.where(block.seen, start.output(codes[:, rows], design[..., m:-1]))
        return torch.cat([design.mul_(root).mT @ design, design.mT @ (y * root)], 2)

    both = sample.total(moments)
    gram, cross = both.tensor_split([both.shape[1]], 2)
    equations = Equations(torch.addcmul(gram, basis.roughness(gram), strength), cross)
    coefficients, directions = signed_ridge(equations, basis.n_free, signs)
    return basis.network(coefficients), directions
