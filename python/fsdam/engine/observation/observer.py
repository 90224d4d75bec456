"""The observation model: h_j(x_ij) = signal_ij + noise_ij, where a cell says only lower_ij <= x_ij <= upper_ij."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.sample import Scaling

from .conditioning import condition
from .gaussian import Gaussian
from .intervals import Intervals
from .scales import Cells, Scales
from .wild import wild_cells

FARTHEST = 1e100  # standard deviations; its square is still finite


class Reading(NamedTuple):
    """Rows on the standardised working scale, (B, n, p)."""

    cells: Intervals  # a wild cell is a gap
    face: Tensor  # each cell at face value: a censored one at its limit, an item at its level's mean, NaN in a gap
    sides: Tensor | None  # as in `Cells`, with floors and ceilings
    wild: Tensor | None


class Observer(NamedTuple):
    """Everything between a row in its own units and its cells on the working scale."""

    scales: Scales
    scaling: Scaling
    gaussian: Gaussian

    def read(self, cells: Cells) -> Reading:
        reading = unscreened(self.scales, self.scaling, cells)
        far = far_cells(self.scales, self.scaling, reading)
        wild = None if far is None else wild_cells(self.gaussian, reading.cells, far)
        return reading if wild is None else reading._replace(cells=reading.cells.without(wild), wild=wild)

    def expected(self, cells: Intervals) -> Tensor:
        """The rows with each unknown cell at its expectation given the rest of its row."""
        return cells.lower if cells.complete else condition(self.gaussian, cells).mean()

    def least(self) -> Tensor:
        """The working value of 0 for a marker that is never negative and has no plain log; otherwise -inf."""
        scales = self.scales
        bounded = (scales.lowest == 0) & ((scales.edge == 0) | (scales.shift > 0))
        return self.scaling.apply(scales.apply(torch.zeros_like(scales.lowest))).where(bounded, -torch.inf)

    def in_units(self, y: Tensor, imputing: bool = False) -> Tensor:
        return self.scales.undo(self.scaling.undo(y), imputing)


def unscreened(scales: Scales, scaling: Scaling, cells: Cells) -> Reading:
    """The cells, wild ones and all."""
    cells = scales.censoring(cells)
    face = scaling.apply(scales.apply(cells.x)).clamp_(-FARTHEST, FARTHEST)
    return Reading(scales.intervals(face, cells, scaling.apply), face, cells.sides, None)


def far_cells(scales: Scales, scaling: Scaling, reading: Reading) -> Tensor | None:
    """The measured cells outside their marker's fences; None if no marker has any fence."""
    if not scales.high_fence.isfinite().any():
        return None
    far = (reading.face < scaling.apply(scales.low_fence)) | (reading.face > scaling.apply(scales.high_fence))
    return far if reading.sides is None else far & (reading.sides == 0)
