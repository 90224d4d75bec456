"""How likely rows are under a joint model."""

from typing import Any

import numpy as np
from torch import Tensor

from fsdam.engine.autoencoder.scoring import Scorer
from fsdam.engine.factors.posterior import infer
from fsdam.engine.factors.scoring import FactorScorer
from fsdam.engine.observation.scales import Cells
from fsdam.model.fitted import Model
from fsdam.tables.table import Table
from fsdam.tables.training import read_weights


def log_likelihood(model: Model, table: Table, weights: Any) -> float:
    """The mean over rows of the bound on log p(row). A measured cell's density is in its own units."""

    def of_rows(scorer: Scorer, cells: Cells) -> Tensor:
        assert isinstance(scorer, FactorScorer)
        observer, x = scorer.observer, cells.x
        intervals, h = observer.read(cells).cells, observer.scales.continuous
        step = 1e-5 * ((x + observer.scales.shift).abs() + observer.scales.edge)
        slopes = ((h(x + step) - h(x - step)) / (2 * step)).where(observer.scales.edge > 0, 1)
        jacobian = (slopes / observer.scaling.scale).log().masked_fill(intervals.unknown.mask, 0)
        return infer(scorer.factors.markers, intervals)[1] + jacobian.sum(2, keepdim=True)

    bounds = model.by_rows(table, 1, of_rows)[:, 0]
    return float(np.average(bounds, weights=read_weights(weights, len(bounds))))
