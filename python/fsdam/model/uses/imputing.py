"""Predicting a table's gaps, codes and declared censored cells, once or in many draws."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.sample import Sampler
from fsdam.engine.observation.imputation import Imputer, Predictor, draw_parameters, regress_on
from fsdam.engine.observation.method import Scorer
from fsdam.engine.observation.observer import Cells
from fsdam.engine.observation.preparing import SEARCH_ROWS
from fsdam.model.fitted import Block, Model
from fsdam.model.observing import cells_of
from fsdam.plan import units
from fsdam.support import checks
from fsdam.support.messages import word
from fsdam.support.resources import require_memory
from fsdam.tables.given import given_columns
from fsdam.tables.table import Table

MOST_DRAWS = 10_000


def replaced_cells(table: Table) -> np.ndarray:
    gaps = np.isnan(table.measurements)
    return gaps if table.sides is None else gaps | (table.sides != 0)


def impute(model: Model, table: Table) -> np.ndarray:
    """Values (n, p) for the `replaced_cells`: their expectations, in the markers' units."""

    def expected(scorer: Scorer, block: Block) -> np.ndarray:
        if not replaced_cells(block.table).any():
            return block.table.values
        predictor = combine(lambda part: part.to(block.device), model.predictor)
        return in_units(model, scorer, block, Imputer(scorer, predictor, read(model, scorer, block.cells)).expected())

    return model.by_rows(table, len(model.columns.names), expected)


def draws(model: Model, data: Any, table: Table, n_draws: Any, random_state: Any, given: Any = None) -> np.ndarray:
    """The same from their posterior predictive distribution, (draws, n, p), given other columns of `data`."""
    count, seed = checks.whole("n_draws", n_draws, 1, MOST_DRAWS), checks.seed(random_state)
    require_memory(16 * count * table.values.size, f"{count:,} completed tables", f"Lower {word('n_draws')}.")
    columns = given_columns(data, table, model.columns, given)
    sizes = model.rows.effective * (1 - model.columns.narrow(model.report.missing) / model.rows.total)
    predictor, coefficients = model.predictor, None
    if columns.shape[1]:
        predictor, coefficients = _given(model, table, columns)
        sizes = np.minimum(sizes, (~np.isnan(model.columns.narrow(table.measurements))).sum(0))
    # Streams of their own: the user may well have hidden the cells with this very seed.
    streams, result = np.random.SeedSequence(seed).spawn(count), np.empty((count, *table.values.shape))

    def fill(scorer: Scorer, block: Block) -> np.ndarray:
        own, slopes = combine(lambda part: part.to(block.device), (predictor, coefficients))
        others = None if slopes is None else (tensor(columns[block.rows], block.device)[None], slopes)
        imputer, rng = (
            Imputer(scorer, own, read(model, scorer, block.cells), others),
            np.random.default_rng([seed, block.rows.start]),
        )
        for completed, stream in zip(result, streams, strict=True):
            # Every block of rows makes the same draws of the parameters.
            parameters = draw_parameters(own.gaussian, columns.shape[1], np.random.default_rng(stream))
            y = imputer.draw(parameters, tensor(sizes.clip(2), block.device)[None, None], rng)
            completed[block.rows] = in_units(model, scorer, block, y, drawn=True)
        return block.table.values[:, :0]

    model.by_rows(table, 0, fill)
    return result


def _given(model: Model, table: Table, columns: np.ndarray) -> tuple[Predictor, Tensor]:
    """The markers' regression on the other columns, from the table's own rows."""
    with computing(table.values.size):
        given = tensor(columns)[None]
        equal = torch.full_like(given[..., :1], 1 / len(columns))
        some = Sampler(given.square().sum(2, keepdim=True), equal).draw(SEARCH_ROWS)
        rows = slice(None) if some.rows is None else some.rows.flatten().numpy()
        cells = read(model, model.scorer, cells_of(table.take(rows), model.columns, model.plan))
        other_rows = min(model.rows.effective, SEARCH_ROWS) - len(columns)
        return regress_on(model.scorer, model.predictor, cells, some.take(given), some.weights, other_rows)


def read(model: Model, scorer: Scorer, cells: Cells) -> Intervals:
    """As the observer reads them, but that a censored cell of a marker that is never negative is above 0 too."""
    plan, (lower, upper) = model.plan, (cells.intervals.lower, cells.intervals.upper)
    signed = (plan.imputed[0] >= 0) & ~(plan.scales.logged & (plan.scales.shift == 0))
    if not cells.intervals.complete and signed.any():
        zero = np.where(signed, plan.scales.apply(np.zeros((1, len(signed)))), -np.inf)
        least = tensor(model.columns.narrow(zero), lower.device)
        lower = least.where((lower == -torch.inf) & (least < upper) & (upper < torch.inf), lower)
    return scorer.observer.read(cells._replace(intervals=Intervals(lower, upper)))


def in_units(model: Model, scorer: Scorer, block: Block, y: Tensor, drawn: bool = False) -> np.ndarray:
    h = model.columns.widen(scorer.observer.undo(y, block.cells.covariates)[0].cpu().numpy(), 0)
    return model.columns.with_constants(units.imputed(model.plan, block.table, h, drawn), block.table)
