"""The recipe's settings and constants. They are the paper's and CRAN FSDAM's, so none is ours to tune."""

from dataclasses import dataclass

import torch

PRECISION = torch.float32  # of training, and of the initial draws, which must be torch.nn.Linear's
GRID_POINTS_PER_ROW = 2  # the grid of slopes is finer than the rows, so that a curve cannot fall between them
LEAST_CHANGE = 1e-8  # with early stopping, a smaller relative change of the loss ends a stage


@dataclass(frozen=True)
class Recipe:
    """Named as in `PublishedFSDAM`."""

    sequential: bool  # each stage fits what the earlier ones left, and does not see their scores
    constraint: str
    hidden_units: int
    epochs: int
    tau1: float  # weighs the stage's own penalty on falling curves
    tau2: float  # weighs the covariances with the earlier scores
    tau3: float  # weighs a grid of slopes in the later stages
    summed: bool  # a penalty is the sum of its terms, and not their mean
    early_stop: bool

    def weight(self, tau: float, terms: int) -> float:
        """Of each term in a penalty that has so many."""
        return tau if self.summed else tau / terms
