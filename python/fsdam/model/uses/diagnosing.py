"""Which rows fit badly, and which cells look wrong. The fit removes neither."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.gaussian.posterior import leave_one_out
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.nested import combine
from fsdam.engine.observation.method import Scorer
from fsdam.model.fitted import Block, Model
from fsdam.model.observing import cells_of
from fsdam.plan import reading
from fsdam.plan.plan import outwards
from fsdam.tables.table import Table

SURPRISE = 5.0  # standard deviations of a marker given the rest of its row
FEWEST_FAR = 3  # cells, and half of those that it has, make a row far out


class Suspects(NamedTuple):
    """Cells, by row and then by marker."""

    rows: np.ndarray
    markers: np.ndarray
    expected: np.ndarray  # in the marker's units, from the rest of the row
    reasons: np.ndarray


def rows_table(model: Model, table: Table) -> dict[str, Any]:
    """The columns of `Base.diagnose`. Markers that were constant in the training rows count only for their codes."""

    def judged(scorer: Scorer, block: Block) -> Tensor:
        misfit = combine(lambda part: part.to(block.device), model.misfit)
        return torch.cat([part.double() for part in misfit.judge(scorer, scorer.observer.read(block.cells))], 2)

    (distance, outlying, worst), narrow = model.by_rows(table, 3, judged).T, model.columns.narrow
    names, suspects = np.array(model.columns.names, dtype=object), suspect_cells(model, table)
    x, sides = reading.censored(model.plan, table)
    seen, far = narrow(~np.isnan(x)).sum(1), narrow(_unusual(model, table, x)).sum(1)
    censored = 0 * seen if sides is None else np.count_nonzero(narrow(sides), axis=1)
    which = np.full(len(x), "", dtype=object)
    rows, starts = np.unique(suspects.rows, return_index=True)
    which[rows] = [", ".join(each) for each in np.split(names[suspects.markers], starts)[1:]]
    return {
        "measured": seen - censored,
        "censored": censored,
        "missing": len(model.columns.kept) - seen,
        "wild": np.bincount(suspects.rows, minlength=len(x)),
        "wild_markers": which,
        "distance": distance,
        "outlying": (outlying > 0) | (far >= np.maximum(seen / 2, FEWEST_FAR)),
        "worst": np.where(distance > 0, narrow(names)[worst.astype(int)], None),
    }


def _unusual(model: Model, table: Table, x: np.ndarray) -> np.ndarray:
    x = reading.unshifted(model.plan, table, x)
    return (x < model.plan.usual[0]) | (x > model.plan.usual[1])


def suspect_cells(model: Model, table: Table) -> Suspects:
    """Codes; far cells that their rows do not bear out; and far cells that a floor or a ceiling has censored."""
    plan, x = model.plan, table.measurements
    coded, sides = np.zeros(x.shape, bool) if table.coded is None else table.coded, reading.censored(plan, table)[1]
    far = _unusual(model, table, x) & (table.sides is None or table.sides == 0)
    low, high = outwards(plan.ties)
    past = far & ((x < low) | (x > high)) & (sides is not None and sides != 0)
    far = far if sides is None else far & (sides == 0)
    rows = np.flatnonzero((far | past | coded).any(1))
    flagged, expected = np.hsplit(_held_against_their_rows(model, table.take(rows), far[rows], past[rows]), 2)
    among, markers = np.nonzero((flagged > 0) | past[rows] | coded[rows])
    rows, expected = rows[among], expected[among, markers]
    reasons = np.select(
        [coded[rows, markers], past[rows, markers], x[rows, markers] > expected],
        ["code", np.where(x[rows, markers] > high[markers], "above the ceiling", "below the floor"), "too high"],
        "too low",
    )
    return Suspects(rows, markers, expected, reasons.astype(object))


def _held_against_their_rows(model: Model, table: Table, far: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Whether each `far` cell is surprising, and beside that every cell's prediction, (n, 2 p).

    A cell is surprising if the rest of its row misses it by SURPRISE standard deviations, and accounts for under half
    of its distance from the mean. So markers that are extreme together bear each other out.
    """
    columns, plan = model.columns, model.plan

    def judged(scorer: Scorer, block: Block) -> np.ndarray:
        observer, cells = (
            scorer.observer,
            cells_of(block.table, columns, plan, flatten=False).rows(slice(None), block.device),
        )
        read, mean = observer.read(cells), observer.gaussian.mean
        open_to, left_out = (tensor(columns.narrow(mask[block.rows]), block.device)[None] > 0 for mask in (far, hidden))
        found = torch.zeros_like(open_to)
        for _ in range(3):  # one typo can vouch for another, and mislead the rest, until it is left out
            predicted, variances = leave_one_out(observer.gaussian, read.without(found | left_out))
            errors = (read.lower - predicted).abs()
            found = open_to & (errors.square() > SURPRISE**2 * variances) & (errors > (predicted - mean).abs()) | found
        expected = model.in_units(observer.undo(predicted, cells.covariates)[0].cpu().numpy(), 1, flattened=False)
        return np.hstack([columns.widen(found[0].cpu().numpy(), False), expected])

    return model.by_rows(table, 2 * len(columns.names), judged)
