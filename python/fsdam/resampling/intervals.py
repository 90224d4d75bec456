"""Bootstrap intervals. Replicates lie along the first axis, and the two limits do in the result."""

import math

import numpy as np
from scipy.special import ndtri


def normal(estimate: np.ndarray, replicates: np.ndarray, level: float) -> np.ndarray:
    """The bias-corrected normal interval:

        estimate - bias +- z sd,    bias = mean(replicates) - estimate

    A fit flatters its own rows, and a replicate flatters them as much again. Percentiles would double that bias.
    Where the bias is so large that the interval would miss the estimate, it is lengthened to reach it.
    """
    half, centre = ndtri((1 + level) / 2) * replicates.std(0, ddof=1), 2 * estimate - replicates.mean(0)
    return np.stack([np.minimum(centre - half, estimate), np.maximum(centre + half, estimate)])


def highest_level(count: int) -> float:
    """Of a percentile interval from so many replicates: that of their range."""
    return max(count - 1, 0) / (count + 1)


def fewest_replicates(level: float) -> int:
    """Whose range has that level."""
    return math.ceil((1 + level) / (1 - level) - 1e-9)


def percentile(replicates: np.ndarray, level: float) -> np.ndarray:
    """The percentile interval of each column, NaN aside. It suits a statistic on any scale, such as an odds ratio."""
    tails, kept = [(1 - level) / 2, (1 + level) / 2], (column[~np.isnan(column)] for column in replicates.T)
    # The (B + 1) alpha-th of B values: NumPy's default rule lies further in, and covers 94% with 200 replicates.
    return np.transpose(
        [np.quantile(each, tails, method="weibull") if len(each) > 1 else [np.nan] * 2 for each in kept]
    )
