"""A fitted model, and what it can do with rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import CPU, computing, tensor
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.ranks import Quantiles
from fsdam.engine.observation.imputation import Predictor
from fsdam.engine.observation.method import Scorer, curves, decode
from fsdam.engine.observation.misfit import Misfit
from fsdam.engine.observation.observer import Cells
from fsdam.plan import reading, units
from fsdam.plan.entries import scale_names
from fsdam.plan.plan import Plan, open_ends
from fsdam.support.messages import InputError, listing, word
from fsdam.support.resources import on_device
from fsdam.tables import table
from fsdam.tables.covariates import require_known
from fsdam.tables.table import Columns, Table

from .observing import cells_of, read_table, warn_of_other_scale, with_shifts
from .options import Options

LEAST_SHARE = 0.03  # of the variance, for a leading component
JOLLIFFE = 0.7  # of one variable's variance: his cut-off keeps a component that is a single variable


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
    stop: np.ndarray  # (1,)


class Rows(NamedTuple):
    """Counts of the training table's rows."""

    total: int
    used: int
    incomplete: int
    effective: float
    weighted: bool


class Structure(NamedTuple):
    """What a factor analysis says of all p variables."""

    loadings: np.ndarray  # (p, m); 0 for a constant variable
    uniquenesses: np.ndarray  # (p,); NaN for a constant variable
    factor_correlations: np.ndarray  # (m, m)


class GroupEffects(NamedTuple):
    """What each adjusted group, or one unit of a trend, adds to each marker on its scale: a log's are in logs."""

    covariates: list[str]
    levels: list[str]  # "" for a trend
    values: np.ndarray  # (groups, p)


class Block(NamedTuple):
    """Some rows of a table."""

    rows: slice
    table: Table
    cells: Cells  # on the device
    device: torch.device


