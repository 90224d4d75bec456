"""Which of a replicate's components is which of the main fit's."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from fsdam.engine.autoencoder.stages import Fit
from fsdam.engine.machine.blocks import row_blocks
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.ranks import order_codes
from fsdam.engine.observation.scales import Cells


def score(fit: Fit, cells: Cells) -> Tensor:
    """Every member's codes for the same rows, (B, n, m)."""
    (_, n, p), scorer, device = cells.x.shape, fit.scorer, fit.codes.device
    cells = combine(lambda part: part.expand(len(fit.codes), -1, -1), cells)
    return torch.cat(
        [
            scorer.codes(scorer.observer.read(cells.rows(rows, device)).cells)
            for rows in row_blocks(n, p, device, units=32)
        ],
        1,
    )


def match(main: np.ndarray, codes: Tensor, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each main component with one of each member's, for the greatest total |Spearman|.

    Returns which component that is and their Spearman correlation, both (B, m).
    """
    row_weights = tensor(weights / weights.sum(), codes.device)[None, None]
    ours = order_codes(tensor(main, codes.device)[None]).unit_ranks(row_weights)
    correlations = (ours @ order_codes(codes).unit_ranks(row_weights).mT).cpu().numpy()
    order = np.array([linear_sum_assignment(np.abs(each), maximize=True)[1] for each in correlations])
    return order, np.take_along_axis(correlations, order[..., None], 2)[..., 0].clip(-1, 1)


def swapped(order: np.ndarray) -> np.ndarray:
    """For each component, the share of members in which `match` found it in another place."""
    return (order != np.arange(order.shape[1])).mean(0)
