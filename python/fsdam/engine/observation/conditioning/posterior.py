"""The E-step: a Gaussian row, given that each of its cells lies in an interval.

Gaps are exact. An interval is stood in for by a Gaussian site exp(shift y - precision y^2 / 2), chosen by
expectation propagation (Minka 2001) so that the cell has the mean and variance of its truncated cavity: its
distribution given all the other cells. A row's result never depends on another row.
"""

import torch
from torch import Tensor

from fsdam.engine.observation.constants import DAMPING, SWEEPS
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Intervals, truncated_normal, truncated_quantile

from .forms import InCells, InLatents, Solved
from .unknowns import Sites, Unknowns


class Posterior:
    """Rows given their cells, after so many `sweeps` from flat sites, or from those of an earlier posterior."""

    def __init__(
        self, gaussian: Gaussian, unknowns: Unknowns, sweeps: int = SWEEPS, sites: Sites | None = None
    ) -> None:
        self.gaussian, self.unknowns = gaussian, unknowns
        self.sites = unknowns.flat_sites() if sites is None else sites
        self.solved: Solved = (InLatents if gaussian.wide else InCells)(gaussian, unknowns)
        self.solved.solve(self.sites)
        for _ in range(sweeps if len(unknowns.bounded) else 0):
            self.sites = self.matched_sites()
            self.solved.solve(self.sites)

    def _cavities(self) -> tuple[Tensor, Tensor]:
        """The mean and variance of each bounded cell, without its own site."""
        bounded = self.unknowns.bounded
        mean, variance = self.solved.means[bounded], self.solved.variances()[bounded]
        without = 1 / (1 / variance - self.sites.precision[bounded])
        return without * (mean / variance - self.sites.shift[bounded]), without

    def matched_sites(self) -> Sites:
        """site = truncated cavity / cavity, in natural parameters."""
        if not len(self.unknowns.bounded):
            return self.sites
        unknowns, (mean, variance) = self.unknowns, self._cavities()
        cut = truncated_normal(mean, variance, unknowns.lower, unknowns.upper)
        matched = 1 / cut.variance - 1 / variance, cut.mean / cut.variance - mean / variance
        pairs = zip(self.sites, matched, strict=True)
        return Sites(
            *(old.index_put([unknowns.bounded], old[unknowns.bounded].lerp(new, DAMPING)) for old, new in pairs)
        )

    def _filled(self, values: Tensor) -> Tensor:
        return self.unknowns.put(self.unknowns.measured.clone(memory_format=torch.contiguous_format), values)

    def _bounds(self, least: Tensor) -> tuple[Tensor, Tensor]:
        """Of the bounded cells, with a censored one also above `least` (B, n, p) if there is room."""
        unknowns = self.unknowns
        least = least.take(unknowns.places[unknowns.bounded])
        return least.where((unknowns.lower == -torch.inf) & (least < unknowns.upper), unknowns.lower), unknowns.upper

    def mean(self, least: Tensor | None = None) -> Tensor:
        """The rows with each unknown cell at its expectation, (B, n, p)."""
        unknowns, means = self.unknowns, self.solved.means
        if not len(unknowns.bounded):
            return self._filled(means)
        if least is None:
            inside = means[unknowns.bounded].clamp(unknowns.lower, unknowns.upper)
        else:
            inside = truncated_normal(*self._cavities(), *self._bounds(least)).mean
        return self._filled(means.index_put([unknowns.bounded], inside))

    def residuals(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """These measured cells less their predictions from the rest of their rows, and those residuals' variances."""
        scaled, precisions = self.solved.surprises(places)
        return scaled / precisions, 1 / precisions

    def quantiles(self, deviations: Tensor, least: Tensor) -> Tensor:
        """The rows with the unknown cells at mean + `deviations`, which are drawn with the posterior's covariance.

        A bounded cell takes the same quantile of its truncated cavity instead, and so respects its limits.
        """
        unknowns, bounded = self.unknowns, self.unknowns.bounded
        moves = deviations.take(unknowns.places)
        values = self.solved.means + moves
        if len(bounded):
            levels = moves[bounded] / self.solved.variances()[bounded].sqrt()
            values[bounded] = truncated_quantile(levels, *self._cavities(), *self._bounds(least))
        return self._filled(values)


def condition(gaussian: Gaussian, cells: Intervals, sweeps: int = SWEEPS) -> Posterior:
    return Posterior(gaussian, Unknowns(cells), sweeps)
