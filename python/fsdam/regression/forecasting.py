"""A table's unknown cells, given all that a regression knows of their rows."""

from typing import Any, NamedTuple

import numpy as np

from fsdam.engine.factors.scoring import FactorScorer
from fsdam.engine.machine.runtime import CPU, computing, tensor
from fsdam.engine.regression.forecast import forecast
from fsdam.model.fitted import Block, Model
from fsdam.model.observing import cells_of
from fsdam.model.uses import imputing
from fsdam.tables.table import Table


class Beliefs(NamedTuple):
    """Each row's posterior of the unrotated factors, with its plate's effect."""

    mean: np.ndarray  # (n, m)
    covariance: np.ndarray  # (n, m^2)
    subjects: np.ndarray  # (n,) numbered from 0
    time: np.ndarray  # (n,) the first random slope, standardised; or 0
    measured: np.ndarray  # (n,) whether the row took part in the fit


def impute(model: Model, data: Any, beliefs: Beliefs) -> tuple[Table, np.ndarray, np.ndarray]:
    """The regression's own table as its `model` reads it, values (n, p), and the cells that those are for."""
    table, scorer = model.read(data, quiet=True), model.scorer
    assert isinstance(scorer, FactorScorer)
    with computing(table.values.size):
        cells = cells_of(table, model.columns, model.plan)
        mean, covariance, subjects, time = map(tensor, beliefs[:4])
        read = imputing.read(model, scorer, cells)
        y = forecast(scorer.markers, scorer.links, mean[None], covariance[None], read, subjects, time)
        filled = imputing.in_units(model, scorer, Block(slice(None), table, cells, CPU), y)
    return table, filled, imputing.replaced_cells(table)
