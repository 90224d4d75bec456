"""A fitted model, and what it can do with rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.curves import curves
from fsdam.engine.autoencoder.misfit import Misfit
from fsdam.engine.autoencoder.scoring import Scorer
from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import CPU, computing, tensor
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.ranks import Quantiles
from fsdam.engine.observation.scales import Cells
from fsdam.support.messages import InputError, listing, word
from fsdam.support.resources import pick_device
from fsdam.tables import table
from fsdam.tables.covariates import require_known
from fsdam.tables.table import Columns, Table

from .observing import cells_of, read_table, scale_names, warn_of_other_scale
from .options import Options


class Report(NamedTuple):
    """What the fit measured, for m components and all p variables. docs/format.md defines each."""

    mse: np.ndarray  # (m + 1,), from 0 components
    pca_mse: np.ndarray  # (m + 1,)
    explained: np.ndarray  # (m + 1, p)
    correlations: np.ndarray  # (m, p)
    directions: np.ndarray  # (m, p)
    history: np.ndarray  # (m, records)
    loss: np.ndarray  # (m,)
    iterations: np.ndarray  # (m,)
    converged: np.ndarray  # (m,)
    falling: np.ndarray  # (m,)
    missing: np.ndarray  # (p,)
    at_floor: np.ndarray  # (p,)
    at_ceiling: np.ndarray  # (p,)
    wild: np.ndarray  # (p,)
    ties: np.ndarray  # (m,)
    covariate_shares: np.ndarray  # (adjusted covariates, p)


class Rows(NamedTuple):
    """Counts of the training table's rows."""

    total: int
    used: int
    incomplete: int
    effective: float
    weighted: bool
    aside: int  # of those used: far out in most markers, and given no weight


@dataclass(frozen=True)
class Model:
    """Holds no training row, and lives on the CPU wherever it was fitted."""

    options: Options  # settled: `random_state` is the seed that was used
    columns: Columns
    rows: Rows
    scorer: Scorer
    quantiles: Quantiles
    misfit: Misfit
    report: Report

    @property
    def n_components(self) -> int:
        return self.scorer.n_components

    @property
    def component_names(self) -> list[str]:
        return component_names(self.n_components)

    @property
    def explained_ratio(self) -> np.ndarray:
        return explained_ratio(self.report.mse)

    @property
    def transformations(self) -> list[str]:
        return scale_names(self.scorer.observer.scales, self.columns)

    def on(self, device: str) -> "Model":
        return self if device == self.options.device else replace(self, options=replace(self.options, device=device))

    def read(self, data: Any) -> Table:
        """The model's variables from a user's table."""
        found = read_table(self.options, data, self.columns, training=False)
        require_known(self.columns.terms, found.covariates)
        with computing():
            warn_of_other_scale(self.scorer.observer, found, self.columns)
        return found

    def read_codes(self, data: Any) -> np.ndarray:
        """Scores from a user's table: by name if its columns are named as components, else in order."""
        found = table.read(data)
        if found.names is None or not set(found.names) <= set(self.component_names):
            return found.values
        leading = component_names(len(found.names))
        if set(found.names) != set(leading):
            raise InputError(f"A reconstruction needs the first components, not {listing(found.names)} alone.")
        return found.values[:, [found.names.index(name) for name in leading]]

    def transform(self, found: Table) -> np.ndarray:
        return self.by_rows(
            found, self.n_components, lambda scorer, cells: scorer.codes(scorer.observer.read(cells).cells)
        )

    def standard_errors(self, found: Table) -> np.ndarray:
        return self.by_rows(
            found, self.n_components, lambda scorer, cells: scorer.standard_errors(scorer.observer.read(cells).cells)
        )

    def adjusted(self, found: Table) -> np.ndarray:
        """The table's values as they would be at the average of the covariates; a censored cell's is its limit."""
        if not self.scorer.observer.effects.coefficients:
            return found.measurements
        values, kept = np.array(found.measurements), self.columns.kept
        values[:, kept] = self.by_rows(
            found, len(kept), lambda scorer, cells: scorer.observer.in_units(scorer.observer.unscreened(cells).face())
        )
        return values

    def reconstruct(self, codes: np.ndarray) -> np.ndarray:
        """Rows in their own units, from their first j codes."""
        if not 1 <= codes.shape[1] <= self.n_components:
            raise InputError(f"The scores must have from 1 to {self.n_components} columns, not {codes.shape[1]}.")

        def decode(scorer: Scorer, rows: slice, device: torch.device) -> Tensor:
            return scorer.observer.in_units(scorer.decode(tensor(codes[rows], device)[None]))

        return self.columns.widen(self._by_blocks(len(codes), len(self.columns.kept), decode))

    def normal(self, codes: np.ndarray) -> np.ndarray:
        """The training rows' rank-based inverse normal transform, which goes on as a straight line beyond them."""
        with computing(codes.size):
            return self.quantiles.normal(tensor(codes.T)[None])[0].numpy().T

    def curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles of the scores, (m, levels), and the varying variables' curves there, (m, levels, p)."""
        with computing():
            scores, paths = curves(self.scorer, self.quantiles)
        return scores[0].numpy(), paths[0].numpy()

    def by_rows(self, found: Table, width: int, work: Callable[[Scorer, Cells], Tensor]) -> np.ndarray:
        """`work` on a table's cells, which gives `width` numbers for each row. Blocks may run at the same time."""

        def on_block(scorer: Scorer, rows: slice, device: torch.device) -> Tensor:
            return work(scorer, cells_of(found, self.columns, rows).rows(slice(None), device))

        return self._by_blocks(len(found.values), width, on_block)

    def _by_blocks(self, n: int, width: int, work: Callable[[Scorer, slice, torch.device], Tensor]) -> np.ndarray:
        p = len(self.columns.kept)
        device = pick_device(self.options.device, n, 2e-9 * n * p * self.n_components)
        result = np.empty((n, width))
        with computing(n * p):
            scorer = self.scorer if device == CPU else combine(lambda part: part.to(device), self.scorer)

            def fill(rows: slice) -> None:
                result[rows] = work(scorer, rows, device)[0].cpu().numpy()

            list(over_blocks(fill, row_blocks(n, p, device, units=32) if n else [], device))
        return result


def component_names(m: int) -> list[str]:
    return [f"C{j + 1}" for j in range(m)]


def explained_ratio(mse: np.ndarray) -> np.ndarray:
    """Each component's own gain as a share of the variance, from the errors with 0 ... m."""
    return np.asarray(-np.diff(mse) / mse[..., :1].clip(1e-300))


def model_of(holder: Any) -> Model:
    """The model behind a fitted estimator."""
    if isinstance(holder, Model):
        return holder
    if not hasattr(holder, "_model"):
        raise InputError(f"{word('model')} must be one of fsdam's estimators, not {type(holder).__name__}.")
    model: Model = holder._model()
    return model
