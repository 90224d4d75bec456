"""Fitting the joint model: where it starts, and how many factors it takes when none is given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.factors.factors import Factors
from fsdam.engine.factors.rotation import rotate
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.pca import covariance_rows, leading_axes
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import effective_size
from fsdam.engine.numerics.solvers import Solution
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.numerics.truncated import truncated_normal
from fsdam.engine.observation.intervals import Intervals

from .ascent import ascend
from .objective import Objective, straight
from .start import linear_start

MOST_FOUND = 30
NOISE_CELLS = 100_000  # settle the eigenvalues of noise


class Evidence(NamedTuple):
    """The rows that a fit reads."""

    cells: Intervals  # standardised
    filled: Tensor  # (B, n, p): the same with a guess in each cell that was not measured, for the start
    weights: Tensor  # (B, n, 1), each member's sum to 1
    starts: Starts

    @property
    def size(self) -> Tensor:
        return effective_size(self.weights)

    def deviations(self) -> Tensor:
        """Rows whose cross-products are the covariance."""
        return covariance_rows(self.filled, self.weights)[1]

    def resolution(self) -> Tensor:
        """The share of each marker's variance that a cell resolves, gaps aside, (B, p, 1); 1 if all are measured.

        The direction of a marker that is mostly censored is ill determined, and should not decide a rotation.
        """
        cells, zero = self.cells, self.weights.new_zeros(())
        left = cells.bounded.per_marker(self.weights, truncated_normal(zero, zero + 1, *cells.bounds).variance)
        return (1 - left / cells.coverage(self.weights).clamp_min(NEGLIGIBLE)).mT


@dataclass(frozen=True)
class Joint:
    rotation: str = "varimax"
    flexibility: float = 1.0
    max_iter: int = 1000
    tol: float = 1e-4
    # Each marker's noise is estimated as if this many more rows had shown the markers' mean noise. A factor is then
    # less easily taken over by one marker: in linear fits to real panels, half as many refits changed one.
    pooling: float = 10.0

    def fit(self, rows: Evidence, m: int, tick: Callable[[], None]) -> tuple[Factors, Solution]:
        pooling = self.pooling / rows.size
        loadings, noise = linear_start(rows.starts.reweighted(rows.deviations(), ()), m, pooling)
        objective = Objective(rows.cells, rows.weights, m, self.flexibility, pooling)
        point, solution = ascend(objective, straight(loadings, noise), self.max_iter, self.tol, tick)
        # The curves' prior gains when z is stretched, and with many markers that outweighs z's own prior.
        markers = objective.markers(point.parameters)[0].standardised(*objective.moments(point))
        factors = Factors(markers, rotate(markers, self.rotation, rows.resolution()), rows.size)
        # Laid out as a loaded model is, so that both round alike.
        return combine(lambda part: part.clone(memory_format=torch.contiguous_format), factors), solution

    def find(self, rows: Evidence, most: int, tick: Callable[[], None]) -> tuple[Factors, Solution]:
        """One member's fit, with a number of factors from 1 to `most` that is found from the data.

        Parallel analysis gives the first number. It takes the bends of the curves for factors, so factors are dropped
        while that lowers the BIC, or while one is not shared. It misses factors that are strongly correlated, so
        others are added while that lowers the BIC and all are major. On real panels the BIC alone adds many minor ones.
        """
        p, n = rows.filled.shape[2], rows.size.item()
        fit = cache(lambda m: self.fit(rows, m, tick))

        def bic(m: int) -> float:
            return 2 * n * p * fit(m)[1].loss.item() + (p * m - m * (m - 1) / 2) * math.log(n)

        def earns_its_place(m: int) -> bool:
            return fit(m)[0].shared().item() == m and bic(m) < bic(m - 1)

        most = max(1, min(most, identified(p), MOST_FOUND))
        m = first = max(1, parallel_analysis(rows, most))
        while m > 1 and not earns_its_place(m):
            m -= 1
        while first <= m < most and earns_its_place(m + 1) and _all_major(fit(m + 1)[0], rows):
            m += 1
        return fit(m)


def _all_major(factors: Factors, rows: Evidence) -> bool:
    """Whether each varimax factor explains a whole marker's variance, besides that of its strongest marker."""
    turned = factors._replace(axes=rotate(factors.markers, "varimax", rows.resolution()))
    return bool((turned.common_variances() > 1).all())


def parallel_analysis(rows: Evidence, most: int) -> int:
    """How many leading eigenvalues, up to `most`, pass their means in tables of pure noise (Horn 1965)."""
    n, p = max(2, round(rows.size.item())), rows.filled.shape[2]
    tables = min(20, math.ceil(NOISE_CELLS / (n * p)))
    noise = tensor(np.random.default_rng(0).standard_normal((tables, n, p)), rows.filled.device)
    noise -= noise.mean(1, keepdim=True)
    found, by_chance = (
        leading_axes(table, most + 5)[..., :most].square().sum(1).mean(0)
        for table in (rows.deviations(), noise / noise.norm(dim=1, keepdim=True))
    )
    return int((found[: len(by_chance)] > by_chance[: len(found)]).cumprod(0).sum())


def identified(p: int) -> int:
    """The most factors that the correlations of p markers determine: (p - m)^2 >= p + m (Ledermann's bound)."""
    return math.floor((2 * p + 1 - math.sqrt(8 * p + 1)) / 2)
