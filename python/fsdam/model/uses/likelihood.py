"""How likely rows are under a joint model."""

from typing import Any

import numpy as np

from fsdam.engine.factors.scoring import FactorScorer
from fsdam.engine.observation.method import Scorer
from fsdam.model.fitted import Block, Model
from fsdam.tables.table import Table
from fsdam.tables.training import read_weights


def log_likelihood(model: Model, table: Table, weights: Any) -> float:
    """The mean over rows of the bound on log p(row). A measured cell's density is in its own units."""

    def of_rows(scorer: Scorer, block: Block) -> np.ndarray:
        assert isinstance(scorer, FactorScorer)
        cells = block.cells.intervals
        slopes = model.plan.slopes(block.table.values, block.table.shifts)
        slopes = model.columns.narrow(slopes) / scorer.observer.scaling.scale[0].cpu().numpy()
        jacobian = np.log(np.where((cells.lower == cells.upper)[0].cpu().numpy(), slopes, 1)).sum(1, keepdims=True)
        return scorer.log_likelihood(scorer.observer.read(block.cells))[0].cpu().numpy() + jacobian

    bounds = model.by_rows(table, 1, of_rows)[:, 0]
    return float(np.average(bounds, weights=read_weights(weights, len(bounds))))
