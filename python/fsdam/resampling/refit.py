"""How a replicate is fitted."""

from dataclasses import dataclass

import numpy as np
import torch

from fsdam.engine.autoencoder.stages import Fit, Method, fit_stages
from fsdam.engine.numerics.starts import Starts
from fsdam.model import fitting
from fsdam.model.measures import error_unit
from fsdam.model.options import Options

from .batches import give_up_if_abandoned


@dataclass(frozen=True)
class Refit:
    """How to fit a model again. It travels to the workers with each batch."""

    options: Options
    method: Method
    n_components: int
    values: np.ndarray  # (n, p): the rows with weight and data, and the columns that vary
    weights: np.ndarray

    @property
    def shape(self) -> tuple[int, int, int]:
        """Rows, variables and components."""
        n, p = self.values.shape
        return n, p, self.n_components

    def fit(self, values: np.ndarray, weights: np.ndarray, starts: Starts, device: torch.device) -> Fit:
        data = fitting.prepare_members(self.options, values, weights, self.options.random_state, device)
        return fit_stages(data, self.method, self.n_components, starts, give_up_if_abandoned)

    def plain_starts(self, count: int) -> Starts:
        return Starts(self.options.random_state, (0,) * count)

    def mse(self, fit: Fit) -> np.ndarray:
        """In the reported units, from 0 components."""
        return (fit.mse * error_unit(self.options, fit.data.scaling)).cpu().numpy()


def converged(fit: Fit) -> np.ndarray:
    return torch.stack([solution.converged for solution in fit.solutions]).all(0).cpu().numpy()
