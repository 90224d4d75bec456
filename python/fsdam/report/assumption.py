"""The paper's check of its assumption: are any two variables related, but not monotonically?"""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import chdtrc
from torch import Tensor

from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.ranks import Ordering
from fsdam.engine.numerics.sample import TINY
from fsdam.model.observing import read_table
from fsdam.model.options import MonotoneOptions
from fsdam.support.resources import require_memory
from fsdam.tables import table
from fsdam.tables.training import select_training

MOST_ROWS = 50_000
SMALLEST_GAP = 0.03
LEVEL = 0.05


def check_monotone(X: Any, sample_weight: Any = None) -> pd.DataFrame:
    """For each pair of variables, how much of their relation a monotone curve misses; worst first.

    The ranks of `y` are averaged within bins of `x`, over the rows that have both. `related` is the
    share of their variance that the bins explain, `monotone` the share that the best rising or falling
    steps explain, and `gap` the difference. Each pair appears once, the way round with the larger gap.
    A pair is `flagged` if its gap exceeds 0.03 and its Bonferroni-adjusted `p_value` is below 0.05.
    Of a longer table, 50,000 random rows are used.
    """
    training = select_training(read_table(MonotoneOptions(), X), sample_weight)
    n, p = training.values.shape
    require_memory(200 * p**2, f"Comparing all pairs of {p:,} variables", "Check fewer at a time.")
    rows = table.some_rows(n, MOST_ROWS)
    with computing(len(rows) * p):
        found = _all_pairs(tensor(training.values[rows].T), tensor(training.weights[rows]))
    related, monotone, size, bins = found.numpy()
    gap = (related - monotone).clip(0)
    # Flat means are the hardest monotone case, and even there the bins' degrees of freedom are generous.
    statistic = gap * (size - bins).clip(0) / np.maximum(1 - related, 1e-12)
    p_value = np.minimum(1, chdtrc(np.maximum(bins - 1, 1), statistic) * p * (p - 1))
    x, y = np.triu_indices(p, 1)
    x, y = np.where(gap[x, y] >= gap[y, x], (x, y), (y, x))
    names = np.array(training.columns.names, dtype=object)[training.columns.kept]
    columns = {"related": related, "monotone": monotone, "gap": gap, "p_value": p_value}
    pairs = pd.DataFrame({"x": names[x], "y": names[y], **{name: values[x, y] for name, values in columns.items()}})
    pairs["flagged"] = (pairs.gap > SMALLEST_GAP) & (pairs.p_value < LEVEL)
    return pairs.sort_values(["flagged", "gap"], ascending=False, ignore_index=True)


def _all_pairs(series: Tensor, row_weights: Tensor) -> Tensor:
    """Share related, share monotone, effective rows and occupied bins, each as (x, y)."""
    p, n = series.shape
    n_bins, seen = int(np.clip(round(n ** (1 / 3)), 3, 10)), ~series.isnan()
    weights = seen * row_weights
    weights /= weights.sum(1, keepdim=True).clamp_min(TINY)
    levels = Ordering.of(series.nan_to_num()).ranks(weights)
    bins = ((levels + 0.5) * n_bins).long().clamp(0, n_bins - 1)
    terms = torch.cat([weights, weights * levels, weights * levels.square(), weights.square()]).T
    parts = []
    for group in torch.arange(p, device=series.device).split(max(1, min(2**22 // (n * n_bins), 2**15 // p))):
        member = torch.nn.functional.one_hot(bins[group], n_bins).mT * seen[group, None]
        mass, sums, squares, squared_weights = (member.to(terms.dtype) @ terms).mT.chunk(4, 1)
        total = mass.sum(2).clamp_min(TINY)
        flat = sums.sum(2).square() / total
        variance = (squares.sum(2) - flat).clamp_min(1e-12)
        free = (sums.square() / mass.clamp_min(TINY)).sum(2)
        monotone = torch.maximum(*((mass * _isotonic(sign * sums, mass).square()).sum(2) for sign in (1, -1)))
        size = total.square() / squared_weights.sum(2).clamp_min(TINY)
        parts.append(torch.stack([(free - flat) / variance, (monotone - flat) / variance, size, (mass > 0).sum(2)]))
    return torch.cat(parts, 1)


def _isotonic(sums: Tensor, mass: Tensor) -> Tensor:
    """The best rising fit to the bins' means: at bin i, max over a <= i of min over b >= i of mean(a ... b)."""
    fitted = torch.full_like(sums, -torch.inf)
    for a in range(sums.shape[-1]):
        held = mass[..., a:].cumsum(-1)
        means = (sums[..., a:].cumsum(-1) / held).where(held > 0, torch.inf)
        fitted[..., a:] = fitted[..., a:].maximum(means.flip(-1).cummin(-1).values.flip(-1))
    return fitted.where(mass > 0, 0)
