"""The observation model, where a cell says only lower_ij <= x_ij <= upper_ij:

h_j(x_ij) = covariates_i . beta_j + signal_ij + noise_ij
"""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.sample import Scaling

from .conditioning import Posterior
from .covariates import Effects
from .gaussian import Gaussian
from .intervals import Bounds, Intervals
from .places import Places
from .scales import Cells, Scales
from .wild import screen


class Reading(NamedTuple):
    """Rows on the standardised working scale, less their covariates' effects, (B, n, p)."""

    cells: Intervals  # a wild cell is a gap
    sides: Tensor | None  # as in `Cells`, with floors and ceilings
    offset: Tensor | None = None  # those effects
    wild: Places | None = None
    far: Places | None = None  # outside their marker's fences, wild or not

    def face(self) -> Tensor:
        """Each cell at face value: a censored one at its limit, an item at its level's mean, NaN in a gap."""
        seen = self.cells.seen()
        return self.cells.values.where(seen if self.wild is None else seen | self.wild.mask, torch.nan)

    def less(self, offset: Tensor | None) -> "Reading":
        return self if offset is None else self._replace(cells=self.cells.less(offset), offset=offset)


class Observer(NamedTuple):
    """Everything between a row in its own units and its cells on the working scale."""

    scales: Scales
    scaling: Scaling
    effects: Effects
    gaussian: Gaussian

    def unscreened(self, cells: Cells) -> Reading:
        """The cells, wild ones and all."""
        cells = self.scales.censoring(cells)
        reading = Reading(self.scales.intervals(cells).rescale_(self.scaling), cells.sides)
        return reading.less(self.effects.offset(cells.covariates))

    def fences(self) -> Bounds:
        return Bounds(self.scaling.apply(self.scales.low_fence), self.scaling.apply(self.scales.high_fence))

    def screened(self, reading: Reading) -> Reading:
        if not self.scales.high_fence.isfinite().any():
            return reading
        far, wild = screen(self.gaussian, reading.cells, self.fences())
        reading = reading._replace(far=far)
        return reading._replace(cells=reading.cells.without(wild), wild=wild) if wild else reading

    def read(self, cells: Cells) -> Reading:
        return self.screened(self.unscreened(cells))

    def expected(self, cells: Intervals) -> Tensor:
        """The rows with each unknown cell at its expectation given the rest of its row."""
        return cells.values if cells.complete else Posterior(self.gaussian, cells).mean()

    def least(self) -> Tensor:
        """The working value of 0 for a marker that is never negative and has no plain log; otherwise -inf."""
        scales = self.scales
        bounded = (scales.lowest >= 0) & ((scales.edge == 0) | (scales.shift > 0))
        return self.scaling.apply(scales.apply(torch.zeros_like(scales.lowest))).where(bounded, -torch.inf)

    def in_units(self, y: Tensor, imputing: bool = False, declared: Tensor | None = None) -> Tensor:
        return self.scales.undo(self.scaling.undo(y), imputing, declared)
