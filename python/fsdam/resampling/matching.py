"""Which of a replicate's components is which of the main fit's."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from fsdam.engine.autoencoder.stages import Fit
from fsdam.engine.numerics.ranks import order_codes
from fsdam.engine.numerics.runtime import row_blocks, tensor


def score(fit: Fit, values: np.ndarray) -> Tensor:
    """Every member's codes for the same rows, (B, n, m)."""
    scorer, device = fit.scorer, fit.codes.device
    blocks = row_blocks(len(values), values.shape[1], device)
    return torch.cat([scorer.codes(tensor(values[rows], device)[None]) for rows in blocks], 1)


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
