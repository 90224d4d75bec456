"""What a table's unknown cells hide from a method that is trained on their expected values."""

from typing import NamedTuple

from torch import Tensor

from fsdam.engine.numerics.lowrank import LowRank, sum_of_squares
from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import TINY


class Remainder(NamedTuple):
    """What the best straight lines in the scores would leave of the table, had every cell been measured.

    Its covariance is that of the `residuals` under the sample's weights, plus `conditional`.
    """

    residuals: Tensor  # (B, n, p), of the expected rows
    conditional: LowRank


def linear_remainder(sample: Sample, scores: Tensor, gradients: Tensor) -> Remainder:
    """With Z the `scores` of the sample's rows, A (B, p, m) their `gradients`, and C its conditional covariance:

        slopes = (Cov(Z) + A' C A)^-1 (Cov(Z, y) + A' C)

    What is left of C is (I - A slopes)' C (I - A slopes). Of its diagonal part, the variances alone are kept.
    """
    assert sample.conditional is not None
    (loadings, diagonal), centred = sample.conditional, sample.centred()
    if not scores.shape[2]:
        return Remainder(centred, sample.conditional)
    scores, image = scores - sample.mean(scores), sample.conditional.times(gradients)
    weighted = (scores * sample.weights).mT
    slopes = solve(weighted @ scores + gradients.mT @ image, weighted @ centred + image.mT)
    own = diagonal * (1 - 2 * (gradients.mT * slopes).sum(1, keepdim=True))
    through_scores = ((gradients.mT * diagonal) @ gradients @ slopes * slopes).sum(1, keepdim=True)
    left = LowRank(loadings - slopes.mT @ (gradients.mT @ loadings), (own + through_scores).clamp_min(0))
    return Remainder(centred.baddbmm_(scores, slopes, alpha=-1), left)


def optimism(sample: Sample, remainder: Remainder) -> Tensor:
    """By how much each variable's error on its seen cells understates that on the full table, (B, 1, p).

    A row with few cells is fitted too well by its own scores. For straight lines both errors are known.
    """
    residuals, conditional = remainder
    if sample.seen is None:
        return conditional.variances()
    full = sum_of_squares(residuals, sample.weights) + conditional.variances()
    seen = sample.total(lambda rows, block: block.mean(block.mask(residuals[:, rows]).square_()))
    return full - seen / sample.coverage.clamp_min(TINY)
