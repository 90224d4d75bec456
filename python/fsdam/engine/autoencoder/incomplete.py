"""What a table's unknown cells hide from a method that is trained on their expected values."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import TINY, Sample


class Encoder(Protocol):
    def encode(self, y: Tensor) -> Tensor: ...


class Remainder(NamedTuple):
    """What the best straight lines in the codes would leave of the table, had every cell been measured.

    Its covariance is that of the `residuals` under the sample's weights, plus doubt' doubt.
    """

    residuals: Tensor  # (B, n, p), of the expected rows
    doubt: Tensor  # (B, r, p)


def linear_remainder(sample: Sample, network: Encoder, codes: Tensor) -> Remainder:
    """With Z the `codes` of the sample's rows, and D its doubt, which the network encodes as Z_D:

    slopes = (Cov(Z) + Z_D' Z_D)^-1 (Cov(Z, y) + Z_D' D)
    """
    assert sample.doubt is not None
    doubt, centred = sample.doubt.rows, sample.y - sample.mean(sample.y)
    if not codes.shape[2]:
        return Remainder(centred, doubt)
    # The encoders are nearly straight, so a secant through the centre stands for them.
    lengths = doubt.norm(dim=2, keepdim=True)
    unit = doubt / lengths.clamp_min(TINY)
    forth, back = network.encode(torch.cat([unit, -unit], 1)).chunk(2, 1)
    doubt_codes, codes = (forth - back) * lengths / 2, codes - sample.mean(codes)
    weighted = (codes * sample.weights).mT
    slopes = solve(weighted @ codes + doubt_codes.mT @ doubt_codes, weighted @ centred + doubt_codes.mT @ doubt)
    return Remainder(centred.baddbmm_(codes, slopes, alpha=-1), doubt - doubt_codes @ slopes)


def optimism(sample: Sample, network: Encoder, codes: Tensor) -> Tensor:
    """By how much each variable's error on its seen cells understates that on the full table, (B, 1, p).

    A row with few cells is fitted too well by its own codes. For straight lines both errors are known.
    """
    assert sample.doubt is not None
    residuals, doubt = linear_remainder(sample, network, codes)
    squares = residuals.square_()
    full = sample.mean(squares) + sample.doubt._replace(rows=doubt).variances()
    return full - sample.mean(sample.mask(squares)) / sample.coverage.clamp_min(TINY)
