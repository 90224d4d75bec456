"""How a replicate is fitted."""

from dataclasses import dataclass

import numpy as np
import torch

from fsdam.engine.gaussian.effects import Role
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.method import Fit, Goal, Method
from fsdam.engine.observation.observer import Cells
from fsdam.model.measures import error_unit
from fsdam.model.methods import method_of
from fsdam.model.observing import Planned, prepare_members, roles_of
from fsdam.model.options import Options

from .batches import give_up_if_abandoned


@dataclass(frozen=True)
class Refit:
    """How to fit a model again. It travels to the workers with each batch."""

    options: Options
    method: Method
    n_components: int
    roles: tuple[Role, ...]
    cells: Cells  # a batch of one, as the plan reads it: the rows with weight and data, and the columns that vary
    weights: np.ndarray

    @classmethod
    def of(cls, options: Options, planned: Planned, n_components: int) -> Refit:
        """From settled options."""
        training = planned.training
        method, roles = method_of(options, planned), roles_of(training.columns.terms)
        return cls(options, method, n_components, roles, planned.cells(), training.weights)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Rows, variables and components."""
        _, n, p = self.cells.intervals.shape
        return n, p, self.n_components

    def drawn(self, rows: np.ndarray) -> Cells:
        """A table for each list of rows, (B, rows)."""
        return self.cells.map(lambda part: part[0, torch.from_numpy(rows)])

    def fit(self, cells: Cells, weights: np.ndarray, starts: Starts, device: torch.device) -> Fit:
        """All but the plan is learnt anew."""
        data = prepare_members(self.options, self.roles, cells, weights, device, give_up_if_abandoned)
        return self.method.fit(data, Goal(self.n_components), starts, give_up_if_abandoned)

    def plain_starts(self, count: int) -> Starts:
        return Starts(self.options.random_state, (0,) * count)

    def mse(self, fit: Fit) -> np.ndarray:
        """In the reported units, from 0 components."""
        return (fit.mse * error_unit(self.options, fit.data.observer.scaling)).cpu().numpy()


def converged(fit: Fit) -> np.ndarray:
    return torch.stack([solution.converged for solution in fit.solutions]).all(0).cpu().numpy()
