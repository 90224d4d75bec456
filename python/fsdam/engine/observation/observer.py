"""The observation model. With h the plan's working scale, a cell says only lower <= h <= upper, and

(h - centre) / scale = the covariates' effects + signal + noise
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.effects import Effects
from fsdam.engine.gaussian.gaussian import Gaussian
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.numerics.sample import Scaling, Subsample


class Cells(NamedTuple):
    """Tables as the engine is given them."""

    intervals: Intervals
    covariates: Tensor | None = None  # (B, n, c) standardised numbers or positions of levels, the preserved ones last

    def map(self, choose: Callable[[Tensor], Tensor]) -> Cells:
        """The same choice of rows from each part."""
        return Cells(self.intervals.map(choose), None if self.covariates is None else choose(self.covariates))

    def rows(self, rows: slice | Tensor, device: torch.device) -> Cells:
        return self.map(lambda part: part[:, rows].to(device))

    def take(self, some: Subsample) -> Cells:
        return self.map(some.take)

    def without(self, hidden: Tensor) -> Cells:
        """A table for each mask (B, n, p), with those cells as gaps."""
        covariates = None if self.covariates is None else self.covariates.expand(len(hidden), -1, -1)
        return Cells(self.intervals.without(hidden), covariates)


class Observer(NamedTuple):
    scaling: Scaling
    effects: Effects
    gaussian: Gaussian  # of the rows that `read` gives

    def read(self, cells: Cells) -> Intervals:
        """The cells standardised, and as they would be at the average of the adjusted covariates."""
        return cells.intervals.rescaled(self.scaling).less(self.effects.offset(cells.covariates))

    def undo(self, y: Tensor, covariates: Tensor | None = None) -> Tensor:
        """Back to the working scale: at these covariates, or else at their average."""
        offset = self.effects.offset(covariates)
        return self.scaling.undo(y if offset is None else y + offset)
