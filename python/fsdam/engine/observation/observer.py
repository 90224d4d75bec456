"""The observation model, where a cell says only lower_ij <= x_ij <= upper_ij:

h_j(x_ij) = covariates_i . beta_j + signal_ij + noise_ij
"""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.sample import Scaling

from .conditioning import condition
from .covariates import Effects
from .gaussian import Gaussian
from .intervals import Intervals
from .places import Places
from .scales import Cells, Scales
from .wild import screen

FARTHEST = 1e100  # standard deviations; its square is still finite


class Reading(NamedTuple):
    """Rows on the standardised working scale, less their covariates' effects, (B, n, p)."""

    cells: Intervals  # a wild cell is a gap
    face: Tensor  # each cell at face value: a censored one at its limit, an item at its level's mean, NaN in a gap
    sides: Tensor | None  # as in `Cells`, with floors and ceilings
    offset: Tensor | None = None  # those effects
    wild: Tensor | None = None
    far: Places | None = None  # outside their marker's fences, wild or not


class Observer(NamedTuple):
    """Everything between a row in its own units and its cells on the working scale."""

    scales: Scales
    scaling: Scaling
    effects: Effects
    gaussian: Gaussian

    def unscreened(self, cells: Cells) -> Reading:
        """The cells, wild ones and all."""
        cells = self.scales.censoring(cells)
        face = self.scaling.apply(self.scales.apply(cells.x)).clamp_(-FARTHEST, FARTHEST)
        intervals = self.scales.intervals(face, cells, self.scaling.apply)
        if (offset := self.effects.offset(cells.covariates)) is None:
            return Reading(intervals, face, cells.sides)
        return Reading(intervals.less(offset), face - offset, cells.sides, offset)

    def fences(self) -> Intervals:
        return Intervals(self.scaling.apply(self.scales.low_fence), self.scaling.apply(self.scales.high_fence))

    def read(self, cells: Cells) -> Reading:
        reading = self.unscreened(cells)
        if not self.scales.high_fence.isfinite().any():
            return reading
        far, wild = screen(self.gaussian, reading.cells, self.fences())
        if not wild:
            return reading._replace(far=far)
        mask = wild.mask()
        return reading._replace(cells=reading.cells.without(mask), wild=mask, far=far)

    def expected(self, cells: Intervals) -> Tensor:
        """The rows with each unknown cell at its expectation given the rest of its row."""
        return cells.lower if cells.complete else condition(self.gaussian, cells).mean()

    def least(self) -> Tensor:
        """The working value of 0 for a marker that is never negative and has no plain log; otherwise -inf."""
        scales = self.scales
        bounded = (scales.lowest >= 0) & ((scales.edge == 0) | (scales.shift > 0))
        return self.scaling.apply(scales.apply(torch.zeros_like(scales.lowest))).where(bounded, -torch.inf)

    def in_units(self, y: Tensor, imputing: bool = False, declared: Tensor | None = None) -> Tensor:
        return self.scales.undo(self.scaling.undo(y), imputing, declared)
