"""The E-step: a Gaussian row, given that each of its cells lies in an interval.

Gaps are exact. An interval is stood in for by a Gaussian site exp(shift y - precision y^2 / 2), chosen by
expectation propagation (Minka 2001) so that the cell has the mean and variance of its truncated cavity: its
distribution given all the other cells. A row's result never depends on another row.
"""

import torch
from torch import Tensor

from fsdam.engine.numerics.truncated import truncated_normal, truncated_quantile
from fsdam.engine.observation.constants import DAMPING, SWEEPS
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Bounds, Intervals
from fsdam.engine.observation.places import Places

from .forms import InCells, InLatents, Sites, Solved


class Posterior:
    """Rows given their cells, after so many `sweeps` from flat sites, or from those of an earlier posterior."""

    def __init__(self, gaussian: Gaussian, cells: Intervals, sweeps: int = SWEEPS, sites: Sites | None = None) -> None:
        self.cells = cells
        self.sites = Sites(*cells.values.new_zeros(2, len(cells.unknown))) if sites is None else sites
        self.solved: Solved = (InLatents if gaussian.wide else InCells)(gaussian, cells)
        self.solved.solve(self.sites)
        for _ in range(sweeps if cells.bounded else 0):
            self.sites = self.matched_sites()
            self.solved.solve(self.sites)

    def _cavities(self) -> tuple[Tensor, Tensor]:
        """The mean and variance of each bounded cell, without its own site."""
        mean, variance, precision, shift = (
            part.take(self.cells.slots) for part in (self.solved.means, self.solved.variances(), *self.sites)
        )
        without = 1 / (1 / variance - precision)
        return without * (mean / variance - shift), without

    def matched_sites(self) -> Sites:
        """site = truncated cavity / cavity, in natural parameters."""
        if not self.cells.bounded:
            return self.sites
        slots, (mean, variance) = self.cells.slots, self._cavities()
        cut = truncated_normal(mean, variance, *self.cells.bounds)
        matched = 1 / cut.variance - 1 / variance, cut.mean / cut.variance - mean / variance
        pairs = zip(self.sites, matched, strict=True)
        return Sites(*(old.put(slots, old.take(slots).lerp(new, DAMPING)) for old, new in pairs))

    def _bounds(self, least: Tensor) -> Bounds:
        """Of the bounded cells, with a censored one also above `least` (B, n, p) if there is room."""
        (lower, upper), least = self.cells.bounds, least.take(self.cells.bounded.cells)
        return Bounds(least.where((lower == -torch.inf) & (least < upper), lower), upper)

    def mean(self, least: Tensor | None = None) -> Tensor:
        """The rows with each unknown cell at its expectation, (B, n, p)."""
        cells, means = self.cells, self.solved.means
        if least is None or not cells.bounded:
            return cells.filled(cells.confined(means))
        return cells.filled(means.put(cells.slots, truncated_normal(*self._cavities(), *self._bounds(least)).mean))

    def residuals(self, places: Places) -> tuple[Tensor, Tensor]:
        """These measured cells less their predictions from the rest of their rows, and those residuals' variances."""
        scaled, precisions = self.solved.surprises(places)
        return scaled / precisions, 1 / precisions

    def quantiles(self, deviations: Tensor, least: Tensor) -> Tensor:
        """The rows with the unknown cells at mean + `deviations`, which are drawn with the posterior's covariance.

        A bounded cell takes the same quantile of its truncated cavity instead, and so respects its limits.
        """
        moves, slots = deviations.take(self.cells.unknown.cells), self.cells.slots
        values = self.solved.means + moves
        if len(slots):
            levels = moves[slots] / self.solved.variances()[slots].sqrt()
            values[slots] = truncated_quantile(levels, *self._cavities(), *self._bounds(least))
        return self.cells.filled(values)
