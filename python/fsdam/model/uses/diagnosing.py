"""Which rows fit badly, and what each one's cells were."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.scoring import Scorer
from fsdam.engine.numerics.nested import combine
from fsdam.engine.observation.scales import Cells
from fsdam.model.fitted import Model
from fsdam.tables.table import Table

_FIGURES = 6


def diagnose(model: Model, table: Table) -> dict[str, Any]:
    """The columns of `Base.diagnose`. Markers that were constant in the training rows are not counted."""
    names = np.array(model.columns.names, dtype=object)[model.columns.kept]

    def figures(scorer: Scorer, cells: Cells) -> Tensor:
        reading, seen = scorer.observer.read(cells), ~cells.x.isnan()
        wild = torch.zeros_like(seen) if reading.wild is None else reading.wild.mask
        censored = torch.zeros_like(seen) if reading.sides is None else reading.sides != 0
        counts = (kind.sum(2, keepdim=True) for kind in (seen & ~wild & ~censored, censored, ~seen))
        judged = combine(lambda part: part.to(seen.device), model.misfit).judge(scorer, reading.cells)
        return torch.cat([part.to(cells.x.dtype) for part in (*counts, *judged, wild)], 2)

    found = model.by_rows(table, _FIGURES + len(names), figures)
    measured, censored, missing, distance, outlying, worst = found[:, :_FIGURES].T
    wild, which = found[:, _FIGURES:] > 0, np.full(len(distance), "", dtype=object)
    if table.coded is not None:
        coded = model.columns.narrow(table.coded)
        wild, missing = wild | coded, missing - coded.sum(1)
    for row in np.flatnonzero(wild.any(1)):
        which[row] = ", ".join(names[wild[row]])
    return {
        "measured": measured.astype(int),
        "censored": censored.astype(int),
        "missing": missing.astype(int),
        "wild": wild.sum(1),
        "wild_markers": which,
        "distance": distance,
        "outlying": outlying > 0,
        "worst": np.where(distance > 0, names[worst.astype(int)], None),
    }
