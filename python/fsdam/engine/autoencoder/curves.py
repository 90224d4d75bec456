"""Each component's curves: its own stage's decoder, with the earlier codes at their medians."""

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.ranks import Quantiles

from .scoring import Scorer

# Quantiles of a score, on which fits can be compared; symmetric, so a reversed curve is on them too.
LEVELS = np.concatenate([[0.01], np.linspace(0.025, 0.975, 39), [0.99]])


def curves(scorer: Scorer, quantiles: Quantiles) -> tuple[Tensor, Tensor]:
    """The scores at LEVELS, (B, m, levels), and the variables there in their units, (B, m, levels, p)."""
    scores = quantiles.at(tensor(LEVELS, quantiles.scores.device))
    medians = scores[:, None, :, len(LEVELS) // 2].expand(-1, len(LEVELS), -1)
    paths = [torch.cat([medians[..., :j], scores[:, j, :, None]], 2) for j in range(scores.shape[1])]
    return scores, torch.stack([scorer.observer.in_units(scorer.decode(path)) for path in paths], 1)
