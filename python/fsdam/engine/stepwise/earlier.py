"""The earlier stages' scores, and how a new score is made uncorrelated with them."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import Sample


class Encoding(NamedTuple):
    """score = encoder(y) + earlier scores @ mixing."""

    encoder: Network
    mixing: Tensor  # (B, m - 1, 1)
    score: Tensor  # (B, n, 1)


class Earlier(NamedTuple):
    """The intercept and the earlier scores, C = [1, c_1 ... c_(m-1)], and what they leave of a table.

    The columns of C are orthogonal under the row weights W, so a regression on them needs no solve.
    """

    design: Tensor  # (B, n, m): C
    projector: Tensor  # (B, m, n): (C'WC)^-1 C'W
    slopes: Tensor  # (B, m, p): the table's coefficients on C
    remainder: Tensor  # (B, n, p): the table's residuals from that regression
    gains: Tensor  # (B, m - 1): the error that each earlier stage removed

    @classmethod
    def none(cls, sample: Sample) -> Earlier:
        mean = sample.mean(sample.y)
        return cls(torch.ones_like(sample.weights), sample.weights.mT, mean, sample.centred(), mean[:, 0, :0])

    @property
    def scores(self) -> Tensor:
        return self.design[..., 1:]

    def regress_out_(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Weighted least squares on C: the coefficients, and the residuals in place of `values`."""
        coefficients = self.projector @ values
        return coefficients, values.baddbmm_(self.design, coefficients, alpha=-1)

    def join_(self, score: Tensor, weights: Tensor, gain: Tensor) -> Earlier:
        """With one more score (B, n, 1), which is orthogonal to the others."""
        projector = (weights * score).mT / score_variance(weights)
        slopes = projector @ self.remainder
        return Earlier(
            torch.cat([self.design, score], 2),
            torch.cat([self.projector, projector], 1),
            torch.cat([self.slopes, slopes], 1),
            self.remainder.addcmul_(score, slopes, value=-1),
            torch.cat([self.gains, gain], 1),
        )

    def decorrelate(self, encoder: Network, raw: Tensor, weights: Tensor) -> Encoding:
        """Make an encoder's raw outputs centred, of unit variance and uncorrelated with the earlier scores."""
        # The second pass removes what rounding left of a nearly dependent score.
        first, left = self.regress_out_(raw.clone())
        second, left = self.regress_out_(left)
        return standardise(encoder, first + second, left, weights)


def standardise(encoder: Network, coefficients: Tensor, left: Tensor, weights: Tensor) -> Encoding:
    """score = (raw - C b) / sd, from the `coefficients` b of an encoder's raw outputs on C and what is `left`."""
    intercept, slopes = coefficients.tensor_split([1], 1)
    scale = (weights.mT @ left.square() / score_variance(weights)).clamp_min(NEGLIGIBLE**2).rsqrt()
    return Encoding(encoder.then(scale, -intercept), -slopes * scale, left * scale)


def score_variance(weights: Tensor) -> Tensor:
    """c'Wc for a score of unit variance: (n - 1) / n where the weights are equal."""
    return 1 - weights.mT @ weights
