"""What a table's unknown cells hide from a method that is trained on their expected values."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import TINY, Sample

SLIGHT_DOUBT = 0.02  # of a variable's variance; a table with no more in any, as from a few wild cells, is as if whole


class Encoder(Protocol):
    def encode(self, y: Tensor) -> Tensor: ...


class Remainder(NamedTuple):
    """What the best straight lines in the codes would leave of the table, had every cell been measured.

    Its covariance is that of the `residuals` under the sample's weights, plus doubt' doubt.
    """

    residuals: Tensor  # (B, n, p), of the expected rows
    doubt: Tensor  # (B, r, p)


def doubtful(sample: Sample, variances: Tensor) -> Tensor | None:
    """Which members' unknown cells are worth allowing for, (B, 1, 1); None if no member's are."""
    if sample.doubt is None:
        return None
    members = (sample.doubt.variances() > SLIGHT_DOUBT * variances).any(2, keepdim=True)
    return members if members.any() else None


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


def optimism(sample: Sample, remainder: Remainder) -> Tensor:
    """By how much each variable's error on its seen cells understates that on the full table, (B, 1, p).

    A row with few cells is fitted too well by its own codes. For straight lines both errors are known.
    """
    assert sample.doubt is not None
    residuals, doubt = remainder
    squares = residuals.square()
    full = sample.mean(squares) + sample.doubt._replace(rows=doubt).variances()
    return full - sample.mean(sample.mask_(squares)) / sample.coverage.clamp_min(TINY)