@dataclass(frozen=True)
class Model:
    """Holds no training row, and lives on the CPU wherever it was fitted."""

    options: Options  # settled: `random_state` is the seed that was used
    columns: Columns
    plan: Plan
    rows: Rows
    scorer: Scorer
    predictor: Predictor
    quantiles: Quantiles
    misfit: Misfit
    level_errors: tuple[
        Tensor, ...
    ]  # by covariate, (1, levels, m): what a calibrated level's effect adds to a score's error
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
    def least_leading_share(self) -> float:
        return max(LEAST_SHARE, JOLLIFFE / len(self.columns.kept))

    @property
    def n_leading(self) -> int:
        """The components to report on. Where every possible one was fitted, those before the first small one."""
        if self.options.n_components is not None or self.options.joint:
            return self.n_components
        return max(1, int(np.cumprod(self.explained_ratio >= self.least_leading_share).sum()))

    @property
    def transformations(self) -> list[str]:
        return scale_names(self.plan)

    def structure(self) -> Structure | None:
        """None for an autoencoder."""
        with computing():
            if (found := self.scorer.structure()) is None:
                return None
        (loadings, uniquenesses, correlations), widen = (part[0].numpy() for part in found), self.columns.widen
        return Structure(widen(loadings.T, 0).T, widen(uniquenesses[:, 0], np.nan), correlations)

    def effects(self) -> GroupEffects | None:
        observer = self.scorer.observer
        adjusted = [
            pair
            for pair in zip(self.columns.terms, observer.effects.coefficients, strict=True)
            if not pair[0].preserved
        ]
        if not adjusted:
            return None
        rows = [(term.name, level) for term, _ in adjusted for level in term.levels or [""]]
        values = (
            np.concatenate([table[0].numpy() / term.scale for term, table in adjusted])
            * observer.scaling.scale[0].numpy()
        )
        return GroupEffects([name for name, _ in rows], [level for _, level in rows], self.columns.widen(values, 0))

    def on(self, device: str) -> Model:
        return self if device == self.options.device else replace(self, options=replace(self.options, device=device))

    def read(self, data: Any, new_levels: bool = False, quiet: bool = False) -> Table:
        """The model's variables from a user's table. Its adjusted covariates may have `new_levels` only if asked."""
        found = reading.marked(self.plan, read_table(self.options, data, self.columns, training=False))
        require_known(self.columns.terms, found.covariates, found.empty_rows, new_levels)
        if not quiet:
            reading.warn_of_codes(found, self.columns.names)
        with computing():
            found = with_shifts(found, self.columns, self.scorer.observer, self.level_errors)
            if not (new_levels or quiet):
                warn_of_other_scale(self.scorer.observer, found, self.columns, self.plan)
        return found

    def read_scores(self, data: Any) -> np.ndarray:
        """Scores from a user's table: by name if its columns are named as components, else in order."""
        found = table.read(data)
        if found.names is None or not set(found.names) <= set(self.component_names):
            return found.values
        leading = component_names(len(found.names))
        if set(found.names) != set(leading):
            raise InputError(f"A reconstruction needs the first components, not {listing(found.names)} alone.")
        return found.values[:, [found.names.index(name) for name in leading]]

    def transform(self, found: Table) -> np.ndarray:
        def scores(scorer: Scorer, block: Block) -> Tensor:
            return scorer.scores(scorer.observer.read(block.cells))

        return self.by_rows(found, self.n_components, scores)

    def standard_errors(self, found: Table) -> np.ndarray:
        def errors(scorer: Scorer, block: Block) -> Tensor:
            of_levels = scorer.observer.effects._replace(
                coefficients=tuple(each.to(block.device) for each in self.level_errors)
            )
            own = scorer.standard_errors(scorer.observer.read(block.cells))
            return reduce(torch.hypot, of_levels.terms(block.cells.covariates), own)

        return self.by_rows(found, self.n_components, errors)

    def adjusted(self, found: Table) -> np.ndarray:
        """The table's values as they would be at the average of the covariates.

        A censored cell's is its limit's, and an ordinal one stays at its level.
        """

        def values(scorer: Scorer, block: Block) -> np.ndarray:
            observer = scorer.observer
            if (offset := observer.effects.offset(block.cells.covariates)) is None:
                return block.table.measurements
            x, scales = reading.censored(self.plan, block.table)[0], self.plan.scales
            shift = self.columns.widen((offset * observer.scaling.scale)[0].cpu().numpy(), 0)
            shift[:, self.plan.levels.items().columns] = 0
            return np.where(shift == 0, x, scales.undo(scales.apply(x) - shift).clip(*self.plan.fitted))

        return self.by_rows(found, len(self.columns.names), values)

    def reconstruct(self, scores: np.ndarray) -> np.ndarray:
        """Rows in their own units, from their first j scores."""
        if not 1 <= (j := scores.shape[1]) <= self.n_components:
            raise InputError(f"The scores must have from 1 to {self.n_components} columns, not {j}.")

        def decoded(scorer: Scorer, rows: slice, device: torch.device) -> np.ndarray:
            return self.in_units(decode(scorer, tensor(scores[rows], device)[None])[0].cpu().numpy(), j)

        return self._by_blocks(len(scores), len(self.columns.names), decoded)

    def _residual_sd(self, j: int) -> np.ndarray:
        """The standard deviation that j components leave of each variable, on the working scale."""
        with computing():
            whole = (self.scorer.variances().sqrt() * self.scorer.observer.scaling.scale).flatten().numpy()
        return np.sqrt(np.nan_to_num(1 - self.report.explained[j]).clip(1e-4)) * self.columns.widen(whole, 1)

    def in_units(self, h: np.ndarray, j: int, flattened: bool = True) -> np.ndarray:
        """All variables in their own units, from the varying ones' values (..., p) on the curves of j components."""
        plan = self.plan if flattened else self.plan._replace(fences=open_ends(len(self.columns.names)))
        return self.columns.with_constants(units.fitted(plan, self.columns.widen(h, 0), self._residual_sd(j)))

    def normal(self, scores: np.ndarray) -> np.ndarray:
        """The training rows' rank-based inverse normal transform, which goes on as a straight line beyond them."""
        with computing(scores.size):
            return self.quantiles.normal(tensor(scores.T)[None])[0].numpy().T

    def curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles of the scores, (m, levels), and the varying variables' working values there, (m, levels, p)."""
        with computing():
            scores, paths = curves(self.scorer, self.quantiles)
        return scores[0].numpy(), paths[0].numpy()

    def by_rows(self, found: Table, width: int, work: Callable[[Scorer, Block], Tensor | np.ndarray]) -> np.ndarray:
        """`work` gives `width` numbers for each row of a block, as an array or as a batch of one."""

        def on_block(scorer: Scorer, rows: slice, device: torch.device) -> np.ndarray:
            some = found.take(rows)
            result = work(
                scorer, Block(rows, some, cells_of(some, self.columns, self.plan).rows(slice(None), device), device)
            )
            return result[0].cpu().numpy() if isinstance(result, Tensor) else result

        return self._by_blocks(len(found.values), width, on_block)

    def _by_blocks(self, n: int, width: int, work: Callable[[Scorer, slice, torch.device], np.ndarray]) -> np.ndarray:
        """Blocks may run at the same time."""
        p = len(self.columns.kept)
        result = np.empty((n, width))

        def fill_on(device: torch.device) -> None:
            scorer = self.scorer if device == CPU else combine(lambda part: part.to(device), self.scorer)

            def fill(rows: slice) -> None:
                result[rows] = work(scorer, rows, device)

            list(over_blocks(fill, row_blocks((n, p), device) if n else [], device))

        with computing(n * p):
            on_device(self.options.device, n, 2e-9 * n * p * self.n_components, fill_on)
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
