"""A fitted model, and what it can do with rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder import posterior
from fsdam.engine.autoencoder.curves import curves
from fsdam.engine.autoencoder.posterior import Scorer
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.ranks import Quantiles
from fsdam.engine.numerics.runtime import computing, row_blocks, tensor
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.support.messages import InputError, listing, word
from fsdam.support.resources import pick_device
from fsdam.tables import table
from fsdam.tables.table import Columns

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
    lowest: np.ndarray  # (p,)


class Rows(NamedTuple):
    """Counts of the training table's rows."""

    total: int
    used: int
    incomplete: int
    effective: float
    weighted: bool


@dataclass(frozen=True)
class Model:
    """Holds no training row, and lives on the CPU wherever it was fitted."""

    options: Options  # settled: `random_state` is the seed that was used
    columns: Columns
    rows: Rows
    scorer: Scorer
    residuals: dict[int, Gaussian]
    quantiles: Quantiles
    report: Report

    @property
    def n_components(self) -> int:
        return len(self.scorer.network.stages)

    @property
    def component_names(self) -> list[str]:
        return component_names(self.n_components)

    @property
    def explained_ratio(self) -> np.ndarray:
        return explained_ratio(self.report.mse)

    def on(self, device: str) -> "Model":
        return self if device == self.options.device else replace(self, options=replace(self.options, device=device))

    def describe(self) -> list[str]:
        """The method and the data, in a few lines."""
        rows, constant = self.rows, len(self.columns.names) - len(self.columns.kept)
        lines = [
            f"{self.options.title()}: {self.n_components} component(s)",
            f"{rows.total:,} rows, {len(self.columns.names):,} variables" + f" ({constant} constant)" * bool(constant),
        ]
        if rows.incomplete:
            lines[1] += f"; {int(self.report.missing.sum()):,} missing cells in {rows.incomplete:,} rows"
        if rows.used < rows.total:
            lines.append(f"{rows.total - rows.used:,} rows with no weight or no data took no part in the fit")
        if rows.weighted:
            lines.append(f"Weighted, with an effective sample size of {rows.effective:,.1f}")
        if not self.report.converged.all():
            lines.append(f"Training was still improving at {word('max_iter')}")
        return lines

    def read(self, data: Any) -> np.ndarray:
        """The model's variables from a user's table, (n, p)."""
        found = table.read(data, self.columns, self.options.estimator)
        if not self.options.takes_gaps:
            table.refuse_gaps(found)
        return found.values

    def read_codes(self, data: Any) -> np.ndarray:
        """Scores from a user's table: by name if its columns are named as components, else in order."""
        found = table.read(data)
        if found.names is None or not set(found.names) <= set(self.component_names):
            return found.values
        leading = component_names(len(found.names))
        if set(found.names) != set(leading):
            raise InputError(f"A reconstruction needs the first components, not {listing(found.names)} alone.")
        return found.values[:, [found.names.index(name) for name in leading]]

    def transform(self, values: np.ndarray) -> np.ndarray:
        return self._by_blocks(self.columns.narrow(values), self.n_components, Scorer.codes)

    def reconstruct(self, codes: np.ndarray) -> np.ndarray:
        """Rows in their own units, from their first j codes."""
        if not 1 <= codes.shape[1] <= self.n_components:
            raise InputError(f"The scores must have from 1 to {self.n_components} columns, not {codes.shape[1]}.")

        def decode(scorer: Scorer, block: Tensor) -> Tensor:
            return scorer.scaling.undo(scorer.network.decode(block))

        return self.columns.widen(self._by_blocks(codes, len(self.columns.kept), decode))

    def impute(self, values: np.ndarray) -> np.ndarray:
        """A copy with the gaps filled."""

        def predict(scorer: Scorer, block: Tensor) -> Tensor:
            moved = {m: combine(lambda part: part.to(block.device), g) for m, g in self.residuals.items()}
            return posterior.impute(scorer, moved, block)

        filled, gaps = np.array(values, order="C"), np.isnan(values)
        rows = np.flatnonzero(gaps.any(1))
        predicted = self._by_blocks(self.columns.narrow(values[rows]), len(self.columns.kept), predict, effort=20)
        filled[gaps] = np.maximum(self.columns.widen(predicted), self.report.lowest)[gaps[rows]]
        return filled

    def normal(self, codes: np.ndarray) -> np.ndarray:
        """The training rows' rank-based inverse normal transform, applied to any codes."""
        scores, levels = (part[0].numpy() for part in self.quantiles)
        with computing():
            ranks = np.stack([np.interp(*series) for series in zip(codes.T, scores, levels, strict=False)], 1)
            return torch.special.ndtri(torch.from_numpy(ranks)).numpy()

    def curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles of the scores, (m, levels), and the varying variables' curves there, (m, levels, p)."""
        with computing():
            scores, paths = curves(self.scorer, self.quantiles)
        return scores[0].numpy(), paths[0].numpy()

    def _by_blocks(
        self, values: np.ndarray, width: int, work: Callable[[Scorer, Tensor], Tensor], effort: int = 1
    ) -> np.ndarray:
        n = len(values)
        device = pick_device(self.options.device, n, 2e-9 * effort * values.size * self.n_components)
        result = np.empty((n, width))
        with computing():
            scorer = self.scorer.to(device)
            for rows in row_blocks(n, max(width, values.shape[1]), device):
                result[rows] = work(scorer, tensor(values[rows], device)[None])[0].cpu().numpy()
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
        raise InputError(
            f"{word('model')} must be an FSDAM, PublishedFSDAM or NonlinearPCA, not {type(holder).__name__}."
        )
    model: Model = holder._model()
    return model
