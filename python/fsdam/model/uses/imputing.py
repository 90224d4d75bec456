"""Predicting a table's gaps and its declared censored cells, once or in many draws."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.imputation import Imputer, draw_parameters
from fsdam.engine.autoencoder.scoring import Scorer
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.observation.scales import Cells
from fsdam.model.fitted import Model
from fsdam.support import checks
from fsdam.support.messages import word
from fsdam.support.resources import require_memory
from fsdam.tables.table import Table

MOST_DRAWS = 10_000


def replaced_cells(table: Table) -> np.ndarray:
    gaps = np.isnan(table.values)
    return gaps if table.sides is None else gaps | (table.sides != 0)


def impute(model: Model, table: Table) -> np.ndarray:
    """Values (n, p) for the `replaced_cells`: their expectations on the working scale, in the markers' units."""

    def expected(scorer: Scorer, cells: Cells) -> Tensor:
        return Imputer(scorer, cells).expected() if cells.sides is not None or cells.x.sum().isnan() else cells.x

    return _within_limits(table, model.columns.widen(model.by_rows(table, len(model.columns.kept), expected)))


def draws(model: Model, table: Table, n_draws: Any, random_state: Any) -> Iterator[np.ndarray]:
    """The same from the posterior predictive distribution, the parameters' uncertainty included."""
    count, seed = checks.whole("n_draws", n_draws, 1, MOST_DRAWS), checks.seed(random_state)
    require_memory(16 * count * table.values.size, f"{count:,} completed tables", f"Lower {word('n_draws')}.")
    learnt_from = model.rows.effective * (1 - model.columns.narrow(model.report.missing) / model.rows.total)
    # Streams of their own: the user may well have hidden the cells with this very seed.
    streams = np.random.SeedSequence(seed).spawn(count)

    def drawn(scorer: Scorer, cells: Cells) -> Tensor:
        imputer, rows = Imputer(scorer, cells), tensor(learnt_from.clip(2), cells.x.device)[None, None]
        # A block's own stream comes from its cells, since blocks take no turns.
        rng = np.random.default_rng([seed, zlib.crc32(cells.x.nan_to_num().cpu().numpy().tobytes())])
        widening = imputer.widening(rng)
        # Every block of rows makes the same draws of the parameters.
        each = (draw_parameters(imputer.curvature.gaussian, np.random.default_rng(own)) for own in streams)
        return torch.cat([imputer.draw(parameters, rows, widening, rng) for parameters in each], 2)

    found = model.by_rows(table, count * len(model.columns.kept), drawn)
    return (_within_limits(table, model.columns.widen(values)) for values in np.hsplit(found, count))


def _within_limits(table: Table, values: np.ndarray) -> np.ndarray:
    """`values`, of which none is on the wrong side of its cell's own limit."""
    if table.sides is None:
        return values
    return np.where((values - table.values) * table.sides < 0, table.values, values)
