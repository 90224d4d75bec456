"""How a replicate is fitted."""

from dataclasses import dataclass

import numpy as np
import torch

from fsdam.engine.autoencoder.stages import Fit
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.learning.margins import Request
from fsdam.engine.observation.scales import Cells
from fsdam.model.measures import error_unit
from fsdam.model.methods import AnyMethod, fit_method, method_of
from fsdam.model.observing import cells_of, prepare_members, request_of
from fsdam.model.options import Options
from fsdam.tables.training import Training

from .batches import give_up_if_abandoned


@dataclass(frozen=True)
class Refit:
    """How to fit a model again. It travels to the workers with each batch."""

    options: Options
    method: AnyMethod
    n_components: int
    request: Request
    cells: Cells  # a batch of one: the rows with weight and data, and the columns that vary
    weights: np.ndarray

    @classmethod
    def of(cls, options: Options, training: Training, n_components: int) -> "Refit":
        """From settled options."""
        cells, method = cells_of(training.table, training.columns, training.rows), method_of(options, training)
        return cls(options, method, n_components, request_of(options, training), cells, training.weights)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Rows, variables and components."""
        _, n, p = self.cells.x.shape
        return n, p, self.n_components

    def drawn(self, rows: np.ndarray) -> Cells:
        """A table for each list of rows, (B, rows)."""
        return combine(lambda part: part[0, torch.from_numpy(rows)], self.cells)

    def fit(
        self, cells: Cells, weights: np.ndarray, starts: Starts, device: torch.device, overwrite: bool = True
    ) -> Fit:
        """Everything is learnt anew, the scales and limits too. It may `overwrite` the cells."""
        data = prepare_members(self.options, self.request, cells, weights, device, give_up_if_abandoned, overwrite)
        return fit_method(data, self.method, self.n_components, starts, give_up_if_abandoned)

    def plain_starts(self, count: int) -> Starts:
        return Starts(self.options.random_state, (0,) * count)

    def mse(self, fit: Fit) -> np.ndarray:
        """In the reported units, from 0 components."""
        return (fit.mse * error_unit(self.options, fit.data.observer.scaling)).cpu().numpy()


def converged(fit: Fit) -> np.ndarray:
    return torch.stack([solution.converged for solution in fit.solutions]).all(0).cpu().numpy()
