"""Bootstrap intervals. Replicates lie along the first axis, and the two limits do in the result."""

import numpy as np
from scipy.special import ndtri

from fsdam.resampling.draws import Design

NONLINEARITY = 0.4  # how far the linear share of a bootstrap variance falls short of 1, a priori (root mean square)


def normal(estimate: np.ndarray, replicates: np.ndarray, level: float, share: np.ndarray | float = 1.0) -> np.ndarray:
    """The bias-corrected normal interval (Davison and Hinkley 1997), with this `share` of the replicates' variance:

        estimate - bias +- z sd,    bias = mean(replicates) - estimate

    A fit flatters its own rows, and a replicate flatters them as much again. Percentiles would double that bias.
    Where the bias is so large that the interval would miss the estimate, it is lengthened to reach it.
    """
    half = ndtri((1 + level) / 2) * np.sqrt(share * replicates.var(0, ddof=1))
    centre = 2 * estimate - replicates.mean(0)
    return np.stack([np.minimum(centre - half, estimate), np.maximum(centre + half, estimate)])


def linear_share(replicates: np.ndarray, design: Design) -> np.ndarray:
    """The infinitesimal jackknife's variance (Efron 2014) as a share of the bootstrap's, for replicates (B, k).

    A share of variance explained feeds on chance correlations, through their squares, and the bootstrap counts such
    terms three times over (Efron and Stein 1981). With t the standardised replicates and N the clusters' counts,

        share = |Cov(t, N)|^2 = the mean over pairs of replicates a != b of t_a t_b N_a . N_b

    Its Monte Carlo variance is about 2 (clusters / B + 1) / B. Where that is large it is shrunk to 1, as it may be:
    with many clusters, the squares hardly matter.
    """
    count, centred = len(replicates), replicates - replicates.mean(0)
    standardised = centred / centred.std(0).clip(1e-300)
    totals, own = np.zeros((len(design.sizes), replicates.shape[1])), np.zeros(replicates.shape[1])
    for number, t in enumerate(standardised):
        terms = np.outer(design.excess(number), t)
        totals += terms
        own += np.square(terms).sum(0)
    share = (np.square(totals).sum(0) - own) / (count * (count - 1))
    noise = 2 * (len(design.sizes) / count + 1) / count
    # Purely quadratic terms still leave two thirds as a rule, so far less than that is noise.
    return np.asarray((1 + (share - 1) / (1 + noise / NONLINEARITY**2)).clip(0.5, 1))


def percentile(replicates: np.ndarray, level: float) -> np.ndarray:
    """The percentile interval of each column, NaN aside. It suits a statistic on any scale, such as an odds ratio."""
    tails, kept = [(1 - level) / 2, (1 + level) / 2], (column[~np.isnan(column)] for column in replicates.T)
    # The (B + 1) alpha-th of B values: NumPy's default rule lies further in, and covers 94% with 200 replicates.
    return np.transpose(
        [np.quantile(each, tails, method="weibull") if len(each) > 1 else [np.nan] * 2 for each in kept]
    )
