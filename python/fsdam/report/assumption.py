"""The paper's check of its assumption: are any two variables related, but not monotonically?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.isotonic import all_pairs
from fsdam.model.observing import read_training
from fsdam.model.options import MonotoneOptions
from fsdam.support.resources import require_memory
from fsdam.tables import table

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
    training = read_training(MonotoneOptions(), X, sample_weight).training
    n, p = training.values.shape
    require_memory(200 * p**2, f"Comparing all pairs of {p:,} variables", "Check fewer at a time.")
    rows = table.some_rows(n, MOST_ROWS)
    with computing(len(rows) * p):
        found = all_pairs(tensor(training.values[rows].T), tensor(training.weights[rows]))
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
