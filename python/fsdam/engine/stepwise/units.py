"""The decoder's first layer: tanh units that are laid over the scores, not trained.

Every unit's weight on the new score is 0 or positive. A variable that takes the positive ones, and the
score itself, with one sign is monotone in that score for all values of all scores.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fsdam.engine.numerics.lowrank import sign_of
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.starts import Starts

from .constants import BROAD_REACH, BROAD_SLOPE, KNOT_SLOPE, MOST_WEIGHTS, ROWS_PER_UNIT
from .earlier import Earlier


class Layout(NamedTuple):
    """A stage's broad units, which stay put whatever its new score turns out to be.

    The first `n_free` see only the earlier scores. `n_knots` sharp units of the new score follow them all.
    """

    w_in: Tensor  # (B, m, broad units)
    b_in: Tensor  # (B, 1, broad units)
    n_free: int
    n_knots: int

    def with_knots(self, score: Tensor) -> tuple[Tensor, Tensor]:
        """The weights and biases of all the units, given the new score (B, n, 1).

        The knots are evenly spaced in asinh(score / 2): evenly in the bulk, and thinly in long tails.
        """
        low, high = (torch.asinh(end / 2) for end in score.aminmax(dim=1, keepdim=True))
        gap = (high - low).clamp_min(0.1) / self.n_knots
        places = low + gap * torch.arange(0.5, self.n_knots, dtype=score.dtype, device=score.device)
        knots, spacing = 2 * places.sinh(), 2 * places.cosh() * gap
        slopes = KNOT_SLOPE / spacing
        w_in = pad(slopes, (0, 0, self.w_in.shape[1] - 1, 0))
        return torch.cat([self.w_in, w_in], 2), torch.cat([self.b_in, -knots * slopes], 2)


def units_for(most: int, n: int, p: int) -> int:
    """The number of units for n rows and p variables.

    Few rows get half of `most`, and so does a very wide table, which then fits faster at a cost of under 1% in the
    error on new rows. A table that is both gets fewer still.
    """
    half, affordable = most // 2, MOST_WEIGHTS // p
    return min(most, max(min(n // ROWS_PER_UNIT, max(half, 2 * affordable)), min(half, affordable), 4))


def lay_out(k: int, earlier: Earlier, starts: Starts) -> Layout:
    """k units: a quarter are knots, a quarter see all the scores, and half see only the earlier ones.

    The first stage has no use for that half, and goes without. A broad unit is
    tanh(BROAD_SLOPE (scores . direction - centre)), where scores . direction has variance 1.
    """
    scores, j = earlier.scores, earlier.scores.shape[2]
    n_knots, n_mixed = -(-k // 4), k // 4
    n_free = k - n_knots - n_mixed if j else 0
    places, towards = starts.spread(n_free + n_mixed, 1 + j, scores.device).tensor_split([1], 1)
    # A unit leans towards the scores that explain most. Turning each score by its skewness makes the
    # fit the same whichever way the variables point.
    skewness = earlier.projector[:, :1] @ scores.pow(3)
    emphasis = sign_of(skewness).mT * earlier.gains.clamp_min(NEGLIGIBLE).sqrt()[..., None]
    directions = pad(normalize(torch.special.ndtri(towards) * emphasis, dim=1), (0, 0, 0, 1))
    directions[:, -1, n_free:] = 1  # the new score counts as much as the earlier ones together
    centres = BROAD_REACH * (2 * places - 1)
    return Layout(BROAD_SLOPE * normalize(directions, dim=1), -BROAD_SLOPE * centres, n_free, n_knots)
