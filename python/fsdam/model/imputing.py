"""Predicting a table's gaps and its declared censored cells."""

import numpy as np
from torch import Tensor

from fsdam.engine.autoencoder.scoring import Scorer, posterior_of
from fsdam.engine.observation.scales import Cells
from fsdam.tables.table import Table

from .fitted import Model


def replaced_cells(table: Table) -> np.ndarray:
    gaps = np.isnan(table.values)
    return gaps if table.sides is None else gaps | (table.sides != 0)


def impute(model: Model, table: Table) -> np.ndarray:
    """Values (n, p) for the `replaced_cells`: their expectations on the working scale, in the markers' units."""

    def expected(scorer: Scorer, cells: Cells) -> Tensor:
        intervals = scorer.observer.read(cells).cells
        if intervals.complete:
            return cells.x
        posterior, offset = posterior_of(scorer, intervals)
        least = scorer.observer.least() - offset
        return scorer.observer.in_units(posterior.mean(least).add_(offset), imputing=True)

    return within_limits(table, model.columns.widen(model.by_rows(table, len(model.columns.kept), expected)))


def within_limits(table: Table, values: np.ndarray) -> np.ndarray:
    """`values`, of which none is on the wrong side of its cell's own limit."""
    if table.sides is None:
        return values
    return np.where((values - table.values) * table.sides < 0, table.values, values)
