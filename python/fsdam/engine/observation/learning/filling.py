"""Training rows with each unknown cell at its expectation, and a tally of what their cells were."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.kernels import any_of
from fsdam.engine.machine.runtime import home
from fsdam.engine.observation.constants import OVERWHELMING, THROUGHOUT
from fsdam.engine.observation.observer import Observer, Reading
from fsdam.engine.observation.places import Places
from fsdam.engine.observation.scales import Cells


class Filled(NamedTuple):
    y: Tensor  # (B, n, p)
    seen: Tensor | None  # None if no cell is a gap or wild
    face: Tensor | None  # None if y will do, as it has no censored or ordinal cell, or has been adjusted
    extreme: Tensor  # (B, n, 1): far out throughout
    tallies: Tensor  # as in `Prepared`


def fill(observer: Observer, cells: Cells, reading: Reading, y: Tensor, weights: Tensor) -> Filled:
    """From the reading of some cells and its expectation y."""
    scales, read, sides, wild = observer.scales, reading.cells, reading.sides, reading.wild
    extreme = torch.zeros_like(weights, dtype=torch.bool)
    if far := reading.far:
        extreme.view(-1)[far.rows[y.take(far.cells).abs() > OVERWHELMING]] = True
        present = read.seen_per_row() + (0 if wild is None else wild.per_row)
        extreme |= far.per_row >= (THROUGHOUT[0] * present).clamp_min(THROUGHOUT[1])

    tallies = weights.new_zeros(len(y), 3, y.shape[2])
    for place, side, end in ((0, -1, scales.lowest), (1, 1, scales.highest)):
        if sides is not None or end.isfinite().any():
            marked = cells.x <= end if side < 0 else cells.x >= end
            marked = marked if sides is None else marked | (sides == side)
            tallies[:, place, None] = Places.of(marked if wild is None else marked & ~wild.mask).per_marker(weights)
    if wild is not None:
        tallies[:, 2, None] = wild.per_marker(torch.ones_like(weights))
    return Filled(
        y,
        read.seen_if_gaps(),
        read.values if read.bounded and reading.offset is None else None,
        extreme,
        tallies,
    )


def fill_in_blocks(
    observer: Observer, cells: Cells, weights: Tensor, reported: Tensor | None, overwrite: bool
) -> Filled:
    """The same for a long table, which may stay on the host, and be overwritten there.

    `face` has only the `reported` rows, if there are such.
    """
    (_, n, p), device = cells.x.shape, weights.device
    place = home(cells.x.nbytes, device)
    y = cells.x if overwrite and place == cells.x.device else cells.x.new_empty(cells.x.shape, device=place)
    seen, extreme = torch.empty_like(y, dtype=torch.bool), torch.empty_like(weights, dtype=torch.bool)

    def filled(rows: slice) -> tuple[Tensor, bool, Tensor]:
        block = cells.rows(rows, device)
        reading = observer.read(block)
        part = fill(observer, block, reading, observer.expected(reading.cells), weights[:, rows])
        y[:, rows], seen[:, rows] = part.y, True if part.seen is None else part.seen
        extreme[:, rows] = part.extreme
        face = y[:, rows] if part.face is None else part.face.to(place)
        if reported is not None:
            face = face[:, reported[(reported >= rows.start) & (reported < rows.stop)].to(place) - rows.start]
        return face, part.face is not None, part.tallies

    faces, faced, tallies = zip(*over_blocks(filled, row_blocks(n, p, device, units=0), device), strict=True)
    face = torch.cat(faces, 1) if any(faced) else None
    return Filled(y, seen if any_of(~seen) else None, face, extreme, sum(tallies[1:], tallies[0]))
