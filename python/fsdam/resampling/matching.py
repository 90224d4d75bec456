"""Which of a replicate's components is which of the main fit's."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from fsdam.engine.machine.blocks import row_blocks
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.ranks import order_scores
from fsdam.engine.observation.method import Fit
from fsdam.engine.observation.observer import Cells
from fsdam.engine.observation.preparing import REPORTED_ROWS
from fsdam.tables.table import some_rows


def score(fit: Fit, cells: Cells) -> Tensor:
    """Every member's scores for the same rows, (B, n, m)."""
    scorer, device = fit.scorer, fit.scores.device
    blocks = (cells.rows(rows, device) for rows in row_blocks(cells.intervals.shape, device))
    return torch.cat([scorer.scores(scorer.observer.read(block)) for block in blocks], 1)


def match(main: np.ndarray, scores: Tensor, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each main component with one of each member's, for the greatest total |Spearman|.

    Returns which component that is and their Spearman correlation, both (B, m).
    """
    if len(main) > REPORTED_ROWS:
        rows = some_rows(len(main), REPORTED_ROWS)
        main, scores, weights = main[rows], scores[:, rows], weights[rows]
    row_weights = tensor(weights / weights.sum(), scores.device)[None, None]
    ours = order_scores(tensor(main, scores.device)[None]).unit_ranks(row_weights)
    correlations = (ours @ order_scores(scores).unit_ranks(row_weights).mT).cpu().numpy()
    order = np.array([linear_sum_assignment(np.abs(each), maximize=True)[1] for each in correlations])
    return order, np.take_along_axis(correlations, order[..., None], 2)[..., 0].clip(-1, 1)


def swapped(order: np.ndarray) -> np.ndarray:
    """For each component, the share of members in which `match` found it in another place."""
    return (order != np.arange(order.shape[1])).mean(0)
