"""The earlier stages' codes, and how a new code is made uncorrelated with them."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import Sample


class Coding(NamedTuple):
    """code = encoder(y) + earlier codes @ mixing."""

    encoder: Network
    mixing: Tensor  # (B, m - 1, 1)
    code: Tensor  # (B, n, 1)


class Earlier(NamedTuple):
    """The intercept and the earlier codes, C = [1, c_1 ... c_(m-1)], and what they leave of a table.

    The columns of C are orthogonal under the row weights W, so a regression on them needs no solve.
    """

    design: Tensor  # (B, n, m): C
    projector: Tensor  # (B, m, n): (C'WC)^-1 C'W
    slopes: Tensor  # (B, m, p): the table's coefficients on C
    remainder: Tensor  # (B, n, p): the table's residuals from that regression
    gains: Tensor  # (B, m - 1): the error that each earlier stage removed

    @classmethod
    def none(cls, sample: Sample) -> "Earlier":
        mean = sample.mean(sample.y)
        return cls(torch.ones_like(sample.weights), sample.weights.mT, mean, sample.y - mean, mean[:, 0, :0])

    @property
    def codes(self) -> Tensor:
        return self.design[..., 1:]

    def regress_out(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Weighted least squares on C: the coefficients, and the residuals in place of `values`."""
        coefficients = self.projector @ values
        return coefficients, values.baddbmm_(self.design, coefficients, alpha=-1)

    def join_(self, code: Tensor, weights: Tensor, gain: Tensor) -> "Earlier":
        """With one more code (B, n, 1), which is orthogonal to the others. It takes over the remainder."""
        projector = (weights * code).mT / code_variance(weights)
        slopes = projector @ self.remainder
        return Earlier(
            torch.cat([self.design, code], 2),
            torch.cat([self.projector, projector], 1),
            torch.cat([self.slopes, slopes], 1),
            self.remainder.addcmul_(code, slopes, value=-1),
            torch.cat([self.gains, gain], 1),
        )

    def decorrelate(self, encoder: Network, scores: Tensor, weights: Tensor) -> Coding:
        """Make an encoder's scores centred, of unit variance and uncorrelated with the earlier codes."""
        # The second pass removes what rounding left of a nearly dependent score.
        first, left = self.regress_out(scores)
        second, left = self.regress_out(left)
        return standardise(encoder, first + second, left, weights)


def standardise(encoder: Network, coefficients: Tensor, left: Tensor, weights: Tensor) -> Coding:
    """code = (scores - C b) / sd, from the `coefficients` b of an encoder's scores on C and what they have `left`."""
    intercept, slopes = coefficients.tensor_split([1], 1)
    scale = (weights.mT @ left.square() / code_variance(weights)).clamp_min(NEGLIGIBLE**2).rsqrt()
    return Coding(encoder.then(scale, -intercept), -slopes * scale, left * scale)


def code_variance(weights: Tensor) -> Tensor:
    """c'Wc for a code of unit variance: (n - 1) / n where the weights are equal."""
    return 1 - weights.mT @ weights
