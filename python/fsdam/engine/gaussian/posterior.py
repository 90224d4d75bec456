"""The E-step: a Gaussian row, given that each of its cells lies in an interval.

Gaps are exact. A censored or ordinal cell is stood in for by a Gaussian site, chosen by expectation propagation
(Minka 2001) so that the cell has the mean and variance of its truncated cavity: its distribution given all the other
cells. A row's result never depends on another row.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.truncated import truncated_normal, truncated_quantile

from .gaussian import Gaussian
from .intervals import Intervals, put_
from .systems import AmongFactors, Sites, System, system_for

# A saved model's scores of censored rows depend on these two.
SWEEPS = 5  # from flat sites
DAMPING = 0.8  # the share of its step that a site takes, since a row's sites all move at once


class Posterior:
    """Rows given their cells, after so many `sweeps` from flat sites, or from those of an earlier posterior."""

    def __init__(
        self,
        gaussian: Gaussian,
        cells: Intervals,
        sweeps: int = SWEEPS,
        sites: Sites | None = None,
        system: Callable[[LowRank, Intervals, Tensor], System] = system_for,
    ) -> None:
        self.cells, unknown, mean = cells, cells.unknown, gaussian.mean
        self.centres = mean.take(unknown.markers if mean.shape[1] == 1 else unknown.cells)
        self.sites = Sites(*self.centres.new_zeros(2, len(self.centres))) if sites is None else sites
        self.deviations = put_((cells.lower - mean).contiguous(), unknown.cells, 0)
        self.system = system(gaussian.covariance, cells, self.deviations)
        self._solve_()
        for _ in range(sweeps if len(cells.slots) else 0):
            self.sites = self.matched_sites(self.system.variances())
            self._solve_()

    def _solve_(self) -> None:
        precision, shift = self.sites
        self.means = self.centres + self.system.solve_(Sites(precision, shift - precision * self.centres))

    def _of_bounded(self, values: Tensor) -> Tensor:
        slots = self.cells.slots
        return values if len(slots) == len(values) else values.index_select(0, slots)

    def cavities(self, variances: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of each bounded cell without its own site, from the unknown cells' `variances`."""
        mean, variance, precision, shift = map(self._of_bounded, (self.means, variances, *self.sites))
        without = 1 / (1 / variance - precision)
        return without * (mean / variance - shift), without

    def matched_sites(self, variances: Tensor) -> Sites:
        """site = truncated cavity / cavity, in natural parameters."""
        if not len(slots := self.cells.slots):
            return self.sites
        (mean, variance), bounded = self.cavities(variances), self.cells.bounded
        cut = truncated_normal(mean, variance, bounded.lower, bounded.upper)
        matched = 1 / cut.variance - 1 / variance, cut.mean / cut.variance - mean / variance
        pairs = zip(self.sites, matched, strict=True)
        return Sites(*(old.index_copy(0, slots, self._of_bounded(old).lerp(new, DAMPING)) for old, new in pairs))

    def expectations(self) -> Tensor:
        """Of the unknown cells, each within its bounds."""
        return self.means.clamp(self.cells.unknown.lower, self.cells.unknown.upper)

    def expected(self) -> Tensor:
        """The rows with each unknown cell at its expectation, (B, n, p)."""
        return self.cells.filled(self.expectations())

    def drawn(self, deviations: Tensor, variances: Tensor, cavities: tuple[Tensor, Tensor]) -> Tensor:
        """The rows with the unknown cells at mean + `deviations`, which are drawn with the posterior's covariance.

        A bounded cell takes the same quantile of its truncated cavity instead, and so respects its limits.
        """
        moves, slots, bounded = deviations.take(self.cells.unknown.cells), self.cells.slots, self.cells.bounded
        values = self.means + moves
        if len(slots):
            levels = self._of_bounded(moves) / self._of_bounded(variances).sqrt()
            values.index_copy_(0, slots, truncated_quantile(levels, *cavities, bounded.lower, bounded.upper))
        return self.cells.filled(values)


def expected(gaussian: Gaussian, cells: Intervals) -> Tensor:
    """The rows with each unknown cell at its expectation given the rest of its row."""
    return Posterior(gaussian, cells).expected() if len(cells.unknown.cells) else cells.lower


def leave_one_out(gaussian: Gaussian, cells: Intervals) -> tuple[Tensor, Tensor]:
    """Each cell's prediction from the rest of its row, and for a measured cell the variance of its error, (B, n, p).

    With r the residual from the factors and h its leverage, the error is r / (1 - h), of variance noise / (1 - h).
    """
    posterior = Posterior(gaussian, cells, system=AmongFactors)
    assert isinstance(posterior.system, AmongFactors)
    indices, left = posterior.system.indices(), 1 - posterior.system.leverages()
    predicted = torch.addcdiv(posterior.deviations, indices - posterior.deviations, left).add_(gaussian.mean)
    return put_(predicted, cells.unknown.cells, posterior.means), gaussian.covariance.diagonal / left
