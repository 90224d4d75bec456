"""Training rows with each unknown cell at its expectation, and a tally of what their cells were."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.runtime import home, over_blocks, row_blocks
from fsdam.engine.observation.constants import OVERWHELMING, THROUGHOUT
from fsdam.engine.observation.observer import Observer, Reading
from fsdam.engine.observation.scales import Cells
from fsdam.engine.observation.wild import far_cells


class Filled(NamedTuple):
    y: Tensor  # (B, n, p)
    seen: Tensor | None  # None if no cell is a gap or wild
    face: Tensor | None  # 0 in a gap; None if y will do, as it has no censored or ordinal cell, or has been adjusted
    extreme: Tensor  # (B, n, 1): far out throughout
    tallies: Tensor  # as in `Prepared`


def fill(observer: Observer, cells: Cells, reading: Reading, y: Tensor, weights: Tensor) -> Filled:
    """From the reading of some cells and its expectation y."""
    scales, sides, wild = observer.scales, reading.sides, reading.wild
    seen = None if reading.cells.complete else reading.cells.seen()
    bounded = reading.offset is None and (sides is not None or scales.items.columns.numel() > 0)
    extreme = torch.zeros_like(weights, dtype=torch.bool)
    if (far := far_cells(reading.with_wild or reading.cells, observer.fences())) is not None:
        count = far.sum(2, keepdim=True)
        extreme = (count >= THROUGHOUT[1]) & (count >= THROUGHOUT[0] * (~cells.x.isnan()).sum(2, keepdim=True))
        extreme |= (y.abs() > OVERWHELMING).logical_and_(far).any(2, keepdim=True)

    tallies = weights.new_zeros(len(y), 3, y.shape[2])
    for place, side, at_end in ((0, -1, cells.x <= scales.lowest), (1, 1, cells.x >= scales.highest)):
        marked = at_end if sides is None else at_end | (sides == side)
        if marked.any():
            tallies[:, place, None] = weights.mT @ (marked if wild is None else marked & ~wild).to(weights.dtype)
    if wild is not None:
        tallies[:, 2] = wild.sum(1)
    return Filled(
        y,
        None if seen is None or seen.all() else seen,
        reading.face.nan_to_num() if bounded else None,
        extreme,
        tallies,
    )


def fill_in_blocks(observer: Observer, cells: Cells, weights: Tensor) -> Filled:
    """The same for a long table, which may stay on the host."""
    (_, n, p), device = cells.x.shape, weights.device
    y = torch.empty(cells.x.shape, dtype=torch.float64, device=home(cells.x.nbytes, device))
    seen, face, extreme, tallies = None, None, [], weights.new_zeros(len(y), 3, p)
    blocks = list(row_blocks(n, p, device, units=0))

    def filled(rows: slice) -> Filled:
        block = cells.rows(rows, device)
        reading = observer.read(block)
        return fill(observer, block, reading, observer.expected(reading.cells), weights[:, rows])

    for rows, part in zip(blocks, over_blocks(filled, blocks, device), strict=True):
        y[:, rows] = part.y
        if part.seen is not None:
            seen = torch.ones_like(y, dtype=torch.bool) if seen is None else seen
            seen[:, rows] = part.seen
        if part.face is not None or face is not None:
            face = y.float() if face is None else face  # only its order is used
            face[:, rows] = part.y if part.face is None else part.face
        extreme.append(part.extreme)
        tallies += part.tallies
    return Filled(y, seen, face, torch.cat(extreme, 1), tallies)
